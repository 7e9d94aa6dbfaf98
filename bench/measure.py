"""One measurement: one row through one freshly started proxy."""

import mmap
import os
import select
import shutil
import socket
import struct
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

from bench import configs, procfs
from bench.proxies import RELAY, Proxy
from bench.rows import LINK_MEGABITS, LINK_ROUND_TRIP_MS, MIB, Row
from bench.sandbox import Sandbox, running

COUNTERS = struct.Struct("QQQ")  # Counters in tools/workload.h
WARM_UP_SECONDS = 0.1
LINK_WARM_UP_SECONDS = 0.6  # Twelve round trips, for windows that grow by themselves.
SETTLE_SECONDS = 0.15
WARM_IDLE_STREAMS = 200
STDERR = "stderr"

Figures = dict[str, float]


class MeasurementError(Exception):
    pass


@dataclass(frozen=True)
class Settings:
    seconds: float
    wrap: list[str]
    perf: Path | None

    @property
    def patience(self) -> float:
        return 120 if self.wrap else 10


class Load:
    """Speaks to tools/load_main.cc."""

    def __init__(self, process: subprocess.Popen[bytes], counters: mmap.mmap, patience: float) -> None:
        assert process.stdin and process.stdout
        self.pid = process.pid
        self._input, self._output = process.stdin, process.stdout
        self._counters = counters
        self._patience = patience

    def tell(self, command: str) -> None:
        try:
            self._input.write(f"{command}\n".encode())
        except BrokenPipeError:
            self._answer()

    def ask(self, command: str) -> Figures:
        self.tell(command)
        return self._answer()

    def _answer(self) -> Figures:
        if not select.select([self._output], [], [], self._patience)[0]:
            raise MeasurementError(f"a stream got no reply in {self._patience} s")
        line = self._output.readline().decode(errors="replace").strip()
        if not line.startswith("ok "):
            raise MeasurementError(line.removeprefix("failed: ") or "the load generator died")
        p50, p99 = (int(word) / 1000 for word in line.split()[1:])
        return {"p50_us": p50, "p99_us": p99} if p50 else {}

    def progress(self) -> tuple[int, int]:
        """Operations completed and bytes checked."""
        return COUNTERS.unpack(self._counters)[:2]

    def side_requests(self) -> int:
        return int(COUNTERS.unpack(self._counters)[2])


def load_flags(row: Row, proxy: Proxy) -> str:
    switches = {
        "http2": row.http2,
        "grpc": row.grpc,
        "stream": row.stream,
        "tls": row.tls,
        "reconnect": row.reconnect,
        "resume": row.resume,
        "idle": row.idle or row.workers > 1,
        "beside-bulk": row.beside_bulk,
        "backend-tls": row.backend_tls,
        "backend-http2": row.grpc or (row.http2 and proxy is RELAY),
        f"window {256 * MIB}": row.long_link,
    }
    return f"""--port {configs.LINK_PORT if row.long_link else configs.PROXY_PORT} --backend-port {configs.BACKEND_PORT}
        --up {row.up} --down {row.down} --streams {row.streams} --header-bytes {row.header_bytes}
        --cert {configs.CERTIFICATE} --key {configs.KEY}
        {" ".join(f"--{name}" for name in switches if switches[name])}"""


def wait_until_ready(process: subprocess.Popen[bytes], port: int, patience: float, url: str = "") -> None:
    deadline = time.monotonic() + patience
    while process.poll() is None and time.monotonic() < deadline:
        try:
            socket.create_connection(("127.0.0.1", port)).close()
            if url:
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=patience).close()
            return
        except OSError:
            time.sleep(0.003)
    raise MeasurementError(f"nothing came to serve port {port}")


@contextmanager
def running_load(command: list[str], patience: float, **options: Any) -> Iterator[Load]:
    """Runs a command line of bench_load's, until its backend listens."""
    with ExitStack() as stack:
        counters = stack.enter_context(TemporaryFile())
        counters.truncate(COUNTERS.size)
        fd = counters.fileno()
        options |= {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "pass_fds": [fd], "bufsize": 0}
        process = stack.enter_context(running([*command, "--counters-fd", str(fd)], 0, **options))
        load = Load(process, stack.enter_context(mmap.mmap(fd, COUNTERS.size)), patience)
        load.ask("roll")
        yield load


@contextmanager
def started_load(box: Sandbox, row: Row, proxy: Proxy, patience: float) -> Iterator[Load]:
    with ExitStack() as stack:
        command = box.on_load_core("bench_load", load_flags(row, proxy))
        environment = os.environ | box.conda_openssl  # The faster one, to keep the load cheap.
        load = stack.enter_context(running_load(command, patience, cwd=box.folder, env=environment))
        if row.long_link:
            flags = f"""--listen {configs.LINK_PORT} --to {configs.PROXY_PORT}
                --delay-ms {LINK_ROUND_TRIP_MS // 2} --megabits {LINK_MEGABITS}"""
            link = stack.enter_context(running(box.on_load_core("bench_relay", flags)))
            wait_until_ready(link, configs.LINK_PORT, patience)
        yield load


def furnish(box: Sandbox, folder: Path, launch: configs.Launch) -> None:
    """Makes the folder a proxy's own."""
    (folder / launch.config_name).write_text(launch.config)
    (folder / configs.ACCESS_LOG).touch()
    for path in box.credentials:
        shutil.copy(path, folder)
    if box.unprivileged:
        for path in [folder, *folder.iterdir()]:
            shutil.chown(path, box.unprivileged["user"])


