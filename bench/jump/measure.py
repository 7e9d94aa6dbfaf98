"""One measurement of one jump host, through `ssh -W`. This process plays the pod."""

import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from subprocess import DEVNULL, PIPE
from typing import Any, NamedTuple

from bench.jump.hosts import LOOPBACK, Host
from bench.measure import MeasurementError

CIPHERS = ("chacha20-poly1305@openssh.com", "aes128-gcm@openssh.com")  # OpenSSH's default, and its fastest
MIB = 1 << 20


class Bulk(NamedTuple):
    mib_per_second: float
    cpu_us_per_mib: float


@contextmanager
def tunnel(host: Host, cipher: str = CIPHERS[0], **streams: Any) -> Iterator[socket.socket]:
    """Gives the pod's end."""
    with socket.create_server((LOOPBACK, 0)) as listener:
        listener.settimeout(10)
        with host.client(listener.getsockname()[1], cipher, **({"stdin": PIPE, "stdout": DEVNULL} | streams)):
            try:
                connection = listener.accept()[0]
            except TimeoutError:
                raise MeasurementError(f"ssh did not get through {host.name}") from None
            with connection:
                connection.settimeout(10)
                yield connection


def login_ms(host: Host) -> float:
    """From starting ssh until the pod is connected."""
    started = time.perf_counter()
    with tunnel(host):
        return (time.perf_counter() - started) * 1000


def bulk(host: Host, cipher: str, upload: bool, seconds: float) -> Bulk:
    block = bytearray(MIB)
    with open("/dev/zero", "rb") as zeros, tunnel(host, cipher, stdin=zeros if upload else PIPE) as pod:

        def move(duration: float) -> float:
            moved, deadline = 0, time.perf_counter() + duration
            while time.perf_counter() < deadline:
                count = pod.recv_into(block, MIB, socket.MSG_TRUNC) if upload else pod.send(block)
                if count == 0:
                    raise MeasurementError(f"{host.name} ended the transfer")
                moved += count
            return moved / MIB

        move(0.1)  # fills the buffers on the way
        cpu, started = host.cpu_seconds(), time.perf_counter()
        mib = move(seconds)
        return Bulk(mib / (time.perf_counter() - started), (host.cpu_seconds() - cpu) * 1e6 / mib)


def memory_mib(host: Host, connections: int) -> float:
    """Each connection has a channel, which has carried a few KiB."""
    with ExitStack() as stack:
        for _ in range(connections):
            stack.enter_context(tunnel(host)).sendall(bytes(4096))
        return host.memory_mib()
