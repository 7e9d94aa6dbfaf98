"""One run, from the first stream to the last exit."""

import asyncio
import contextlib
import random
import resource
import socket
import time
from dataclasses import dataclass
from pathlib import Path

from soak import kinds
from soak.backend import Backend
from soak.crowd import Crowd
from soak.faults import Fault, Faults
from soak.resources import Gauge
from soak.rig import WORKERS, Rig, judge_exit, judge_reports
from soak.routes import PORTS
from soak.verdict import Offence, Verdict
from support.fairlead import BINARY
from tests.lab.control import Lab

PATIENCE = 120
ENOUGH_FINDINGS = 20
# A shorter run is all warm-up, so it shows no trend. Nor does it wait for idle backend connections to time out.
LONG_RUN = 300


class Abandoned(Exception):
    """There is no use in going on."""


@dataclass(frozen=True)
class Settings:
    streams: int
    seconds: float
    seed: int


class Soak:
    def __init__(self, rig: Rig, settings: Settings) -> None:
        self.rig, self.settings = rig, settings
        self.verdict = Verdict(PATIENCE)
        self._chance = random.Random(settings.seed)
        self._crowd = Crowd(settings.streams, rig.clients, self._chance, self.verdict)
        self._backend = Backend(self._crowd.streams)
        self._faults = Faults(rig, self._crowd, settings.seconds, self._chance, self.verdict)
        self._over = asyncio.Event()
        self.fault_names = list(dict.fromkeys(name for name, _, _ in self._faults.schedule()))
        self.gauges = [Gauge("the gateway", rig.gateway.pid), Gauge("forward", rig.forward.pid)]
        self.cores: dict[str, float] = {}
        self.is_long = settings.seconds >= LONG_RUN
        # A sanitizer keeps freed memory. ASan looks for leaks at the exit instead.
        self.judges_memory = self.is_long and b"san_init" not in BINARY.read_bytes()

    async def run(self) -> None:
        try:
            async with contextlib.AsyncExitStack() as servers, asyncio.TaskGroup() as tasks:
                await self._start_backends(servers)
                guards = [tasks.create_task(self._crowd.watch()), tasks.create_task(self._stop_when_hopeless())]
                crowd = tasks.create_task(self._crowd.run())
                while not all(self._crowd.seats):
                    await asyncio.sleep(0.1)
                await self._hold()
                await self._crowd.leave()
                await crowd
                await self._expect_baseline()
                for guard in guards:
                    guard.cancel()
        except* Abandoned:
            pass
        except* OSError as errors:
            self._excuse_streams()
            self.verdict.fail(Offence.REQUEST, f"the run broke off: {errors.exceptions[0]!r}")

    async def _start_backends(self, servers: contextlib.AsyncExitStack) -> None:
        pair = self.rig.ca.issue(kinds.PASSTHROUGH)
        for service, http, tls in (
            ("app", True, None),
            ("tls-app", True, pair.server_context(["h2", "http/1.1"])),
            ("passthrough", False, pair.server_context()),
            ("tcp", False, None),
        ):
            with self.rig.network.backends.entered():
                listener = socket.create_server(("", PORTS[service]))
            servers.callback((await self._backend.listen(listener, http=http, tls=tls)).close)

    async def _stop_when_hopeless(self) -> None:
        while self.rig.gateway.running and self.rig.forward.running and len(self.verdict.findings) < ENOUGH_FINDINGS:
            await asyncio.sleep(0.5)
        self._excuse_streams()
        raise Abandoned

    def _excuse_streams(self) -> None:
        for stream in self._crowd.streams.values():
            stream.doom(may_end_cleanly=True)

    def _clocks(self) -> dict[str, float]:
        return {gauge.name: gauge.cpu_seconds() for gauge in self.gauges} | {"the harness": time.process_time()}

    async def _hold(self) -> None:
        first_streams, counts = list(self._crowd.streams.values()), self.verdict.counts
        await asyncio.to_thread(self.rig.network.start_losing_packets)
        start, clocks = time.monotonic(), self._clocks()
        async with asyncio.TaskGroup() as faults:
            for fault in self._faults.schedule():
                faults.create_task(self._repeat(*fault))
            while time.monotonic() < start + self.settings.seconds:
                for gauge in self.gauges:
                    await asyncio.to_thread(gauge.sample)
                await asyncio.sleep(self.settings.seconds / 300 + 0.2)
            elapsed = time.monotonic() - start
            self.cores = {name: (clock - clocks[name]) / elapsed for name, clock in self._clocks().items()}
            self._over.set()
        counts["lasted"] = sum(stream.steady for stream in first_streams)
        counts["packets lost"] = await asyncio.to_thread(self.rig.network.packets_lost)
        counts["resumes"] = int(await asyncio.to_thread(self.rig.metric, 'tunnel_events_total{event="resumed"}'))
        counts["rate limited"] = int(await asyncio.to_thread(self.rig.metric, 'closes_total{reason="rate_limited"'))
        if self.is_long:
            for gauge in self.gauges:
                gauge.judge_growth(self.verdict, memory=self.judges_memory)

    async def _repeat(self, name: str, fault: Fault, pause: float) -> None:
        """At least once, however short the run or slow the machine."""
        await asyncio.sleep(self._chance.uniform(0, min(pause, self.settings.seconds / 4)))
        while True:
            try:
                await fault()
                self.verdict.counts[name] += 1
            except OSError as error:
                self.verdict.fail(Offence.REQUEST, f"during {name}: {error!r}")
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._over.wait(), self._chance.uniform(0.5, 1.5) * pause)
            if self._over.is_set():
                return

    async def _expect_baseline(self) -> None:
        async def lists_no_stream() -> bool:
            return await asyncio.to_thread(self.rig.metric, "open_streams") == 0

        await self.verdict.expect("the gateway to count no open stream", lists_no_stream, Offence.STUCK)
        self.rig.clients.hang_up()
        if not self.is_long:
            self._backend.hang_up()
            for mortal in self.rig.mortals.values():
                mortal.kill()
        for gauge in self.gauges:
            await gauge.expect_baseline(self.verdict, spare=2 * WORKERS)  # each makes a pipe for its first splice
            if self.judges_memory:
                gauge.judge_release(self.verdict)


def soak(lab: Lab, settings: Settings, directory: Path) -> Soak:
    """The programs' logs are left in `directory`."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with contextlib.ExitStack() as cleanup:
        rig = Rig(lab, directory, cleanup)
        run = Soak(rig, settings)
        with rig.network.clients.entered():
            asyncio.run(run.run())
        judge_exit("forward", rig.forward, run.verdict)
        judge_exit("the gateway", rig.gateway, run.verdict)
        for backend in rig.all_mortals:
            judge_reports("a backend", backend, run.verdict)
    return run
