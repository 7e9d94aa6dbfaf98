"""Any Upgrade passes, but only once the backend has agreed to it."""

import base64

import pytest

from wire.steps import (
    WEBSOCKET_KEY,
    assert_flows,
    assert_gateway_error,
    assert_nothing_forwarded,
    assert_switched,
    backends,
    both_versions,
    cases,
    clients,
    open_tunnel,
    round_trip,
    switch_protocols,
    tunnel_pairings,
)

UPGRADE = b"GET / HTTP/1.1\r\nHost: app.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
SMUGGLED = b"GET /smuggled HTTP/1.1\r\nHost: app.test\r\n\r\n"


@pytest.mark.parametrize(
    ("method", "protocol", "kind"),
    [("GET", "websocket", "websocket"), ("POST", "SPDY/3.1", "spdy"), ("PATCH", "tcp", "upgrade")],
)
def test_any_protocol_with_any_method(gateway, client, backend, method, protocol, kind):
    call, served = open_tunnel(client, backend, protocol, method=method)
    assert served.head.method == method
    for head in (served.head, call.head):
        assert (head["upgrade"], head["connection"].lower()) == (protocol, "upgrade")
    assert_flows(call, served)
    call.abort()
    assert gateway.access_line(status=101)["kind"] == kind


def test_websocket_handshake_fields_pass_untouched(client, backend):
    offers = [("Sec-WebSocket-Key", WEBSOCKET_KEY), ("Sec-WebSocket-Protocol", "v5"), ("Sec-WebSocket-Protocol", "v4")]
    client.request(fields=[("Connection", "keep-alive, Upgrade"), ("Upgrade", "WebSocket"), *offers])
    served = backend.next_request()
    assert [field for field in served.head.fields if field[0].startswith("Sec-")] == offers
    switch_protocols(served)
    assert client.read_head()["sec-websocket-accept"] == "s3pPLMBiTxaQ9kYGzzhZRbK+xOo="


def test_upgrade_with_a_request_body(client, backend):
    client.request("POST", fields=[("Connection", "Upgrade"), ("Upgrade", "tcp")], body=b'{"Tty":true}')
    served = backend.next_request()
    assert served.read_body() == b'{"Tty":true}'
    switch_protocols(served)
    assert_switched(client)
    assert_flows(client, served)


@tunnel_pairings
def test_bytes_that_arrive_with_either_head_come_first(client, backend, client_protocol):
    if client_protocol.startswith("h1"):
        call = client
        call.wire.send(UPGRADE + b"early ")
    else:
        call = client.upgrade()
        call.send(b"early ")
    served = backend.next_request()
    call.send(b"waiting ")
    switch_protocols(served, first_bytes=b"leftover ")
    assert_switched(call)
    call.send(b"late")
    served.send(b"late")
    assert served.read(18) == b"early waiting late"
    assert call.read(13) == b"leftover late"


@both_versions
def test_refusal_is_relayed_and_held_bytes_never_reach_the_backend(client, backend):
    call = client.upgrade()
    call.send(SMUGGLED)
    served = backend.next_request()
    served.respond(403, [("Connection", "close")], b"forbidden")
    assert call.read_response() == (403, b"forbidden")
    assert served.wire.read_to_end() == b""


def test_bytes_held_for_a_refused_upgrade_are_not_read_as_a_request(gateway, client, connect, backend):
    client.wire.send(UPGRADE + SMUGGLED)
    backend.next_request().respond(200, body=b"no tunnel")
    assert client.read_response() == (200, b"no tunnel")
    assert_nothing_forwarded(connect(gateway), backend)


@cases(
    "offer, chosen",
    {
        "never asked": (None, [("Upgrade", "websocket")]),
        "not offered": ("websocket", [("Upgrade", "h2c")]),
        "not named": ("websocket", []),
        "one that was dropped": ("websocket, h2c", [("Upgrade", "h2c")]),
        "offered and not": ("websocket", [("Upgrade", "websocket, h2c")]),
    },
)
def test_101_must_name_a_protocol_that_was_offered(client, backend, offer, chosen):
    call = client.upgrade(offer) if offer else client.request()
    backend.next_request().inform(101, [("Connection", "Upgrade"), *chosen])
    assert_gateway_error(call, 502)


@pytest.mark.parametrize("offer", ["h2c", "H2C", "h2", "h2c-14", "HTTP/2.0", "TLS/1.2"])
def test_offer_to_carry_more_http_is_dropped(client, backend, offer):
    fields = [("Connection", "Upgrade, HTTP2-Settings"), ("Upgrade", offer), ("HTTP2-Settings", "AAMAAABk")]
    head = round_trip(client, backend, "POST", "/", fields, b"body").head
    assert (head["upgrade"], head["http2-settings"]) == (None, None)


def test_other_offers_beside_h2c_stay(client, backend):
    _, served = open_tunnel(client, backend, "h2c, websocket")
    assert served.head["upgrade"] == "websocket"


def test_upgrade_field_alone_is_no_offer(client, backend):
    assert round_trip(client, backend, fields=[("Upgrade", "websocket")]).head["upgrade"] is None


@clients("h2", "h2-tls")
def test_rfc_8441_is_translated(client, backend):
    offers = [("sec-websocket-version", "13"), ("sec-websocket-protocol", "chat")]
    call = client.upgrade(target="/chat?room=1", fields=offers)
    served = backend.next_request()
    head = served.head
    assert (head.method, head.target, head["upgrade"]) == ("GET", "/chat?room=1", "websocket")
    assert (head["transfer-encoding"], head["sec-websocket-version"]) == (None, "13")
    assert len(base64.b64decode(head["sec-websocket-key"], validate=True)) == 16
    switch_protocols(served, [("Sec-WebSocket-Protocol", "chat")])
    assert_switched(call)
    assert (call.head["sec-websocket-protocol"], call.head["sec-websocket-accept"]) == ("chat", None)
    assert_flows(call, served)
    round_trip(client, backend)


@clients("h2")
@pytest.mark.parametrize("status", [200, 204])
def test_rfc_8441_does_not_take_a_plain_success_for_a_tunnel(client, backend, status):
    call = client.upgrade()
    backend.next_request().respond(status)
    assert_gateway_error(call, 502)


@clients("h2")
def test_rfc_8441_cannot_ask_for_h2c(client, backend):
    assert client.upgrade("h2c").read_head().status >= 400
    assert_nothing_forwarded(client, backend)


@both_versions
@backends("h1", "h2")
def test_plain_connect_is_refused(gateway, client, connect, backend, client_protocol):
    authority = backend.endpoint.authority
    if client_protocol == "h1":
        call = client.request("CONNECT", authority, host=authority)
    else:
        call = client.new_stream()
        call.send_fields([(":method", "CONNECT"), (":authority", authority)])
    assert_gateway_error(call, 405)
    assert_nothing_forwarded(connect(gateway), backend)
