"""Measures the Ingress controller's memory, speed of change and request cost, on the lab cluster's API server."""

import argparse
import itertools
import sys
import time
from pathlib import Path

from bench.entry import Parser, run_main, sizes
from bench.ingress.fleet import Fleet
from bench.ingress.measure import Plan, measure, time_burst
from bench.ingress.report import LARGE, USUAL, markdown
from bench.page import PAGE, replace_block
from bench.sandbox import find_program
from tests.lab.control import running_lab


def parse_arguments() -> argparse.Namespace:
    parser = Parser("ingress", __doc__)
    add = parser.add_argument
    add("--sizes", type=sizes, default=f"1,{USUAL},{LARGE}", help="numbers of Ingresses (default: %(default)s)")
    add("--http-routes", action="store_true", help="HTTPRoutes in place of Ingresses, and the time for their status")
    parser.add_amount("--changes", 100, "new Ingresses timed at each size")
    parser.add_amount("--seconds", 0.4, "the window of each run of load")
    parser.add_amount("--repeats", 11, "runs of load at each size")
    parser.add_tools()
    add("--report", type=Path, nargs="?", const=True, metavar="PAGE", help="rewrite the page's table")
    return parser.parse_args()


def run(plan: Plan, sizes: list[int]) -> str:
    results = []
    with running_lab() as lab, lab.network():
        fleet = Fleet(lab, plan.kind)
        for earlier, size in itertools.pairwise([0, *sizes]):
            started = time.monotonic()
            fleet.grow_to(size)
            print(f"{size:,} routes are in the cluster ({time.monotonic() - started:.0f} s)", file=sys.stderr)
            results.append(measure(lab, plan, size, size - earlier))
        return markdown(plan, results, None if plan.kind == "Ingress" else time_burst(lab, plan, fleet))


def main() -> None:
    arguments = parse_arguments()
    fairlead, load = (
        find_program(str(path.absolute())) for path in (arguments.fairlead, arguments.tools / "bench_load")
    )
    plan = Plan(
        "HTTPRoute" if arguments.http_routes else "Ingress",
        fairlead,
        load,
        arguments.changes,
        arguments.repeats,
        arguments.seconds,
    )
    text = run(plan, arguments.sizes)
    print(text)
    if arguments.report:
        page = PAGE.with_name("gateway-api.md") if arguments.http_routes else PAGE
        replace_block(page if arguments.report is True else arguments.report, "ingress", text)


if __name__ == "__main__":
    run_main(main)
