"""One stream, seen from both of its ends: it sends, checks what arrives, and knows whether it may end."""

import asyncio
import enum
import random
import time
from collections.abc import Awaitable

from soak.kinds import MORTAL, Kind, Shape
from soak.tapes import MESSAGES, Tape
from soak.verdict import Offence, Verdict
from soak.wires import Cut, Wire

BURST = 200  # messages, or about 64 KiB
FLOOD_LIMIT = 48 << 20  # more than the largest HTTP/2 window and the sockets' buffers hold


class Side(enum.StrEnum):
    CLIENT = "client"
    BACKEND = "backend"


class Flow:
    """One direction. With no tape it carries nothing but its end."""

    def __init__(self, tape: Tape | None, first_message: int) -> None:
        self.tape = tape
        self._next_message = first_message
        self._start = tape.offset_of(first_message) if tape else 0
        self.sent = self.received = 0
        self.ending = self.end_sent = self.end_received = False
        self.heard_at = time.monotonic()
        self.reading = asyncio.Event()
        self.reading.set()
        self._alarm = asyncio.Event()

    @property
    def stalled(self) -> bool:
        return not self.reading.is_set()

    def take(self, tape: Tape, messages: int) -> bytes:
        offset = self._start + self.sent
        self._next_message += messages
        self.sent = tape.offset_of(self._next_message) - self._start
        return tape.at(offset, self._start + self.sent - offset)

    def is_next(self, data: bytes) -> bool:
        was_sent = self.received + len(data) <= self.sent
        return was_sent and self.tape is not None and data == self.tape.at(self._start + self.received, len(data))

    async def rest(self, seconds: float) -> None:
        timer = asyncio.get_running_loop().call_later(seconds, self.wake)
        await self._alarm.wait()
        self._alarm.clear()
        timer.cancel()

    def wake(self) -> None:
        self._alarm.set()

    def finish(self) -> None:
        if not self.ending:
            self.ending, self.heard_at = True, time.monotonic()
            self.wake()


