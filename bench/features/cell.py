"""One proxy under one load, in a network of its own. Cells stand still between their windows, and take turns."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import configs, procfs
from bench.features.setup import SIDE_PORT, Setup
from bench.measure import (
    STDERR,
    Load,
    MeasurementError,
    Settings,
    explained,
    profiled,
    read,
    running_load,
    started_proxy,
)
from bench.proxies import Proxy
from bench.rows import HTTP1
from bench.sandbox import Sandbox, enter_private_network

RESUME_SECONDS = 0.01
PROFILE_SECONDS = 1
LEAST_REQUESTS = 4  # in a window


@dataclass
class Cell:
    setup: Setup
    load: Load
    pids: list[int]
    settings: Settings
    cpu_us: list[float] = field(default_factory=list)  # for each request, in each window

    def wait_for(self, requests: int) -> None:
        deadline = time.monotonic() + self.settings.patience
        while self.load.progress()[0] < requests:
            if time.monotonic() > deadline:
                self.load.ask("roll")
                raise MeasurementError("the requests are too slow")
            time.sleep(RESUME_SECONDS)

    def pause(self) -> None:
        os.kill(self.load.pid, signal.SIGSTOP)

    @contextmanager
    def resumed(self) -> Iterator[None]:
        os.kill(self.load.pid, signal.SIGCONT)
        time.sleep(RESUME_SECONDS)
        yield
        self.load.ask("roll")
        self.pause()

    def take_window(self) -> None:
        with self.resumed():
            before, side_before = read(self.load, self.pids), self.load.side_requests()
            time.sleep(self.settings.seconds)
            self.wait_for(before.operations + LEAST_REQUESTS)
            after, side_after = read(self.load, self.pids), self.load.side_requests()
        requests = after.operations - before.operations
        self.cpu_us.append((after.proxy_ns - before.proxy_ns) / requests / 1000)
        self._check_share(side_after - side_before, requests)

    def profile(self, output: Path) -> None:
        with self.resumed(), profiled(self.pids, output):
            time.sleep(PROFILE_SECONDS)

    def _check_share(self, seen: int, requests: int) -> None:
        """The margin is for chance, and for the requests that are under way at the window's edges."""
        share = self.setup.side_share
        if abs(seen - share * requests) > 5 * (share * requests) ** 0.5 + 2 * share * self.setup.connections:
            raise MeasurementError(f"the second backend got {seen} of {requests} requests, not {share:.0%}")


def started_load(box: Sandbox, setup: Setup, patience: float, ports: str = "") -> AbstractContextManager[Load]:
    ports = ports or f"--backend-port {configs.BACKEND_PORT} --side-port {SIDE_PORT}"
    flags = f"{ports} --cert {configs.CERTIFICATE} --key {configs.KEY}"
    command = [*box.on_load_core("bench_load", flags), *setup.load_arguments()]
    return running_load(command, patience, cwd=box.folder, env=os.environ | box.conda_openssl)


@contextmanager
def scratch(box: Sandbox) -> Iterator[Path]:
    """A new folder and a new network, in which the usual ports are free."""
    enter_private_network(again=True)
    with TemporaryDirectory(dir=box.folder) as name:
        yield Path(name)


def started_server(
    box: Sandbox, setup: Setup, program: str, folder: Path, settings: Settings
) -> AbstractContextManager[int]:
    proxy = Proxy(program, program, lambda *_: setup.launch(program, folder), conda_openssl="tls" in setup.load)
    return started_proxy(box, HTTP1, proxy, folder, settings)


def warmed(setup: Setup, load: Load, leaders: list[int], settings: Settings) -> Cell:
    load.ask(f"open {setup.connections}")
    cell = Cell(setup, load, [pid for leader in leaders for pid in procfs.group_members(leader)], settings)
    cell.wait_for(setup.warm_up + 2 * setup.connections)
    cell.pause()
    return cell


@contextmanager
def started_cell(box: Sandbox, setup: Setup, program: str, settings: Settings) -> Iterator[Cell]:
    with scratch(box) as folder, ExitStack() as stack:
        with explained(folder):
            load = stack.enter_context(started_load(box, setup, settings.patience))
            leader = stack.enter_context(started_server(box, setup, program, folder, settings))
            cell = warmed(setup, load, [leader], settings)
            # Not every rule shows in the replies.
            for line in (folder / STDERR).read_text().splitlines():
                if "objects.yaml" in line:
                    raise MeasurementError(line)
        yield cell
