"""The figures for one size of cluster, from a freshly started gateway."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from tempfile import NamedTemporaryFile

from bench import configs, procfs
from bench.ingress.fleet import LOADED_NAMESPACE, Fleet, app, host_of
from bench.measure import Load, MeasurementError, Settings, measure_busy, running_load
from bench.rows import HTTP1
from bench.sandbox import running, two_cores
from tests.lab.control import NODE_ADDRESS, Api, Lab

WORKERS = 2
BURST = 1_000
HTTP_ROUTES = "/apis/gateway.networking.k8s.io/v1/httproutes"
BASELINE_PORT = 8079
PATH = "/bench.Load/Main"  # the one that bench_load's backend answers
START_PATIENCE = 120
PATIENCE = 10
POLL_SECONDS = 0.0002
REST_SECONDS = 0.05  # between changes, so that each is measured alone


@dataclass(frozen=True)
class Plan:
    kind: str
    fairlead: Path
    load: Path
    changes: int
    repeats: int
    seconds: float


@dataclass(frozen=True)
class Figures:
    ingresses: int
    start_seconds: float
    resident_mib: float
    peak_mib: float
    accepted_ms: list[float]
    sent_ms: list[float]
    cpu_us: float
    baseline_cpu_us: float
    cost_ratio: float


def wait_for_quiet() -> None:
    """The cluster's own controllers go on digesting new objects for a while."""
    for _ in range(60):
        before = procfs.idle_seconds()
        time.sleep(0.5)
        if procfs.idle_seconds() - before > 0.5 * ((os.cpu_count() or 1) - 0.3):
            return


@contextmanager
def started_gateway(lab: Lab, plan: Plan, port: int, lease: str, *flags: str) -> Iterator[int]:
    """Yields its process id once it is ready."""
    command = [str(plan.fairlead), "serve", "--cluster", "--kubeconfig", str(lab.admin_kubeconfig), *flags]
    command += f"--listen 127.0.0.1:{port} --workers {WORKERS} --access-log off --election-id {lease}".split()
    with (
        NamedTemporaryFile() as stderr,
        running(command, env={}, stdin=subprocess.DEVNULL, stderr=stderr) as process,
    ):
        deadline = time.monotonic() + START_PATIENCE
        while "fairlead: ready\n" not in (said := Path(stderr.name).read_text(errors="replace")):
            if process.poll() is not None or time.monotonic() > deadline:
                raise MeasurementError(f"the gateway did not become ready: {said[-500:]}")
            time.sleep(0.005)
        yield process.pid


def started_load(plan: Plan, port: int, core: int) -> AbstractContextManager[Load]:
    flags = f"--port {port} --backend-host {NODE_ADDRESS} --backend-port {configs.BACKEND_PORT} --down {HTTP1.down}"
    return running_load(["taskset", "-c", str(core), str(plan.load), *flags.split()], PATIENCE)


def status_of(gateway: HTTPConnection, host: str) -> int:
    gateway.request("GET", PATH, headers={"Host": host})
    response = gateway.getresponse()
    response.read()
    return response.status


def wait_for_status(gateway: HTTPConnection, host: str, wanted: int) -> None:
    deadline = time.monotonic() + PATIENCE
    while (status := status_of(gateway, host)) != wanted:
        if time.monotonic() > deadline:
            raise MeasurementError(f"{host} still answers {status}, not {wanted}, after {PATIENCE} s")
        time.sleep(POLL_SECONDS)


