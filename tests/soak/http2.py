"""Both sides of HTTP/2, on the h2 library, which checks every frame and window."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import H2Error

from soak.wires import Connection, Cut, require_status

CONNECTION_CREDIT = 8 << 20
STREAM_CREDIT = 16 << 10
GRPC = "application/grpc"


class Http2Stream:
    """It gives credit only as it is read, so a stalled reader stalls this stream alone."""

    def __init__(self, session: "Http2Session", number: int, *, is_grpc: bool, has_body: bool = True) -> None:
        self._session, self._number = session, number
        self._is_grpc, self._has_body = is_grpc, has_body
        self.fields: dict[str, str] = {}
        self._response: dict[str, str] = {}
        self._unread = b""
        self._credit_owed = 0
        self._ended = False
        self._failure = ""
        self._news, self.credit = asyncio.Event(), asyncio.Event()
        session.streams[number] = self

    def on_event(self, event: events.Event) -> None:
        match event:
            case events.RequestReceived() | events.ResponseReceived() | events.TrailersReceived():
                self.fields |= {str(name): str(value) for name, value in event.headers}
            case events.DataReceived():
                self._unread += event.data
            case events.StreamEnded():
                self._ended = True
            case events.StreamReset():
                self.fail(f"RST_STREAM with {event.error_code!r}")
            case events.WindowUpdated():
                return self.credit.set()
        self._news.set()

    def fail(self, why: str) -> None:
        self._failure = why
        self._news.set()
        self.credit.set()

    async def _wait_for(self, condition: Callable[[], object]) -> None:
        while not condition():
            if self._failure:
                raise Cut(self._failure)
            self._news.clear()
            await self._news.wait()

    async def await_response(self) -> None:
        await self._wait_for(lambda: self.fields)
        require_status(self.fields, "200")

    def respond(self) -> None:
        """The head goes out with the first that we send."""
        self._response = {":status": "200", "content-type": GRPC if self._is_grpc else "application/octet-stream"}

    async def read(self) -> bytes:
        if self._session.is_client:
            await self.await_response()
        await self._wait_for(lambda: self._unread or self._ended)
        data, self._unread = self._unread, b""
        if not data and self._is_grpc and self._session.is_client and self.fields.get("grpc-status") != "0":
            raise Cut(f"the call ended with {self.fields}")
        self._credit_owed += len(data)
        if self._credit_owed >= STREAM_CREDIT and not self._ended and not self._failure:
            self._session.h2.increment_flow_control_window(self._credit_owed, self._number)
            self._credit_owed = 0
            self._session.flush()
        return data

    def _prepare_to_send(self) -> H2Connection:
        if self._failure:
            raise Cut(self._failure)
        if self._response:
            self._session.h2.send_headers(self._number, list(self._response.items()))
            self._response = {}
        return self._session.h2

    async def write(self, data: bytes) -> None:
        while data:
            h2 = self._prepare_to_send()
            room = min(h2.local_flow_control_window(self._number), h2.max_outbound_frame_size)
            if room > 0:
                h2.send_data(self._number, data[:room])
                data = data[room:]
                self._session.flush()
            else:
                self.credit.clear()
                await self.credit.wait()

    def end(self) -> None:
        h2 = self._prepare_to_send()
        if self._is_grpc and not self._session.is_client:
            h2.send_headers(self._number, [("grpc-status", "0")], end_stream=True)
        elif self._has_body:
            h2.end_stream(self._number)
        self._session.flush()

    def reset(self) -> None:
        with contextlib.suppress(H2Error, Cut):  # it may be closed already
            self._session.h2.reset_stream(self._number, ErrorCodes.CANCEL)
            self._session.flush()

    def close(self) -> None:
        del self._session.streams[self._number]


class Http2Session:
    """It is the server's side if it has `on_request`."""

    def __init__(self, connection: Connection, on_request: Callable[[Http2Stream], object] | None = None) -> None:
        self.connection, self._on_request = connection, on_request
        self.is_client = on_request is None
        self.h2 = H2Connection(H2Configuration(client_side=self.is_client, header_encoding="latin-1"))
        self.streams: dict[int, Http2Stream] = {}
        self.settled = asyncio.Event()
        self.failure = ""
        self.h2.initiate_connection()

    def flush(self) -> None:
        if data := self.h2.data_to_send():
            self.connection.send(data)

    def request(self, fields: Mapping[str, str]) -> Http2Stream:
        if self.failure:
            raise Cut(self.failure)
        number = self.h2.get_next_available_stream_id()
        has_body = fields[":method"] != "GET"
        self.h2.send_headers(number, list(fields.items()), end_stream=not has_body)
        self.flush()
        return Http2Stream(self, number, is_grpc=fields.get("content-type") == GRPC, has_body=has_body)

    async def run(self) -> None:
        try:
            while True:
                if self.h2.inbound_flow_control_window < CONNECTION_CREDIT:
                    self.h2.increment_flow_control_window(CONNECTION_CREDIT)
                self.flush()
                if not (data := await self.connection.read()):
                    raise Cut("it was closed")
                for event in self.h2.receive_data(data):
                    self._dispatch(event)
        except (OSError, H2Error) as error:
            self.failure = f"the HTTP/2 connection ended: {error!r}"
            for stream in self.streams.values():
                stream.fail(self.failure)
        finally:
            self.settled.set()
            self.connection.close()

    def _dispatch(self, event: events.Event) -> None:
        if isinstance(event, events.ConnectionTerminated):
            raise Cut(f"GOAWAY with {event.error_code!r}")
        if isinstance(event, events.RequestReceived) and self._on_request:
            self._on_request(Http2Stream(self, event.stream_id, is_grpc=("content-type", GRPC) in event.headers))
        if stream := self.streams.get(getattr(event, "stream_id", 0)):
            stream.on_event(event)
        elif isinstance(event, events.WindowUpdated | events.RemoteSettingsChanged):
            self.settled.set()
            for stream in self.streams.values():
                stream.credit.set()
