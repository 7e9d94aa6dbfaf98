"""Backends are distrusted as much as clients."""

import contextlib

import pytest

from wire.peers.message import STREAMED
from wire.peers.wire import AbortedError
from wire.steps import KIB, assert_aborted, assert_gateway_error, backends, both_versions, cases, clients, round_trip

OK = b"HTTP/1.1 200 OK\r\n"


@cases(
    "head",
    {
        "not HTTP": b"SSH-2.0-OpenSSH_9.2\r\n",
        "short status": b"HTTP/1.1 20 OK\r\n",
        "status below 100": b"HTTP/1.1 099 Odd\r\n",
        "length and coding": OK + b"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n",
        "two lengths": OK + b"Content-Length: 5\r\nContent-Length: 6\r\n",
        "signed length": OK + b"Content-Length: +5\r\n",
        "empty length": OK + b"Content-Length:\r\n",
        "unknown coding": OK + b"Transfer-Encoding: gzip, chunked\r\n",
        "empty name": OK + b": value\r\n",
        "space before colon": OK + b"Content-Length : 5\r\n",
        "NUL in value": OK + b"X-A: \0\r\n",
        "bare CR in value": OK + b"X-A: 1\rSet-Cookie: a=1\r\n",
        "bare CR in reason": b"HTTP/1.1 200 OK\rSet-Cookie: a=1\r\n",
        "too large": OK + b"X-A: " + b"a" * 65 * KIB + b"\r\n",
    },
)
def test_bad_http1_head_becomes_502(gateway, client, backend, head):
    client.request()
    served = backend.next_request()
    served.wire.send(head + b"\r\n0\r\n\r\n")
    assert_gateway_error(client, 502)
    assert served.wire.read_to_end() == b""
    assert gateway.access_line(status=502)["reason"] == "bad_response"


@backends("h2")
@cases(
    "fields",
    {
        "no status": [("x-a", "1")],
        "bad status": [(":status", "2000")],
        "101": [(":status", "101")],
        "line break in value": [(":status", "200"), ("x-a", "1\r\nset-cookie: a=1")],
        "transfer coding": [(":status", "200"), ("transfer-encoding", "chunked")],
        "too large": [(":status", "200"), *[("x-a", "a" * 3000)] * 30],
    },
)
def test_bad_http2_head_becomes_502(client, backend, fields):
    client.request()
    backend.next_request().send_fields(fields)
    assert_gateway_error(client, 502)


@backends("h2")
def test_http1_answer_to_http2_becomes_502(client, backend):
    client.request("POST", body=b"body")
    wire = backend.accept()
    wire.send(b"HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\n")
    wire.half_close()
    assert_gateway_error(client, 502)


@both_versions
@cases("rest", {"loose size": b"0x3\r\nabc\r\n0\r\n\r\n", "bad trailer": b"0\r\nX-A: \0\r\n\r\n"})
def test_bad_chunks_leave_the_response_unfinished(client, backend, rest):
    call = client.request()
    served = backend.next_request()
    served.respond(body=STREAMED)
    call.read_head()
    served.wire.send(rest)
    assert_aborted(call)


@backends("h2")
@pytest.mark.parametrize("body", [b"abc", b"abcdeHTTP/1.1 200 OK\r\n\r\n"], ids=["short", "long"])
def test_http2_body_must_match_its_declared_length(client, backend, body):
    client.request()
    served = backend.next_request()
    served.respond(fields=[("content-length", "5")], body=STREAMED)
    client.read_head()
    served.send(body, end=True)
    assert b"HTTP" not in client.wire.read_to_end()


@pytest.mark.parametrize(
    ("method", "head"),
    [
        ("GET", OK + b"Content-Length: 0\r\n"),
        ("HEAD", OK + b"Content-Length: 40\r\n"),
        ("GET", b"HTTP/1.1 204 No Content\r\n"),
    ],
    ids=["empty", "HEAD", "204"],
)
def test_bytes_after_a_response_never_answer_the_next_request(client, backend, method, head):
    client.request(method)
    served = backend.next_request()
    served.wire.send(head + b"\r\n" + OK + b"Content-Length: 6\r\n\r\nforged")
    assert client.read_response()[1] == b""
    assert round_trip(client, backend) is not served


@both_versions
def test_endless_interim_responses_do_not_pile_up_and_end_in_502(client, backend):
    call = client.request()
    served = backend.next_request()
    with pytest.raises(ConnectionError):
        for _ in range(8000):
            served.inform(103, [("Link", "a" * 16 * KIB)])
    statuses = list(iter(lambda: call.read_head().status, 502))
    assert set(statuses) == {103}
    assert len(statuses) < 1000


@clients("h2")
def test_length_of_an_interim_response_does_not_reach_an_http2_client(client, backend):
    call = client.request()
    served = backend.next_request()
    served.inform(100, [("Content-Length", "0")])
    assert (call.read_head().status, call.head["content-length"]) == (100, None)
    served.respond(body=b"final")
    assert call.read_response() == (200, b"final")


@backends("h2")
@clients("h1", "h2")
def test_grpc_response_that_falls_short_of_its_length_is_not_ended_as_if_whole(client, backend):
    grpc = ("content-type", "application/grpc")
    call = client.request("POST", fields=[grpc], body=b"ask")
    served = backend.next_request()
    served.send_fields([(":status", "200"), grpc, ("content-length", "5")])
    served.send(b"re")
    assert (call.read_head().status, call.read(2)) == (200, b"re")
    served.end()
    assert_aborted(call)


@backends("h2")
def test_ping_flood_from_a_backend_ends_its_connection(client, backend):
    client.request("POST", body=b"body")
    served = backend.next_request()
    with contextlib.suppress(ConnectionError, AbortedError):
        served.wire.send(b"\0\0\x08\x06\0\0\0\0\0fairlead" * 20000)
    assert_gateway_error(client, 502)
