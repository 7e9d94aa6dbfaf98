"""An HTTP/2 request cannot be made to mean something else once it is written as HTTP/1.1."""

import contextlib

import pytest

from wire.peers.message import STREAMED
from wire.peers.wire import AbortedError
from wire.steps import KIB, answer, assert_aborted, assert_gateway_error, assert_nothing_forwarded, cases, clients

pytestmark = clients("h2")

GOOD = {":method": "GET", ":scheme": "http", ":authority": "app.test", ":path": "/"}


def changed(name, value):
    return [field for field in (GOOD | {name: value}).items() if field[1] is not None]


def added(*fields):
    return [*GOOD.items(), *fields]


def assert_rejected(call):
    with contextlib.suppress(AbortedError):
        assert call.read_head().status == 400


@cases(
    "fields",
    {
        "request line in method": changed(":method", "GET /admin HTTP/1.1\r\nX:"),
        "space in method": changed(":method", "GET /admin"),
        "no method": changed(":method", None),
        "URL in scheme": changed(":scheme", "http://other.test/?"),
        "space in path": changed(":path", "/ HTTP/1.1"),
        "line break in path": changed(":path", "/\r\nX-A: 1"),
        "relative path": changed(":path", "admin"),
        "URL in path": changed(":path", "http://other.test/"),
        "empty path": changed(":path", ""),
        "no path": changed(":path", None),
        "two paths": added((":path", "/admin")),
        "no authority": changed(":authority", None),
        "path in authority": changed(":authority", "app.test/admin"),
        "user in authority": changed(":authority", "user@app.test"),
        "two authorities": added((":authority", "other.test")),
        "host against authority": added(("host", "other.test")),
        "two hosts": [*changed(":authority", None), ("host", "app.test"), ("host", "other.test")],
        "unknown pseudo-field": added((":other", "1")),
        "late pseudo-field": [("x-a", "1"), *GOOD.items()],
        "protocol without CONNECT": added((":protocol", "websocket")),
        "line break in value": added(("x-a", "1\r\nx-b: 2")),
        "NUL in value": added(("x-a", "1\0")),
        "colon in name": added(("transfer-encoding: chunked", "")),
        "empty name": added(("", "1")),
        "capital in name": added(("Content-Length", "0")),
        "transfer coding": added(("transfer-encoding", "chunked")),
        "upgrade": added(("connection", "upgrade"), ("upgrade", "websocket")),
        "body that never comes": added(("content-length", "5")),
        "two lengths": added(("content-length", "0"), ("content-length", "5")),
        "signed length": added(("content-length", "+0")),
    },
)
def test_malformed_request_never_reaches_the_backend(gateway, client, connect, backend, fields):
    call = client.new_stream()
    call.send_fields(fields, end=True)
    assert_rejected(call)
    assert_nothing_forwarded(connect(gateway), backend)


@cases("fields", {"both": added(("host", "app.test")), "host": [*changed(":authority", None), ("host", "app.test")]})
def test_backend_sees_a_single_host(client, backend, fields):
    call = client.new_stream()
    call.send_fields(fields, end=True)
    assert answer(call, backend).head.values("host") == ["app.test"]


@pytest.mark.parametrize(
    ("body", "trailers"),
    [(b"abc", []), (b"abc", [("x-sum", "1")]), (b"abcdeGET /smuggled HTTP/1.1\r\n\r\n", [])],
    ids=["short", "short with trailers", "long"],
)
def test_body_must_match_its_declared_length(client, backend, body, trailers):
    call = client.request("POST", fields=[("content-length", "5")], body=STREAMED)
    served = backend.next_request()
    call.send(body)
    call.end(trailers)
    assert_rejected(call)
    assert b"smuggled" not in served.wire.read_to_end()


@cases("trailer", {"line break": ("x-a", "1\r\n\r\nGET /smuggled HTTP/1.1"), "pseudo-field": (":path", "/admin")})
def test_trailers_are_checked_like_the_head(client, backend, trailer):
    call = client.request("POST", body=STREAMED)
    served = backend.next_request()
    call.end([trailer])
    assert_rejected(call)
    assert_aborted(served)


def test_body_of_a_get_is_framed(client, backend):
    body = b"GET /smuggled HTTP/1.1\r\nHost: app.test\r\n\r\n"
    client.request(body=STREAMED).send(body, end=True)
    assert backend.next_request().read_body() == body


@cases(
    "fields",
    {
        "large": [("x-a", "a" * 35 * KIB), ("x-b", "b" * 35 * KIB)],
        "small until decoded": [("x-a", "a" * 3000)] * 100,
    },
)
def test_head_over_64_kib_gets_431_and_spares_the_connection(client, backend, fields):
    assert_gateway_error(client.request(fields=fields), 431)
    assert_nothing_forwarded(client, backend)
