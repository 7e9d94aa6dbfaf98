"""Bytes move when they arrive, at the slower side's pace, in bounded memory."""

import contextlib
import hashlib
import os
import random

import pytest
from h2.exceptions import StreamClosedError

from wire.peers.wire import AbortedError
from wire.steps import (
    ENDLESS,
    KIB,
    MIB,
    assert_flows,
    clients,
    finish_stream,
    four_pairings,
    four_pairings_and_tls,
    open_stream,
    open_tunnel,
    pairings,
    resident_bytes,
    round_trip,
    switch_protocols,
    tunnel_pairings,
)

ENDLESS_LENGTH = [("content-length", str(ENDLESS))]
both_directions = pytest.mark.parametrize("upload", [True, False], ids=["upload", "download"])


def send_noise(sender, size: int) -> str:
    """Sends it in pieces of uneven sizes, ends the message, and returns the checksum."""
    noise = random.Random(size)
    data = noise.randbytes(size)
    offset = 0
    while piece := data[offset : offset + noise.choice([1, 100, 16 * KIB + 1, 300 * KIB])]:
        sender.send(piece)
        offset += len(piece)
    sender.end()
    return hashlib.sha256(data).hexdigest()


def assert_carries(sender, receiver, size: int, background):
    sending = background(send_noise, sender, size)
    assert hashlib.sha256(receiver.read_body()).hexdigest() == sending.result()


@pytest.fixture
def measured_gateway(serve, backend):
    """AddressSanitizer is told not to hoard freed memory, so that one bound fits every build."""
    options = f"{os.environ.get('ASAN_OPTIONS', '')}:quarantine_size_mb=1"
    return serve("--workers", 1, "--to", backend.url, env={"ASAN_OPTIONS": options})


def assert_held_back(gateway, sender, receiver):
    before = resident_bytes(gateway)
    sent = sender.send_until_stalled(ENDLESS)
    assert sent < ENDLESS
    assert resident_bytes(gateway) - before < 32 * MIB
    assert receiver.read(sent) == bytes(sent)
    assert_flows(sender, receiver)


@four_pairings_and_tls
def test_each_piece_arrives_before_the_next_is_sent(client, backend):
    call, served = open_stream(client, backend)
    for _ in range(3):
        assert_flows(call, served)
    finish_stream(call, served)


@four_pairings_and_tls
@pytest.mark.parametrize("declared", [True, False], ids=["declared", "streamed"])
def test_large_bodies_arrive_intact(client, backend, background, declared):
    size = 6 * MIB + 1
    call, served = open_stream(client, backend, [("content-length", str(size))] if declared else [])
    assert_carries(call, served, size, background)
    assert_carries(served, call, size, background)
    round_trip(client, backend)


@tunnel_pairings
def test_tunnel_carries_bulk_intact(client, backend, background):
    call, served = open_tunnel(client, backend)
    assert_carries(call, served, 6 * MIB, background)
    assert_carries(served, call, 6 * MIB + 1, background)


def test_length_beyond_32_bits_is_no_obstacle(client, backend):
    call, served = open_stream(client, backend, [("content-length", str(2**32 + 1))])
    assert served.head["content-length"] == call.head["content-length"] == str(2**32 + 1)
    assert_flows(call, served)


@four_pairings
@both_directions
def test_stalled_reader_holds_back_the_sender(measured_gateway, connect, backend, upload):
    ends = open_stream(connect(measured_gateway), backend, ENDLESS_LENGTH)
    assert_held_back(measured_gateway, *(ends if upload else reversed(ends)))


@pairings(("h1", "h1"), ("h2", "h1"), ("h1-tls", "h1"))
def test_stalled_reader_holds_back_a_tunnel(measured_gateway, connect, backend):
    call, served = open_tunnel(connect(measured_gateway), backend)
    assert_held_back(measured_gateway, served, call)


@clients("h1", "h2")
def test_bytes_sent_before_the_101_are_bounded(client, backend):
    call = client.upgrade()
    served = backend.next_request()
    sent = call.send_until_stalled(ENDLESS)
    assert sent < ENDLESS
    switch_protocols(served)
    assert served.read(sent) == bytes(sent)


@pairings(("h1", "h1"), ("h2", "h1"), ("h2", "h2"))
@both_directions
def test_stalled_direction_does_not_block_the_other(client, backend, backend_protocol, background, upload):
    ends = open_tunnel(client, backend) if backend_protocol == "h1" else open_stream(client, backend)
    stalled, other = ends if upload else reversed(ends)
    stalled.send_until_stalled(ENDLESS)
    assert_carries(other, stalled, MIB, background)


@pairings(("h2", "h1"), ("h2", "h2"))
@both_directions
def test_stalled_streams_do_not_block_their_neighbour(client, backend, background, upload):
    for _ in range(2):
        call, served = open_stream(client, backend, ENDLESS_LENGTH)
        (call if upload else served).send_until_stalled(ENDLESS)
    call, served = open_stream(client, backend)
    assert_carries(call, served, MIB, background)
    assert_carries(served, call, MIB, background)


@pairings(("h2", "h1"), ("h2", "h2"), ("h2-tls", "h2-tls"))
def test_interleaved_streams_keep_their_own_bytes(client, backend):
    streams = [open_stream(client, backend) for _ in range(20)]
    noise = random.Random(0)
    for turn in range(6):
        pieces = [(ends[turn % 2], ends[1 - turn % 2], noise.randbytes(noise.randint(1, 40 * KIB))) for ends in streams]
        for sender, _, piece in pieces:
            sender.send(piece)
        for _, receiver, piece in reversed(pieces):
            assert receiver.read(len(piece)) == piece


@pytest.mark.parametrize("endless", [False, True])
def test_http2_client_that_writes_before_it_reads_is_not_stuck_on_a_dead_backend(gateway, connect, backend, endless):
    call, served = open_tunnel(connect(gateway, "h2"), backend)
    served.send(bytes(70_000))  # more than the client's window
    call.send_until_stalled(ENDLESS)
    served.wire.reset()
    call.send(bytes(1 << 20))
    if endless:
        with contextlib.suppress(StreamClosedError):
            assert call.send_until_stalled(8 << 20) < 8 << 20
    with pytest.raises(AbortedError):
        call.read_body()
