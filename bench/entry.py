"""What the benchmarks' command lines share."""

import argparse
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NoReturn, TypeVar

from bench.measure import MeasurementError
from tests.lab.control import LabError

Item = TypeVar("Item")


class Parser(argparse.ArgumentParser):
    def __init__(self, name: str, description: str | None) -> None:
        super().__init__(prog=f"./dev bench {name}".strip(), description=description)
        self.add_argument("--fairlead", type=Path, default=Path("build/release/fairlead"), metavar="PATH")

    def add_tools(self) -> None:
        default = Path("build/release/bench")
        self.add_argument("--tools", type=Path, default=default, metavar="DIR", help="has bench_load and bench_relay")

    def add_report(self, page: Path) -> None:
        self.add_argument("--report", type=Path, nargs="?", const=page, metavar="PAGE", help="rewrite its figures")

    def add_amount(self, flag: str, default: float, meaning: str) -> None:
        """A positive number, whole if its default is."""

        def amount(text: str) -> float:
            return positive(type(default)(text))

        self.add_argument(flag, type=amount, default=default, help=f"{meaning} (default: %(default)s)")


def positive(value: float) -> float:
    if not value > 0:
        raise argparse.ArgumentTypeError("must be positive")
    return value


def sizes(text: str) -> list[int]:
    ordered = sorted({int(size) for size in text.split(",")})
    positive(ordered[0])
    return ordered


def choice_of(items: Mapping[str, Item], **groups: Sequence[Item]) -> Callable[[str], list[Item]]:
    choices = {name: [item] for name, item in items.items()} | {name: list(group) for name, group in groups.items()}

    def parse(text: str) -> list[Item]:
        names = [] if text == "none" else text.split(",")
        for name in names:
            if name not in choices:
                raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(choices)}")
        return list(dict.fromkeys(item for name in names for item in choices[name]))

    return parse


def run_main(main: Callable[[], int | None]) -> NoReturn:
    """SIGTERM unwinds as Ctrl-C does, so that no process is left behind."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except (LabError, MeasurementError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
