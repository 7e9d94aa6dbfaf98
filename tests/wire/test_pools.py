"""Backend connections are shared only when clean, and requests are repeated only when that is provably safe."""

import contextlib
import ctypes
import os
import signal
import socket
import struct

import pytest
from h2.errors import ErrorCodes
from h2.settings import SettingCodes

from support.waiting import wait_until
from wire.peers.message import STREAMED
from wire.peers.wire import readable
from wire.steps import (
    KIB,
    answer,
    assert_gateway_error,
    assert_nothing_forwarded,
    backends,
    both_versions,
    cases,
    finish_stream,
    open_grpc_stream,
    open_stream,
    open_tunnel,
    round_trip,
    with_flags,
)


@contextlib.contextmanager
def in_one_turn(gateway):
    """Stopped meanwhile, the gateway learns of all that happens here at once, and in order."""
    gateway.send_signal(signal.SIGSTOP)
    try:
        os.waitid(os.P_PID, gateway.pid, os.WSTOPPED)
        yield
    finally:
        gateway.send_signal(signal.SIGCONT)


def on_reused_connection(client, backend, *request, **options):
    """Returns both ends of a request that the backend has read in full."""
    wire = round_trip(client, backend).wire
    call = client.request(*request, **options)
    served = backend.next_request()
    served.read_body()
    assert served.wire is wire
    return call, served


def assert_repeated(call, backend, method, body):
    served = backend.next_request()
    assert (served.head.method, served.read_body()) == (method, body)
    assert served.head.values("x-forwarded-for") == ["127.0.0.1"]
    served.respond(body=b"second try")
    assert call.read_response() == (200, b"second try")


@backends("h1", "h2", "h1-tls", "h2-tls")
def test_clients_share_a_backend_connection(gateway, connect, backend):
    assert len({round_trip(connect(gateway, protocol), backend).wire for protocol in ("h1", "h2", "h1-tls")}) == 1


@backends("h2", "h2-tls")
def test_open_streams_are_multiplexed(gateway, connect, backend):
    streams = [open_grpc_stream(connect(gateway), backend) for _ in range(10)]
    assert len(backend.connections) == 1
    for ends in streams:
        finish_stream(*ends)


@backends("h2")
def test_full_backend_connection_is_joined_by_another(gateway, connect, backend):
    backend.settings = {SettingCodes.MAX_CONCURRENT_STREAMS: 2}
    for _ in range(5):
        open_grpc_stream(connect(gateway), backend)
    assert len(backend.connections) == 3


@cases("farewell", {"FIN": b"", "stray response": b"HTTP/1.1 408 Request Timeout\r\nContent-Length: 0\r\n\r\n"})
def test_idle_connection_is_watched(client, backend, farewell):
    wire = round_trip(client, backend).wire
    if farewell:
        wire.send(farewell)
    else:
        wire.half_close()
    assert wire.read_to_end() == b""
    round_trip(client, backend, "POST", body=b"body")


