"""A Ray head node that keeps to itself."""

import contextlib
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import pytest

from support.process import Process

RAY = Path(sys.executable).with_name("ray")
CLIENT_PORT = 10001
# The PID namespace ends all of Ray's daemons with the first.
OWN_PROCESSES = ["--pid", "--fork", "--mount-proc"]


def ray_environment(home: Path) -> dict[str, str]:
    # Without this file, a head node asks the clouds' metadata services where it is.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        "HOME": str(home),
        "PYTHONUNBUFFERED": "1",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # makes loopback the node's own address
        "RAY_CLIENT_RECONNECT_GRACE_PERIOD": "0",  # so that a stream that the gateway cut cannot go unnoticed
    }


@contextlib.contextmanager
def running_head(launcher: Sequence[object], home: Path, *flags: str):
    """Ray listens on every address with no password, so the network must be a private one."""
    if not RAY.exists():
        pytest.skip("Ray comes from conda-forge, which needs micromamba on PATH")
    # Ray's Unix sockets need a shorter path than pytest's.
    with tempfile.TemporaryDirectory(prefix="ray") as sockets:
        start = [RAY, "start", "--head", "--block", "--num-cpus=1", f"--temp-dir={sockets}"]
        start += [f"--ray-client-server-port={CLIENT_PORT}", "--object-store-memory=600000000", *flags]
        with Process([*launcher, *start], home, env=ray_environment(home)) as head:
            head.wait_for_output("Ray runtime started", timeout=90)
            yield head
