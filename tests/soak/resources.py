"""A program's memory and descriptors over a run, and whether they stayed flat."""

import contextlib
import os
from typing import NamedTuple

from bench import procfs
from soak.verdict import Offence, Verdict

MIB = 1024  # in KiB


class Usage(NamedTuple):
    memory: float  # resident, in KiB
    descriptors: float


class Gauge:
    def __init__(self, name: str, pid: int) -> None:
        self.name, self._pid = name, pid
        self.before = self.after = self.read()
        self.samples: list[Usage] = []

    def read(self) -> Usage:
        return Usage(int(procfs.field(f"/proc/{self._pid}/status", "VmRSS")), len(os.listdir(f"/proc/{self._pid}/fd")))

    def sample(self) -> None:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # an exit is a finding of its own
            self.samples.append(self.read())

    def cpu_seconds(self) -> float:
        return procfs.cpu_ns(self._pid) / 1e9

    def third(self, index: int, quantile: float = 0.5) -> Usage:
        """What was typical in a third of the run. The first is the warm-up."""
        count = len(self.samples)
        part = self.samples[index * count // 3 :][: max(count // 3, 1)]
        return Usage(*(sorted(values)[int(len(part) * quantile)] for values in zip(*part, strict=True)))

    def judge_growth(self, verdict: Verdict, *, memory: bool) -> None:
        """By lower quartiles: stalled readers come and go, and a leak raises the floor."""
        middle, last = self.third(1, 0.25), self.third(2, 0.25)
        if memory and last.memory > middle.memory * 1.03 + 2 * MIB:
            verdict.fail(Offence.MEMORY, f"{self.name} grew from {middle.memory:.0f} to {last.memory:.0f} KiB")
        if last.descriptors > middle.descriptors * 1.01 + 40:
            verdict.fail(Offence.DESCRIPTORS, f"{self.name} went from {middle.descriptors} to {last.descriptors}")

    async def expect_baseline(self, verdict: Verdict, spare: int) -> None:
        async def is_back() -> bool:
            self.after = self.read()
            return self.after.descriptors <= self.before.descriptors + spare

        await verdict.expect(f"{self.name} to hold {self.before.descriptors} again", is_back, Offence.DESCRIPTORS)

    def judge_release(self, verdict: Verdict) -> None:
        """Not all comes back: code that has run stays resident, and the allocator keeps pages for the next load."""
        if self.after.memory > (self.before.memory + self.third(2).memory) / 2 + 16 * MIB:
            verdict.fail(Offence.MEMORY, f"{self.name} still had {self.after.memory:.0f} KiB with no stream open")
