"""Parameter sets and steps that several topics share."""

import base64
import hashlib
import re
from pathlib import Path

import pytest

from wire.peers.message import GRPC, GRPC_MESSAGE, STREAMED
from wire.peers.wire import AbortedError

KIB = 1 << 10
MIB = 1 << 20
# More than every kernel buffer and flow-control window on the way can hold together.
ENDLESS = 128 * MIB
WEBSOCKET_KEY = "dGhlIHNhbXBsZSBub25jZQ=="
_WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


def clients(*protocols):
    return pytest.mark.parametrize("client_protocol", protocols)


def backends(*protocols):
    return pytest.mark.parametrize("backend_protocol", protocols)


def pairings(*pairs):
    return pytest.mark.parametrize(("client_protocol", "backend_protocol"), pairs)


def with_flags(*flags):
    return pytest.mark.parametrize("flags", [flags], ids=[flags[0].lstrip("-")])


def cases(names: str, table: dict):
    """Parametrises with the values of `table`, named by its keys."""
    return pytest.mark.parametrize(names, table.values(), ids=table.keys())


_PLAIN_PAIRS = [(client, backend) for client in ("h1", "h2") for backend in ("h1", "h2")]
both_versions = clients("h1", "h2")
every_client = clients("h1", "h2", "h1-tls", "h2-tls")
four_pairings = pairings(*_PLAIN_PAIRS)
four_pairings_and_tls = pairings(*_PLAIN_PAIRS, *((f"{front}-tls", f"{back}-tls") for front, back in _PLAIN_PAIRS))
tunnel_pairings = pairings(("h1", "h1"), ("h2", "h1"), ("h1-tls", "h1-tls"), ("h1-tls", "h1"), ("h2-tls", "h1-tls"))


def resident_bytes(gateway) -> int:
    return int(re.search(r"VmRSS:\s+(\d+) kB", Path(f"/proc/{gateway.pid}/status").read_text())[1]) * KIB


def answer(call, backend):
    """Answers the next request with a 200, which must reach `call`. Returns the backend's end."""
    served = backend.next_request()
    served.read_body()
    served.respond(body=b"ok")
    assert call.read_response() == (200, b"ok")
    return served


def round_trip(client, backend, *request, **options):
    return answer(client.request(*request, **options), backend)


def assert_nothing_forwarded(client, backend):
    """A good request is the next thing that the backend sees."""
    call = client.request(target="/sentinel")
    served = backend.next_request()
    assert served.head.target == "/sentinel"
    served.respond()
    assert call.read_response() == (200, b"")


def assert_aborted(exchange):
    with pytest.raises(AbortedError):
        exchange.read_body()


def assert_gateway_error(call, status) -> str:
    """Returns the text, which carries the request id."""
    seen, body = call.read_response()
    assert seen == status
    assert re.fullmatch("[0-9a-f]{32}", call.head["x-request-id"])
    assert call.head["x-request-id"] in body.decode()
    return body.decode()


def assert_refused_and_closed(client, status):
    assert_gateway_error(client, status)
    assert client.wire.read_to_end() == b""


def assert_flows(*ends):
    """Bytes pass both ways between the two ends of an open stream."""
    for sender, receiver in (ends, reversed(ends)):
        sender.send(b"ping")
        assert receiver.read(4) == b"ping"


def open_stream(client, backend, fields=(), target="/"):
    """Returns both ends of an exchange whose two bodies have begun."""
    call = client.request("POST", target, fields, STREAMED)
    served = backend.next_request()
    served.respond(200, fields[:1], STREAMED)
    assert call.read_head().status == 200
    return call, served


def open_grpc_stream(client, backend):
    call, served = open_stream(client, backend, GRPC, "/pkg.Service/Method")
    served.send(GRPC_MESSAGE)
    assert call.read(len(GRPC_MESSAGE)) == GRPC_MESSAGE
    return call, served


def finish_stream(call, served):
    assert_flows(call, served)
    for sender, receiver in ((call, served), (served, call)):
        sender.end()
        assert receiver.read_body() == b""


def switch_protocols(served, fields=(), first_bytes=b""):
    """Sends the 101, and `first_bytes` in the same segment."""
    fields = [("Connection", "Upgrade"), ("Upgrade", served.head["upgrade"]), *fields]
    if key := served.head["sec-websocket-key"]:
        proof = base64.b64encode(hashlib.sha1((key + _WEBSOCKET_GUID).encode()).digest())
        fields.append(("Sec-WebSocket-Accept", proof.decode()))
    lines = "".join(f"{name}: {value}\r\n" for name, value in fields)
    served.wire.send(f"HTTP/1.1 101 Switching Protocols\r\n{lines}\r\n".encode() + first_bytes)
    served.become_tunnel()


def assert_switched(call):
    assert call.read_head().status == (200 if call.protocol == "HTTP/2" else 101)


def open_tunnel(client, backend, *upgrade, **options):
    call = client.upgrade(*upgrade, **options)
    served = backend.next_request()
    switch_protocols(served)
    assert_switched(call)
    return call, served
