"""Times each annotation, filter and kind of route, and start-up, at a usual size and a large one, beside nginx."""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from bench import procfs
from bench.entry import Parser, choice_of, run_main
from bench.features import access, annotations, cell, connections, forward, guesses, routes, starts
from bench.features.cell import Cell
from bench.features.setup import Feature, Setup
from bench.measure import MeasurementError, Settings
from bench.page import replace_block
from bench.proxies import PROXIES
from bench.sandbox import Sandbox
from bench.tables import join, number, table

PAGE = Path("docs/performance-features.md")
GROUPS = {
    "annotations": annotations.ROWS,
    "access": access.ROWS,
    "routes": routes.ROWS,
    "connections": [*connections.ROWS, *forward.ROWS],
    "passwords": guesses.ROWS,
    "starts": starts.ROWS,
}
FEATURES = {feature.name: feature for group in GROUPS.values() for feature in group}
REQUEST_COLUMNS = ["CPU µs", "Over plain", "nginx", "Ratio"]
COLUMNS = {
    "passwords": ["Others' p99 µs before", "nginx", "Meanwhile", "nginx"],
    "starts": ["`check` ms", "`nginx -t`", "First answer ms", "nginx"],
}
START_REPEATS = 3


def parse_arguments() -> argparse.Namespace:
    parser = Parser("features", __doc__)
    add = parser.add_argument
    add(
        "--rows", type=choice_of(FEATURES, **GROUPS), default=list(FEATURES.values()), help="rows or groups from --list"
    )
    parser.add_amount("--seconds", 0.05, "each window")
    parser.add_amount("--repeats", 7, "windows of each cell")
    parser.add_tools()
    add("--perf", type=Path, metavar="FILE", help="profile Fairlead's window at one row's larger size")
    parser.add_report(PAGE)
    add("--list", action="store_true", help="list the rows")
    arguments = parser.parse_args()
    if arguments.perf and len(arguments.rows) != 1:
        parser.error("--perf needs exactly one row")
    if arguments.report and len(arguments.rows) != len(FEATURES):
        parser.error("--report needs all the rows")
    return arguments


def by_size(figures: list[float], show: Callable[[float], str] = number) -> str:
    return " / ".join(map(show, figures))


def ratios(dividends: list[Cell], divisors: list[Cell]) -> str:
    """The median over the turns, in each of which both saw the machine alike."""
    pairs = [zip(one.cpu_us, other.cpu_us, strict=True) for one, other in zip(dividends, divisors, strict=False)]
    return by_size([median(a / b for a, b in turns) for turns in pairs])


@dataclass(frozen=True)
class Run:
    box: Sandbox
    settings: Settings
    repeats: int
    plain: Cell

    def requests(self, feature: Feature) -> list[str]:
        start = forward.started_cell if feature in forward.ROWS else cell.started_cell
        setups = feature.setups()
        with ExitStack() as stack:
            ours = [stack.enter_context(start(self.box, each, "fairlead", self.settings)) for each in setups]
            theirs = [
                stack.enter_context(start(self.box, each, "nginx", self.settings)) for each in setups if each.nginx
            ]
            self.plain.cpu_us.clear()
            for each in [self.plain, *ours, *theirs] * self.repeats:
                each.take_window()
            if self.settings.perf:
                ours[-1].profile(self.settings.perf)
        own, other = (by_size([median(each.cpu_us) for each in cells]) for cells in (ours, theirs))
        return [own, ratios(ours, [self.plain] * len(ours)), other, ratios(theirs, ours)]

    def pairs(
        self, feature: Feature, measure: Callable[[Sandbox, Setup, str, Settings], tuple[float, float]], repeats: int
    ) -> list[str]:
        """Two figures, each for Fairlead and then for nginx."""

        def medians(setup: Setup, program: str) -> list[float]:
            samples = [measure(self.box, setup, program, self.settings) for _ in range(repeats)]
            return [median(figure) for figure in zip(*samples, strict=True)]

        setups = feature.setups()
        both = [medians(each, "fairlead") for each in setups], [medians(each, "nginx") for each in setups if each.nginx]
        return [by_size([size[figure] for size in sizes]) for figure in (0, 1) for sizes in both]

    def line(self, group: str, feature: Feature) -> list[str]:
        began = time.monotonic()
        try:
            if group == "passwords":
                figures = self.pairs(feature, guesses.measure, 1)
            elif group == "starts":
                figures = self.pairs(feature, starts.measure, min(self.repeats, START_REPEATS))
            else:
                figures = self.requests(feature)
        except MeasurementError as error:
            figures = [f"FAILED: {error}", "", "", ""]
        print(f"{feature.name} ({time.monotonic() - began:.1f} s): {' | '.join(figures)}", file=sys.stderr)
        return [feature.name, feature.describe(), *figures]


def tables(run: Run, chosen: list[Feature]) -> Iterator[str]:
    for group, features in GROUPS.items():
        if lines := [run.line(group, feature) for feature in features if feature in chosen]:
            yield f"### {group.capitalize()}"
            yield table([["Row", "Work", *COLUMNS.get(group, REQUEST_COLUMNS)], *lines])


def main() -> int:
    arguments = parse_arguments()
    if arguments.list:
        lines = [[group, each.name, each.describe()] for group, features in GROUPS.items() for each in features]
        print(table([["Group", "Row", "Work"], *lines]))
        return 0
    settings = Settings(arguments.seconds, [], arguments.perf and arguments.perf.absolute())
    with TemporaryDirectory(prefix="fairlead-bench-", dir="/tmp") as folder:
        box = Sandbox(Path(folder), [PROXIES["fairlead"], PROXIES["nginx"]], arguments.fairlead, arguments.tools)
        with chdir(folder), cell.started_cell(box, annotations.plain(), "fairlead", settings) as plain:
            text = join(
                f"Measured on {procfs.machine()}, beside nginx {box.version(PROXIES['nginx'])}, as the median of "
                f"{arguments.repeats} windows of {arguments.seconds} s.",
                *tables(Run(box, settings, arguments.repeats, plain), arguments.rows),
            )
    print(text)
    if arguments.report:
        replace_block(arguments.report, "features", text)
    return int("FAILED" in text)


if __name__ == "__main__":
    run_main(main)
