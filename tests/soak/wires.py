"""Byte streams whose two directions end by themselves: TCP, TLS, and HTTP/1.1 bodies."""

import asyncio
import contextlib
import socket
import ssl
import struct
from collections.abc import Mapping
from typing import Protocol

READ_SIZE = 256 * 1024


class Cut(OSError):
    """A stream ended in any way but cleanly."""


class Wire(Protocol):
    async def read(self) -> bytes:
        """Empty at a clean end."""

    async def write(self, data: bytes) -> None: ...

    def end(self) -> None:
        """Ends what we send."""

    def reset(self) -> None: ...


class Connection:
    """It does TLS itself, since asyncio's cannot half-close and holds 256 KiB for each connection."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._unread = b""
        self._ended = False
        self.tls: ssl.SSLObject | None = None

    @property
    def local_address(self) -> str:
        return str(self._writer.get_extra_info("sockname")[0])

    async def start_tls(self, context: ssl.SSLContext, server_name: str | None = None) -> None:
        self._records_in, self._records_out = ssl.MemoryBIO(), ssl.MemoryBIO()
        self.tls = context.wrap_bio(self._records_in, self._records_out, server_name is None, server_name)
        while True:
            try:
                self.tls.do_handshake()
                break
            except ssl.SSLWantReadError:
                self._writer.write(self._records_out.read())
                await self._receive_records()
        self._writer.write(self._records_out.read())
        self._decrypt(self.tls)

    async def _receive_records(self) -> None:
        if not self._records_in.write(await self._reader.read(READ_SIZE)):
            raise Cut("TLS ended with no close_notify")

    # All at once, because end() would take a waiting record for an error.
    def _decrypt(self, tls: ssl.SSLObject) -> None:
        try:
            while piece := tls.read(16384):
                self._unread += piece
        except ssl.SSLWantReadError:
            return
        except ssl.SSLZeroReturnError:
            pass
        self._ended = True

    async def _receive(self) -> None:
        if self.tls:
            await self._receive_records()
            self._decrypt(self.tls)
        else:
            data = await self._reader.read(READ_SIZE)
            self._unread += data
            self._ended = not data

    async def read(self, most: int = READ_SIZE) -> bytes:
        while not self._unread and not self._ended:
            await self._receive()
        data, self._unread = self._unread[:most], self._unread[most:]
        return data

    async def _receive_more(self) -> None:
        if self._ended:
            raise Cut("the connection ended inside a message")
        await self._receive()

    async def peek(self, size: int) -> bytes:
        while len(self._unread) < size:
            await self._receive_more()
        return self._unread[:size]

    async def read_exactly(self, size: int) -> bytes:
        return await self.read(size) if await self.peek(size) else b""

    async def read_until(self, mark: bytes) -> str:
        while mark not in self._unread:
            await self._receive_more()
        text, _, self._unread = self._unread.partition(mark)
        return text.decode("latin-1")

    async def read_head(self) -> dict[str, str]:
        """Names are in lower case, and the first line is given as in HTTP/2."""
        first, *lines = (await self.read_until(b"\r\n\r\n")).split("\r\n")
        word = first.partition(" ")[2].partition(" ")[0]
        fields = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
        return fields | {":status" if first.startswith("HTTP/") else ":path": word}

    def send(self, data: bytes) -> None:
        if self._writer.is_closing():
            raise Cut(f"the connection is lost: {self._reader.exception()}")
        if self.tls:
            self.tls.write(data)
            data = self._records_out.read()
        self._writer.write(data)

    async def write(self, data: bytes) -> None:
        self.send(data)
        await self._writer.drain()

    def end(self) -> None:
        if self.tls:
            with contextlib.suppress(ssl.SSLWantReadError):
                self.tls.unwrap()
            self._writer.write(self._records_out.read())
        self._writer.write_eof()

    def close(self) -> None:
        self._writer.close()

    def reset(self) -> None:
        if not self._writer.is_closing():
            self._writer.get_extra_info("socket").setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
            )
            self._writer.transport.abort()
            self._reader.set_exception(Cut("we reset it"))


def head(first_line: str, fields: Mapping[str, object]) -> bytes:
    return "\r\n".join([first_line, *(f"{name}: {value}" for name, value in fields.items()), "", ""]).encode()


def require_status(fields: Mapping[str, str], status: str) -> None:
    if fields.get(":status") != status:
        raise Cut(f"the answer was {dict(fields)}")


class Chunked:
    """One HTTP/1.1 exchange. `our_head` goes out with the first that we send."""

    def __init__(self, connection: Connection, our_head: bytes, *, is_client: bool, request_has_body: bool) -> None:
        self._connection, self._our_head = connection, our_head
        self._head_is_due = is_client
        self._sends_body = request_has_body or not is_client
        self._reads_body = request_has_body or is_client
        self._left_in_chunk = 0

    async def read(self) -> bytes:
        if self._head_is_due:
            self._head_is_due = False
            require_status(await self._connection.read_head(), "200")
        if self._reads_body and not self._left_in_chunk:
            try:
                self._left_in_chunk = int(await self._connection.read_until(b"\r\n"), 16)
            except ValueError as error:
                raise Cut(f"a chunk has no size: {error}") from None
        if not self._reads_body:
            return b""
        data = b""
        if self._left_in_chunk:
            await self._connection.peek(1)
            data = await self._connection.read(self._left_in_chunk)
            self._left_in_chunk -= len(data)
        if not self._left_in_chunk and await self._connection.read_exactly(2) != b"\r\n":
            raise Cut("a chunk is longer than its size")
        return data

    def _after_head(self, data: bytes) -> bytes:
        data, self._our_head = self._our_head + data, b""
        return data

    async def write(self, data: bytes) -> None:
        await self._connection.write(self._after_head(b"%x\r\n%b\r\n" % (len(data), data)))

    def end(self) -> None:
        self._connection.send(self._after_head(b"0\r\n\r\n" if self._sends_body else b""))

    def reset(self) -> None:
        self._connection.reset()
