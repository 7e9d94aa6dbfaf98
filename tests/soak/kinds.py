"""The mix of streams."""

import enum
from typing import NamedTuple

from soak import tapes

APP = "app.soak.test"
TLS_APP = "tls-app.soak.test"  # the backend speaks TLS too
GUARDED = "guarded.soak.test"  # a password, and limits that are never reached
LIMITED = "limited.soak.test"  # a rate limit that is
PASSTHROUGH = "passthrough.soak.test"
MORTAL = ("mortal-0.soak.test", "mortal-1.soak.test")  # each a `fairlead echo`, to be killed
TCP_ROUTE = "tcp"
TUNNEL = "tunnel"
USER, PASSWORD = "ann", "soaking"


class Shape(enum.Enum):
    """What the client sends, and what the backend does."""

    WEBSOCKET = (tapes.CLIENT_FRAMES, tapes.SERVER_FRAMES, "WebSocket")
    UPGRADE = (tapes.BYTES, tapes.BYTES, "upgrade")
    GRPC = (tapes.GRPC_MESSAGES, tapes.GRPC_MESSAGES, "gRPC")
    WATCH = (None, tapes.LINES, "watch")
    UPLOAD = (tapes.BYTES, None, "upload")
    RAW = (tapes.BYTES, tapes.BYTES, "bytes")

    def __init__(self, up: tapes.Tape | None, down: tapes.Tape | None, title: str) -> None:
        self.up, self.down, self.title = up, down, title


class Kind(NamedTuple):
    shape: Shape
    host: str = APP
    tls: bool = False
    http2: bool = False

    def __str__(self) -> str:
        return f"{self.shape.title}{' on HTTP/2' * self.http2}{' with TLS' * self.tls} to {self.host}"


SHARES = {
    Kind(Shape.WEBSOCKET): 3,
    Kind(Shape.WEBSOCKET, tls=True): 3,
    Kind(Shape.WEBSOCKET, TLS_APP, tls=True): 1,
    Kind(Shape.WEBSOCKET, GUARDED, tls=True): 1,
    Kind(Shape.WEBSOCKET, tls=True, http2=True): 3,
    Kind(Shape.UPGRADE): 1,
    Kind(Shape.UPGRADE, TLS_APP, tls=True): 1,
    Kind(Shape.GRPC, http2=True): 2,
    Kind(Shape.GRPC, tls=True, http2=True): 2,
    Kind(Shape.GRPC, TLS_APP, tls=True, http2=True): 1,
    Kind(Shape.GRPC, GUARDED, tls=True, http2=True): 1,
    Kind(Shape.WATCH): 2,
    Kind(Shape.WATCH, TLS_APP, tls=True): 1,
    Kind(Shape.WATCH, tls=True, http2=True): 2,
    Kind(Shape.WATCH, TLS_APP, tls=True, http2=True): 1,
    Kind(Shape.UPLOAD): 1,
    Kind(Shape.UPLOAD, TLS_APP, tls=True): 1,
    Kind(Shape.UPLOAD, tls=True, http2=True): 1,
    Kind(Shape.RAW, PASSTHROUGH, tls=True): 2,
    Kind(Shape.RAW, TCP_ROUTE): 2,
    Kind(Shape.RAW, TUNNEL): 3,
    **{Kind(Shape.UPGRADE, host, tls=host == MORTAL[0]): 1 for host in MORTAL},
    **{Kind(Shape.GRPC, host, tls=host == MORTAL[1], http2=True): 1 for host in MORTAL},
}
MIX = [kind for kind, share in SHARES.items() for _ in range(share)]
