"""How long the admin port takes to answer, with many routes and streams."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

from bench import procfs
from bench.admin.programs import ADMIN, ADMIN_PORT, BACKEND, PATIENCE, gateway_flags, open_tunnel, serving
from bench.configs import BACKEND_PORT, PROXY
from bench.measure import MeasurementError
from bench.sandbox import running
from tests.lab import objects

WORKERS = 2
REPEATS = 7
PER_CONNECTION = 100
PAUSE_SECONDS = 0.11  # /metrics spaces its readings
TARGETS = [
    "/metrics",
    "/api/summary",
    "/api/streams?limit=200",
    "/api/streams?limit=200&filter=pod-77",
    "/api/streams?limit=200&filter=127.0.0.1",
    "/api/routes?limit=200",
    "/api/routes?limit=200&filter=app-77",
]


def manifest(routes: int) -> str:
    items = []
    for name in (f"app-{number}" for number in range(routes)):
        items.append(objects.headless_service("team", name, http=80))
        items.append(objects.endpoint_slice("team", name, ["127.0.0.1"], http=BACKEND_PORT))
        items.append(objects.ingress("team", name, f"{name}.example.com", {"/": name}))
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": items})


def watch_command(count: int) -> list[str]:
    """Quiet watches over HTTP/2, which take fewer descriptors than tunnels do."""
    shape = f"-n{count} -c{count // PER_CONNECTION} -m{PER_CONNECTION}".split()
    return ["h2load", *shape, "-H:authority: watched", f"http://{PROXY}/watch?count=2&interval=600000"]


def get(target: str) -> bytes:
    with closing(HTTPConnection("127.0.0.1", ADMIN_PORT, PATIENCE)) as connection:
        connection.request("GET", target)
        response = connection.getresponse()
        if response.status != 200:
            raise MeasurementError(f"{target} answered {response.status}")
        return response.read()


def timed(action: Callable[[], object], pid: int) -> list[str]:
    """The median wait, and the CPU time that one look takes from a worker."""

    def workers_ns() -> int:
        return sum(spent for thread, spent in procfs.thread_cpu_ns([pid]).items() if thread != pid)

    waits, before = [], workers_ns()
    for _ in range(REPEATS):
        time.sleep(PAUSE_SECONDS)
        started = time.perf_counter()
        action()
        waits.append(time.perf_counter() - started)
    return [f"{statistics.median(waits) * 1e3:.1f}", f"{(workers_ns() - before) / REPEATS / WORKERS / 1e6:.1f}"]


def lines(fairlead: Path, routes: int, streams: int, folder: Path) -> Iterator[list[str]]:
    (folder / "objects.json").write_text(manifest(routes))
    command = [
        str(fairlead),
        *gateway_flags(WORKERS),
        "-f",
        str(folder / "objects.json"),
        f"--to=watched=h2c://{BACKEND}",
    ]
    with serving(command, ADMIN_PORT) as gateway, ExitStack() as tunnels:
        watches = streams // 5 // PER_CONNECTION * PER_CONNECTION
        tunnels.enter_context(running(watch_command(watches), stdout=subprocess.DEVNULL))
        for number in range(streams - watches):
            path = f"/api/v1/namespaces/team/pods/pod-{number}/exec"
            tunnels.enter_context(open_tunnel(f"app-{number % routes}.example.com", path))
        summary = json.loads(get("/api/summary"))
        if (summary["routes"], sum(summary["streams"].values())) != (routes + 1, streams):
            raise MeasurementError(f"the gateway has {summary['routes']} routes and {summary['streams']}")
        for target in TARGETS:
            yield [f"`{target}`", *timed(partial(get, target), gateway.pid)]
        listing = [str(fairlead), "streams", "--admin", ADMIN]
        yield ["`fairlead streams`", *timed(partial(subprocess.check_output, listing, env={}), gateway.pid)]
