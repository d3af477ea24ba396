"""A Celery worker's memory over many full-size frames.

    python -m benchmarks.memory --images 10000

The same plate is screened again and again, with one pixel of each file changed in between so that
no features are cached. One worker process does all of it.
"""

import argparse
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
import tifffile

from benchmarks.frames import draw_screen
from benchmarks.servers import start_postgres, start_redis
from oddwell.intake.submit import Request, submit
from oddwell.ledger.database import Ledger
from oddwell.results.status import run_status
from oddwell.settings import Settings
from tests.support.lab import ODDWELL, oddwell

PLATE = 384


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=10_000)
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        labels, plate, _ = draw_screen(options.folder or scratch, PLATE)
        postgres, redis = start_postgres(stack), start_redis(stack)
        url = postgres.new_database()
        oddwell(Settings(scratch, url), "train", labels, "--assay", "memory")
        ledger = Ledger(Settings(scratch, url, redis.url))
        command, environment = (
            [*ODDWELL, "worker", "--concurrency", "1"],
            ledger.settings.to_environment(),
        )
        worker = stack.enter_context(
            subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)
        )
        stack.callback(worker.terminate)
        print("| Images | Process | Highest MB | MB at the end |\n| --- | --- | --- | --- |")
        for done in range(PLATE, options.images + PLATE, PLATE):
            for file in plate.iterdir():
                tifffile.memmap(file)[0, 0] += 1
            run, samples = (
                submit(ledger, Request(plate, "memory", "benchmark", f"to {done}")).run,
                [],
            )
            while not samples or run_status(ledger, run).state == "running":
                time.sleep(0.5)
                children = psutil.Process(worker.pid).children(recursive=True)
                samples.append(
                    max(((c.memory_info().rss, c.pid) for c in children), default=(0, 0))
                )
            (highest, _), (last, pid) = max(samples), samples[-1]
            print(f"| {done:,} | {pid} | {highest / 1e6:.0f} | {last / 1e6:.0f} |", flush=True)


if __name__ == "__main__":
    main()
