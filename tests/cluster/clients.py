"""Real clients, as child processes. Unlike a library's own threads, a child is sure to be in the lab's network."""

import json
import subprocess
import sys
import uuid
from pathlib import Path

from support.process import Process, run
from tests.lab.control import API_PORT

# The standard ports, which a client dials when a URL names none. The lab's network is ours alone.
STANDARD_PORTS = (80, 443)
RELAY_PORT = 16443
SPDY_ONLY = {"KUBECTL_REMOTE_COMMAND_WEBSOCKETS": "false", "KUBECTL_PORT_FORWARD_WEBSOCKETS": "false"}
WITH_INPUT = {"stdin": subprocess.PIPE, "bufsize": 0}


def program(name: str) -> list[object]:
    return [sys.executable, Path(__file__).parent / "programs" / f"{name}.py"]


def resolving(directory: Path, *hosts: str) -> list[object]:
    """The launcher of a program for which `hosts` are loopback, where the gateway listens."""
    (directory / "hosts").write_text(f"127.0.0.1 localhost {' '.join(hosts)}\n")
    return ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"', directory / "hosts"]


def assert_line_returns(client: Process) -> None:
    """For a client that sends its input to an echo and prints what comes back."""
    assert client.running, f"{client.command} ended:\n{client.stderr}"
    line = uuid.uuid4().hex
    client.popen.stdin.write(f"{line}\n".encode())
    client.wait_for_output(f"^{line}$")


def write_kubeconfig(path: Path, server: str, ca_file: Path, token: str, namespace: str = "default") -> Path:
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
        "clusters": [{"name": "test", "cluster": {"server": server, "certificate-authority": str(ca_file)}}],
        "users": [{"name": "test", "user": {"token": token}}],
    }
    path.write_text(json.dumps(config))
    return path


class Relay:
    """The gateway's own path to the API server. Routes to the API server do not use it."""

    def __init__(self, directory):
        self._directory = directory
        self.mend()

    def mend(self):
        self._process = Process([*program("tcp_relay"), RELAY_PORT, API_PORT], self._directory)
        self._process.wait_for_output("^listening$")

    def cut(self):
        self._process.kill()


class Kubectl:
    def __init__(self, program, kubeconfig, cleanup):
        self._program, self._directory, self._cleanup = program, kubeconfig.parent, cleanup
        self.environment = {"KUBECONFIG": str(kubeconfig), "HOME": str(self._directory)}

    def run(self, *arguments, status=0, **options) -> subprocess.CompletedProcess:
        result = run([self._program, *arguments], env=self.environment, **options)
        assert result.returncode == status, result.stderr
        return result

    def start(self, *arguments, **options) -> Process:
        process = Process([self._program, *arguments], self._directory, env=self.environment, **options)
        return self._cleanup.enter_context(process)
