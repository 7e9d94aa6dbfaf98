"""What annotations do to a request's body and to its response."""

import time

from ingress.objects import config_map, ingress
from wire.peers.message import GRPC, STREAMED
from wire.steps import (
    KIB,
    assert_gateway_error,
    both_versions,
    clients,
    finish_stream,
    open_grpc_stream,
    open_tunnel,
    round_trip,
)


def response_to(client, backend, fields, request_fields=()):
    client.request(fields=request_fields)
    served = backend.next_request()
    served.read_body()
    served.respond(200, fields)
    client.read_response()
    return client.head


def test_cors(site, connect, backend):
    client = connect(site(ingress(enable_cors="true", cors_allow_origin="https://*.a.test, https://b.test")))
    loose = [("Access-Control-Allow-Origin", "*")]
    for origin in ("https://x.a.test", "https://b.test"):
        head = response_to(client, backend, loose, [("Origin", origin)])
        assert (head["access-control-allow-origin"], head["vary"]) == (origin, "Origin")
    for origin in ("https://x.y.a.test", "https://a.test", "http://b.test", "https://b.test.evil.test"):
        assert response_to(client, backend, loose, [("Origin", origin)])["access-control-allow-origin"] is None


def test_preflight_is_answered_before_access_rules_and_refusals_are_readable(site, connect):
    client = connect(site(ingress(enable_cors="true", allowlist_source_range="10.0.0.0/8")))
    assert client.request("OPTIONS", fields=[("Origin", "https://b.test")]).read_response() == (204, b"")
    assert client.head["access-control-max-age"] == "1728000"
    assert_gateway_error(client.request(), 403)
    assert client.head["access-control-allow-origin"] == "*"


def test_locations_cookies_and_custom_fields(site, connect, backend):
    web = ingress(
        proxy_redirect_from="http://inner/",
        proxy_redirect_to="https://app.test/x/",
        proxy_cookie_domain="inner app.test",
        proxy_cookie_path="/ /x/",
        custom_headers="default/fields",
    )
    client = connect(site(web, config_map("fields", {"X-Frame-Options": "DENY"})))
    sent = [("Location", "http://inner/a"), ("Set-Cookie", "a=1; Domain=.inner; Path=/b"), ("X-Frame-Options", "x")]
    head = response_to(client, backend, sent)
    assert (head["location"], head["x-frame-options"]) == ("https://app.test/x/a", "DENY")
    assert head["set-cookie"] == "a=1; Domain=app.test; Path=/x/b"


def test_cors_leaves_the_backends_exposed_headers_unless_it_has_its_own(site, connect, backend):
    for keys, expected in ({}, "Upload-Offset"), ({"cors_expose_headers": "X-Own"}, "X-Own"):
        client = connect(site(ingress(enable_cors="true", **keys)))
        head = response_to(client, backend, [("Access-Control-Expose-Headers", "Upload-Offset")])
        assert head["access-control-expose-headers"] == expected


def test_variables_in_what_is_replaced_and_in_added_headers(site, connect, backend):
    web = ingress(proxy_redirect_from="http://$host/", proxy_redirect_to="/x/", proxy_cookie_domain="$host b.test")
    added = config_map("added", {"X-Seen": "$host in $namespace", "X-Start": "$msec"})
    settings = config_map("settings", {"add-headers": "default/added"})
    gateway = site(web, added, settings, flags=["--configmap", "default/settings"])
    sent = [("Location", "http://app.test/a"), ("Set-Cookie", "a=1; Domain=app.test"), ("X-Seen", "backend")]
    head = response_to(connect(gateway), backend, sent)
    assert (head["location"], head["set-cookie"]) == ("/x/a", "a=1; Domain=b.test")
    assert head["x-seen"] == "app.test in default"
    gateway.wait_for_output(r"X-Start: the variable \$msec is not supported")


def test_a_rewrite_keeps_the_query_and_adds_no_parameter_from_the_path(site, connect, backend):
    def rewriting(name, target):
        return ingress(name, f"/{name}/(.*)", "ImplementationSpecific", rewrite_target=target)

    client = connect(
        site(
            rewriting("find", "/$1?q=$1"),
            rewriting("whole", "/?q=$uri"),
            rewriting("old", "https://b.test/?q=$1"),
            rewriting("bare", "https://b.test/$1?"),
        )
    )
    assert round_trip(client, backend, target="/find/c++&a=%20?b=1").head.target == "/c++&a=%20?q=c%2B%2B%26a=%20&b=1"
    assert round_trip(client, backend, target="/whole/a&b").head.target == "/?q=/whole/a%26b"
    assert client.request(target="/old/c+?b=1").read_head()["location"] == "https://b.test/?q=c%2B&b=1"
    client.read_body()
    assert client.request(target="/bare/c?b=1").read_head()["location"] == "https://b.test/c"


