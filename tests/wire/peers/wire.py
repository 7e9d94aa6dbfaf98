"""A TCP connection, perhaps with TLS, that shows exactly how it ended."""

import contextlib
import select
import socket
import ssl
import struct

from support.waiting import PATIENCE

# A sender that cannot move for this long counts as held back. Guessing so too early makes a test easier, never flaky.
STALL = 0.2


class AbortedError(Exception):
    """The other side ended a message or a stream before it was complete."""


def readable(sockets, timeout: float) -> list:
    return select.select(sockets, [], [], timeout)[0]


class Wire:
    """`ending` becomes "fin", "reset" or "close_notify". TLS runs in memory, so that those can be told apart."""

    def __init__(self, connected: socket.socket):
        connected.settimeout(PATIENCE)
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = connected
        self.buffer = bytearray()
        self.ending = None
        self.tls = None
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()

    def fileno(self) -> int:
        return self.socket.fileno()

    @property
    def open(self) -> bool:
        return self.ending is None and self.fileno() >= 0

    def start_tls(self, context: ssl.SSLContext, preamble: bytes = b"", **options) -> None:
        """`preamble` goes in clear, in the same segment as the first TLS record."""
        self.tls = context.wrap_bio(self._incoming, self._outgoing, **options)
        self._outgoing.write(preamble)
        while True:
            try:
                self.tls.do_handshake()
                break
            except ssl.SSLWantReadError:
                self._flush_tls()
                if not (received := self.socket.recv(65536)):
                    raise AbortedError("closed during the TLS handshake") from None
                self._incoming.write(received)
        self._flush_tls()
        self._decrypt()

    def send(self, data: bytes) -> None:
        if self.tls:
            self.tls.write(data)
            self._flush_tls()
        else:
            self.socket.sendall(data)

    def send_until_stalled(self, limit: int) -> int:
        """Sends zeros in clear, and returns how many were taken."""
        sent = 0
        while sent < limit and select.select([], [self], [], STALL)[1]:
            sent += self.socket.send(bytes(min(limit - sent, 1 << 18)))
        return sent

    def half_close(self) -> None:
        if self.tls:
            with contextlib.suppress(ssl.SSLWantReadError):
                self.tls.unwrap()
            self._flush_tls()
        else:
            self.socket.shutdown(socket.SHUT_WR)

    def reset(self) -> None:
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()

    def close(self) -> None:
        self.socket.close()

    def receive(self) -> None:
        """Waits for more bytes in `buffer`, or for the end."""
        try:
            received = self.socket.recv(1 << 18)
        except ConnectionResetError:
            self.ending = "reset"
            return
        if not received:
            self.ending = "fin"
        elif self.tls:
            self._incoming.write(received)
            self._decrypt()
        else:
            self.buffer += received

    def read_some(self, limit: int = 1 << 30) -> bytes:
        """Empty only at the end."""
        while not self.buffer and not self.ending:
            self.receive()
        return self.read(min(limit, len(self.buffer)))

    def read(self, count: int) -> bytes:
        self._need(lambda: len(self.buffer) >= count)
        data = bytes(self.buffer[:count])
        del self.buffer[:count]
        return data

    def read_line(self) -> str:
        self._need(lambda: b"\r\n" in self.buffer)
        return self.read(self.buffer.index(b"\r\n") + 2)[:-2].decode("latin-1")

    def read_to_end(self) -> bytes:
        return b"".join(iter(self.read_some, b""))

    def _need(self, satisfied) -> None:
        while not satisfied():
            if self.ending:
                raise AbortedError(f"{self.ending} after {bytes(self.buffer[-200:])!r}")
            self.receive()

    def _flush_tls(self) -> None:
        if self._outgoing.pending:
            self.socket.sendall(self._outgoing.read())

    def _decrypt(self) -> None:
        try:
            while data := self.tls.read(65536):
                self.buffer += data
        except ssl.SSLWantReadError:
            return
        except ssl.SSLZeroReturnError:
            pass
        self.ending = "close_notify"
