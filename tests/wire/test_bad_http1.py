"""An HTTP/1.1 request that two parsers might read differently gets a refusal and a close."""

import pytest

from wire.peers.message import STREAMED
from wire.peers.wire import AbortedError
from wire.steps import (
    KIB,
    assert_aborted,
    assert_nothing_forwarded,
    assert_refused_and_closed,
    backends,
    cases,
    clients,
)

POST = b"POST / HTTP/1.1\r\nHost: app.test\r\n"
CHUNKED = b"Transfer-Encoding: chunked\r\n"

BAD_FIELDS = {
    "length then coding": b"Content-Length: 5\r\n" + CHUNKED,
    "coding then length": CHUNKED + b"Content-Length: 5\r\n",
    "two lengths": b"Content-Length: 5\r\nContent-Length: 6\r\n",
    "two equal lengths": b"Content-Length: 5\r\nContent-Length: 5\r\n",
    "list of lengths": b"Content-Length: 5, 6\r\n",
    "empty length": b"Content-Length:\r\n",
    "signed length": b"Content-Length: +5\r\n",
    "negative length": b"Content-Length: -1\r\n",
    "hex length": b"Content-Length: 0x5\r\n",
    "overflowing length": b"Content-Length: 18446744073709551621\r\n",
    "two hosts": b"Host: other.test\r\n",
    "space before colon": b"Content-Length : 5\r\n",
    "folded line": b"X-A: 1\r\n Content-Length: 5\r\n",
    "empty name": b": value\r\n",
    "no colon": b"X-A\r\n",
    "NUL in name": b"X\0A: 1\r\n",
    "high byte in name": b"X\xe9: 1\r\n",
    "NUL in value": b"X-A: 1\0002\r\n",
    "bare CR in value": b"X-A: 1\rContent-Length: 5\r\n",
    "bare LF in value": b"X-A: 1\nContent-Length: 5\r\n",
    "control byte in coding": b"Transfer-Encoding: \x0bchunked\r\n",
}
BAD_HEADS = {name: POST + fields for name, fields in BAD_FIELDS.items()} | {
    "no host": b"GET / HTTP/1.1\r\n",
    "space in host": b"GET / HTTP/1.1\r\nHost: app.test other.test\r\n",
    "path in host": b"GET / HTTP/1.1\r\nHost: app.test/admin\r\n",
    "user in host": b"GET / HTTP/1.1\r\nHost: user@app.test\r\n",
    "space in target": b"GET /a b HTTP/1.1\r\nHost: app.test\r\n",
    "tab in target": b"GET /a\tb HTTP/1.1\r\nHost: app.test\r\n",
    "relative target": b"GET admin HTTP/1.1\r\nHost: app.test\r\n",
    "bad method": b"G(T / HTTP/1.1\r\nHost: app.test\r\n",
    "no version": b"GET /\r\nHost: app.test\r\n",
    "coding in HTTP/1.0": b"POST / HTTP/1.0\r\nHost: app.test\r\n" + CHUNKED,
}
FOLLOWER = b"\r\n0\r\n\r\nGET /smuggled HTTP/1.1\r\nHost: app.test\r\n\r\n"


@cases("head", BAD_HEADS)
def test_ambiguous_head_gets_400(gateway, client, connect, backend, head):
    client.wire.send(head + FOLLOWER)
    assert_refused_and_closed(client, 400)
    assert_nothing_forwarded(connect(gateway), backend)


@pytest.mark.parametrize(
    ("coding", "allowed"),
    [
        ("gzip, chunked", {501}),
        ("xchunked", {400, 501}),
        ("identity", {400, 501}),
        ("chunked, gzip", {400, 501}),
        ("chunked, chunked", {400, 501}),
        ("chunked\r\nTransfer-Encoding: chunked", {400, 501}),
        ("", {400, 501}),
    ],
)
def test_only_plain_chunked_is_a_coding(gateway, client, connect, backend, coding, allowed):
    client.wire.send(POST + f"Transfer-Encoding: {coding}\r\n".encode() + FOLLOWER)
    assert client.read_response()[0] in allowed
    assert client.wire.read_to_end() == b""
    assert_nothing_forwarded(connect(gateway), backend)


@cases(
    "body",
    {
        "hex prefix": b"0x3\r\nabc\r\n0\r\n\r\n",
        "signed size": b"+3\r\nabc\r\n0\r\n\r\n",
        "leading space": b" 3\r\nabc\r\n0\r\n\r\n",
        "empty size": b"\r\nabc\r\n0\r\n\r\n",
        "overflowing size": b"10000000000000003\r\nabc\r\n0\r\n\r\n",
        "bare LF after size": b"3\nabc\r\n0\r\n\r\n",
        "bare LF in extension": b"3;a\nb\r\nabc\r\n0\r\n\r\n",
        "bare LF after data": b"3\r\nabc\n0\r\n\r\n",
        "data beyond size": b"3\r\nabcde0\r\n\r\n",
        "NUL in trailer": b"0\r\nX-A: \0\r\n\r\n",
        "empty trailer name": b"0\r\n: value\r\n\r\n",
        "request in trailers": b"0\r\nGET /smuggled HTTP/1.1\r\n\r\n",
    },
)
def test_loose_chunk_syntax_never_completes_at_the_backend(client, backend, body):
    client.request("POST", body=STREAMED)
    served = backend.next_request()
    client.wire.send(body)
    assert_refused_and_closed(client, 400)
    assert_aborted(served)


@cases("body", {"extension": b"3;" + b"a" * 200 * KIB, "trailers": b"0\r\n" + b"X-A: 1\r\n" * 25 * KIB})
def test_endless_chunk_metadata_is_cut_off(client, backend, body):
    client.request("POST", body=STREAMED)
    served = backend.next_request()
    client.wire.send(body)
    assert client.read_response()[0] in (400, 431)
    assert_aborted(served)


@backends("h1", "h2")
@pytest.mark.parametrize("field", [("Content-Length", "5"), ("Transfer-Encoding", "chunked"), ("Host", "other.test")])
def test_trailer_that_frames_or_routes_is_dropped_or_refused(client, backend, field):
    client.request("POST", body=STREAMED)
    served = backend.next_request()
    client.end([field, ("x-sum", "1")])
    try:
        assert (served.read_body(), served.trailers) == (b"", [("x-sum", "1")])
    except AbortedError:
        assert_refused_and_closed(client, 400)


@clients("h1", "h1-tls")
@cases(
    "head",
    {
        "value": POST + b"X-A: " + b"a" * 65 * KIB + b"\r\n\r\n",
        "name": POST + b"a" * 65 * KIB + b": 1\r\n\r\n",
        "many fields": POST + b"X-A: 1\r\n" * 9 * KIB + b"\r\n",
        "far more, unfinished": POST + b"X-A: " + b"a" * 500 * KIB,
    },
)
def test_head_over_64_kib_gets_a_readable_431(gateway, client, head):
    client.wire.send(head)
    assert_refused_and_closed(client, 431)
    assert client.wire.ending != "reset"
    assert gateway.access_line(status=431)["reason"] == "head_too_large"
