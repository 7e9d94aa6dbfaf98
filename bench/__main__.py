"""Measures Fairlead and its peers, and judges each row against its goal."""

import argparse
import shlex
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import procfs, tables
from bench.entry import Parser, choice_of, run_main
from bench.measure import MeasurementError, Settings, measure
from bench.page import PAGE
from bench.proxies import OURS, PEERS, PROXIES, Proxy, belongs, inability
from bench.results import Cell, Results
from bench.rows import HEADLINE, ROWS, WIDE, Row
from bench.sandbox import Sandbox


def parse_arguments() -> argparse.Namespace:
    parser = Parser("", __doc__)
    add = parser.add_argument
    rows, proxies = choice_of(ROWS, headline=HEADLINE, wide=WIDE), choice_of(PROXIES, ours=OURS, peers=PEERS)
    add("--rows", type=rows, default=list(ROWS.values()), help="names from --list, or headline, wide or none")
    add("--proxies", type=proxies, default=list(PROXIES.values()), help="names from --list, or ours or peers")
    parser.add_amount("--seconds", 0.4, "the measured window")
    parser.add_amount("--repeats", 3, "runs of each cell")
    parser.add_tools()
    add("--results", type=Path, default=Path("build/bench/results.json"), metavar="FILE", help="merged with each run")
    add("--perf", type=Path, metavar="FILE", help="profile the window of one row and proxy with perf record")
    add("--wrap", type=shlex.split, default=[], metavar="COMMAND", help="run one row's proxy under this command")
    parser.add_report(PAGE)
    add("--list", action="store_true", help="list the rows and proxies")
    arguments = parser.parse_args()
    if arguments.perf or arguments.wrap:
        if len(arguments.rows) != 1 or len(arguments.proxies) != 1:
            parser.error("--perf and --wrap need exactly one row and one proxy")
        arguments.repeats = 1
    return arguments


def run_row(box: Sandbox, row: Row, arguments: argparse.Namespace, results: Results) -> dict[str, Cell]:
    """Takes the proxies in turn in each repeat, so that drift in the machine's speed hits all alike."""
    settings = Settings(arguments.seconds, arguments.wrap, arguments.perf)
    proxies: list[Proxy] = [proxy for proxy in arguments.proxies if belongs(proxy, row)]
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    cells = {proxy.name: Cell(now, settings.seconds, skipped=inability(proxy, row)) for proxy in proxies}
    for proxy in proxies * arguments.repeats:
        cell = cells[proxy.name]
        if cell.skipped or cell.failed:
            continue
        try:
            figures, results.openssl[proxy.name] = measure(box, row, proxy, settings)
            cell.samples.append(figures)
        except MeasurementError as error:
            cell.failed = str(error)
    results.rows.setdefault(row.name, {}).update(cells)
    return cells


def run(arguments: argparse.Namespace, results: Results) -> bool:
    """Returns whether every reply was right."""
    results.machine = procfs.machine()
    all_right = True
    with TemporaryDirectory(prefix="fairlead-bench-", dir="/tmp") as folder:
        box = Sandbox(Path(folder), arguments.proxies, arguments.fairlead, arguments.tools)
        results.versions |= {proxy.name: box.version(proxy) for proxy in arguments.proxies}
        for row in arguments.rows:
            started = time.monotonic()
            cells = run_row(box, row, arguments, results)
            all_right &= not any(cell.failed for cell in cells.values())
            summary = ", ".join(f"{name} {tables.cell_text(results, row, name, row.metric)}" for name in cells)
            print(f"{row.name} ({time.monotonic() - started:.0f} s): {summary}", file=sys.stderr)
            # A profiler distorts the figures.
            if not (arguments.perf or arguments.wrap):
                results.save(arguments.results)
    return all_right


def main() -> int:
    arguments = parse_arguments()
    if arguments.list:
        lines = [[row.name, row.title, tables.unit(row), tables.target(row.goals[0])] for row in ROWS.values()]
        print(tables.join(tables.table([["Row", "Work", "Unit", "Target"], *lines]), f"Proxies: {', '.join(PROXIES)}"))
        return 0
    results = Results.load(arguments.results)
    all_right = run(arguments, results) if arguments.rows else True
    rows = arguments.rows or list(ROWS.values())
    print(tables.join(*(show(results, rows) for show in (tables.details, tables.figures, tables.goals, tables.notes))))
    if arguments.report:
        from bench import report  # Matplotlib is slow to load, and starts threads, which unshare(2) refuses.

        report.write(results, arguments.report)
    return 0 if all_right else 1


if __name__ == "__main__":
    run_main(main)
