"""The lab cluster from Python, for the tests and the benchmark."""

import contextlib
import ctypes
import http.client
import json
import ssl
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from tests.lab.objects import Object, collection_path, object_path

CLUSTER = Path(__file__).resolve().with_name("cluster")
API_PORT = 6443
API_SERVER = f"https://127.0.0.1:{API_PORT}"
NODE_ADDRESS = "10.244.0.1"


class LabError(Exception):
    pass


def _join_network(namespace: IO[str]) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0) != 0:
        raise OSError(ctypes.get_errno(), "setns")


@contextlib.contextmanager
def in_network(namespace: Path) -> Iterator[None]:
    """Moves this thread, and so the threads and processes that it starts, into a network namespace."""
    with open("/proc/thread-self/ns/net") as home, open(namespace) as away:
        _join_network(away)
        try:
            yield
        finally:
            _join_network(home)


def _cluster(*arguments: object) -> str:
    command = [str(part) for part in (CLUSTER, *arguments)]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=90)
    if result.returncode != 0:
        raise LabError(result.stderr.strip())
    return result.stdout.strip()


class Lab:
    def __init__(self, network: Path, ca_file: Path) -> None:
        self.network_file = network
        self.ca_file = ca_file
        self.admin_kubeconfig = ca_file.parents[1] / "admin.kubeconfig"
        self.kubectl = Path(_cluster("run", "sh", "-c", "command -v kubectl"))

    def admin(self, *arguments: object) -> str:
        """kubectl as the administrator, straight to the API server."""
        return _cluster("run", "kubectl", *arguments)

    def import_image(self, archive: Path) -> None:
        _cluster("run", "ctr", "images", "import", archive)

    def network(self) -> contextlib.AbstractContextManager[None]:
        return in_network(self.network_file)


class Api(http.client.HTTPSConnection):
    """The administrator's connection to the API server, for one thread. A call costs a fiftieth of kubectl's."""

    def __init__(self, lab: Lab) -> None:
        context = ssl.create_default_context(cafile=lab.ca_file)
        context.load_cert_chain(lab.ca_file.with_name("admin.crt"), lab.ca_file.with_name("admin.key"))
        super().__init__("127.0.0.1", API_PORT, timeout=90, context=context)
        self._lab = lab

    def connect(self) -> None:
        with self._lab.network():
            super().connect()

    def call(self, method: str, path: str, body: Object | None = None) -> Any:
        media_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        self.request(method, path, json.dumps(body).encode() if body else None, {"Content-Type": media_type})
        response = self.getresponse()
        text = response.read()
        if response.status >= 300:
            raise LabError(f"{method} {path}: {response.status} {text.decode()}")
        return json.loads(text)

    def create(self, item: Object) -> Any:
        return self.call("POST", collection_path(item), item)

    def get(self, item: Object) -> Any:
        return self.call("GET", object_path(item))

    def patch(self, item: Object, change: Object | None = None, subresource: str = "") -> Any:
        """Merges `change`, or else all of `item`, into the stored object of that name."""
        return self.call("PATCH", object_path(item) + (subresource and f"/{subresource}"), change or item)

    def delete(self, item: Object) -> None:
        self.call("DELETE", object_path(item))

    def items(self, kind: str, namespace: str, query: str = "") -> Any:
        path = collection_path({"kind": kind, "metadata": {"namespace": namespace}})
        return self.call("GET", f"{path}?{query}")["items"]


def why_unavailable() -> str:
    """Why this machine cannot run the lab, or nothing."""
    try:
        return _cluster("check")
    except LabError as error:
        return str(error)


@contextlib.contextmanager
def running_lab() -> Iterator[Lab]:
    # The cluster lasts as long as this pipe. In a session of its own, Ctrl-C cannot cut its clean-up short.
    pipe = subprocess.PIPE
    with subprocess.Popen([CLUSTER, "hold"], text=True, start_new_session=True, stdin=pipe, stdout=pipe) as holder:
        assert holder.stdout
        network, ca_file = holder.stdout.readline().strip(), holder.stdout.readline().strip()
        if not ca_file:
            raise LabError("the lab did not come up; its reason is on stderr")
        yield Lab(Path(network), Path(ca_file))
    if holder.returncode != 0:
        raise LabError("the lab did not go down cleanly")
