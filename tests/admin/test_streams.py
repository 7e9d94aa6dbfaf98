"""`fairlead streams`, and the lists behind the page."""

import re

from ingress.objects import basic, ingress, key_pair, secret, service
from ingress.test_transport import tcp_site
from support.admin import api, close_stream, fetch, metrics, open_streams, streams_command
from support.certificates import Authority
from support.fairlead import Fairlead, run_fairlead
from wire.steps import (
    assert_aborted,
    assert_flows,
    assert_gateway_error,
    assert_switched,
    open_grpc_stream,
    open_stream,
    open_tunnel,
    pairings,
    round_trip,
    tunnel_pairings,
)


@tunnel_pairings
def test_a_tunnel_is_listed_and_closing_it_spares_the_others(gateway, connect, backend):
    doomed = open_tunnel(connect(gateway), backend, target="/first?token=s3cret")
    spared = open_tunnel(connect(gateway), backend, target="/second")
    assert_flows(*doomed)
    doomed[0].send(b"more")
    assert doomed[1].read(4) == b"more"
    first, second = open_streams(gateway)
    expected = {"kind": "websocket", "route": "/", "path": "/first", "bytes_in": 8, "bytes_out": 4, "user": ""}
    assert expected.items() <= first.items()
    assert (first["backend"], first["request_id"]) == (backend.endpoint.authority, doomed[1].head["x-request-id"])
    assert first["age_ms"] >= second["age_ms"]

    close_stream(gateway, first)
    for end in doomed:
        assert_aborted(end)
    assert_flows(*spared)
    assert [stream["id"] for stream in open_streams(gateway)] == [second["id"]]
    assert gateway.access_line(reason="closed_by_admin", ended_by="gateway", bytes_in=8)["path"] == "/first"


@pairings(("h2", "h2"))
def test_a_closed_grpc_call_is_told_why_and_its_connection_goes_on(gateway, client, backend):
    (call, served), spared = open_grpc_stream(client, backend), open_grpc_stream(client, backend)
    close_stream(gateway, open_streams(gateway)[0])
    assert call.read_grpc_status() == "10"
    assert_aborted(served)
    assert_flows(*spared)


def test_a_closed_request_is_answered_if_it_still_can_be(gateway, connect, backend):
    begun, _ = open_stream(connect(gateway), backend)
    waiting = connect(gateway).request()
    backend.next_request()
    for stream in open_streams(gateway):
        close_stream(gateway, stream)
    assert_aborted(begun)
    assert "an operator closed" in assert_gateway_error(waiting, 503)


def test_a_tcp_stream_is_listed_counted_and_closed(site, dial, backend, tcp_port):
    gateway = tcp_site(site, tcp_port, "default/app:80")
    wire = dial(tcp_port)
    assert_flows(wire, backend.accept())
    (stream,) = open_streams(gateway)
    assert (stream["kind"], stream["bytes_in"]) == ("tcp", 4)
    close_stream(gateway, stream)
    assert (wire.read_to_end(), wire.ending) == (b"", "reset")
    assert metrics(gateway)['requests_total{kind="tcp",code="none"}'] == 1
    assert [route["host"] for route in api(gateway, "routes?filter=tcp")["rows"]] == [f":{tcp_port.port}"]


def test_streams_of_every_worker_are_filtered_ordered_and_cut(serve, connect, echo):
    gateway = serve("--workers", 3, "--to", echo.plain.url)
    for i in range(9):
        call = connect(gateway).upgrade("SPDY/3.1", f"/Pod{i}")
        assert_switched(call)
        call.send(b"x" * (100 if i == 4 else 1))
        call.read(100 if i == 4 else 1)

    def paths(query):
        listed = api(gateway, f"streams?{query}")
        return listed["matched"], [stream["path"] for stream in listed["rows"]]

    assert paths("limit=2") == (9, ["/Pod0", "/Pod1"])
    assert paths("limit=2&order=newest") == (9, ["/Pod8", "/Pod7"])
    assert paths("limit=1&order=busiest") == (9, ["/Pod4"])
    assert paths(f"limit=0&filter={echo.plain.authority}") == (9, [])
    assert [stream["path"] for stream in open_streams(gateway, "--filter", "pOD7")] == ["/Pod7"]
    assert len({stream["id"] for stream in open_streams(gateway)}) == 9
    assert [fetch(gateway, f"/api/streams?{bad}")[0] for bad in ("limit=-1", "order=x")] == [400, 400]


