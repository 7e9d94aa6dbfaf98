"""The soak's verdict can fail: each harm that it looks for is done on purpose, and must be named."""

import asyncio
import contextlib
import os
import random
import socket
import sys

import pytest

from soak import streams
from soak.backend import Backend
from soak.clients import Clients
from soak.kinds import APP, Kind, Shape
from soak.resources import MIB, Gauge, Usage
from soak.rig import judge_exit
from soak.streams import Side, Stream
from soak.verdict import Offence, Verdict
from soak.wires import Connection
from support.process import Process
from support.waiting import PATIENCE

RAW = Kind(Shape.RAW)
OVER_HTTP = [
    Kind(Shape.WEBSOCKET, tls=True),
    Kind(Shape.WEBSOCKET, tls=True, http2=True),
    Kind(Shape.GRPC, http2=True),
    Kind(Shape.WATCH),
    Kind(Shape.WATCH, http2=True),
    Kind(Shape.UPLOAD),
]


class Trial:
    """One stream from the soak's client to its backend, by way of whatever a test puts between."""

    def __init__(self, kind, ca):
        self.verdict = Verdict(PATIENCE)
        self.stream = Stream(0, kind, 0.002, random.Random(1), self.verdict)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.backend_address = self.listener.getsockname()
        self._ca = ca

    async def run(self, plain, tls, meddle) -> set[Offence]:
        async def watch():
            while True:
                await asyncio.sleep(0.02)
                self.stream.check_progress()

        backend = Backend({0: self.stream})
        with contextlib.closing(await backend.listen(self.listener, http=self.stream.kind is not RAW)):
            client = asyncio.create_task(Clients(plain, tls, {}, self._ca).run(self.stream, 0))
            watcher = asyncio.create_task(watch())
            await self.stream.opened.wait()
            assert self.stream.steady, self.verdict.findings
            await meddle()
            await client
            await self.stream.finished()
            watcher.cancel()
        return self.verdict.offences


class Relay:
    """Passes bytes on, those towards `victim` through `harm`."""

    def __init__(self, trial, victim):
        self._trial, self._victim = trial, victim
        self.harm = lambda data, sink: sink.send(data)
        self.on_reset = lambda sink: sink.reset()

    async def _pump(self, source, sink, towards):
        try:
            while data := await source.read():
                with contextlib.suppress(OSError, RuntimeError):  # after a harm that ends the connection
                    self.harm(data, sink) if towards is self._victim else sink.send(data)
            sink.end()
        except OSError:
            self.on_reset(sink)

    async def _carry(self, reader, writer):
        client = Connection(reader, writer)
        backend = Connection(*await asyncio.open_connection(*self._trial.backend_address))
        pumps = self._pump(client, backend, Side.BACKEND), self._pump(backend, client, Side.CLIENT)
        self._tasks = [asyncio.create_task(pump) for pump in pumps]

    async def run(self, meddle):
        with contextlib.closing(await asyncio.start_server(self._carry, "127.0.0.1", 0)) as server:
            return await self._trial.run(server.sockets[0].getsockname(), None, meddle)


@pytest.mark.parametrize("victim", Side)
@pytest.mark.parametrize(
    ("harm", "offence"),
    [
        pytest.param(lambda data, sink: sink.send(data[:-1] + bytes([data[-1] ^ 1])), Offence.WRONG, id="one bit"),
        pytest.param(lambda data, sink: sink.send(data[1:]), Offence.WRONG, id="a byte lost"),
        pytest.param(lambda data, sink: sink.send(data * 2), Offence.WRONG, id="bytes repeated"),
        pytest.param(lambda data, sink: sink.reset(), Offence.CUT, id="reset"),
        pytest.param(lambda data, sink: sink.end(), Offence.TRUNCATED, id="early end"),
        pytest.param(lambda data, sink: None, Offence.STUCK, id="silence"),
    ],
)
def test_harm_to_either_direction_is_named(ca, victim, harm, offence):
    trial = Trial(RAW, ca)
    relay = Relay(trial, victim)

    async def meddle():
        relay.harm = harm
        if offence is Offence.STUCK:
            trial.verdict.patience = 0.2

    assert asyncio.run(relay.run(meddle)) == {offence}


@pytest.mark.parametrize(
    ("on_reset", "offences"),
    [
        pytest.param(lambda sink: sink.reset(), set(), id="passed on"),
        pytest.param(lambda sink: sink.end(), {Offence.TRUNCATED}, id="passed on as an end"),
        pytest.param(lambda sink: None, {Offence.STUCK}, id="swallowed"),
    ],
)
def test_a_reset_must_arrive_as_one(ca, on_reset, offences):
    trial = Trial(RAW, ca)
    relay = Relay(trial, Side.CLIENT)
    relay.on_reset = on_reset

    async def meddle():
        trial.stream.reset(Side.CLIENT)
        if Offence.STUCK in offences:
            trial.verdict.patience = 0.2

    assert asyncio.run(relay.run(meddle)) == offences


