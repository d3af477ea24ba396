"""The features, each with its case for every door that offers it."""

import subprocess
import sys

from playwright.sync_api import expect

from benchmarks.doors.labs import ONE_IMAGE, TRAINING_FRAMES, Lab
from oddwell import Client
from oddwell.settings import Settings
from oddwell_dashboard.app import PAGES
from tests.support.lab import ASSAY, oddwell

DOORS = COMMAND, PYTHON, HTTP, DASHBOARD = "Command line", "Python", "HTTP", "Dashboard"


def post_image(lab):
    asked = {"path": str(lab.image), "assay": ASSAY}
    lab.poll(lab.ask("POST", "/runs", json=asked).json()["run"])


def post_rescore(lab):
    lab.ask("POST", f"/assays/{ASSAY}/rescore", params={"run": (run := next(lab.outdated))})
    lab.poll(run)


def post_exclusion(lab):
    asked = {"plate": "plate0", "wells": [next(lab.wells).name], "reason": "dust"}
    lab.ask("POST", f"/runs/{lab.run}/exclusions", json=asked)
    lab.ask("GET", f"/runs/{lab.run}/compounds?limit=1")  # it waits for the new answers


def command_exclusion(lab):
    well = next(lab.wells).name
    lab.command("exclude", lab.run, "--plate=plate0", f"--well={well}", "--reason=dust")


def python_exclusion(lab):
    lab.client.exclude(lab.run, "dust", plate="plate0", wells=[next(lab.wells).name])
    lab.client.wait(lab.run)


def open_group(lab):
    lab.press("Open group 1")
    lab.page.get_by_role("listbox", name="Images").get_by_role("option").first.click()


def label_image(lab):
    lab.page.keyboard.type("u\n")
    expect(lab.page.get_by_role("button", name="Undo")).to_be_enabled(timeout=600_000)


def page(name):
    return lambda lab: lab.open(name)


def download(name, button):
    """From the menu of a page."""
    opening = (page(name), lambda lab: lab.press("Download"))
    return (*opening, lambda lab: lab.download(button))


def export(level, run=None):
    return {
        COMMAND: lambda lab: lab.command(
            "export", run or lab.run, f"--level={level}", "--output", lab.new(".csv")
        ),
        PYTHON: lambda lab: lab.client.export(run or lab.run, lab.new(".csv"), level),
        HTTP: lambda lab: lab.read_all(f"/runs/{run or lab.run}/{level}s"),
    }


SUBMIT = {
    COMMAND: (
        Lab.draw_image,
        lambda lab: lab.command("submit", lab.image, "--assay", ASSAY, "--wait"),
    ),
    PYTHON: (Lab.draw_image, lambda lab: lab.client.wait(lab.client.submit(lab.image, ASSAY))),
}
RESCORE = {COMMAND: lambda lab: lab.command("rescore", next(lab.outdated))}

ANY_LEDGER = {
    "Start": {
        COMMAND: lambda lab: lab.command("--version"),
        PYTHON: lambda lab: subprocess.check_call(
            [sys.executable, "-c", "from oddwell import Client"]
        ),
    },
    f"First training, {TRAINING_FRAMES} frames of 2160 px": {
        COMMAND: (
            lambda lab: lab.frames,
            lambda lab: oddwell(Settings(lab.new()), "train", lab.frames, "--assay", ASSAY),
        ),
        PYTHON: lambda lab: Client(lab.new()).train(lab.frames, ASSAY),
    },
}
ALONE = {
    "Inspect as many files": {
        COMMAND: (lambda lab: lab.folder, lambda lab: lab.command("inspect", lab.folder))
    },
    "Submit one image and wait, no workers": SUBMIT,
    "Rescore one plate, no workers": RESCORE,
}
SERVED = {
    "Submit one image and wait, workers up": SUBMIT | {HTTP: (Lab.draw_image, post_image)},
    "Rescore one plate, workers up": RESCORE | {HTTP: post_rescore},
    "List the runs": {COMMAND: lambda lab: lab.command("status")},
    "Status of the run": {
        COMMAND: lambda lab: lab.command("status", lab.run),
        PYTHON: lambda lab: lab.client.status(lab.run),
        HTTP: lambda lab: lab.ask("GET", f"/runs/{lab.run}"),
    },
    "Export one row": export("image", ONE_IMAGE),
    "Export by image": export("image") | {DASHBOARD: download("phenotypes", "CSV")},
    "Export by well": export("well"),
    "Export by compound": export("compound") | {DASHBOARD: download("compounds", "CSV")},
    "Export a workbook": {
        COMMAND: lambda lab: lab.command("export", "--assay", ASSAY, "--output", lab.new(".xlsx"))
    },
    "Report": {
        COMMAND: lambda lab: lab.command("report", lab.run, "--output", lab.new(".html")),
        PYTHON: lambda lab: lab.client.report(ASSAY, lab.new(".html"), [lab.run]),
        HTTP: lambda lab: lab.ask("GET", f"/assays/{ASSAY}/report?run={lab.run}"),
        DASHBOARD: download("compounds", "Report"),
    },
    "Exclude a well, to new answers": {
        COMMAND: command_exclusion,
        PYTHON: python_exclusion,
        HTTP: post_exclusion,
    },
    "Change the map, to new answers": {
        COMMAND: (Lab.change_map, lambda lab: lab.command("platemap", lab.run, lab.platemap))
    },
    "List the models": {COMMAND: lambda lab: lab.command("models")},
    "Back up": {
        COMMAND: lambda lab: lab.command("backup", lab.new(".sqlite")),
        PYTHON: lambda lab: lab.client.backup(lab.new(".sqlite")),
    },
    **{f"Load the {name.title()} page": {DASHBOARD: page(name)} for name in PAGES},
    "Open a review group": {DASHBOARD: (page("review"), open_group)},
    "Label an image": {DASHBOARD: (page("review"), open_group, label_image)},
}