def test_error_page_replaces_listed_statuses(site, connect, backend, other):
    client = connect(site(ingress(custom_http_errors="404,502", default_backend="other")))
    for code, fail in (("404", lambda served: served.respond(404)), ("502", lambda served: served.wire.send(b"junk"))):
        client.request(target="/a?b", fields=[("Accept", "text/html")])
        fail(backend.next_request())
        page = other.next_request()
        assert [page.head[name] for name in ("x-code", "x-format", "x-original-uri")] == [code, "text/html", "/a?b"]
        page.read_body()
        page.respond(int(code), body=b"page")
        assert client.read_response() == (int(code), b"page")


def test_error_page_keeps_the_backends_challenge(site, connect, backend, other):
    client = connect(site(ingress(custom_http_errors="401", default_backend="other"))).request()
    backend.next_request().respond(401, [("WWW-Authenticate", "Negotiate")])
    other.next_request().respond(401, body=b"page")
    assert client.read_response() == (401, b"page")
    assert client.head["www-authenticate"] == "Negotiate"


@both_versions
def test_written_body_size_holds(site, connect, backend):
    gateway = site(ingress(proxy_body_size="1k"))
    assert round_trip(connect(gateway), backend, "POST", body=b"x" * KIB).head.method == "POST"
    assert_gateway_error(connect(gateway).request("POST", body=b"x" * (KIB + 1)), 413)
    unsized = connect(gateway).request("POST", body=STREAMED)
    unsized.send(b"x" * (KIB + 1))
    assert_gateway_error(unsized, 413)


@clients("h2")
def test_body_size_is_for_each_grpc_message_and_not_for_tunnels(site, connect, backend):
    gateway = site(ingress(proxy_body_size="1k"))
    fitting = b"\0" + KIB.to_bytes(4, "big") + b"x" * KIB
    grpc = open_grpc_stream(connect(gateway), backend)
    for call, served in (grpc, open_tunnel(connect(gateway), backend)):
        call.send(fitting * 3)
        assert served.read(len(fitting) * 3) == fitting * 3
    grpc[0].send(b"\0" + (KIB + 1).to_bytes(4, "big"))
    assert grpc[0].read_grpc_status() == "8"


@clients("h2")
def test_written_time_out_ends_a_request_but_no_upgrade_or_grpc_call(site, connect, backend):
    gateway = site(ingress(proxy_read_timeout=1, proxy_send_timeout=1))
    tunnel = open_tunnel(connect(gateway), backend)
    grpc = connect(gateway).request("POST", "/a.B/C", GRPC, b"")
    served = backend.next_request()
    assert_gateway_error(connect(gateway).request(), 504)
    time.sleep(0.2)
    finish_stream(*tunnel)
    served.respond(200, [*GRPC[:1], ("grpc-status", "0")], None)
    assert grpc.read_head()["grpc-status"] == "0"


def test_access_log_can_be_turned_off_for_a_route(site, connect, backend):
    gateway = site(ingress(), ingress("quiet", "/quiet", enable_access_log="false"))
    for path in ("/quiet", "/loud"):
        round_trip(connect(gateway), backend, target=path)
    gateway.access_line(path="/loud")
    assert gateway.access_lines(path="/quiet") == []


def test_calling_an_upload_grpc_does_not_lift_the_body_size(site, connect):
    gateway = site(ingress(proxy_body_size="1k"))
    upgrade = [*GRPC, ("Connection", "Upgrade"), ("Upgrade", "x")]
    empty_messages = b"\0" * 2 * KIB
    assert_gateway_error(connect(gateway).request("POST", "/", upgrade, empty_messages), 413)
    unsized = connect(gateway).request("POST", "/", upgrade, STREAMED)
    unsized.send(empty_messages)
    assert_gateway_error(unsized, 413)
    assert connect(gateway).request("POST", "/", [("Content-Type", "text/plain"), *GRPC]).read_head().status == 400