def test_the_table_names_a_proven_user_and_keeps_escapes_from_the_terminal(site, connect, backend):
    user = "ann\x1b[2J\x9b"
    guarded = ingress(auth_type="basic", auth_secret="users")
    gateway = site(guarded, secret("users", {"auth": f"{user}:{{PLAIN}}s3cret\n".encode()}), ingress("open", "/open"))
    assert_flows(*open_tunnel(connect(gateway), backend, target="/chat", fields=basic(user, "s3cret")))
    open_tunnel(connect(gateway), backend, target="/open", fields=basic("claimed", "x"))
    title, proven, claimed = [re.split("  +", line) for line in streams_command(gateway).stdout.splitlines()]
    row = dict(zip(title, proven, strict=True))
    assert re.fullmatch(r"[0-9a-f]{12} \d+s 127\.0\.0\.1:\d+", " ".join(map(row.pop, ("ID", "AGE", "CLIENT"))))
    assert row == {
        "KIND": "websocket",
        "USER": r"ann\x1b[2J\xc2\x9b",
        "ROUTE": "default/web /",
        "BACKEND": backend.endpoint.authority,
        "IN": "4B",
        "OUT": "4B",
        "TARGET": "app.test/chat",
    }
    assert claimed[title.index("USER")] == "-"


def test_a_client_certificate_names_the_user(site, connect_tls, backend, ca, tmp_path):
    issuer = Authority(tmp_path)
    web = ingress(secret="tls", auth_tls_secret="default/clients")
    gateway = site(web, secret("clients", {"ca.crt": issuer.cert.read_bytes()}), key_pair("tls", ca.issue("app.test")))
    call, _ = open_tunnel(connect_tls(gateway, pair=issuer.issue("ann")), backend)
    assert [stream["user"] for stream in open_streams(gateway)] == ["CN=ann"]
    call.abort()
    assert gateway.access_line(kind="websocket")["user"] == "CN=ann"


def test_the_command_explains_what_went_wrong(gateway, refusing_port, echo):
    def complaint(result, status=1):
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (status, "", 1)
        return result.stderr

    assert "no open stream has that id" in complaint(streams_command(gateway, "close", "../summary"))
    assert "is it running" in complaint(run_fairlead("streams", "--admin", f"127.0.0.1:{refusing_port}"))
    for command in [], ["close", "0123456789ab"]:
        wrong_port = run_fairlead("streams", *command, "--admin", echo.plain.authority)
        assert "not a Fairlead admin port" in complaint(wrong_port)
    assert "host:port" in complaint(run_fairlead("streams", "--admin", "ftp://x"), 2)
    assert "ID" in complaint(streams_command(gateway, "close"), 2)


def test_the_gateways_own_variable_leads_the_command_to_it(gateway, client, backend):
    open_tunnel(client, backend)
    for host in "", "0.0.0.0":
        assert "websocket" in run_fairlead("streams", env={"FAIRLEAD_ADMIN": f"{host}:{gateway.admin.port}"}).stdout


def test_the_flag_may_come_before_close_and_beats_the_variable(gateway, client, backend, refusing_port):
    open_tunnel(client, backend)
    arguments = ["streams", "--admin", gateway.admin.authority, "close", open_streams(gateway)[0]["id"]]
    assert run_fairlead(*arguments, env={"FAIRLEAD_ADMIN": f"127.0.0.1:{refusing_port}"}).returncode == 0


def test_a_flood_of_one_failure_does_not_hide_another(site, connect, backend, refusing_port):
    gateway = site(ingress(), ingress("down", "/down", service="down"), *service("down", ("127.0.0.1", refusing_port)))
    client = connect(gateway)
    round_trip(client, backend)
    assert_gateway_error(client.request(target="/down?token=s3cret"), 502)
    request_id = client.head["x-request-id"]
    for i in range(80):
        assert_gateway_error(client.request(host=f"{i}.test"), 404)
    flood, down = api(gateway, "summary")["failures"]
    assert (flood["reason"], flood["count"], flood["host"]) == ("no_route", 80, "79.test")
    assert (down["reason"], down["path"], down["request_id"]) == ("connect_failed", "/down", request_id)
    assert (down["cause"], down["backend"]) == ("Connection refused", f"127.0.0.1:{refusing_port}")


def test_thousands_of_routes_are_cut_to_a_page_with_the_failing_ones_first(site, backend):
    many = [ingress(f"web{i}", host=f"h{i}.test") for i in range(1000)]
    gateway = site(*many, ingress("zzz", host="zzz.test", service="missing"))
    listed = api(gateway, "routes?limit=2")
    assert listed["matched"] == 1002
    assert [(route["host"], route["problem"], route["endpoints"]) for route in listed["rows"]] == [
        ("zzz.test", "no ready endpoint", []),
        ("h0.test", "", [backend.endpoint.authority]),
    ]
    assert api(gateway, "routes?filter=H999.")["matched"] == 1
    (problem,) = api(gateway, "problems")["rows"]
    assert "Ingress default/zzz" in problem["place"] and "missing" in problem["what"]


def test_the_demo_prints_the_address_of_its_page(tmp_path):
    with Fairlead(["demo", "--listen", "127.0.0.1:0"], tmp_path) as demo:
        assert f"{demo.admin.url}/ " in demo.stdout
        assert "<title>Fairlead</title>" in fetch(demo, "/")[1]
        assert metrics(demo)['requests_total{kind="spdy",code="1xx"}'] == 1
