"""The work that is measured, and the goal for each row."""

from dataclasses import dataclass, replace
from typing import Literal

KIB = 1 << 10
MIB = 1 << 20
ENDLESS = 1 << 40  # kEndless in tools/workload.h
LINK_ROUND_TRIP_MS = 50
LINK_MEGABITS = 1000


@dataclass(frozen=True)
class Goal:
    """Met when `column` is at least `factor` times as good as `against`: "peers", another column, or a fixed limit."""

    factor: float = 1.0
    against: str | float = "peers"
    column: str = "fairlead"
    metric: str = ""  # The row's own, if empty.


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    metric: str = "cpu_us"
    goals: tuple[Goal, ...] = (Goal(),)
    protocol: Literal["http1", "http2", "grpc"] = "http1"
    stream: bool = False
    connections: int = 128
    streams: int = 1
    up: int = 0
    down: int = 256
    header_bytes: int = 0
    tls: bool = False
    backend_tls: bool = False
    reconnect: bool = False
    resume: bool = False
    beside_bulk: bool = False
    long_link: bool = False
    access_log: bool = False
    workers: int = 1
    stretch: float = 1.0  # Lengthens the warm-up and the window, for rows that settle slowly.

    @property
    def idle(self) -> bool:
        return self.metric == "idle_kib"

    @property
    def http2(self) -> bool:
        return self.protocol != "http1"

    @property
    def grpc(self) -> bool:
        return self.protocol == "grpc"

    @property
    def uses_tls(self) -> bool:
        return self.tls or self.backend_tls

    @property
    def bulky(self) -> bool:
        return self.beside_bulk or max(self.up, self.down) >= 64 * KIB

    @property
    def per_mib(self) -> bool:
        """Whether the unit of work is a MiB, because too few operations end within a window to count them."""
        return self.beside_bulk or max(self.up, self.down) > MIB


def with_tls(row: Row, name: str, title: str, factor: float = 1.0, system_factor: float | None = None) -> Row:
    goals = (Goal(system_factor or factor), Goal(factor, column="fairlead-conda"))
    return replace(row, name=name, title=title, goals=goals, tls=True)


def body_rows(name: str, label: str, size: int, connections: int) -> list[Row]:
    return [
        Row(f"get-{name}", f"{label} response bodies", connections=connections, down=size),
        Row(f"put-{name}", f"{label} request bodies", connections=connections, up=size),
    ]


GRPC = Row(
    "grpc", "gRPC unary, h2c, 8 x 32", goals=(Goal(2),), protocol="grpc", connections=8, streams=32, up=64, down=64
)
BULK = Row("bulk", "Bulk on an upgraded stream", goals=(Goal(2.4),), stream=True, connections=1, up=64, down=ENDLESS)
HTTP2 = Row("h2", "HTTP/2", protocol="http2", connections=8, streams=32)
HTTP1 = Row("h1", "HTTP/1.1 keep-alive, 128 connections", goals=(Goal(1.3),))
PING = Row(
    "ping",
    "64-byte round trip, 256 upgraded streams",
    goals=(Goal(1 / 1.05, "relay"),),
    stream=True,
    connections=256,
    up=64,
    down=64,
)
IDLE = replace(PING, name="idle", title="4,000 idle streams", metric="idle_kib", goals=(Goal(),), connections=4000)
CONNECT = Row("connect", "A new connection for each request", connections=32, reconnect=True)
KEYSTROKE = Row("key", "Keystroke", "p99_us", stream=True, connections=1, up=8, down=8, beside_bulk=True, stretch=1.5)
# The link's rate is a ceiling that every well-tuned proxy reaches, so the goal is to reach it too, in bounded memory.
LINK = Row(
    "link",
    "Link",
    "rate",
    (Goal(0.95), Goal(against=64, metric="peak_mib")),
    protocol="http2",
    connections=1,
    long_link=True,
    stretch=1.5,
)
LOG_GOALS = (Goal(1 / 1.15, "fairlead-nolog"), Goal())

HEADLINE = [
    GRPC,
    BULK,
    with_tls(HTTP2, "h2-tls", "HTTP/2 over TLS to HTTP/1.1, 8 x 32", 1.4),
    HTTP1,
    PING,
    with_tls(PING, "ping-tls", "64-byte round trip over TLS", 1.2),
    with_tls(BULK, "bulk-tls", "Bulk over TLS", 1.3, system_factor=1),
    IDLE,
    with_tls(IDLE, "idle-tls", "4,000 idle streams over TLS", 1.5),
]

WIDE = [
    CONNECT,
    with_tls(CONNECT, "tls-full", "Full TLS handshakes"),
    with_tls(replace(CONNECT, resume=True), "tls-resumed", "Resumed TLS handshakes"),
    *body_rows("1k", "1 KiB", KIB, 128),
    *body_rows("64k", "64 KiB", 64 * KIB, 32),
    *body_rows("10m", "10 MiB", 10 * MIB, 2),
    Row("headers", "4 KiB of request headers", header_bytes=4 * KIB),
    replace(GRPC, name="grpc-stream", title="gRPC streams, 64-byte messages", goals=(Goal(),), stream=True),
    Row(
        "grpc-5m", "gRPC streams, 5 MiB messages", protocol="grpc", stream=True, connections=2, up=5 * MIB, down=5 * MIB
    ),
    Row("backend-tls", "TLS to the backend", goals=(Goal(), Goal(column="fairlead-conda")), backend_tls=True),
    Row("conns-1", "One connection", "p50_us", connections=1),
    Row("conns-5000", "5,000 connections", connections=5000, stretch=1.5),
    replace(KEYSTROKE, name="key-worker", title="Keystroke beside bulk, same worker"),
    replace(KEYSTROKE, name="key-h2", title="Keystroke beside bulk, same HTTP/2 connection", protocol="grpc"),
    replace(LINK, name="link-down", title="HTTP/2 download over a 50 ms link", down=ENDLESS),
    replace(LINK, name="link-up", title="HTTP/2 upload over a 50 ms link", up=ENDLESS),
    replace(HTTP1, name="log-h1", title="HTTP/1.1 with the access log", goals=LOG_GOALS, access_log=True),
    replace(GRPC, name="log-grpc", title="gRPC unary with the access log", goals=LOG_GOALS, access_log=True),
    Row("workers", "Two workers, 16 connections", "busiest_percent", (Goal(against=55),), connections=16, workers=2),
]

ROWS = {row.name: row for row in HEADLINE + WIDE}
