"""The cluster of tests/lab, from Python."""

import contextlib
import ctypes
import os
import subprocess
from pathlib import Path

import pytest

from support.fairlead import ROOT
from support.process import run

CLUSTER = ROOT / "tests/lab/cluster"
API_SERVER = "https://127.0.0.1:6443"
# Children do not inherit FAIRLEAD_* variables, and the lab needs this one.
_SETTINGS = {name: value for name, value in os.environ.items() if name == "FAIRLEAD_TOOLS"}


def _join_network(namespace) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0) != 0:
        raise OSError(ctypes.get_errno(), "setns")


class Lab:
    def __init__(self, network: Path, ca_file: Path):
        self._network = network
        self.ca_file = ca_file
        self.kubectl = Path(self._run("sh", "-c", "command -v kubectl"))

    def admin(self, *arguments: object) -> str:
        """kubectl as the administrator, straight to the API server."""
        return self._run("kubectl", *arguments)

    @contextlib.contextmanager
    def network(self):
        """Moves this thread, and so the threads and processes that it starts, into the cluster's network."""
        with open("/proc/thread-self/ns/net") as home, open(self._network) as lab:
            _join_network(lab)
            try:
                yield
            finally:
                _join_network(home)

    def _run(self, *command: object) -> str:
        result = run([CLUSTER, "run", *command], env=_SETTINGS, text=True, timeout=90)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()


@contextlib.contextmanager
def running_lab():
    if (check := run([CLUSTER, "check"], text=True)).returncode != 0:
        pytest.skip(check.stderr.strip())
    # The cluster lasts as long as this pipe. In a session of its own, Ctrl-C cannot cut its clean-up short.
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([CLUSTER, "hold"], text=True, start_new_session=True, **pipes) as holder:
        network, ca_file = holder.stdout.readline().strip(), holder.stdout.readline().strip()
        assert ca_file, "the lab did not come up; see the captured stderr"
        yield Lab(Path(network), Path(ca_file))
    assert holder.returncode == 0, "the lab did not go down cleanly"
