"""The far ends of the streams. They run beside the clients, so a fault can be aimed at one known stream."""

import asyncio
import base64
import contextlib
import functools
import hashlib
import socket
import ssl
from collections.abc import Coroutine, Mapping

from soak.http2 import Http2Session, Http2Stream
from soak.streams import Side, Stream
from soak.wires import Chunked, Connection, Cut, Wire, head

WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


async def _ready(wire: Wire) -> Wire:
    return wire


class Backend:
    def __init__(self, streams: Mapping[int, Stream]) -> None:
        self._streams = streams
        self._tasks: set[asyncio.Task[None]] = set()

    async def listen(self, listener: socket.socket, *, http: bool, tls: ssl.SSLContext | None = None) -> asyncio.Server:
        return await asyncio.start_server(functools.partial(self._accept, http, tls), sock=listener, backlog=1024)

    def hang_up(self) -> None:
        for task in self._tasks:
            task.cancel()

    def _spawn(self, work: Coroutine[None, None, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    def _accept(
        self, http: bool, tls: ssl.SSLContext | None, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        # asyncio does so itself only for a listener that names its protocol.
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._spawn(self._serve(Connection(reader, writer), http, tls))

    async def _serve(self, connection: Connection, http: bool, tls: ssl.SSLContext | None) -> None:
        # A failure that matters is seen by the stream or the request that it hits.
        with contextlib.closing(connection), contextlib.suppress(OSError):
            if tls:
                await connection.start_tls(tls)
            if not http:
                await self._carry(await connection.read_until(b"\n"), connection)
            elif await connection.peek(3) == b"PRI":
                await Http2Session(connection, lambda wire: self._spawn(self._answer_http2(wire))).run()
            else:
                while await self._answer_http1(connection):
                    pass

    async def _carry(self, path: str, wire: Wire) -> bool:
        number = path.removeprefix("/stream/").removesuffix("/")
        if not number.isdecimal() or int(number) not in self._streams:
            wire.reset()
            raise Cut(f"no stream has the path {path}")
        return await self._streams[int(number)].carry(Side.BACKEND, _ready(wire))

    async def _answer_http2(self, wire: Http2Stream) -> None:
        with contextlib.closing(wire), contextlib.suppress(OSError):
            wire.respond()
            await self._carry(wire.fields[":path"], wire)

    async def _answer_http1(self, connection: Connection) -> bool:
        """Says whether another request may follow."""
        request = await connection.read_head()
        path = request[":path"]
        if not path.startswith("/stream/"):
            body = await connection.read_exactly(int(request.get("content-length", 0)))
            fields = {"content-length": len(body), "backend-address": connection.local_address}
            await connection.write(head("HTTP/1.1 200 OK", fields) + body)
            return True
        if "upgrade" not in request:
            response = head("HTTP/1.1 200 OK", {"transfer-encoding": "chunked"})
            has_body = "transfer-encoding" in request
            return await self._carry(path, Chunked(connection, response, is_client=False, request_has_body=has_body))
        fields = {"connection": "upgrade", "upgrade": request["upgrade"]}
        if key := request.get("sec-websocket-key"):
            fields["sec-websocket-accept"] = base64.b64encode(
                hashlib.sha1((key + WEBSOCKET_GUID).encode()).digest()
            ).decode()
        connection.send(head("HTTP/1.1 101 Switching Protocols", fields))
        await self._carry(path, connection)
        return False
