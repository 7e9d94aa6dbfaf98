"""A backend learns who called, and only a trusted proxy can say otherwise."""

import re

import pytest

from wire.peers.message import STREAMED
from wire.steps import both_versions, every_client, four_pairings, round_trip, with_flags

PROXY = "127.0.0.2"
trusting = with_flags("--trusted-proxy", f"{PROXY}/32", "--trusted-proxy", "10.0.0.0/8", "--trusted-proxy", "fd00::/8")

NAMES = ["X-Forwarded-For", "X-Forwarded-Proto", "X-Forwarded-Host", "X-Forwarded-User", "X-Real-IP", "X-Request-ID"]
UNDERSCORED = [(name, "forged") for name in [*(name.replace("-", "_") for name in NAMES), "X-Forwarded_For"]]
FORGED = [*((name, "forged") for name in [*NAMES, *map(str.upper, NAMES), "Forwarded"]), *UNDERSCORED]


def forged_in(fields):
    return [name for name, value in fields if "forged" in value]


@every_client
def test_backend_is_told_about_the_client(gateway, connect, backend):
    client = connect(gateway, source="127.0.0.3")
    listener = gateway.listener(tls=bool(client.wire.tls))
    host = f"app.test:{listener.port}"
    first, second = (round_trip(client, backend, host=host).head for _ in range(2))
    assert first["x-forwarded-for"] == first["x-real-ip"] == "127.0.0.3"
    assert (first["x-forwarded-proto"], first["x-forwarded-port"]) == (listener.scheme, str(listener.port))
    assert first["x-forwarded-host"] == host
    assert re.fullmatch("[0-9a-f]{32}", first["x-request-id"])
    assert first["x-request-id"] != second["x-request-id"]


@trusting
@four_pairings
def test_untrusted_client_cannot_forge_in_any_spelling(gateway, client, backend):
    head = round_trip(client, backend, fields=[*FORGED, ("X-Forwarded-For", "203.0.113.7")]).head
    assert forged_in(head.fields) == []
    assert head["x-forwarded-for"] == "127.0.0.1"
    assert gateway.access_line(id=head["x-request-id"])["client"].startswith("127.0.0.1:")


@both_versions
def test_untrusted_client_cannot_forge_in_trailers(client, backend):
    client.request("POST", body=STREAMED).end([*FORGED, ("x-sum", "1")])
    served = backend.next_request()
    assert (served.read_body(), served.trailers) == (b"", [("x-sum", "1")])


@trusting
@both_versions
def test_trusted_proxy_is_believed(gateway, connect, backend):
    said = {
        "x-forwarded-proto": "https",
        "x-forwarded-host": "public.test",
        "x-forwarded-port": "443",
        "x-forwarded-user": "ada",
        "x-request-id": "from-the-edge",
        "forwarded": "for=203.0.113.7",
    }
    head = round_trip(connect(gateway, source=PROXY), backend, fields=[*said.items(), *UNDERSCORED]).head
    assert {name: head[name] for name in said} == said
    assert forged_in(head.fields) == []
    assert gateway.access_line(status=200)["id"] == "from-the-edge"


@trusting
@pytest.mark.parametrize(
    ("chain", "caller"),
    [
        (["203.0.113.7"], "203.0.113.7"),
        (["198.51.100.1, 203.0.113.7, 10.1.2.3"], "203.0.113.7"),
        (["198.51.100.1", "203.0.113.7", "10.1.2.3"], "203.0.113.7"),
        (["2001:db8::7, fd00::1"], "2001:db8::7"),
    ],
)
def test_caller_is_the_rightmost_untrusted_address(gateway, connect, backend, chain, caller):
    fields = [("X-Forwarded-For", value) for value in chain]
    head = round_trip(connect(gateway, source=PROXY), backend, fields=fields).head
    assert head["x-forwarded-for"] == ", ".join([*chain, PROXY])
    assert head["x-real-ip"] == gateway.access_line(status=200)["client"] == caller


@trusting
def test_nothing_left_of_an_unreadable_hop_is_believed(gateway, connect, backend):
    fields = [("X-Forwarded-For", "203.0.113.7, nonsense")]
    assert round_trip(connect(gateway, source=PROXY), backend, fields=fields).head["x-real-ip"] == PROXY


def test_the_port_is_the_one_that_clients_dial(serve, connect, backend):
    gateway = serve("--to", backend.url, "--public-port", 80, "--public-tls-port", 443)
    told = [round_trip(connect(gateway, each), backend).head["x-forwarded-port"] for each in ("h1", "h1-tls")]
    assert told == ["80", "443"]
