"""A background program whose output is kept in files."""

import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from support.waiting import PATIENCE, wait_until


def child_environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """Ours, without the variables that Fairlead reads as flags or that send a client to another proxy."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("FAIRLEAD_") and not name.lower().endswith("_proxy")
    }
    return kept | dict(extra or {})


def run(command: Sequence[object], *, env=None, timeout: float = PATIENCE, **options) -> subprocess.CompletedProcess:
    """Runs a program to its end and captures its output."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    arguments = [str(part) for part in command]
    return subprocess.run(arguments, env=child_environment(env), timeout=timeout, capture_output=True, **options)


class Process:
    """Leads a process group of its own. `options` go to Popen, and may replace stdin and stdout."""

    def __init__(self, command: Sequence[object], directory: Path, *, env=None, **options):
        self.command = [str(part) for part in command]
        self.directory = Path(tempfile.mkdtemp(prefix="process-", dir=directory))
        with open(self.directory / "stdout", "ab") as stdout, open(self.directory / "stderr", "ab") as stderr:
            streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
            self.popen = subprocess.Popen(
                self.command, env=child_environment(env), start_new_session=True, **(streams | options)
            )
        self.pid = self.popen.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def stdout(self) -> str:
        return (self.directory / "stdout").read_text(errors="replace")

    @property
    def stderr(self) -> str:
        return (self.directory / "stderr").read_text(errors="replace")

    @property
    def running(self) -> bool:
        return self.popen.poll() is None

    def wait_for_output(self, pattern: str, timeout: float = PATIENCE) -> re.Match:
        """Waits for a regular expression to match on stdout or stderr."""

        def search():
            was_running = self.running
            match = re.search(pattern, f"{self.stdout}\n{self.stderr}", re.MULTILINE)
            assert match or was_running, f"{self.command} exited with {self.popen.returncode}:\n{self.stderr}"
            return match

        return wait_until(search, f"{pattern!r} from {self.command}", timeout)

    def send_signal(self, number: int) -> None:
        self.popen.send_signal(number)

    def wait(self, timeout: float = PATIENCE) -> int:
        return self.popen.wait(timeout)

    def kill(self) -> None:
        """Ends the program and its children without warning."""
        if self.running:
            os.killpg(self.pid, signal.SIGKILL)
        self.wait()
