"""The clients' ends: how each kind of stream is opened, and short requests."""

import asyncio
import base64
import contextlib
from collections.abc import AsyncIterator, Mapping
from typing import NamedTuple

from soak.http2 import GRPC, Http2Session
from soak.kinds import GUARDED, PASSWORD, USER, Kind, Shape
from soak.streams import Side, Stream
from soak.wires import Chunked, Connection, Wire, head, require_status
from support.certificates import Authority

Address = tuple[str, int]

WEBSOCKET_KEY = base64.b64encode(bytes(16)).decode()


class Answer(NamedTuple):
    status: int
    fields: dict[str, str]
    body: bytes


def credentials(password: str = PASSWORD, user: str = USER) -> dict[str, str]:
    return {"authorization": "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()}


def path_of(stream: Stream) -> str:
    return f"/stream/{stream.number}/"


async def ask(connection: Connection, host: str, path: str = "/", body: bytes = b"", **fields: str) -> Answer:
    await connection.write(head(f"POST {path} HTTP/1.1", {"host": host, "content-length": len(body), **fields}) + body)
    answer = await connection.read_head()
    return Answer(int(answer[":status"]), answer, await connection.read_exactly(int(answer["content-length"])))


class Clients:
    """`own_ports` has the addresses of the hosts that are not reached through `plain` and `tls`."""

    def __init__(self, plain: Address, tls: Address, own_ports: Mapping[str, Address], ca: Authority) -> None:
        self._plain, self._tls, self._own_ports = plain, tls, own_ports
        self._contexts = {False: ca.client_context(["http/1.1"]), True: ca.client_context(["h2"])}
        self._sessions: dict[object, asyncio.Task[Http2Session]] = {}
        self._readers: list[asyncio.Task[None]] = []

    async def _connect(self, host: str, tls: bool, http2: bool = False) -> Connection:
        address = self._own_ports.get(host, self._tls if tls else self._plain)
        connection = Connection(*await asyncio.open_connection(*address))
        if tls:
            await connection.start_tls(self._contexts[http2], host)
        return connection

    @contextlib.asynccontextmanager
    async def connected(self, host: str, tls: bool = False) -> AsyncIterator[Connection]:
        with contextlib.closing(await self._connect(host, tls)) as connection:
            yield connection

    async def run(self, stream: Stream, group: int) -> None:
        """The HTTP/2 streams of one group and host share a connection."""
        with contextlib.ExitStack() as cleanup:
            opening = self._open_http2(stream, group, cleanup) if stream.kind.http2 else self._open(stream, cleanup)
            await stream.carry(Side.CLIENT, opening)

    def hang_up(self) -> None:
        for reader in self._readers:
            reader.cancel()

    async def _open(self, stream: Stream, cleanup: contextlib.ExitStack) -> Wire:
        shape, host, tls, _ = stream.kind
        connection = cleanup.enter_context(contextlib.closing(await self._connect(host, tls)))
        if shape is Shape.RAW:
            connection.send(f"{path_of(stream)}\n".encode())
            return connection
        first_line = f"{'GET' if shape in (Shape.WEBSOCKET, Shape.WATCH) else 'POST'} {path_of(stream)} HTTP/1.1"
        fields = {"host": host} | (credentials() if host == GUARDED else {})
        if shape in (Shape.WATCH, Shape.UPLOAD):
            has_body = shape is Shape.UPLOAD
            fields |= {"transfer-encoding": "chunked"} if has_body else {}
            return Chunked(connection, head(first_line, fields), is_client=True, request_has_body=has_body)
        fields |= {"connection": "upgrade", "upgrade": "SPDY/3.1"}
        if shape is Shape.WEBSOCKET:
            fields |= {"upgrade": "websocket", "sec-websocket-version": "13", "sec-websocket-key": WEBSOCKET_KEY}
        connection.send(head(first_line, fields))
        require_status(await connection.read_head(), "101")
        return connection

    async def _start_session(self, kind: Kind) -> Http2Session:
        session = Http2Session(await self._connect(kind.host, kind.tls, http2=True))
        self._readers.append(asyncio.create_task(session.run()))
        await session.settled.wait()
        return session

    async def _open_http2(self, stream: Stream, group: int, cleanup: contextlib.ExitStack) -> Wire:
        shape, host, tls, _ = stream.kind
        if (key := (group, host, tls)) not in self._sessions:
            self._sessions[key] = asyncio.create_task(self._start_session(stream.kind))
        session = await asyncio.shield(self._sessions[key])
        fields = {":scheme": "https" if tls else "http", ":authority": host, ":path": path_of(stream)}
        fields |= {
            Shape.WEBSOCKET: {":method": "CONNECT", ":protocol": "websocket", "sec-websocket-version": "13"},
            Shape.GRPC: {":method": "POST", "content-type": GRPC, "te": "trailers"},
            Shape.WATCH: {":method": "GET"},
            Shape.UPLOAD: {":method": "POST"},
        }[shape]
        wire = session.request(fields | (credentials() if host == GUARDED else {}))
        cleanup.callback(wire.close)
        if shape is Shape.WEBSOCKET:
            await wire.await_response()
        return wire
