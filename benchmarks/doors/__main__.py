"""Each feature through each door that offers it, on a small ledger and a large one.

    python -m benchmarks.doors [--images 20000] [--only WORD]

A cell gives seconds on the small ledger, and then on the large. A command is timed as a whole
process, Python once `oddwell.Client` is imported, HTTP against `oddwell up`, and the dashboard in
real Chromium. Each figure is the median of up to three, and a slow case runs once. All images are
simulated. It writes about 3 GB.
"""

import argparse
import sys
import time
from collections import defaultdict
from contextlib import nullcontext
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.doors.cases import ALONE, ANY_LEDGER, DOORS, SERVED
from benchmarks.doors.labs import REPEATS, make_labs

ENOUGH_SECONDS = 2


def seconds(lab, case):
    """A case is an action, or a preparation and then the action."""
    *preparations, action = case if isinstance(case, tuple) else (case,)
    times = []
    while len(times) < REPEATS and sum(times) < ENOUGH_SECONDS:
        for prepare in preparations:
            prepare(lab)
        began = time.perf_counter()
        action(lab)
        times.append(time.perf_counter() - began)
    return median(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=20_000, help="of the large ledger's run")
    parser.add_argument("--only", default="", help="the features with this in their name")
    options, cells = parser.parse_args(), defaultdict(lambda: defaultdict(list))

    def measure(lab, features, services=nullcontext):
        features = {name: own for name, own in features.items() if options.only in name}
        with services() if features else nullcontext():
            for name, cases in features.items():
                for door, case in cases.items():
                    cells[name][door].append(f"{seconds(lab, case):.2f}")
                    print(name, door, cells[name][door][-1], sep=": ", file=sys.stderr)

    with TemporaryDirectory() as folder:
        labs = make_labs(Path(folder), options.images)
        measure(labs[0], ANY_LEDGER)
        for lab in labs:
            measure(lab, ALONE)
            measure(lab, SERVED, lab.up)
    print(f"| Seconds, on a run of {labs[0].images} / {labs[1].images:,} images |", end=" ")
    print(" | ".join(DOORS), "|\n" + "| --- " * (1 + len(DOORS)) + "|")
    for name, own in cells.items():
        print(f"| {name} |", " | ".join(" / ".join(own[door]) for door in DOORS), "|")


if __name__ == "__main__":
    main()
