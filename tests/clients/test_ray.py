"""A real Ray client and head node, in a network that has only loopback."""

import os

import pytest

from real_backends import program
from support.process import run
from support.ray_head import CLIENT_PORT, OWN_PROCESSES, ray_environment, running_head

pytestmark = pytest.mark.ray


@pytest.fixture
def ray_network(cleanup, tmp_path):
    """Starts a head node, and gives the launcher of a program in its network."""
    is_root = os.geteuid() == 0
    isolate = ["unshare", "--net", *OWN_PROCESSES] + ["--map-root-user"] * (not is_root)
    if (trial := run([*isolate, "true"], text=True)).returncode != 0:
        pytest.skip(f"Ray needs a network namespace: {trial.stderr.strip()}")
    with_loopback = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    head = cleanup.enter_context(running_head([*isolate, *with_loopback], tmp_path, "--include-dashboard=false"))
    return ["nsenter", f"--target={head.pid}", "--net"] + ["--user", "--preserve-credentials"] * (not is_root)


@pytest.mark.timeout(240)
def test_a_task_with_a_100_mb_argument(ray_network, start_gateway, tmp_path):
    # The network is ours alone, so the gateway can take its default ports.
    gateway = start_gateway("--to", f"http://127.0.0.1:{CLIENT_PORT}", launcher=ray_network)
    command = [*ray_network, *program("ray_client"), gateway.plain.authority]
    result = run(command, env=ray_environment(tmp_path), text=True, timeout=120)
    assert result.returncode == 0, result.stderr + gateway.stdout
    assert "reversed 100000000 counted [1, 2, 3]" in result.stdout
    assert gateway.access_line(kind="grpc", path="/ray.rpc.RayletDataStreamer/Datapath")["bytes_in"] > 100_000_000
