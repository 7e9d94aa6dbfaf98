"""Keeps the number of streams up: each has a seat, in which a new one follows when it ends."""

import asyncio
import itertools
import random
from collections.abc import Callable

from soak.clients import Clients
from soak.kinds import MIX, Kind
from soak.streams import Stream
from soak.verdict import Verdict

WRITES_A_SECOND = 500  # in each direction, over all streams
LONGEST_PAUSE = 10.0
SEATS_IN_GROUP = 200
OPENING_AT_ONCE = 40


class Crowd:
    def __init__(self, size: int, clients: Clients, chance: random.Random, verdict: Verdict) -> None:
        self._clients, self._chance, self._verdict = clients, chance, verdict
        self._pause = min(size / WRITES_A_SECOND, LONGEST_PAUSE)
        self._numbers = itertools.count()
        self._opening = asyncio.Semaphore(OPENING_AT_ONCE)
        self._leaving = False
        self.streams: dict[int, Stream] = {}
        self.seats: list[Stream | None] = [None] * size
        # While a host is paused, no stream to it is opened, or picked to be ended.
        self.paused: set[str] = set()

    async def run_stream(self, kind: Kind, group: int, on_open: Callable[[Stream], object]) -> None:
        async with self._opening:
            if kind.host in self.paused or self._leaving:
                return
            stream = Stream(next(self._numbers), kind, self._pause, self._chance, self._verdict)
            self.streams[stream.number] = stream
            client = asyncio.create_task(self._clients.run(stream, group))
            await stream.opened.wait()
        self._verdict.counts["streams"] += 1
        on_open(stream)
        if self._leaving:
            stream.close()
        await client
        await stream.finished()
        del self.streams[stream.number]

    async def _fill(self, seat: int) -> None:
        while not self._leaving:
            await self.run_stream(
                MIX[seat % len(MIX)], seat // SEATS_IN_GROUP, lambda s: self.seats.__setitem__(seat, s)
            )
            await asyncio.sleep(0.2)

    async def run(self) -> None:
        """Returns once all have left."""
        await asyncio.gather(*map(self._fill, range(len(self.seats))))

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(self._verdict.patience / 20)
            for stream in self.streams.values():
                stream.check_progress()

    def to(self, host: str) -> list[Stream]:
        return [stream for stream in self.streams.values() if stream.kind.host == host]

    async def pick(self, suits: Callable[[Stream], object] = bool, *, to_end: bool = True) -> Stream:
        """Half of the seats are never picked to end, so that their streams go through the whole run."""
        seats = len(self.seats)
        while True:
            stream = self.seats[self._chance.randrange(seats // 2 if to_end else 0, seats)]
            if stream and stream.steady and stream.kind.host not in self.paused and suits(stream):
                return stream
            await asyncio.sleep(0.002)

    async def leave(self) -> None:
        self._leaving = True
        for count, stream in enumerate(list(self.streams.values())):
            if stream.steady:
                stream.close()
            if count % OPENING_AT_ONCE == 0:
                await asyncio.sleep(0.01)
