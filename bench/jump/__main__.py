"""Measures `fairlead jump` beside OpenSSH's sshd: bulk transfer, login time and memory."""

import argparse
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import TypeVar

from bench import procfs
from bench.jump import hosts, measure
from bench.measure import MeasurementError
from bench.page import replace_block
from bench.sandbox import enter_private_network, find_program
from bench.tables import join, number, table

T = TypeVar("T")
Pair = tuple[hosts.Host, hosts.Host]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench jump", description=__doc__)
    add = parser.add_argument
    add("--seconds", type=float, default=0.5, help="the window of each transfer (default: %(default)s)")
    add("--repeats", type=int, default=5, help="transfers of each kind (default: %(default)s)")
    add("--logins", type=int, default=31, help="logins timed (default: %(default)s)")
    add("--connections", type=int, default=200, help="open while memory is read (default: %(default)s)")
    add("--fairlead", type=Path, default=Path("build/release/fairlead"), metavar="PATH")
    add("--report", type=Path, nargs="?", const=Path("docs/jump.md"), metavar="PAGE", help="rewrite the page's table")
    arguments = parser.parse_args()
    if min(arguments.seconds, arguments.repeats, arguments.logins, arguments.connections) <= 0:
        parser.error("--seconds, --repeats, --logins and --connections must be positive")
    return arguments


def in_turns(pair: Pair, count: int, take: Callable[[hosts.Host], T]) -> list[list[T]]:
    """Each host's samples, taken alternately so that drift falls on both."""
    rounds = [[take(host) for host in pair] for _ in range(count)]
    return [list(samples) for samples in zip(*rounds, strict=True)]


def row(title: str, samples: list[list[float]], least: float = 0, most: float = 0) -> list[str]:
    ours, theirs = map(median, samples)
    ratio = ours / theirs
    target, met = (f"at least {least}", ratio >= least) if least else (f"at most {most}", ratio <= most)
    verdict = [target, "met" if met else "MISSED"] if least or most else ["", ""]
    return [title, number(ours), number(theirs), f"{ratio:.2f}", *verdict]


def rows(pair: Pair, arguments: argparse.Namespace) -> Iterator[list[str]]:
    yield row("Login, ms", in_turns(pair, arguments.logins, measure.login_ms), most=0.5)
    memory = in_turns(pair, 1, partial(measure.memory_mib, connections=arguments.connections))
    yield row(f"Memory at {arguments.connections} connections, MiB", memory, most=0.1)
    for cipher in measure.CIPHERS:
        for direction, upload in (("To the pod", True), ("From the pod", False)):
            transfer = partial(measure.bulk, cipher=cipher, upload=upload, seconds=arguments.seconds)
            runs = in_turns(pair, arguments.repeats, transfer)
            title = f"{direction}, {cipher.partition('@')[0]}, MiB/s"
            yield row(title, [[run.mib_per_second for run in each] for each in runs], least=1)
            yield row("Its CPU, µs/MiB", [[run.cpu_us_per_mib for run in each] for each in runs])


def main() -> None:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    program = find_program(str(arguments.fairlead.absolute()))
    enter_private_network()
    with tempfile.TemporaryDirectory() as name:
        hosts.prepare(Path(name))
        with hosts.fairlead(program, Path(name)) as ours, hosts.sshd(Path(name)) as theirs:
            lines = list(rows((ours, theirs), arguments))
    text = join(
        f"Measured by `./dev bench jump` on {procfs.machine()}, which also ran the client and the target. Medians of "
        f"{arguments.logins} logins, and of {arguments.repeats} transfers of {arguments.seconds} s.",
        table([["Measure", "Fairlead", "sshd", "Ratio", "Target", "Result"], *lines]),
    )
    print(text)
    if arguments.report:
        replace_block(arguments.report, "jump", text)


if __name__ == "__main__":
    try:
        main()
    except MeasurementError as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