def test_what_follows_a_spliced_body_is_nobodys_response(gateway, connect, backend):
    size = 300 * KIB
    first, second = connect(gateway), connect(gateway)
    for _ in range(5):
        first.request()
        served = backend.next_request()
        served.wire.send(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size)
        first.read_head()
        for piece in 130 * KIB, 130 * KIB:  # after these the stream counts as bulk
            served.wire.send(bytes(piece))
            first.read(piece)
        with in_one_turn(gateway):
            served.wire.send(bytes(40 * KIB) + b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nwrong")
            second.request()
        again = backend.next_request()
        assert again is not served
        again.wire.send(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\nConnection: close\r\n\r\nright")
        assert second.read_response() == (200, b"right")


@cases("head", {"close": b"HTTP/1.1 200 OK\r\nConnection: close\r\n", "HTTP/1.0": b"HTTP/1.0 200 OK\r\n"})
def test_connection_that_will_close_is_not_reused(client, backend, head):
    client.request()
    served = backend.next_request()
    served.wire.send(head + b"Content-Length: 0\r\n\r\n")
    assert client.read_response() == (200, b"")
    assert round_trip(client, backend) is not served


@both_versions
def test_connection_with_an_unfinished_request_is_not_reused(gateway, client, connect, backend):
    call = client.request("POST", body=STREAMED)
    served = backend.next_request()
    served.respond(403)
    assert call.read_response() == (403, b"")
    assert round_trip(connect(gateway), backend) is not served


def test_connection_that_was_a_tunnel_is_not_reused(gateway, client, connect, backend):
    call, served = open_tunnel(client, backend)
    call.end()
    assert served.read_body() == b""
    assert round_trip(connect(gateway), backend) is not served


@both_versions
@backends("h1", "h1-tls")
@pytest.mark.parametrize("login", ["NTLM TlRMTVNTUAAB", "negotiate YIIB"])
def test_connection_that_is_logged_in_serves_only_its_client_and_ends_with_it(gateway, connect, backend, login):
    alice, bob = connect(gateway, "h1"), connect(gateway, "h1")
    shared = round_trip(bob, backend).wire
    own = round_trip(alice, backend, fields=[("Authorization", login)]).wire
    assert own is not shared
    for _ in range(2):
        assert round_trip(bob, backend).wire is shared
        assert round_trip(alice, backend).wire is own
    alice.wire.close()
    assert own.read_to_end() == b""


@with_flags("--trusted-proxy", "127.0.0.1/32")
def test_login_ends_when_a_proxy_sends_another_clients_request(client, backend):
    alice = [("X-Forwarded-For", "192.0.2.1")]
    own = round_trip(client, backend, fields=[("Authorization", "NTLM alice"), *alice]).wire
    assert round_trip(client, backend, fields=alice).wire is own
    assert round_trip(client, backend, fields=[("X-Forwarded-For", "192.0.2.2")]).wire is not own
    assert own.read_to_end() == b""


def test_connection_that_an_http2_client_logs_in_serves_one_request(gateway, connect, backend):
    client = connect(gateway, "h2")
    assert round_trip(client, backend, fields=[("authorization", "Negotiate YIIB")]).wire.read_to_end() == b""


def test_connection_whose_body_may_be_unread_is_not_reused(client, backend):
    call = client.request("POST", body=b"GET /private HTTP/1.1\r\nHost: a\r\n\r\n")
    served = backend.next_request()
    served.read_body()
    served.respond(401)
    assert call.read_response() == (401, b"")
    assert round_trip(client, backend).wire is not served.wire


@cases(
    "head",
    {
        "a body to come": b"Content-Length: 2\r\n",
        "a short keep-alive": b"Keep-Alive: max=9, timeout=1\r\n",
        "none": b"Keep-Alive: timeout=0\r\n",
    },
)
def test_connection_is_closed_before_its_backend_spoils_it(client, backend, head):
    client.request("DELETE")
    served = backend.next_request()
    served.wire.send(b"HTTP/1.1 204 No Content\r\n" + head + b"\r\n")
    assert client.read_response() == (204, b"")
    assert served.wire.read_to_end() == b""


def test_late_body_of_a_head_fails_nobodys_request(gateway, connect, backend):
    first = connect(gateway).request("HEAD")
    backend.next_request().wire.send(b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\n")
    assert first.read_head().status == 200
    second = connect(gateway).request()
    backend.next_request().wire.send(b"page\r\n")
    answer(second, backend)


def test_post_survives_a_connection_that_closed_before_it_was_sent(gateway, client, backend):
    wire = round_trip(client, backend).wire
    with in_one_turn(gateway):
        call = client.request("POST", body=b"body")
        wire.close()
    assert_repeated(call, backend, "POST", b"body")


@backends("h1", "h2")
@pytest.mark.parametrize("size", [4, 5000])
def test_post_does_not_also_go_to_a_connection_that_had_ended(gateway, client, backend, size):
    wire = round_trip(client, backend).wire
    with in_one_turn(gateway):
        client.request("POST", body=b"!" * size)
        wire.half_close()
    with contextlib.suppress(ConnectionResetError):
        while piece := wire.socket.recv(1 << 16):
            assert b"!!!!" not in piece
    backend.connections.clear()
    assert backend.next_request().read_body() == b"!" * size


@both_versions
@cases("method, body", {"GET": ("GET", None), "PUT": ("PUT", b"x" * 30 * KIB)})
def test_idempotent_request_is_repeated_when_a_reused_connection_dies(client, backend, method, body):
    call, served = on_reused_connection(client, backend, method, body=body)
    served.wire.close()
    assert_repeated(call, backend, method, body or b"")


@cases(
    "options, partial_answer",
    {
        "POST": ({"method": "POST", "body": b"body"}, b""),
        "PATCH": ({"method": "PATCH"}, b""),
        "body no longer held": ({"method": "PUT", "body": b"x" * 33 * KIB}, b""),
        "answer begun": ({}, b"HTTP/1.1 200"),
    },
)
@pytest.mark.parametrize("ending", ["close", "reset"])
def test_request_that_may_have_run_is_not_repeated(gateway, client, connect, backend, options, partial_answer, ending):
    call, served = on_reused_connection(client, backend, **options)
    served.wire.send(partial_answer)
    getattr(served.wire, ending)()
    assert backend.next_request(unless=client.wire) is None
    assert_gateway_error(call, 502)
    assert_nothing_forwarded(connect(gateway), backend)


def test_failure_on_a_new_connection_is_not_repeated(client, backend):
    client.request()
    backend.next_request().wire.close()
    assert_gateway_error(client, 502)


@backends("h2")
@pytest.mark.parametrize("proof", ["REFUSED_STREAM", "GOAWAY"])
def test_post_is_repeated_when_proven_unprocessed(client, backend, proof):
    call, served = on_reused_connection(client, backend, "POST", body=b"body")
    if proof == "GOAWAY":
        served.connection.go_away(served.id - 2)
    else:
        served.abort(ErrorCodes.REFUSED_STREAM)
    assert_repeated(call, backend, "POST", b"body")


@backends("h2")
def test_refused_upload_resumes_where_it_was(client, backend):
    client.request("POST", body=STREAMED).send(b"first ")
    served = backend.next_request()
    served.read(6)
    served.abort(ErrorCodes.REFUSED_STREAM)
    client.send(b"second")
    client.end()
    assert_repeated(client, backend, "POST", b"first second")


@backends("h2")
@cases("size, code", {"other code": (4, ErrorCodes.INTERNAL_ERROR), "large": (33 * KIB, ErrorCodes.REFUSED_STREAM)})
def test_other_resets_are_not_repeated(client, backend, size, code):
    call = client.request("POST", body=b"x" * size)
    served = backend.next_request()
    served.read_body()
    served.abort(code)
    assert_gateway_error(call, 502)
    assert_nothing_forwarded(client, backend)


@backends("h2")
def test_repeats_come_to_an_end(client, backend):
    client.request()
    for _ in range(20):
        if not (served := backend.next_request(unless=client.wire)):
            break
        served.abort(ErrorCodes.REFUSED_STREAM)
    assert_gateway_error(client, 502)


@backends("h2")
def test_backend_goaway_spares_open_streams(gateway, client, connect, backend):
    call, served = open_stream(client, backend)
    served.connection.go_away(served.id)
    served.connection.ping()
    assert answer(connect(gateway).request(), backend).wire is not served.wire
    finish_stream(call, served)


@backends("h2")
def test_open_upload_shares_no_http2_connection(gateway, connect, backend):
    uploads = [open_stream(connect(gateway), backend)[1] for _ in range(2)]
    others = [round_trip(connect(gateway), backend)]
    assert len({id(served.connection) for served in uploads + others}) == 3


@pytest.mark.parametrize("ending", ["close", "reset"])
def test_upgrade_takes_no_idle_connection_and_is_not_repeated(client, backend, ending):
    idle = round_trip(client, backend)
    client.upgrade("SPDY/3.1")
    served = backend.next_request()
    assert served is not idle
    getattr(served.wire, ending)()
    assert backend.next_request(unless=client.wire) is None
    assert_gateway_error(client, 502)


@backends("h2")
def test_http2_connection_that_went_silent_takes_no_new_requests(gateway, connect, backend):
    silent = round_trip(connect(gateway), backend).connection
    drop_everything = ctypes.create_string_buffer(struct.pack("HBBI", 0x06, 0, 0, 0))
    so_attach_filter = 26
    program = struct.pack("HP", 1, ctypes.addressof(drop_everything))
    silent.wire.socket.setsockopt(socket.SOL_SOCKET, so_attach_filter, program)

    def reached_the_listener():
        connect(gateway).request()
        return readable([backend.listener], 0.5)

    wait_until(reached_the_listener, "a new connection")
    assert backend.next_request().connection is not silent
    silent.wire.socket.setsockopt(socket.SOL_SOCKET, so_attach_filter + 1, 0)
