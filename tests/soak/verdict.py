"""What went wrong in a run, and counts of what was done."""

import asyncio
import collections
import enum
import time
from collections.abc import Awaitable, Callable


class Offence(enum.Enum):
    CUT = "streams cut without cause"
    WRONG = "streams with a wrong byte"
    TRUNCATED = "unfinished streams that ended as if complete"
    STUCK = "streams that made no progress"
    REQUEST = "short requests that failed"
    CHANGE = "changes that did not take effect"
    MEMORY = "findings on memory"
    DESCRIPTORS = "findings on descriptors"
    EXIT = "unclean exits"


class Verdict:
    """`patience` is how many seconds anything may take. It only tells a hang from a busy machine."""

    def __init__(self, patience: float) -> None:
        self.patience = patience
        self.findings: list[tuple[Offence, str]] = []
        self.counts: collections.Counter[str] = collections.Counter()
        self._start = time.monotonic()

    @property
    def offences(self) -> set[Offence]:
        return {offence for offence, _ in self.findings}

    def fail(self, offence: Offence, detail: str) -> None:
        self.findings.append((offence, f"at {time.monotonic() - self._start:.0f} s, {detail}"))

    async def expect(self, what: str, probe: Callable[[], Awaitable[bool]], offence: Offence = Offence.CHANGE) -> None:
        """Waits until `probe` is true. It is a finding if it never is."""
        deadline = time.monotonic() + self.patience
        while not await probe():
            if time.monotonic() > deadline:
                return self.fail(offence, f"gave up waiting for {what}")
            await asyncio.sleep(0.1)
