"""The two jump hosts, and the client that uses them."""

import getpass
import json
import os
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from bench import procfs
from bench.measure import MeasurementError
from bench.sandbox import find_program, running

LOOPBACK = "127.0.0.1"


@dataclass
class Host:
    name: str
    pid: int
    port: int
    folder: Path

    def processes(self) -> list[int]:
        """By descent, since sshd's children leave its process group."""
        found = [self.pid]
        for pid in found:
            with suppress(FileNotFoundError, ProcessLookupError):
                found += map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
        return found

    def cpu_seconds(self) -> float:
        return sum(map(procfs.cpu_ns, self.processes())) / 1e9

    def memory_mib(self) -> float:
        """Proportional, so that what sshd's processes share counts once."""
        return sum(int(procfs.field(f"/proc/{pid}/smaps_rollup", "Pss")) for pid in self.processes()) / 1024

    def client(self, port: int, cipher: str, **streams: Any) -> AbstractContextManager[subprocess.Popen[bytes]]:
        command = f"""ssh -q -F /dev/null -i user -c {cipher} -p {self.port} -W {LOOPBACK}:{port}
            -oKexAlgorithms=curve25519-sha256 -oIdentityAgent=none -oBatchMode=yes -oStrictHostKeyChecking=no
            -oUserKnownHostsFile=/dev/null {getpass.getuser()}@{LOOPBACK}"""
        return running(command.split(), cwd=self.folder, **streams)


class OnePod(BaseHTTPRequestHandler):
    """Lists one pod on loopback. A real cluster would compete for the cores, and is on no measured path."""

    def do_GET(self) -> None:
        self.send_response(200)
        if "watch=true" in self.path:
            self.end_headers()
            self.rfile.read()
            return
        pod = {"metadata": {"name": "pod"}, "status": {"phase": "Running", "podIPs": [{"ip": LOOPBACK}]}}
        body = json.dumps({"metadata": {"resourceVersion": "1"}, "items": [pod]}).encode()
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


def prepare(folder: Path) -> None:
    for name in ("user", "host"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
    (folder / "keys").mkdir()
    (folder / "user.pub").rename(folder / "keys/user")
    api = ThreadingHTTPServer((LOOPBACK, 0), OnePod)
    threading.Thread(target=api.serve_forever, daemon=True).start()
    config = {
        "current-context": "bench",
        "contexts": [{"name": "bench", "context": {"cluster": "bench"}}],
        "clusters": [{"name": "bench", "cluster": {"server": f"http://{LOOPBACK}:{api.server_port}"}}],
    }
    (folder / "kubeconfig").write_text(json.dumps(config))


@contextmanager
def _serving(name: str, command: list[str], port: int, folder: Path) -> Iterator[Host]:
    with (
        open(folder / f"{name}.log", "w") as log,
        running(command, cwd=folder, stdout=log, stderr=log) as process,
    ):
        for _ in range(500):
            with suppress(ConnectionRefusedError), socket.create_connection((LOOPBACK, port), 10) as probe:
                if probe.recv(1):
                    break
            time.sleep(0.01)
        else:
            raise MeasurementError(f"{name} did not start: {Path(log.name).read_text()}")
        yield Host(name, process.pid, port, folder)


def fairlead(program: Path, folder: Path) -> AbstractContextManager[Host]:
    flags = f"jump --listen {LOOPBACK}:2201 --keys keys --host-key host --selector a=b --kubeconfig kubeconfig"
    return _serving("Fairlead", [str(program), *flags.split()], 2201, folder)


def sshd(folder: Path) -> AbstractContextManager[Host]:
    """At its cheapest: no PAM, and for root, one process for each connection in place of two."""
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", 0o755, exist_ok=True)
    flags = f"-De -f /dev/null -oListenAddress={LOOPBACK}:2202 -oPidFile=none -oStrictModes=no".split()
    files = [f"-oHostKey={folder}/host", f"-oAuthorizedKeysFile={folder}/keys/user"]
    return _serving("sshd", [str(find_program("sshd")), *flags, *files], 2202, folder)
