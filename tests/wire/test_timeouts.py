"""Handshakes, heads and idle connections have deadlines. Streams have none."""

import re
import socket
from pathlib import Path

import pytest
from hyperframe.frame import HeadersFrame

from support.waiting import wait_until
from wire.peers.http2 import PREFACE
from wire.peers.message import GRPC, STREAMED
from wire.peers.wire import readable
from wire.steps import (
    ENDLESS,
    answer,
    assert_flows,
    assert_gateway_error,
    assert_refused_and_closed,
    backends,
    both_versions,
    cases,
    clients,
    finish_stream,
    open_grpc_stream,
    open_stream,
    open_tunnel,
    round_trip,
    with_flags,
)


@with_flags("--head-timeout", "300ms")
@cases(
    "tls, opening",
    {
        "silence": (False, b""),
        "half a preface": (False, PREFACE[:10]),
        "silence before TLS": (True, b""),
        "half a ClientHello": (True, b"\x16\x03\x01\x02\x00\x01"),
    },
)
def test_unfinished_opening_is_closed(gateway, dial, tls, opening):
    wire = dial(gateway.listener(tls))
    wire.send(opening)
    assert wire.read_to_end()[:12] in (b"", b"HTTP/1.1 408")


@with_flags("--head-timeout", "300ms", "--proxy-protocol", "--trusted-proxy", "127.0.0.0/8")
def test_unfinished_proxy_header_is_closed(client):
    client.wire.send(b"PROXY TCP4 ")
    assert client.wire.read_to_end() == b""


@with_flags("--head-timeout", "1s")
@pytest.mark.parametrize("earlier_requests", [0, 1])
def test_trickling_does_not_extend_the_deadline_of_a_head(client, backend, earlier_requests):
    for _ in range(earlier_requests):
        round_trip(client, backend)
    client.wire.send(b"GET / HTTP/1.1\r\nX-Slow: ")
    for _ in range(300):
        if readable([client.wire], 0.1):
            break
        client.wire.send(b"a")
    else:
        pytest.fail("the head may go on for ever")
    assert_refused_and_closed(client, 408)


@with_flags("--head-timeout", "1s")
def test_empty_line_after_a_body_does_not_start_the_deadline_of_a_head(client, backend):
    client.wire.send(b"POST / HTTP/1.1\r\nHost: app.test\r\nContent-Length: 0\r\n\r\n\r\n")
    answer(client, backend)
    assert not readable([client.wire], 1.5)
    round_trip(client, backend)


@with_flags("--head-timeout", "1s")
@clients("h2")
def test_unfinished_header_block_is_closed_even_beside_a_stream(client, backend):
    open_stream(client, backend)
    client.wire.send(HeadersFrame(3, b"\x82").serialize())
    client.wire.read_to_end()
    assert client.wire.ending


@with_flags("--idle-timeout", "1s")
@both_versions
def test_idle_connection_is_closed(client, backend, client_protocol):
    round_trip(client, backend)
    if client_protocol == "h2":
        client.wait_for(lambda: client.goaways)
        assert client.goaways[0].error_code == 0
        client.wire.read_to_end()
    else:
        assert client.wire.read_to_end() == b""
    assert client.wire.ending == "fin"


@with_flags("--head-timeout", "1s", "--idle-timeout", "1s", "--connect-timeout", "1s")
def test_quiet_and_stalled_streams_outlive_every_deadline(gateway, connect, backend):
    quiet = [
        opener(connect(gateway, protocol), backend)
        for opener in (open_stream, open_tunnel)
        for protocol in ("h1", "h2")
    ]
    grpc = open_grpc_stream(connect(gateway, "h2"), backend)
    unanswered = connect(gateway).request()
    thinking = backend.next_request()
    stalled, flooding = open_tunnel(connect(gateway, "h2"), backend)
    sent = flooding.send_until_stalled(ENDLESS)
    for _ in range(2):  # Each of these lasts for one deadline.
        connect(gateway).wire.read_to_end()
    for ends in quiet:
        finish_stream(*ends)
    assert_flows(*grpc)
    thinking.respond(body=b"at last")
    assert unanswered.read_response() == (200, b"at last")
    assert stalled.read(sent) == bytes(sent)


@with_flags("--head-timeout", "1s")
def test_head_deadline_does_not_run_between_requests(gateway, client, connect, backend):
    round_trip(client, backend)
    connect(gateway).wire.read_to_end()
    answer(client.request(), backend)


@pytest.fixture
def unanswering_port(cleanup):
    """Its queue is full, so the kernel ignores further connection attempts."""
    listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0), backlog=0))
    cleanup.enter_context(socket.create_connection(listener.getsockname()))
    return listener.getsockname()[1]


def test_connect_timeout_gives_504_or_unavailable(serve, connect, unanswering_port):
    gateway = serve("--connect-timeout", "200ms", "--to", f"http://127.0.0.1:{unanswering_port}")
    plain, grpc = connect(gateway).request(), connect(gateway, "h2").request("POST", "/a/b", GRPC, STREAMED)
    assert_gateway_error(plain, 504)
    assert grpc.read_head()["grpc-status"] == "14"


@with_flags("--connect-timeout", "200ms")
@backends("h1-tls")
def test_connect_timeout_covers_the_tls_handshake(client):
    assert_gateway_error(client.request(), 504)


def has_keep_alive_timer(wire) -> bool:
    """Whether the kernel lists timer 2 for the gateway's end of this connection."""
    local, remote = wire.socket.getpeername()[1], wire.socket.getsockname()[1]
    return bool(re.search(rf":{local:04X} \w+:{remote:04X} 01 \S+ 02:", Path("/proc/net/tcp").read_text()))


def test_dead_peers_on_either_side_would_be_found_by_keep_alives(client, backend):
    ends = open_tunnel(client, backend)
    wait_until(lambda: all(has_keep_alive_timer(end.wire) for end in ends), "keep-alive timers")
