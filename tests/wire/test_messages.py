"""Where each message ends: bodiless responses, HTTP/1.0, pipelining, early replies."""

import contextlib

import pytest

from wire.peers.message import STREAMED
from wire.peers.wire import AbortedError
from wire.steps import answer, assert_nothing_forwarded, backends, both_versions, clients, four_pairings, round_trip


@four_pairings
@pytest.mark.parametrize(
    ("method", "status", "length"), [("HEAD", 200, "1234"), ("HEAD", 200, None), ("GET", 204, None), ("GET", 304, None)]
)
def test_response_without_a_body(client, backend, method, status, length):
    call = client.request(method)
    served = backend.next_request()
    served.respond(status, [("Content-Length", length)] if length else [], None)
    assert (call.read_response(), call.head["content-length"]) == ((status, b""), length)
    assert round_trip(client, backend).wire is served.wire


def test_length_of_a_304_describes_no_body(client, backend):
    client.request()
    backend.next_request().respond(304, [("Content-Length", "1234")], None)
    assert (client.read_response(), client.head["content-length"]) == ((304, b""), "1234")
    round_trip(client, backend)


@both_versions
def test_request_without_a_body_gains_no_framing(client, backend):
    head = round_trip(client, backend).head
    assert (head["content-length"], head["transfer-encoding"]) == (None, None)


@four_pairings
@pytest.mark.parametrize("body", [b"", b"body"])
def test_declared_length_is_kept(client, backend, body):
    call = client.request("POST", body=body)
    served = backend.next_request()
    assert (served.head["content-length"], served.read_body()) == (str(len(body)), body)
    served.respond(body=body)
    assert (call.read_response(), call.head["content-length"]) == ((200, body), str(len(body)))


def test_chunks_are_written_afresh(client, backend):
    client.request("POST", body=STREAMED)
    client.wire.send(b'0003;name=value;quoted="a b"\r\nabc\r\nA\r\n0123456789\r\n0;last\r\n\r\n')
    assert backend.next_request().read_body() == b"abc0123456789"


@both_versions
@backends("h1", "h1-tls")
def test_response_that_ends_with_its_connection(client, backend):
    call = client.request()
    served = backend.next_request()
    served.wire.send(b"HTTP/1.0 200 OK\r\n\r\nuntil close")
    served.wire.half_close()
    assert call.read_response() == (200, b"until close")


@backends("h1", "h2")
def test_http10_client_gets_no_chunks_and_no_interim_response(client, backend):
    client.wire.send(b"GET / HTTP/1.0\r\nHost: app.test\r\n\r\n")
    served = backend.next_request()
    served.inform(103)
    served.respond(body=STREAMED)
    served.send(b"body")
    served.end([("x-sum", "1")])
    assert (client.read_response(), client.head["transfer-encoding"]) == ((200, b"body"), None)


def test_http10_request_needs_no_host_and_has_no_body_without_a_length(client, backend):
    client.wire.send(b"POST / HTTP/1.0\r\n\r\nGET /smuggled HTTP/1.1\r\nHost: app.test\r\n\r\n")
    served = backend.next_request()
    assert served.head.host == backend.url.removeprefix("http://")
    assert (served.read_body(), served.wire.buffer) == (b"", b"")
    served.respond()
    assert (client.read_response(), client.wire.read_to_end()) == ((200, b""), b"")


def test_http10_keep_alive(client, backend):
    for _ in range(2):
        client.wire.send(b"GET / HTTP/1.0\r\nHost: app.test\r\nConnection: keep-alive\r\n\r\n")
        answer(client, backend)
        assert client.head["connection"].lower() == "keep-alive"


def test_connection_close_ends_only_the_client_side(gateway, client, connect, backend):
    served = round_trip(client, backend, fields=[("Connection", "close")])
    assert (client.head["connection"], client.wire.read_to_end()) == ("close", b"")
    assert round_trip(connect(gateway), backend) is served


@clients("h1", "h1-tls")
@backends("h1", "h2")
def test_pipelined_requests_are_answered_in_order(client, backend):
    bodies = [b"body %02d" % index for index in range(40)]
    client.wire.send(b"".join(b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 7\r\n\r\n" + body for body in bodies))
    for _ in bodies:
        served = backend.next_request()
        served.respond(body=served.read_body())
    assert [client.read_response() for _ in bodies] == [(200, body) for body in bodies]


def test_long_pipeline_of_gateway_answers(serve, connect, backend, background):
    client = connect(serve("--to", f"/app={backend.url}", "--access-log", "off"))
    sending = background(client.wire.send, b"GET / HTTP/1.1\r\nHost: a\r\n\r\n" * 3000)
    assert {client.read_response()[0] for _ in range(3000)} == {404}
    sending.result()


def test_empty_line_before_a_request_is_skipped(client, backend):
    round_trip(client, backend, "POST", body=b"body")
    client.wire.send(b"\r\n")
    round_trip(client, backend)


@pytest.mark.parametrize("replier", ["gateway", "backend"])
def test_body_left_unread_by_an_early_reply_is_not_a_request(serve, connect, backend, replier):
    gateway = serve("--workers", 1, "--to", f"app.test={backend.url}")
    client = connect(gateway)
    body = b"GET /smuggled HTTP/1.1\r\nHost: app.test\r\n\r\n"
    host = "app.test" if replier == "backend" else "other.test"
    client.request("POST", "/", [("Content-Length", str(len(body)))], STREAMED, host)
    if replier == "backend":
        backend.next_request().respond(404, [("Connection", "close")])
    assert client.read_response()[0] == 404
    # The gateway may skip the body or close.
    with contextlib.suppress(ConnectionError, AbortedError):
        client.wire.send(body + b"GET / HTTP/1.1\r\nHost: other.test\r\n\r\n")
        assert backend.next_request(unless=client.wire) is None
        assert client.read_response()[0] == 404
    assert_nothing_forwarded(connect(gateway), backend)


@four_pairings
def test_early_reply_arrives_though_the_backend_leaves_mid_upload(client, backend):
    call = client.request("POST", body=STREAMED)
    served = backend.next_request()
    call.send(b"part")
    served.read(4)
    served.respond(413, body=b"too large")
    if served.protocol == "HTTP/2":
        served.abort(0)
    else:
        served.wire.close()
    assert call.read_response() == (413, b"too large")
