"""The jump host, its clients and its targets."""

import contextlib
import json
import socket
import subprocess
import uuid
from pathlib import Path

from support.fairlead import Fairlead
from support.process import Process, run
from support.ssh import Key, client_options
from support.waiting import PATIENCE, wait_until

IN_A_POD = {"MY_POD_NAME": "jump", "MY_POD_NAMESPACE": "default"}


def pod(name="worker", ip="127.0.0.1", phase="Running", spec=None, **metadata) -> dict:
    return {
        "metadata": {"name": name, "namespace": "default", **metadata},
        "spec": spec or {},
        "status": {"phase": phase, "podIPs": [{"ip": ip}]},
    }


class Jump(Fairlead):
    def __init__(self, flags, directory: Path, cleanup: contextlib.ExitStack, **options):
        super().__init__(["jump", "--listen", "127.0.0.1:0", *flags], directory, **options)
        self.port = int(self.wait_for_output(r"listening on ssh://127.0.0.1:(\d+)")[1])
        self._cleanup = cleanup

    def ssh(self, key: Key, *flags, **settings) -> list:
        return ["ssh", *client_options(key, **settings), "-p", self.port, *flags, "sky@127.0.0.1"]

    def start(self, key: Key, *flags, settings=None, **options) -> Process:
        client = Process(self.ssh(key, *flags, **(settings or {})), self.directory, **options)
        return self._cleanup.enter_context(client)

    def refusal(self, key: Key, *flags, **settings) -> str:
        """What ssh prints as it fails."""
        result = run(self.ssh(key, *flags, **settings), text=True)
        assert result.returncode == 255, result
        return result.stderr

    def lets_in(self, key: Key, **settings) -> bool:
        said = self.refusal(key, **settings)
        assert ("only forwards" in said) != ("Permission denied (publickey)" in said), said
        return "only forwards" in said

    def lines(self, event: str, **fields) -> list[dict]:
        *complete, _unfinished = self.stdout.split("\n")
        return [line for line in map(json.loads, complete) if (fields | {"event": event}).items() <= line.items()]

    def line(self, event: str, **fields) -> dict:
        return wait_until(lambda: self.lines(event, **fields), f"{event} with {fields}")[0]


class Target:
    """A port of the pod, whose end of each connection the test plays."""

    def __init__(self, cleanup: contextlib.ExitStack):
        self._cleanup = cleanup
        self._listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        self._listener.settimeout(PATIENCE)
        self.port = self._listener.getsockname()[1]
        self.name = f"worker:{self.port}"

    def accept(self) -> socket.socket:
        connection = self._cleanup.enter_context(self._listener.accept()[0])
        connection.settimeout(PATIENCE)
        return connection


class Tunnel:
    """An open `ssh -W`."""

    def __init__(self, jump: Jump, key: Key, target: Target):
        self.client = jump.start(key, "-W", target.name, stdin=subprocess.PIPE, bufsize=0)
        self.pod = target.accept()
        self.assert_alive()

    def assert_alive(self) -> None:
        word = uuid.uuid4().hex
        self.client.popen.stdin.write(word.encode())
        self.pod.sendall(self.pod.recv(100))
        self.client.wait_for_output(word)

    def assert_ended(self, reason: str) -> None:
        assert self.client.wait() == 255
        assert reason in self.client.stderr


def read_all(connection: socket.socket) -> bytes:
    with connection.makefile("rb") as stream:
        return stream.read()
