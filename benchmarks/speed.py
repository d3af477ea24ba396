"""Screening speed, beside the paper's pipeline written plainly and the arithmetic floor.

    python -m benchmarks.speed

Times `oddwell submit --wait` on a plate of distinct simulated 2160 px 16-bit frames: start-up,
reading, quality checks, thumbnails, features and committed decisions, with no cached features.
Run it on a quiet machine. It writes about 6 GB of frames, which `--folder` keeps for another run.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks import baselines
from benchmarks.frames import draw_screen
from benchmarks.servers import start_postgres, start_redis
from oddwell.ledger.database import Ledger
from oddwell.results.status import run_status
from oddwell.settings import Settings
from tests.support.lab import ODDWELL, oddwell

ASSAY = "speed"


def screen(settings, plate):
    """Milliseconds an image, for the whole command."""
    began = time.perf_counter()
    oddwell(settings, "submit", plate, "--assay", ASSAY, "--name", "timed", "--wait")
    seconds = time.perf_counter() - began
    ledger = Ledger(settings)
    status = run_status(ledger, "timed")
    ledger.engine.dispose()
    assert status.done == status.images and "error" not in status.outcomes, status
    return 1000 * seconds / status.images


def embedded(trained, plate):
    with tempfile.TemporaryDirectory() as scratch:
        return screen(Settings(shutil.copytree(trained.home, Path(scratch, "home"))), plate)


@contextmanager
def celery(home, labels):
    """Gives a function like `embedded`. Its worker starts with the clock, as embedded ones do."""
    with ExitStack() as stack:
        postgres, redis = start_postgres(stack), start_redis(stack)
        trained = postgres.new_database()
        oddwell(Settings(home, trained), "train", labels, "--assay", ASSAY)

        def timed(plate):
            settings = Settings(home, postgres.new_database(copy_of=trained), redis.url)
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            with subprocess.Popen(
                [*ODDWELL, "worker"], env=settings.to_environment(), **quiet
            ) as worker:
                try:
                    return screen(settings, plate)
                finally:
                    worker.terminate()

        yield timed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=384)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--no-celery", action="store_true")
    options = parser.parse_args()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        labels, plain, lzw = draw_screen(options.folder or scratch, options.images)
        trained = Settings(scratch / "trained")
        oddwell(trained, "train", labels, "--assay", ASSAY)
        keras = "Plain Keras, MobileNet V1"
        cases = {
            keras: lambda: baselines.apart(baselines.plain_keras, plain),
            "Oddwell, embedded": lambda: embedded(trained, plain),
            "Oddwell, embedded, LZW": lambda: embedded(trained, lzw),
            "Floor": lambda: baselines.floor(trained),
        }
        if not options.no_celery:
            on_celery = stack.enter_context(celery(scratch / "celery", labels))
            cases["Oddwell, Celery and PostgreSQL"] = lambda: on_celery(plain)
        # Taking turns spreads any change in the machine's speed over all the cases.
        rounds = [[case() for case in cases.values()] for _ in range(options.repeats)]
    times = {
        name: sorted(column) for name, column in zip(cases, zip(*rounds, strict=True), strict=True)
    }
    median = {name: column[len(column) // 2] for name, column in times.items()}
    print("| Case | ms an image | Range | Times plain Keras |\n| --- | --- | --- | --- |")
    for name, column in times.items():
        spread, ratio = f"{column[0]:.1f} to {column[-1]:.1f}", median[keras] / median[name]
        print(f"| {name} | {median[name]:.1f} | {spread} | {ratio:.1f} |")


if __name__ == "__main__":
    main()
