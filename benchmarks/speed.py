"""Screening speed, beside the paper's pipeline written plainly and the arithmetic floor.

    python -m benchmarks.speed

Times `oddwell submit --platemap --wait` on a plate of distinct simulated 2160 px 16-bit frames,
from start-up to the printed answers, with no stored features. Run it on a quiet machine. It writes
about 8 GB of frames, which `--folder` keeps for another run.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from unittest.mock import patch

from benchmarks import baselines
from benchmarks.frames import draw_screen, write_platemap
from benchmarks.servers import start_postgres, start_redis
from oddwell.ledger.database import Ledger
from oddwell.results.status import run_status
from oddwell.settings import Settings
from oddwell.simulation.fungus import NORMAL
from tests.support.lab import ODDWELL, oddwell

ASSAY, KERAS = "speed", "Plain Keras, MobileNet V1"


def train(settings, labels):
    oddwell(settings, "train", labels, "--assay", ASSAY, "--control", NORMAL)


def screen(settings, plate):
    """Milliseconds an image, for the whole command."""
    chosen = "--assay", ASSAY, "--platemap", write_platemap(settings.home / "map.csv")
    began = time.perf_counter()
    oddwell(settings, "submit", plate, *chosen, "--name", "timed", "--wait")
    seconds = time.perf_counter() - began
    ledger = Ledger(settings)
    status = run_status(ledger, "timed")
    ledger.engine.dispose()
    assert status.done == status.images and "error" not in status.outcomes, status
    return 1000 * seconds / status.images


def embedded(trained, plate):
    with tempfile.TemporaryDirectory() as scratch:
        return screen(Settings(shutil.copytree(trained.home, Path(scratch, "home"))), plate)


def cached(plate):
    for file in plate.iterdir():
        file.read_bytes()
    return plate


def uncached(plate):
    os.sync()
    for path in plate.iterdir():
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return plate


def on_slow_share(trained, plate):
    folders = str(Path(__file__).with_name("slow_share")), os.environ.get("PYTHONPATH")
    with patch.dict(os.environ, PYTHONPATH=os.pathsep.join(filter(None, folders))):
        return embedded(trained, uncached(plate))


@contextmanager
def celery(home, labels):
    """Gives a function like `embedded`. Its worker starts with the clock, as embedded ones do."""
    with ExitStack() as stack:
        postgres, redis = start_postgres(stack), start_redis(stack)
        trained = postgres.new_database()
        train(Settings(home, trained), labels)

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
        train(trained, labels)
        cases = {
            KERAS: lambda: baselines.apart(baselines.plain_keras, cached(plain)),
            "Oddwell": lambda: embedded(trained, cached(plain)),
            "Files not cached": lambda: embedded(trained, uncached(plain)),
            "Not cached, and 20 ms to open each": lambda: on_slow_share(trained, plain),
            "LZW frames": lambda: embedded(trained, cached(lzw)),
            "Floor": lambda: baselines.floor(trained),
        }
        if not options.no_celery:
            on_celery = stack.enter_context(celery(scratch / "celery", labels))
            cases["On Celery and PostgreSQL"] = lambda: on_celery(cached(plain))
        # Taking turns spreads any change in the machine's speed over all the cases.
        rounds = [{name: case() for name, case in cases.items()} for _ in range(options.repeats)]
    best = min(round_[KERAS] for round_ in rounds)
    print("| Case | ms an image | Range | Times Keras at its best |\n| --- | --- | --- | --- |")
    for name in cases:
        times = [round_[name] for round_ in rounds]
        spread = f"{min(times):.1f} to {max(times):.1f}"
        print(f"| {name} | {median(times):.1f} | {spread} | {best / median(times):.1f} |")


if __name__ == "__main__":
    main()
