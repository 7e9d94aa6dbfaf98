"""The saved figures, and the verdict on each goal."""

import json
import math
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bench.proxies import PEERS, PROXIES
from bench.rows import Goal, Row


@dataclass
class Cell:
    run: str  # When the run began.
    seconds: float
    samples: list[dict[str, float]] = field(default_factory=list)
    skipped: str = ""
    failed: str = ""

    def median(self, metric: str) -> float | None:
        values = [sample[metric] for sample in self.samples if metric in sample]
        return statistics.median(values) if values and not self.failed else None


@dataclass
class Results:
    machine: str = ""
    versions: dict[str, str] = field(default_factory=dict)
    openssl: dict[str, str] = field(default_factory=dict)
    rows: dict[str, dict[str, Cell]] = field(default_factory=dict)

    @staticmethod
    def load(path: Path) -> "Results":
        saved = json.loads(path.read_text()) if path.exists() else {}
        rows = {row: {name: Cell(**cells[name]) for name in cells} for row, cells in saved.pop("rows", {}).items()}
        return Results(**saved, rows=rows)

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    def cells(self, row: Row) -> dict[str, Cell]:
        cells = self.rows.get(row.name, {})
        return {name: cells[name] for name in PROXIES if name in cells}

    def medians(self, row: Row, metric: str) -> dict[str, float]:
        return {name: value for name, cell in self.cells(row).items() if (value := cell.median(metric)) is not None}

    def is_stale(self, row: Row, name: str) -> bool:
        """Whether the cell was kept from an earlier run than the rest of its row."""
        return self.rows[row.name][name].run < max(cell.run for cell in self.rows[row.name].values())


@dataclass(frozen=True)
class Verdict:
    reference: str  # A column, or nothing for a fixed limit.
    value: float
    ratio: float  # Above 1 when ours is better.
    met: bool


def judge(results: Results, row: Row, goal: Goal) -> Verdict | None:
    metric = goal.metric or row.metric
    medians = results.medians(row, metric)
    more_is_better = metric == "rate"
    if isinstance(goal.against, str):
        names = [peer.name for peer in PEERS] if goal.against == "peers" else [goal.against]
        rivals = {name: medians[name] for name in names if name in medians}
    else:
        rivals = {"": goal.against}
    # Without every rival, the best may be the one that is missing.
    if not rivals or goal.column not in medians or any(cell.failed for cell in results.cells(row).values()):
        return None
    best = (max if more_is_better else min)(rivals, key=rivals.__getitem__)
    ours = medians[goal.column]
    above, below = (ours, rivals[best]) if more_is_better else (rivals[best], ours)
    ratio = above / below if below > 0 else math.inf
    return Verdict(best, ours, ratio, ratio >= goal.factor)
