"""Measures the Ingress controller's memory, speed of change and request cost, on the lab cluster's API server."""

import argparse
import signal
import sys
import time
from pathlib import Path

from bench.ingress.fleet import Fleet
from bench.ingress.measure import Plan, measure, time_burst
from bench.ingress.report import LARGE, USUAL, markdown
from bench.measure import MeasurementError
from bench.page import PAGE, replace_block
from bench.sandbox import find_program
from tests.lab.control import LabError, running_lab


def sizes(text: str) -> list[int]:
    return sorted({int(size) for size in text.split(",")})


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench ingress", description=__doc__)
    add = parser.add_argument
    add("--sizes", type=sizes, default=f"1,{USUAL},{LARGE}", help="numbers of Ingresses (default: %(default)s)")
    add("--http-routes", action="store_true", help="HTTPRoutes in place of Ingresses, and the time for their status")
    add("--changes", type=int, default=100, help="new Ingresses timed at each size (default: %(default)s)")
    add("--seconds", type=float, default=0.4, help="the window of each run of load (default: %(default)s)")
    add("--repeats", type=int, default=11, help="runs of load at each size (default: %(default)s)")
    add("--fairlead", type=Path, default=Path("build/release/fairlead"), metavar="PATH")
    add("--tools", type=Path, default=Path("build/release/bench"), metavar="DIR", help="has bench_load")
    add("--report", type=Path, nargs="?", const=True, metavar="PAGE", help="rewrite the page's table")
    arguments = parser.parse_args()
    if min(*arguments.sizes, arguments.changes, arguments.seconds, arguments.repeats) <= 0:
        parser.error("--sizes, --changes, --seconds and --repeats must be positive")
    return arguments


def run(plan: Plan, sizes: list[int]) -> str:
    results = []
    with running_lab() as lab, lab.network():
        fleet = Fleet(lab, plan.kind)
        for size in sizes:
            started = time.monotonic()
            fleet.grow_to(size)
            print(f"{size:,} routes are in the cluster ({time.monotonic() - started:.0f} s)", file=sys.stderr)
            results.append(measure(lab, plan, size))
        return markdown(plan, results, None if plan.kind == "Ingress" else time_burst(lab, plan, fleet))


def main() -> None:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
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
    try:
        main()
    except (LabError, MeasurementError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
