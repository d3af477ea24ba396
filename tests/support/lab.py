"""A small simulated lab, and ways to drive it."""

import csv
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile

from oddwell.intake.submit import Request, submit
from oddwell.jobs.sweep import keep_up
from oddwell.jobs.worker import Worker
from oddwell.results.answers import await_answers
from oddwell.results.campaign import Campaign
from oddwell.results.decisions import Results
from oddwell.results.doses import dose_pages
from oddwell.results.runs import run_view
from oddwell.simulation.demo import KNOWN, UNSEEN
from oddwell.simulation.fields import draw_field

ASSAY = "fungus"
TRAINED, NEW = KNOWN[:3], UNSEEN[0]
SIZE = 224
ODDWELL = [sys.executable, "-m", "oddwell.cli"]


@dataclass(frozen=True)
class Pictures:
    labels: Path  # a table of 48 images: the TRAINED phenotypes in 8 wells of 2 sites each
    plate: Path  # a folder of 48 images: rows A to C show TRAINED and row D shows NEW, in 6 wells
    platemap: Path  # row A is solvent; the others are dose series


def draw_plate(folder, rows, columns=6, seed=0):
    """Write a row of two-site wells for each phenotype, and describe each file."""
    folder.mkdir(parents=True)
    random, described = np.random.default_rng(seed), []
    for letter, label in zip("ABCDEFGH", rows, strict=False):
        for well in (f"{letter}{column + 1:02}" for column in range(columns)):
            for site in (1, 2):
                file = folder / f"{folder.name}_{well}_s{site}.tif"
                tifffile.imwrite(file, draw_field(label, random, size=SIZE))
                place = {"plate": folder.name, "well": well, "site": site}
                described.append({"file": str(file), "label": label} | place)
    return described


def draw_pictures(folder):
    write_table(folder / "labels.csv", draw_plate(folder / "training", TRAINED, columns=8, seed=1))
    draw_plate(folder / "plate1", (*TRAINED, NEW), seed=2)
    treatments = [
        {"well": f"{letter}{column + 1:02}", "compound": compound}
        | {"dose (uM)": "" if letter == "A" else 3**column}
        | {"role": "negcon" if letter == "A" else "sample"}
        for letter, compound in zip("ABCD", ("DMSO", "007", "NA", "newcide"), strict=True)
        for column in range(6)
    ]
    write_table(folder / "platemap.csv", treatments)
    return Pictures(folder / "labels.csv", folder / "plate1", folder / "platemap.csv")


def write_table(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def drain(ledger):
    """Do every job that is due, in this process."""
    worker = Worker(ledger)
    keep_up(ledger)
    while worker.take_job():
        pass


def screen(ledger, path, **request):
    """Submit to the lab's assay, do the work, and give the run's name."""
    run = submit(ledger, Request(path, request.pop("assay", ASSAY), "tester", **request)).run
    drain(ledger)
    return run


def decisions(ledger, run, version=None):
    """A run's image table, indexed by file name."""
    table = pd.concat(Results(run_view(ledger, run, version)).image_pages())
    return table.reset_index(names="image_id").set_index(table.file.map(lambda f: Path(f).name))


def compounds(ledger, *runs):
    """The compound table of some runs, taken together."""
    campaign = Campaign([run_view(ledger, run) for run in runs])
    await_answers(*campaign.runs)
    return pd.concat(dose_pages(campaign), ignore_index=True)


def oddwell(settings, *arguments, status=0):
    """Run the real command, and check its exit status."""
    done = subprocess.run(
        [*ODDWELL, *map(str, arguments)],
        env=settings.to_environment(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done
