"""Other people's servers, as backends."""

import re
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from support.certificates import KeyPair
from support.fairlead import Endpoint
from support.process import Process, run
from support.waiting import wait_until

PROGRAMS = Path(__file__).parent / "programs"
MIB = 1 << 20

# More than the socket buffers and flow-control windows of both hops can hold, and well under any flood that we send.
IN_FLIGHT_LIMIT = 64 * MIB
FLOOD_MIB = 96


def program(name: str) -> list[object]:
    return [sys.executable, PROGRAMS / f"{name}.py"]


def flood_message(number: int) -> bytes:
    """One MiB, as the gRPC and WebSocket backends make it."""
    return number.to_bytes(4, "big") * (MIB // 4)


def settled(measure: Callable[[], int]) -> int:
    """The value of a growing count, once it has stopped growing."""

    def unchanged():
        before = measure()
        time.sleep(0.2)
        return measure() == before and before

    return wait_until(unchanged, "the backend to stop sending")


class Backend(Process):
    """A server that picks its own port. With a certificate, its command gets the arguments KEY CERT."""

    def __init__(self, command: Sequence[object], directory: Path, certificate: KeyPair | None, plain_scheme="http"):
        super().__init__([*command, *([certificate.key, certificate.cert] if certificate else [])], directory)
        try:
            port = wait_until(self._listening_port, f"{self.command} to listen")
        except BaseException:
            self.kill()
            raise
        self.endpoint = Endpoint("https" if certificate else plain_scheme, "127.0.0.1", port)
        self.url = self.endpoint.url

    def bytes_read(self) -> int:
        """How far a file server has got: what it has taken in through read() and pread()."""
        return int(re.search(r"rchar: (\d+)", Path(f"/proc/{self.pid}/io").read_text())[1])

    def bytes_flooded(self) -> int:
        return self.stdout.count("sending") * MIB

    def _listening_port(self) -> int | None:
        assert self.running, self.stderr
        match = re.search(rf":(\d+) .*pid={self.pid},", run(["ss", "-Htlnp"], text=True, check=True).stdout)
        return match and int(match[1])
