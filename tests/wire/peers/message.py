"""What the two HTTP versions share, so that one test can run over either."""

from dataclasses import dataclass

from wire.peers.wire import AbortedError

HOST = "app.test"
GRPC = [("content-type", "application/grpc"), ("te", "trailers")]
GRPC_MESSAGE = b"\0\0\0\0\2hi"

# In place of a body: it follows through `send` and `end`.
STREAMED = object()


@dataclass
class Head:
    fields: list[tuple[str, str]]
    method: str | None = None
    target: str | None = None
    host: str | None = None
    status: int | None = None

    def values(self, name: str) -> list[str]:
        return [value for field, value in self.fields if field.lower() == name]

    def __getitem__(self, name: str) -> str | None:
        values = self.values(name)
        return ", ".join(values) if values else None


class Exchange:
    """One request and its response, from either end. `head` and `trailers` are those last received."""

    head: Head
    trailers: list[tuple[str, str]]

    def read_some(self) -> bytes:
        """The next piece of the body or tunnel; empty at its clean end."""
        raise NotImplementedError

    def read(self, count: int) -> bytes:
        """At least `count` bytes."""
        data = bytearray()
        while len(data) < count:
            if not (piece := self.read_some()):
                raise AbortedError(f"ended after {len(data)} of {count} bytes")
            data += piece
        return bytes(data)

    def read_body(self) -> bytes:
        return b"".join(iter(self.read_some, b""))

    def read_response(self) -> tuple[int, bytes]:
        return self.read_head().status, self.read_body()

    def read_grpc_status(self) -> str:
        """Reads the rest of a response whose head has arrived."""
        self.read_body()
        return dict(self.trailers or self.head.fields)["grpc-status"]