class Stream:
    """`pause` is the mean time between two writes of one end."""

    def __init__(self, number: int, kind: Kind, pause: float, chance: random.Random, verdict: Verdict) -> None:
        self.number, self.kind = number, kind
        self._pause, self._chance, self._verdict = pause, chance, verdict
        self.up = Flow(kind.shape.up, chance.randrange(MESSAGES))
        # An echo returns the client's own flow.
        self.down = self.up if kind.host in MORTAL else Flow(kind.shape.down, chance.randrange(MESSAGES))
        self.flows = [flow for flow in dict.fromkeys((self.up, self.down)) if flow.tape]
        self.opened = asyncio.Event()  # or failed to
        self._ends: dict[Side, asyncio.Task[bool]] = {}
        self._doomed_at: float | None = None
        self._may_end_cleanly = self._reported = False
        if not self.up.tape:
            self.up.finish()

    def __str__(self) -> str:
        progress = f"{self.up.received} of {self.up.sent} bytes up, {self.down.received} of {self.down.sent} down"
        return f"stream {self.number} ({self.kind}; {progress})"

    @property
    def steady(self) -> bool:
        """Open, and not on its way to an end."""
        return self.opened.is_set() and self._doomed_at is None and not any(flow.ending for flow in self.flows)

    async def carry(self, side: Side, opening: Awaitable[Wire]) -> bool:
        """Runs one end, and says whether it came to a clean finish."""
        if side in self._ends:
            self._report(Offence.WRONG, "reached a backend twice")
        end = self._ends[side] = asyncio.create_task(self._run_end(side, opening))
        await asyncio.wait([end])
        self.opened.set()
        return not end.cancelled() and end.result()

    async def finished(self) -> None:
        await asyncio.wait(self._ends.values())

    def close(self) -> None:
        """One side ends, and the other then sends a little more before it does."""
        calls_end_with_response = self.kind.shape is Shape.GRPC
        (self.up if calls_end_with_response else self._chance.choice(self.flows)).finish()

    def doom(self, *, may_end_cleanly: bool = False) -> None:
        """A fault is about to hit this stream. Both of its ends may now be cut, and must be."""
        self._doomed_at = self._doomed_at or time.monotonic()
        self._may_end_cleanly |= may_end_cleanly

    def reset(self, side: Side) -> None:
        self.doom()
        self._ends[side].cancel()

    async def stall(self, flow: Flow, seconds: float) -> None:
        """The reader stops, and the writer sends all that it can."""
        flow.reading.clear()
        flow.wake()
        try:
            await asyncio.sleep(seconds)
        finally:
            flow.reading.set()
            flow.heard_at = time.monotonic()
            self._doomed_at = self._doomed_at and flow.heard_at

    def check_progress(self) -> None:
        """A stalled reader excuses its own direction alone."""
        limit = time.monotonic() - self._verdict.patience
        due = [flow for flow in (self.up, self.down) if (flow.tape or flow.ending) and not flow.end_received]
        if self._doomed_at is not None:
            if self._doomed_at < limit and not any(flow.stalled for flow in due):
                self._give_up(f"is still open at the {' and the '.join(self._open_ends())} after a fault that ends it")
        elif any(flow.heard_at < limit and not flow.stalled for flow in due):
            self._give_up(f"has been silent for {self._verdict.patience:g} s")

    def _open_ends(self) -> list[Side]:
        return [side for side, end in self._ends.items() if not end.done()]

    def _give_up(self, what: str) -> None:
        self._report(Offence.STUCK, what)
        for end in self._ends.values():
            end.cancel()

    def _report(self, offence: Offence, what: str) -> None:
        if not self._reported:
            self._verdict.fail(offence, f"{self} {what}")
        self._reported = True
        self.doom()

    async def _run_end(self, side: Side, opening: Awaitable[Wire]) -> bool:
        outgoing, incoming = (self.up, self.down) if side is Side.CLIENT else (self.down, self.up)
        wire, clean = None, False
        try:
            wire = await opening
            async with asyncio.TaskGroup() as both:
                both.create_task(self._send(wire, outgoing))
                both.create_task(self._receive(wire, incoming, outgoing))
            clean = True
        except* OSError as errors:
            if self._doomed_at is None:
                self._report(Offence.CUT, f"was cut at the {side}: {errors.exceptions[0]!r}")
        finally:
            if wire and not clean:
                wire.reset()
        return clean

    async def _send(self, wire: Wire, flow: Flow) -> None:
        while True:
            is_last = flow.ending
            if flow.tape:
                # An upload's first 32 KiB are kept for a retry. Trickled, they would look like a leak for minutes.
                starts_upload = self.kind.shape is Shape.UPLOAD and not flow.sent
                bursts = flow.stalled or starts_upload or self._chance.random() < 0.01
                await wire.write(flow.take(flow.tape, BURST if bursts else self._chance.randint(1, 4)))
            if is_last:
                break
            if flow.sent - flow.received > FLOOD_LIMIT:
                self._report(Offence.MEMORY, "was never held back for its stalled reader")
                raise Cut
            await (asyncio.sleep(0) if flow.stalled else flow.rest(self._chance.uniform(0, 2 * self._pause)))
        flow.end_sent = True
        wire.end()

    async def _receive(self, wire: Wire, flow: Flow, reverse: Flow) -> None:
        while data := await wire.read():
            if not flow.is_next(data):
                self._report(Offence.WRONG, f"got a wrong byte among the next {len(data)}")
                raise Cut
            flow.received += len(data)
            flow.heard_at = time.monotonic()
            self._verdict.counts["bytes"] += len(data)
            if not self.opened.is_set() and all(each.received for each in self.flows):
                self.opened.set()
            await flow.reading.wait()
        if not flow.end_sent or flow.received != flow.sent:
            if not self._may_end_cleanly:
                self._report(Offence.TRUNCATED, f"had a clean end {'up' if flow is self.up else 'down'}")
            raise Cut
        flow.end_received = True
        if flow.tape:
            reverse.finish()