@contextmanager
def started_proxy(box: Sandbox, row: Row, proxy: Proxy, folder: Path, settings: Settings) -> Iterator[int]:
    """Yields the id of the proxy's first process."""
    launch = proxy.configure(row, folder)
    furnish(box, folder, launch)
    cores = f"{box.proxy_core},{box.load_core}" if row.workers > 1 else str(box.proxy_core)
    command = ["taskset", "-c", cores, *settings.wrap, str(box.programs[proxy.program]), *launch.arguments]
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder)} | launch.environment
    if proxy.conda_openssl:
        environment |= box.conda_openssl
    grace = settings.patience if settings.wrap else 0
    with (
        (folder / configs.ACCESS_LOG).open("a") as stdout,
        (folder / STDERR).open("w") as stderr,
        running(
            command, grace, cwd=folder, env=environment, stdout=stdout, stderr=stderr, **box.unprivileged
        ) as process,
    ):
        wait_until_ready(process, configs.PROXY_PORT, settings.patience, launch.ready_url)
        if procfs.has_capabilities(process.pid):
            raise MeasurementError("the proxy has capabilities")
        yield process.pid


@dataclass(frozen=True)
class Reading:
    proxy_ns: int
    operations: int
    checked_bytes: int
    load_ns: int
    wall_ns: int


def read(load: Load, pids: list[int]) -> Reading:
    return Reading(sum(map(procfs.cpu_ns, pids)), *load.progress(), procfs.cpu_ns(load.pid), time.monotonic_ns())


@contextmanager
def profiled(pids: list[int], output: Path | None) -> Iterator[None]:
    with ExitStack() as stack:
        if output:
            command = ["perf", "record", "-q", "-g", "-o", str(output), "-p", ",".join(map(str, pids))]
            stack.enter_context(running(command, grace=60))
            time.sleep(0.5)
        yield


def measure_busy(row: Row, load: Load, leader: int, settings: Settings) -> Figures:
    load.ask(f"open {row.connections}")
    time.sleep(LINK_WARM_UP_SECONDS if row.long_link else WARM_UP_SECONDS * row.stretch)
    load.ask("roll")
    pids = procfs.group_members(leader)
    with profiled(pids, settings.perf):
        load.tell("begin")
        before = read(load, pids)
        time.sleep(settings.seconds * row.stretch)
        after = read(load, pids)
        latencies = load.ask("roll")
    work = (after.checked_bytes - before.checked_bytes) / MIB if row.per_mib else after.operations - before.operations
    if not work:
        raise MeasurementError("no work was done within the window; try more --seconds")
    wall_ns, proxy_ns = after.wall_ns - before.wall_ns, after.proxy_ns - before.proxy_ns
    return latencies | {
        "cpu_us": proxy_ns / work / 1000,
        "rate": work / wall_ns * 1e9,
        "peak_mib": procfs.peak_kib(pids) / 1024,
        "proxy_percent": 100 * proxy_ns / wall_ns,
        "load_percent": 100 * (after.load_ns - before.load_ns) / wall_ns,
    }


def measure_idle(row: Row, load: Load, leader: int) -> Figures:
    load.ask(f"open {WARM_IDLE_STREAMS}")
    pids = procfs.group_members(leader)
    before = procfs.resident_kib(pids)
    load.ask(f"open {row.connections}")
    time.sleep(SETTLE_SECONDS)
    growth = procfs.resident_kib(pids) - before
    peak = procfs.peak_kib(pids)
    load.ask("roll")
    return {"idle_kib": growth / row.connections, "peak_mib": peak / 1024}


def measure_sharing(row: Row, load: Load, leader: int, seconds: float) -> Figures:
    """Gives each connection the same work on the same core, so that CPU time shows where the connections went."""
    load.ask(f"open {row.connections}")
    pids = procfs.group_members(leader)
    before = procfs.thread_cpu_ns(pids)
    for thread in before:
        os.sched_setaffinity(thread, os.sched_getaffinity(0))
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        load.ask("roll")
    spent = [ns - before.get(thread, 0) for thread, ns in procfs.thread_cpu_ns(pids).items()]
    return {"busiest_percent": 100 * max(spent) / sum(spent), "peak_mib": procfs.peak_kib(pids) / 1024}


def check_access_log(load: Load, path: Path) -> None:
    """A proxy that drops lines would seem to log cheaply."""
    requests = load.progress()[0]
    time.sleep(SETTLE_SECONDS)
    lines = path.read_bytes().count(b"\n")
    if lines < requests:
        raise MeasurementError(f"the access log has {lines} lines for {requests} requests")


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    """Adds the last words of the proxy that runs in the folder to a failure."""
    try:
        yield
    except (MeasurementError, OSError) as error:
        said = [line for path in folder.glob(STDERR) for line in path.read_text(errors="replace").splitlines()]
        raise MeasurementError(f"{error} (stderr: {said[-1][:200]})" if said else str(error)) from error


def measure(box: Sandbox, row: Row, proxy: Proxy, settings: Settings) -> tuple[Figures, str]:
    """Returns the figures, and the version of OpenSSL that the proxy had loaded."""
    with (
        TemporaryDirectory(dir=box.folder) as name,
        explained(folder := Path(name)),
        started_load(box, row, proxy, settings.patience) as load,
        started_proxy(box, row, proxy, folder, settings) as leader,
    ):
        if row.idle:
            figures = measure_idle(row, load, leader)
        elif row.workers > 1:
            figures = measure_sharing(row, load, leader, settings.seconds)
        else:
            figures = measure_busy(row, load, leader, settings)
        if row.access_log and proxy.name != "fairlead-nolog":
            check_access_log(load, folder / configs.ACCESS_LOG)
        return figures, procfs.loaded_openssl(leader)