def check_routes(gateway: HTTPConnection, size: int) -> None:
    """A gateway that had lost routes would seem small. This is a sample, so that few backend connections stay."""
    for number in range(size - 1, 0, -max(size // 50, 1)):
        if (status := status_of(gateway, host_of(number))) != 200:
            raise MeasurementError(f"{host_of(number)} answers {status}")


def time_change(api: Api, gateway: HTTPConnection, kind: str, number: int) -> tuple[float, float]:
    """Milliseconds until a new route serves: from the API server's answer, and from the request to it."""
    *backend, ingress = app(kind, number)
    for item in backend:
        api.create(item)
    time.sleep(REST_SECONDS)
    wait_for_status(gateway, host_of(number), 404)
    sent = time.perf_counter()
    api.create(ingress)
    accepted = time.perf_counter()
    wait_for_status(gateway, host_of(number), 200)
    served = time.perf_counter()
    for item in (ingress, *backend):
        api.delete(item)
    return (served - accepted) * 1000, (served - sent) * 1000


def request_costs(plan: Plan, gateways: dict[int, int]) -> list[list[float]]:
    """CPU µs for each request, in each repeat, of each gateway (port: process id). They take turns, to share drift."""
    proxy_core, load_core = two_cores()
    all_cores = os.sched_getaffinity(0)

    def cost(port: int) -> float:
        with started_load(plan, port, load_core) as load:
            return measure_busy(HTTP1, load, gateways[port], Settings(plan.seconds, [], None))["cpu_us"]

    # As in Sandbox, the driver reads the CPU clocks from the proxy's core.
    for thread in (0, *procfs.thread_cpu_ns(list(gateways.values()))):
        os.sched_setaffinity(thread, {proxy_core})
    try:
        return [[cost(port) for port in gateways] for _ in range(plan.repeats)]
    finally:
        os.sched_setaffinity(0, all_cores)


def routes_version(lab: Lab) -> str:
    with closing(Api(lab)) as api:
        return str(api.call("GET", f"{HTTP_ROUTES}?limit=1")["metadata"]["resourceVersion"])


def wait_for_statuses(lab: Lab, count: int, version: str) -> float:
    """When `count` HTTPRoutes have been accepted after `version`."""
    accepted = set()
    deadline = time.monotonic() + START_PATIENCE
    while time.monotonic() < deadline:  # the API server ends a watch that falls behind
        with closing(Api(lab)) as api:
            api.request("GET", f"{HTTP_ROUTES}?watch=true&timeoutSeconds={START_PATIENCE}&resourceVersion={version}")
            for line in api.getresponse():
                if b'"kind":"Status"' in line:
                    raise MeasurementError(f"the API server refused the watch: {line.decode().strip()}")
                if b'"reason":"Accepted"' in line:
                    metadata = json.loads(line)["object"]["metadata"]
                    accepted.add(metadata["uid"])
                    version = metadata["resourceVersion"]
                if len(accepted) == count:
                    return time.monotonic()
    raise MeasurementError(f"only {len(accepted)} of {count} HTTPRoutes were accepted")


def time_burst(lab: Lab, plan: Plan, fleet: Fleet) -> tuple[float, float]:
    """Seconds until BURST new HTTPRoutes all have their status: from the first request, and from the last answer."""
    apps = [app(plan.kind, fleet.size + number) for number in range(BURST)]
    fleet.create_at_once([each[:-1] for each in apps])
    with started_gateway(lab, plan, configs.PROXY_PORT, "bench-burst"), ThreadPoolExecutor(1) as watcher:
        wait_for_quiet()
        settled = watcher.submit(wait_for_statuses, lab, BURST, routes_version(lab))
        started = time.monotonic()
        fleet.create_at_once([each[-1:] for each in apps])
        created = time.monotonic()
        return settled.result() - started, settled.result() - created


def measure(lab: Lab, plan: Plan, size: int, new: int) -> Figures:
    """`new` of the routes have not met a gateway yet."""
    wait_for_quiet()
    version = None if plan.kind == "Ingress" else routes_version(lab)
    started = time.monotonic()
    with started_gateway(lab, plan, configs.PROXY_PORT, f"bench-{size}") as pid:
        start_seconds = time.monotonic() - started
        if version:
            wait_for_statuses(lab, new, version)
        wait_for_quiet()
        with (
            started_load(plan, configs.PROXY_PORT, two_cores()[1]),
            closing(Api(lab)) as api,
            closing(HTTPConnection("127.0.0.1", configs.PROXY_PORT, timeout=PATIENCE)) as gateway,
        ):
            check_routes(gateway, size)
            changes = [time_change(api, gateway, plan.kind, size + number) for number in range(plan.changes)]
            resident_kib, peak_kib = procfs.resident_kib([pid]), procfs.peak_kib([pid])
        with started_gateway(
            lab, plan, BASELINE_PORT, f"bench-{size}", "--watch-namespace", LOADED_NAMESPACE
        ) as baseline:
            costs = request_costs(plan, {configs.PROXY_PORT: pid, BASELINE_PORT: baseline})
    return Figures(
        ingresses=size,
        start_seconds=start_seconds,
        resident_mib=resident_kib / 1024,
        peak_mib=max(peak_kib, resident_kib) / 1024,
        accepted_ms=[accepted for accepted, _ in changes],
        sent_ms=[sent for _, sent in changes],
        cpu_us=statistics.median(full for full, _ in costs),
        baseline_cpu_us=statistics.median(alone for _, alone in costs),
        cost_ratio=statistics.median(full / alone for full, alone in costs),
    )
