"""HTTP/2 floods get GOAWAY, and ordinary heavy use does not."""

import contextlib
import socket
import time

import hpack
from h2.errors import ErrorCodes
from h2.settings import SettingCodes
from hyperframe import frame as frames

from wire.peers.http2 import PREFACE, read_frame
from wire.steps import answer, assert_aborted, backends, cases, clients, finish_stream, open_stream, round_trip

pytestmark = clients("h2")

FLOOD = 20000
BLOCK = hpack.Encoder().encode([(":method", "POST"), (":scheme", "http"), (":path", "/"), (":authority", "flood.test")])
MALFORMED_BLOCK = BLOCK + hpack.Encoder().encode([("connection", "close")])


def head(stream_id, block=BLOCK, flags=("END_HEADERS",)):
    return frames.HeadersFrame(stream_id, block, flags=flags).serialize()


def repeated(frame):
    return frame.serialize() * FLOOD


def on_new_streams(make):
    return b"".join(make(stream_id) for stream_id in range(1, 2 * FLOOD, 2))


@cases(
    "flood",
    {
        "rapid reset": lambda: on_new_streams(lambda new: head(new) + frames.RstStreamFrame(new, 8).serialize()),
        "provoked reset": lambda: on_new_streams(lambda new: head(new, MALFORMED_BLOCK)),
        "CONTINUATION": lambda: head(1, flags=()) + repeated(frames.ContinuationFrame(1)),
        "PING": lambda: repeated(frames.PingFrame()),
        "SETTINGS": lambda: repeated(frames.SettingsFrame()),
        "PRIORITY": lambda: repeated(frames.PriorityFrame(1)),
        "empty DATA": lambda: head(1) + repeated(frames.DataFrame(1)),
        "unknown type": lambda: b"\0\0\0\xf0\0\0\0\0\0" * FLOOD,
    },
)
def test_flood_gets_goaway_and_spares_other_connections(serve, connect, dial, backend, start_backend, flood):
    silent = start_backend("h2")
    gateway = serve("--workers", 1, "--access-log", "off", "--to", backend.url, "--to", f"flood.test={silent.url}")
    bystander = open_stream(connect(gateway), backend)
    wire = dial(gateway.plain)
    with contextlib.suppress(ConnectionError):
        wire.send(PREFACE + frames.SettingsFrame().serialize() + flood())
    while not isinstance(frame := read_frame(wire)[0], frames.GoAwayFrame):
        pass
    assert frame.error_code != ErrorCodes.NO_ERROR
    finish_stream(*bystander)


@cases("count, answer_type", {"at the limit": (8, frames.HeadersFrame), "over it": (9, frames.GoAwayFrame)})
def test_continuations_are_counted_alike_however_they_arrive(serve, dial, echo, client_protocol, count, answer_type):
    wire = dial(serve("--to", echo.plain.url).plain)
    wire.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    wire.send(PREFACE + frames.SettingsFrame().serialize() + head(1, flags=["END_STREAM"]))
    for number in range(1, count + 1):
        for byte in frames.ContinuationFrame(1, flags=["END_HEADERS"] * (number == count)).serialize():
            wire.send(bytes([byte]))
            time.sleep(0.002)
    while not isinstance(frame := read_frame(wire)[0], frames.HeadersFrame | frames.GoAwayFrame):
        pass
    assert isinstance(frame, answer_type)


@backends("h2")
def test_cancelling_many_real_streams_is_no_flood(client, backend):
    for _ in range(4):
        for call, served in [open_stream(client, backend) for _ in range(50)]:
            call.abort()
            assert_aborted(served)
    round_trip(client, backend)
    assert not client.goaways


def test_pings_between_data_are_no_flood(client, backend):
    call, served = open_stream(client, backend)
    for _ in range(1500):
        call.send(b"x")
        client.ping()
    assert served.read(1500) == b"x" * 1500
    assert not client.goaways


@backends("h2")
def test_1024_streams_and_no_more(client, backend):
    backend.settings = {SettingCodes.MAX_CONCURRENT_STREAMS: 2000}
    round_trip(client, backend)
    client.ping()
    assert client.h2.remote_settings.max_concurrent_streams == 1024
    first, *_ = [client.request() for _ in range(1024)]
    client.ping()
    assert not client.goaways
    answer(first, backend)
    client.request()
    client.wire.send(head(client.h2.get_next_available_stream_id()))
    while not isinstance(frame := read_frame(client.wire)[0], frames.GoAwayFrame | frames.RstStreamFrame):
        pass
    assert frame.error_code in (ErrorCodes.REFUSED_STREAM, ErrorCodes.PROTOCOL_ERROR)
