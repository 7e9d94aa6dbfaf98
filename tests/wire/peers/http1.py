"""Either end of an HTTP/1.1 connection. It sends anything, and accepts only strict framing."""

import re

from wire.peers.message import HOST, STREAMED, Exchange, Head
from wire.peers.wire import AbortedError, Wire


def _lines(fields) -> str:
    return "".join(f"{name}: {value}\r\n" for name, value in fields) + "\r\n"


class Http1(Exchange):
    """Both the connection and its current exchange."""

    protocol = "HTTP/1.1"

    def __init__(self, wire: Wire):
        self.wire = wire
        self.connection = self
        self._method = None
        self._sending_chunks = False
        self._body = None
        self._tunnel = False

    def request(self, method="GET", target="/", fields=(), body=None, host=HOST):
        self._method = method
        self._send_message(f"{method} {target} HTTP/1.1", [("Host", host), *fields], body)
        return self

    def upgrade(self, protocol="websocket", target="/", fields=(), method="GET"):
        return self.request(method, target, [("Connection", "Upgrade"), ("Upgrade", protocol), *fields])

    def inform(self, status, fields=()):
        self.respond(status, fields, None)

    def respond(self, status=200, fields=(), body=b""):
        self._send_message(f"HTTP/1.1 {status} Reason", fields, body)

    def send(self, data: bytes):
        self.wire.send(b"%x\r\n%s\r\n" % (len(data), data) if self._sending_chunks else data)

    def send_until_stalled(self, limit: int) -> int:
        return self.wire.send_until_stalled(limit)

    def end(self, trailers=()):
        if self._tunnel:
            self.wire.half_close()
        elif self._sending_chunks:
            self.wire.send(f"0\r\n{_lines(trailers)}".encode("latin-1"))

    def abort(self):
        self.wire.reset()

    def become_tunnel(self):
        self._tunnel = True
        self._body = self._read_until_close()

    def take_request(self):
        """The next request, if one has begun to arrive."""
        if self._body or not self.wire.buffer:
            return None
        self.read_head()
        return self

    def receive(self):
        self.wire.receive()

    @property
    def listening(self) -> bool:
        return self.wire.open and not self._body

    def read_head(self) -> Head:
        first, second, _ = self.wire.read_line().split(" ", 2)
        self.head = head = Head(self._read_fields())
        self.trailers = []
        if first.startswith("HTTP/1."):
            head.status = int(second)
        else:
            head.method, head.target, head.host = first, second, head["host"]
        self._body = self._choose_framing(head)
        if head.status == 101:
            self.become_tunnel()
        return head

    def read_some(self) -> bytes:
        piece = next(self._body, b"") if self._body else b""
        if not piece:
            self._body = None
        return piece

    def _send_message(self, first_line, fields, body):
        fields = list(fields)
        self._sending_chunks = body is STREAMED and not Head(fields)["content-length"]
        if self._sending_chunks:
            fields.append(("Transfer-Encoding", "chunked"))
        elif isinstance(body, bytes):
            fields.append(("Content-Length", str(len(body))))
        head = f"{first_line}\r\n{_lines(fields)}".encode("latin-1")
        self.wire.send(head + body if isinstance(body, bytes) else head)

    def _read_fields(self):
        fields = [line.split(":", 1) for line in iter(self.wire.read_line, "")]
        return [(name, value.strip(" \t")) for name, value in fields]

    def _choose_framing(self, head):
        length, coding = head["content-length"], head["transfer-encoding"]
        assert coding is None or (coding == "chunked" and length is None), f"ambiguous framing: {head}"
        if head.status and (head.status < 200 or head.status in (204, 304) or self._method == "HEAD"):
            return None
        if coding:
            return self._read_chunks()
        if length is not None:
            return self._read_exactly(int(length)) if int(length) else None
        return self._read_until_close() if head.status else None

    def _read_exactly(self, count):
        while count:
            if not (piece := self.wire.read_some(count)):
                raise AbortedError(f"{self.wire.ending} with {count} bytes to go")
            count -= len(piece)
            yield piece

    def _read_chunks(self):
        while True:
            size = self.wire.read_line()
            assert re.fullmatch("[0-9a-fA-F]+", size), f"loose chunk size: {size!r}"
            if not int(size, 16):
                break
            yield from self._read_exactly(int(size, 16))
            assert self.wire.read(2) == b"\r\n"
        self.trailers = self._read_fields()

    def _read_until_close(self):
        yield from iter(self.wire.read_some, b"")
        if self.wire.ending != ("close_notify" if self.wire.tls else "fin"):
            raise AbortedError(self.wire.ending)
