"""Either end of an HTTP/2 connection. It sends anything, while `h2` checks all that it receives."""

import contextlib
from collections import deque

import h2.config
import h2.connection
from h2 import events
from h2.errors import ErrorCodes
from hyperframe.frame import Frame, GoAwayFrame

from wire.peers.message import HOST, STREAMED, Exchange, Head
from wire.peers.wire import STALL, AbortedError, Wire, readable

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_FRAME_HEADER = 9


def read_frame(wire: Wire) -> tuple[Frame, bytes]:
    header = wire.read(_FRAME_HEADER)
    frame, length = Frame.parse_frame_header(memoryview(header))
    payload = wire.read(length)
    frame.parse_body(memoryview(payload))
    return frame, header + payload


def _decoded(fields):
    return [(name.decode("latin-1"), value.decode("latin-1")) for name, value in fields]


def _lowered(fields):
    return [(name.lower(), value) for name, value in fields]


class Http2Stream(Exchange):
    """Gives flow-control credit only for what the test has read."""

    protocol = "HTTP/2"

    def __init__(self, connection, stream_id: int):
        self.connection = connection
        self.wire = connection.wire
        self.id = stream_id
        self.events = deque()
        self.trailers = []
        self.reset_code = None
        self._h2 = connection.h2

    def send_fields(self, fields, end=False):
        encoded = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in fields]
        self._h2.send_headers(self.id, encoded, end_stream=end)
        self.connection.flush()

    def send_message(self, fields, body):
        length = [("content-length", str(len(body)))] if isinstance(body, bytes) else []
        self.send_fields([*fields, *length], end=not body)
        if body and body is not STREAMED:
            self.send(body, end=True)

    def inform(self, status, fields=()):
        self.respond(status, fields, STREAMED)

    def respond(self, status=200, fields=(), body=b""):
        self.send_message([(":status", str(status)), *_lowered(fields)], body)

    def send(self, data: bytes, end=False):
        rest = memoryview(data)
        while rest:
            self.connection.wait_for(self._room)
            piece, rest = rest[: self._room()], rest[self._room() :]
            self._h2.send_data(self.id, bytes(piece), end_stream=end and not rest)
            self.connection.flush()

    def send_until_stalled(self, limit: int) -> int:
        sent = 0
        while sent < limit:
            if room := min(self._room(), limit - sent):
                self.send(bytes(room))
                sent += room
            elif readable([self.wire], STALL):
                self.connection.receive()
            else:
                break
        return sent

    def end(self, trailers=()):
        if trailers:
            self.send_fields(_lowered(trailers), end=True)
        else:
            self._h2.end_stream(self.id)
            self.connection.flush()

    def abort(self, code=ErrorCodes.CANCEL):
        self._h2.reset_stream(self.id, code)
        self.connection.flush()

    def read_head(self) -> Head:
        fields = _decoded(self._next_event().headers)
        pseudo = dict(fields).get
        status = pseudo(":status") and int(pseudo(":status"))
        regular = [field for field in fields if not field[0].startswith(":")]
        self.head = Head(regular, pseudo(":method"), pseudo(":path"), pseudo(":authority"), status)
        return self.head

    def read_some(self) -> bytes:
        while not isinstance(event := self._next_event(), events.StreamEnded):
            if isinstance(event, events.TrailersReceived):
                self.trailers = _decoded(event.headers)
            elif event.data:
                self._give_credit(event.flow_controlled_length)
                return event.data
        self.events.appendleft(event)
        return b""

    def _give_credit(self, count):
        if (stream := self._h2.streams.get(self.id)) and stream.open:
            self._h2.increment_flow_control_window(count, self.id)
            self.connection.flush()

    def _room(self) -> int:
        return min(self._h2.local_flow_control_window(self.id), self._h2.max_outbound_frame_size)

    def _next_event(self):
        self.connection.wait_for(lambda: self.events)
        event = self.events.popleft()
        if isinstance(event, events.StreamReset):
            self.reset_code = event.error_code
            raise AbortedError(f"RST_STREAM {event.error_code!r}")
        return event


class Http2:
    """`settings` are announced at the start. `goaways` are those received."""

    def __init__(self, wire: Wire, client_side: bool, settings=None):
        self.wire = wire
        self.goaways = []
        self.h2 = h2.connection.H2Connection(
            h2.config.H2Configuration(
                client_side,
                validate_outbound_headers=False,
                normalize_outbound_headers=False,
                normalize_inbound_headers=False,
            )
        )
        self._streams = {}
        self._requests = deque()
        self._pongs = 0
        self.h2.initiate_connection()
        if settings:
            self.h2.update_settings(settings)
        self.h2.increment_flow_control_window(1 << 30)
        self.flush()
        if not client_side:
            self.h2.receive_data(wire.read(len(PREFACE)))

    def new_stream(self) -> Http2Stream:
        stream_id = self.h2.get_next_available_stream_id()
        return self._streams.setdefault(stream_id, Http2Stream(self, stream_id))

    def request(self, method="GET", target="/", fields=(), body=None, host=HOST) -> Http2Stream:
        scheme = "https" if self.wire.tls else "http"
        pseudo = [(":method", method), (":scheme", scheme), (":authority", host), (":path", target)]
        stream = self.new_stream()
        stream.send_message([*pseudo, *_lowered(fields)], body)
        return stream

    def upgrade(self, protocol="websocket", target="/", fields=()) -> Http2Stream:
        self.wait_for(lambda: self.h2.remote_settings.enable_connect_protocol)
        return self.request("CONNECT", target, [(":protocol", protocol), *fields], STREAMED)

    def ping(self):
        """Returns once the other side has read all that was sent before."""
        expected = self._pongs + 1
        self.h2.ping(b"fairlead")
        self.flush()
        self.wait_for(lambda: self._pongs == expected)

    # GOAWAY bypasses `h2` in both directions, as it would refuse to finish the open streams.
    def go_away(self, last_stream_id: int):
        self.wire.send(GoAwayFrame(last_stream_id=last_stream_id).serialize())

    def flush(self):
        # What the other side sent before it closed is still to be read; the close itself shows after that.
        if (data := self.h2.data_to_send()) and self.wire.open:
            with contextlib.suppress(ConnectionError):
                self.wire.send(data)

    def wait_for(self, condition):
        while not condition():
            self._handle_frame()

    @property
    def listening(self) -> bool:
        return self.wire.open

    def receive(self):
        self.wire.receive()
        self._handle_buffered_frames()

    def take_request(self):
        """The next request, if one has arrived."""
        self._handle_buffered_frames()
        if not self._requests:
            return None
        stream = self._requests.popleft()
        stream.read_head()
        return stream

    def _handle_buffered_frames(self):
        while len(self.wire.buffer) >= _FRAME_HEADER + int.from_bytes(self.wire.buffer[:3]):
            self._handle_frame()

    def _handle_frame(self):
        frame, raw = read_frame(self.wire)
        if isinstance(frame, GoAwayFrame):
            self.goaways.append(frame)
            return
        for event in self.h2.receive_data(raw):
            if isinstance(event, events.PingAckReceived):
                self._pongs += 1
            elif isinstance(event, events.RequestReceived):
                self._streams[event.stream_id] = Http2Stream(self, event.stream_id)
                self._requests.append(self._streams[event.stream_id])
            if getattr(event, "stream_id", 0) and not isinstance(event, events.WindowUpdated):
                self._streams[event.stream_id].events.append(event)
        self.flush()