def test_a_relay_that_takes_all_for_a_stalled_reader_is_named(ca, monkeypatch):
    monkeypatch.setattr(streams, "FLOOD_LIMIT", 16 << 20)
    trial = Trial(RAW, ca)

    async def meddle():
        stall = asyncio.create_task(trial.stream.stall(trial.stream.down, PATIENCE))
        while not trial.verdict.findings and not stall.done():
            await asyncio.sleep(0.01)
        stall.cancel()

    assert asyncio.run(Relay(trial, Side.CLIENT).run(meddle)) == {Offence.MEMORY}


@pytest.mark.parametrize("kind", OVER_HTTP, ids=str)
def test_a_stream_that_the_gateway_ends_is_cut(ca, start_gateway, kind):
    trial = Trial(kind, ca)
    flags = ["--listen=127.0.0.1:0", "--listen-tls=127.0.0.1:0", *ca.issue(APP).flags, "--drain-timeout=1ms"]
    gateway = start_gateway(*flags, "--workers=1", "--to=http://{}:{}".format(*trial.backend_address))

    async def meddle():
        await asyncio.to_thread(gateway.stop)

    assert asyncio.run(trial.run(gateway.plain.address, gateway.tls.address, meddle)) == {Offence.CUT}


def test_a_change_that_never_applies_is_named():
    verdict = Verdict(0)
    asyncio.run(verdict.expect("nothing", lambda: asyncio.sleep(0, False)))
    assert verdict.offences == {Offence.CHANGE}


@pytest.mark.parametrize(
    ("memory_leak", "descriptor_leak", "offences"),
    [(0, 0, set()), (30 * MIB, 0, {Offence.MEMORY}), (0, 500, {Offence.DESCRIPTORS})],
)
def test_growth_is_told_from_warming_up_and_from_peaks(memory_leak, descriptor_leak, offences):
    gauge, verdict, chance = Gauge("it", os.getpid()), Verdict(0), random.Random(1)
    for step in range(300):
        warmth, peak = min(0.5 + step / 150, 1), 1.5 if step % 20 == 0 else chance.uniform(0.99, 1.01)
        memory, descriptors = 100 * MIB * warmth * peak, 7000 * warmth * peak
        gauge.samples.append(Usage(memory + memory_leak * step / 300, descriptors + descriptor_leak * step / 300))
    gauge.judge_growth(verdict, memory=True)
    assert verdict.offences == offences


@pytest.mark.parametrize(("after", "offences"), [(50, set()), (100, {Offence.MEMORY})])
def test_memory_that_stays_in_use_is_named(after, offences):
    gauge, verdict = Gauge("it", os.getpid()), Verdict(0)
    gauge.before, gauge.samples, gauge.after = Usage(13 * MIB, 0), [Usage(110 * MIB, 0)], Usage(after * MIB, 0)
    gauge.judge_release(verdict)
    assert verdict.offences == offences


def test_descriptors_that_stay_open_are_named(tmp_path):
    leak = (
        "import sys; print('ready'); input(); kept = [open(sys.executable) for _ in range(3)]; print('done'); input()"
    )
    reader, writer = os.pipe()
    with (
        Process([sys.executable, "-uc", leak], tmp_path, stdin=reader) as program,
        open(reader),
        open(writer, "w") as go,
    ):
        program.wait_for_output("ready")
        gauge, verdict = Gauge("it", program.pid), Verdict(0)
        print(file=go, flush=True)
        program.wait_for_output("done")
        asyncio.run(gauge.expect_baseline(verdict, spare=3))
        assert not verdict.findings
        asyncio.run(gauge.expect_baseline(verdict, spare=2))
        assert verdict.offences == {Offence.DESCRIPTORS}


@pytest.mark.parametrize(
    ("on_signal", "patience", "offences"),
    [
        ("exit 0", PATIENCE, set()),
        ("exit 1", PATIENCE, {Offence.EXIT}),
        ("echo WARNING: ThreadSanitizer: data race >&2; exit 0", PATIENCE, {Offence.EXIT}),
        (":", 0.1, {Offence.EXIT}),
    ],
)
def test_an_unclean_exit_is_named(tmp_path, on_signal, patience, offences):
    verdict = Verdict(patience)
    with Process(
        ["sh", "-c", f"trap '{on_signal}' TERM; echo ready; while :; do sleep 0.05; done"], tmp_path
    ) as program:
        program.wait_for_output("ready")
        judge_exit("it", program, verdict)
    assert verdict.offences == offences
