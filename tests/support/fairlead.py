"""The program under test, as a child process."""

import json
import os
import re
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from support.process import Process, run
from support.waiting import PATIENCE, wait_until

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("FAIRLEAD_BINARY", ROOT / "build/release/fairlead")).resolve()
SANITIZED = BINARY.parent.name == "sanitize"

_LISTENER = re.compile(r"^fairlead: (listening|admin) on (https?)://\[?([^\s\]]+)\]?:(\d+)$", re.MULTILINE)
_SANITIZER_REPORT = re.compile(r"\w+Sanitizer|runtime error:")


class Endpoint(NamedTuple):
    scheme: str
    host: str
    port: int

    @property
    def tls(self) -> bool:
        return self.scheme == "https"

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.authority}"


def assert_no_sanitizer_report(stderr: str) -> None:
    assert not _SANITIZER_REPORT.search(stderr), f"a sanitizer found a fault:\n{stderr}"


def libraries_of(*programs: Path) -> set[Path]:
    return {Path(each) for each in re.findall(r"/\S+(?= \()", run(["ldd", *programs], text=True, check=True).stdout)}


def run_fairlead(*arguments: object, **options) -> subprocess.CompletedProcess:
    """Runs a command that ends by itself."""
    result = run([BINARY, *arguments], text=True, **options)
    assert_no_sanitizer_report(result.stderr)
    return result


class Fairlead(Process):
    """A command that listens (serve, echo or demo), once it is ready.

    `launcher` is a command that execs the rest of its line, such as `prlimit` or `ip netns exec NAME`.
    """

    def __init__(self, arguments: Sequence[object], directory: Path, *, launcher: Sequence[object] = (), **options):
        super().__init__([*launcher, BINARY, *arguments], directory, **options)
        self._expected_status = 0
        try:
            self.wait_for_output(r"^fairlead: ready$")
        except BaseException:
            self.kill()
            raise
        found = [
            (role, Endpoint(scheme, host, int(port))) for role, scheme, host, port in _LISTENER.findall(self.stderr)
        ]
        self.listeners = [endpoint for role, endpoint in found if role == "listening"]
        self.admins = [endpoint for role, endpoint in found if role == "admin"]

    def __exit__(self, *_):
        self.stop()

    @property
    def plain(self) -> Endpoint:
        return self.listener(tls=False)

    @property
    def tls(self) -> Endpoint:
        return self.listener(tls=True)

    @property
    def admin(self) -> Endpoint:
        return self.admins[0]

    def listener(self, tls: bool) -> Endpoint:
        return next(endpoint for endpoint in self.listeners if endpoint.tls == tls)

    def kill(self) -> None:
        if self.running:
            self._expected_status = -signal.SIGKILL
        super().kill()

    def stop(self) -> None:
        """Ends the program without a drain. Unless a test killed it, it must exit with 0 and no sanitizer report."""
        self.send_signal(signal.SIGTERM)
        try:
            try:
                self.wait(0.2)
            except subprocess.TimeoutExpired:
                self.send_signal(signal.SIGTERM)
                self.wait()
        finally:
            super().kill()
        assert_no_sanitizer_report(self.stderr)
        assert self.popen.returncode == self._expected_status, f"exit status {self.popen.returncode}:\n{self.stderr}"


class Gateway(Fairlead):
    """`fairlead serve` with exactly the given flags."""

    def __init__(self, flags: Sequence[object], directory: Path, **options):
        super().__init__(["serve", *flags], directory, **options)

    def access_lines(self, **fields) -> list[dict]:
        """The access lines written so far that have all the given values."""
        *complete, _unfinished = self.stdout.split("\n")
        return [line for line in map(json.loads, complete) if fields.items() <= line.items()]

    def wait_for_access_lines(self, count: int, timeout: float = PATIENCE, **fields) -> list[dict]:
        def enough():
            lines = self.access_lines(**fields)
            return lines if len(lines) >= count else None

        try:
            return wait_until(enough, f"{count} access line(s) with {fields}", timeout)
        except AssertionError as error:
            raise AssertionError(f"{error}; the log ends:\n{self.stdout[-4000:]}{self.stderr}") from None

    def access_line(self, **fields) -> dict:
        """Waits for the first access line that has all the given values."""
        return self.wait_for_access_lines(1, **fields)[0]
