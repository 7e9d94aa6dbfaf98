"""Holds mixed streams through a gateway under faults and changes. Exits with 1 on any harm or leak."""

import argparse
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from soak.kinds import MIX
from soak.run import Settings, soak
from soak.summary import summary
from tests.lab.control import running_lab

FEWEST_STREAMS, MOST_STREAMS = 2 * len(MIX), 10_000


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__, allow_abbrev=False)
    parser.add_argument("--streams", type=int, help="how many are held at once (default 5000, or 300 with --tsan)")
    parser.add_argument("--seconds", type=int, help="for how long (default 1200, or 60 with --tsan)")
    parser.add_argument("--seed", type=int, default=1, help="for the data and the choice of faults (default 1)")
    parser.add_argument("--tsan", action="store_true", help="use a build with ThreadSanitizer")
    flags = parser.parse_args()
    streams, seconds = (300, 60) if flags.tsan else (5000, 1200)
    settings = Settings(
        streams if flags.streams is None else flags.streams,
        seconds if flags.seconds is None else flags.seconds,
        flags.seed,
    )
    if not FEWEST_STREAMS <= settings.streams <= MOST_STREAMS or settings.seconds < 1:
        parser.error(f"--streams is from {FEWEST_STREAMS} to {MOST_STREAMS}, and --seconds at least 1")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    directory = Path(tempfile.mkdtemp(prefix="fairlead-soak-"))
    print(f"soak: the logs are in {directory}, and stay there if it fails", file=sys.stderr)
    with running_lab() as lab:
        run = soak(lab, settings, directory)
    print(summary(run))
    if run.verdict.findings:
        return 1
    shutil.rmtree(directory)
    return 0


if __name__ == "__main__":
    sys.exit(main())
