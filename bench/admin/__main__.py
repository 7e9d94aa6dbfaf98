"""Times the admin port with many routes and streams, or compares the instructions of two builds."""

import resource
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import procfs, tables
from bench.admin import cost, scale
from bench.admin.programs import BACKEND, serving
from bench.configs import BACKEND_PORT
from bench.entry import Parser, run_main
from bench.sandbox import enter_private_network


def comparison(fairlead: Path, baseline: Path, folder: Path) -> list[list[str]]:
    lines = [["Instructions for one", "Baseline", "This build", "Change"]]
    for name, load in cost.LOADS.items():
        before, after = (cost.instructions(program, load, folder) for program in (baseline, fairlead))
        lines.append([name, f"{before:,.0f}", f"{after:,.0f}", f"{after / before - 1:+.1%}"])
    return lines


def main() -> None:
    parser = Parser("admin", __doc__)
    parser.add_argument("--baseline", type=Path, metavar="PATH", help="another build, to compare instructions with")
    parser.add_argument("--routes", type=int, default=5000, help="default: %(default)s")
    parser.add_argument("--streams", type=int, default=10_000, help="default: %(default)s")
    arguments = parser.parse_args()
    enter_private_network()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    echo = [str(arguments.fairlead), "echo", "--listen", BACKEND, "--workers", "1"]
    with TemporaryDirectory(prefix="fairlead-bench-") as folder, serving(echo, BACKEND_PORT):
        if arguments.baseline:
            lines = comparison(arguments.fairlead, arguments.baseline, Path(folder))
        else:
            measured = scale.lines(arguments.fairlead, arguments.routes, arguments.streams, Path(folder))
            lines = [["Request", "Answered in, ms", "Each worker's share, ms"], *measured]
    print(tables.join(procfs.machine(), tables.table(lines)))


if __name__ == "__main__":
    run_main(main)
