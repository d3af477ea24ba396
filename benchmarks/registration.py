"""Time and peak memory of `oddwell submit FOLDER --platemap MAP`, whole process, with no worker.

    python -m benchmarks.registration --images 1000000 [--channels 3] [--postgres]

The folder holds a folder for each 384-well plate. A plate's files are hard links to one tiny
TIFF, so every name is walked, opened and registered, but they take next to no disk.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import count, islice, product
from pathlib import Path

import numpy as np
import tifffile
from sqlalchemy import func, select

from benchmarks.servers import start_postgres
from oddwell.ledger.database import Ledger
from oddwell.ledger.lookup import read_value
from oddwell.ledger.tables import Image
from oddwell.plates.wells import Well
from oddwell.settings import Settings

WELLS = [Well(row, column) for row in range(16) for column in range(24)]


def lay_out(folder, images, sites, channels):
    """Gives the plates' names."""
    random, plates = np.random.default_rng(0), []
    endings = [f"_w{n + 1}" for n in range(channels)] if channels > 1 else [""]
    places = ((f"plate{n}", *place) for n in count(1) for place in product(WELLS, range(sites)))
    for plate, well, site in islice(places, images):
        if plate not in plates[-1:]:
            plates.append(plate)
            (folder / plate).mkdir(parents=True)
            original = folder.with_name(f"{plate}.tif")
            tifffile.imwrite(original, random.integers(4096, size=(64, 64), dtype=np.uint16))
        for ending in endings:
            os.link(original, f"{folder}/{plate}/{plate}_{well.name}_s{site + 1}{ending}.tif")
    return plates


def write_map(path, plates):
    """Solvent in the outer columns, and series of eight doses between them."""
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["plate", "well", "compound", "dose (uM)", "role"])
        for plate, well in product(plates, WELLS):
            given = f"{plate}-{well.column}-{well.row // 8}", 3 ** (well.row % 8), "sample"
            given = ("DMSO", "", "negcon") if well.column in (0, 23) else given
            table.writerow([plate, well.name, *given])


def submit(settings, folder, platemap):
    """Gives the seconds, those of the processor, and the peak in MB."""
    command = [sys.executable, "-m", "oddwell.cli", "submit", folder, "--platemap", platemap]
    command += ["--assay", "registration", "--new-assay"]
    environment, began = os.environ | settings.to_environment(), time.perf_counter()
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--sites", type=int, default=4)
    parser.add_argument("--channels", type=int, default=1, help="a file each")
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args()
    with ExitStack() as stack:
        url = start_postgres(stack).new_database() if options.postgres else None
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder, platemap = scratch / "screen", scratch / "map.csv"
        write_map(platemap, lay_out(folder, options.images, options.sites, options.channels))
        settings = Settings(scratch / "home", url)
        print("| Step | Seconds | Processor seconds | Peak MB |\n| --- | --- | --- | --- |")
        for step in ("submit", "submit again"):
            seconds, busy, megabytes = submit(settings, folder, platemap)
            assert read_value(Ledger(settings), select(func.count(Image.id))) == options.images
            print(f"| {step} | {seconds:.1f} | {busy:.1f} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
