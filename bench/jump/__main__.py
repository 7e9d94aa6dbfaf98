"""Measures `fairlead jump` beside OpenSSH's sshd: bulk transfer, login time and memory."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import TypeVar

from bench import procfs
from bench.entry import Parser, run_main
from bench.jump import hosts, measure
from bench.page import replace_block
from bench.sandbox import enter_private_network, find_program
from bench.tables import join, number, table

T = TypeVar("T")
Pair = tuple[hosts.Host, hosts.Host]


def parse_arguments() -> argparse.Namespace:
    parser = Parser("jump", __doc__)
    parser.add_amount("--seconds", 0.5, "the window of each transfer")
    parser.add_amount("--repeats", 5, "transfers of each kind")
    parser.add_amount("--logins", 31, "logins timed")
    parser.add_amount("--connections", 200, "open while memory is read")
    parser.add_report(Path("docs/jump.md"))
    return parser.parse_args()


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
    run_main(main)
