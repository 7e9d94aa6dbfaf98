"""A real Ray client and head node, in a network that has only loopback."""

import os
import sys
import tempfile
from pathlib import Path

import pytest

from real_backends import program
from support.process import Process, run

pytestmark = pytest.mark.ray

RAY = Path(sys.executable).with_name("ray")
CLIENT_PORT = 10001


@pytest.fixture
def ray_environment(tmp_path):
    # Without this file, a head node asks the clouds' metadata services where it is.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        "HOME": str(tmp_path),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # makes loopback the node's own address
    }


@pytest.fixture
def ray_network(cleanup, tmp_path, ray_environment):
    """Starts a head node, and gives the launcher of a program in its network."""
    if not RAY.exists():
        pytest.skip("Ray comes from conda-forge, which needs micromamba on PATH")
    is_root = os.geteuid() == 0
    # Ray listens on every address with no password. The PID namespace ends all of its daemons with the first.
    isolate = ["unshare", "--net", "--pid", "--fork", "--mount-proc"] + ["--map-root-user"] * (not is_root)
    if (trial := run([*isolate, "true"], text=True)).returncode != 0:
        pytest.skip(f"Ray needs a network namespace: {trial.stderr.strip()}")

    # Ray's Unix sockets need a shorter path than pytest's.
    sockets = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="ray"))
    start = [RAY, "start", "--head", "--block", "--num-cpus=1", "--include-dashboard=false", f"--temp-dir={sockets}"]
    start += [f"--ray-client-server-port={CLIENT_PORT}", "--object-store-memory=600000000"]
    with_loopback = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    environment = ray_environment | {"PYTHONUNBUFFERED": "1"}
    head = cleanup.enter_context(Process([*isolate, *with_loopback, *start], tmp_path, env=environment))
    head.wait_for_output("Ray runtime started", timeout=90)
    return ["nsenter", f"--target={head.pid}", "--net"] + ["--user", "--preserve-credentials"] * (not is_root)


@pytest.mark.timeout(240)
def test_a_task_with_a_100_mb_argument(ray_network, ray_environment, start_gateway):
    # The network is ours alone, so the gateway can take its default ports.
    gateway = start_gateway("--to", f"http://127.0.0.1:{CLIENT_PORT}", launcher=ray_network)
    command = [*ray_network, *program("ray_client"), gateway.plain.authority]
    # With reconnection off, a stream that the gateway cut could not go unnoticed.
    environment = ray_environment | {"RAY_CLIENT_RECONNECT_GRACE_PERIOD": "0"}
    result = run(command, env=environment, text=True, timeout=120)
    assert result.returncode == 0, result.stderr + gateway.stdout
    assert "reversed 100000000 counted [1, 2, 3]" in result.stdout
    assert gateway.access_line(kind="grpc", path="/ray.rpc.RayletDataStreamer/Datapath")["bytes_in"] > 100_000_000
