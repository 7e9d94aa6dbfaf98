"""A gateway in front of the echo backend, in a private network."""

import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from bench.configs import BACKEND_PORT, PROXY, PROXY_PORT
from bench.measure import MeasurementError, wait_until_ready
from bench.sandbox import running

BACKEND = f"127.0.0.1:{BACKEND_PORT}"
ADMIN_PORT = 9901
ADMIN = f"127.0.0.1:{ADMIN_PORT}"
PATIENCE = 60


@contextmanager
def serving(command: list[str], port: int, grace: float = 0) -> Iterator[subprocess.Popen[bytes]]:
    with running(command, grace, env={}, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        wait_until_ready(process, port, PATIENCE)
        yield process


def gateway_flags(workers: int) -> list[str]:
    return f"serve --listen {PROXY} --admin {ADMIN} --workers {workers} --access-log off --drain-timeout 0".split()


def open_tunnel(host: str, path: str) -> socket.socket:
    tunnel = socket.create_connection(("127.0.0.1", PROXY_PORT), PATIENCE)
    tunnel.sendall(f"GET {path} HTTP/1.1\r\nHost: {host}\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n\r\n".encode())
    if not tunnel.recv(4096).startswith(b"HTTP/1.1 101"):
        raise MeasurementError(f"no tunnel to {host}")
    return tunnel
