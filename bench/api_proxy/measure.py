"""Each proxy is started afresh and asked by one caller, on one connection, one request at a time."""

import base64
import json
import socket
import statistics
import subprocess
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

from bench import procfs
from bench.ingress.measure import wait_for_quiet
from bench.measure import MeasurementError
from bench.sandbox import running
from tests.lab.control import Api, Lab
from tests.lab.objects import make

POD = "/api/v1/namespaces/default/pods/shell"
MAPS = "/api/v1/namespaces/bench/configmaps"
ROUNDS, REQUESTS = 5, 300
PATIENCE = 60
ETCD_PORT, ETCD_BATCH = 2379, 125


@dataclass(frozen=True)
class Speed:
    latency_us: float
    cpu_us: float
    resident_mib: float


@dataclass(frozen=True)
class Footprint:
    objects: int
    json_mib: float
    grown_mib: float
    list_ms: float
    peer_list_ms: float


class Proxy:
    def __init__(self, pid: int, connection: socket.socket) -> None:
        self.pid, self._connection = pid, connection

    def get(self, path: str) -> bytes:
        """The whole answer. http.client would take longer to parse it than a cache takes to send it."""
        self._connection.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        answer = bytearray()
        while not answer.endswith((b"}\n", b"\r\n0\r\n\r\n")) or (answer[-2:] == b"}\n" and b"chunked" in answer[:999]):
            if not (piece := self._connection.recv(65536)):
                raise MeasurementError(f"the proxy hung up on {path}")
            answer += piece
        if not answer.startswith(b"HTTP/1.1 200"):
            raise MeasurementError(f"{path}: {answer[:500].decode()}")
        return bytes(answer)

    def warm(self, path: str) -> None:
        deadline = time.monotonic() + PATIENCE
        while b"X-Cache: HIT" not in self.get(path):
            if time.monotonic() > deadline:
                raise MeasurementError(f"{path} is still not cached")
            time.sleep(0.05)

    def time(self, path: str, count: int, cached: bool) -> tuple[float, float]:
        """The median latency and the mean CPU, in µs."""
        latencies, cpu = [], procfs.cpu_ns(self.pid)
        for _ in range(count):
            start = time.perf_counter()
            answer = self.get(path)
            latencies.append(time.perf_counter() - start)
            if (b"X-Cache: HIT" in answer[:999]) != cached:
                raise MeasurementError(f"{path} was {'forwarded' if cached else 'cached'}")
        return statistics.median(latencies) * 1e6, (procfs.cpu_ns(self.pid) - cpu) / count / 1000

    def resident_mib(self) -> float:
        return procfs.resident_kib([self.pid]) / 1024


@contextmanager
def started(lab: Lab, port: int, *command: object) -> Iterator[Proxy]:
    words = [*map(str, command), "--kubeconfig", str(lab.admin_kubeconfig), "--port", str(port)]
    with running(
        words, env={}, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as child:
        for _ in range(PATIENCE * 20):
            with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)) as connection:
                yield Proxy(child.pid, connection)
                return
            time.sleep(0.05)
        raise MeasurementError(f"{words[0]} did not start")


def speeds(lab: Lab, fairlead: Path) -> list[Speed]:
    """Of kubectl proxy, the cache, and forwarding. They take turns, to share drift."""
    commands = [(lab.kubectl, "proxy"), (fairlead, "api-proxy"), (fairlead, "api-proxy", "--no-cache")]
    with ExitStack() as stack:
        proxies = [stack.enter_context(started(lab, 8001 + i, *command)) for i, command in enumerate(commands)]
        proxies[1].warm(POD)
        wait_for_quiet()
        rounds = [[proxy.time(POD, REQUESTS, proxy is proxies[1]) for proxy in proxies] for _ in range(ROUNDS)]
        return [
            Speed(
                statistics.median(each[i][0] for each in rounds),
                statistics.median(each[i][1] for each in rounds),
                proxy.resident_mib(),
            )
            for i, proxy in enumerate(proxies)
        ]


def store_copies(template: str, numbers: range) -> None:
    """Straight into the lab's etcd, since the API server takes minutes to create so many."""
    with closing(HTTPConnection("127.0.0.1", ETCD_PORT, timeout=PATIENCE)) as etcd:
        for start in range(0, len(numbers), ETCD_BATCH):
            puts = []
            for number in numbers[start : start + ETCD_BATCH]:
                item = json.loads(template)
                item["metadata"] |= {"name": f"map-{number}", "uid": str(uuid.uuid4()), "resourceVersion": ""}
                item["metadata"]["labels"]["shard"] = str(number % 100)
                entry = {"key": f"/registry/configmaps/bench/map-{number}", "value": json.dumps(item)}
                puts.append(
                    {"requestPut": {key: base64.b64encode(text.encode()).decode() for key, text in entry.items()}}
                )
            etcd.request("POST", "/v3/kv/txn", json.dumps({"success": puts}))
            if b'"succeeded":true' not in (answer := etcd.getresponse().read()):
                raise MeasurementError(f"etcd: {answer[:500].decode()}")


def footprint(lab: Lab, fairlead: Path, size: int) -> Footprint:
    with started(lab, 8001, lab.kubectl, "proxy") as peer, started(lab, 8002, fairlead, "api-proxy") as proxy:
        proxy.warm(POD)
        before = proxy.resident_mib()
        proxy.warm(f"{MAPS}/map-0")
        grown = proxy.resident_mib() - before
        with closing(HTTPConnection("127.0.0.1", 8002, timeout=PATIENCE)) as connection:
            connection.request("GET", MAPS)
            response = connection.getresponse()
            listed = response.read()
        if response.headers["X-Cache"] != "HIT" or listed.count(b'"name":"map-') != size:
            raise MeasurementError(f"the cache does not hold the {size:,} objects")
        wait_for_quiet()
        ours, theirs = (each.time(f"{MAPS}?labelSelector=shard%3D0", 11, each is proxy)[0] for each in (proxy, peer))
    return Footprint(size, len(listed) / 2**20, grown, ours / 1000, theirs / 1000)


def footprints(lab: Lab, fairlead: Path, sizes: list[int]) -> list[Footprint]:
    settings = {f"setting-{number}": "value " * 10 for number in range(10)}
    with closing(Api(lab)) as api:
        api.create(make("Namespace", "", "bench"))
        labels = {"labels": {"app.kubernetes.io/name": "bench", "shard": "0"}}
        template = json.dumps(api.create(make("ConfigMap", "bench", "map-0", labels, data=settings)))
    results = []
    for stored, size in zip([1, *sizes], sizes, strict=False):
        store_copies(template, range(stored, size))
        wait_for_quiet()
        results.append(footprint(lab, fairlead, size))
    return results
