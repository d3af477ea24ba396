"""Time and memory of everything but the pixels, on a ledger of any size.

    python -m benchmarks.scale --images 100000 [--postgres]
    python -m benchmarks.scale --images 100000 --without-wells [--postgres]
    python -m benchmarks.scale --compounds 100000 [--postgres]

Images are registered as one run, or compounds as a campaign, and given stored features.
Without wells, each image names its compound, which a thousand others share.
Each step runs in a new process on one core, to show its own peak.
"""

import argparse
import os
import resource
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from sqlalchemy import select

from benchmarks import campaign
from benchmarks.baselines import apart
from benchmarks.servers import start_postgres
from benchmarks.stored import WELLS, finish, register_found, register_run, seed, store_features
from oddwell.imaging.source import ImageSource
from oddwell.jobs import queue
from oddwell.jobs.worker import WORKER_ENVIRONMENT
from oddwell.ledger.database import Ledger, insert_rows
from oddwell.ledger.lookup import find_run
from oddwell.ledger.tables import Decision, Image, Label, Refit
from oddwell.plates.survey import FoundImage, Survey
from oddwell.results.export import export
from oddwell.settings import Settings
from oddwell.training.refit import request_refit
from tests.support.lab import ASSAY, drain, write_table

RUN = "large"
SITES = 4
CLAIMS = IMAGES_A_COMPOUND = 1000
LABELLED_SHARE = 10  # one known image in this many is labelled for the refit


def prepare(ledger, images):
    seed(ledger)
    write_map(ledger, RUN, images, SITES)


def write_map(ledger, name, images, sites):
    rows = [
        {"plate": f"plate{plate}", "well": well.name}
        | (
            {"compound": "DMSO", "dose (uM)": "", "role": "negcon"}
            if well.column in (0, 23)
            else {"compound": f"c{plate}-{well.column}-{well.row // 8}"}
            | {"dose (uM)": 3 ** (well.row % 8), "role": "sample"}
        )
        for plate in range(-(-images // (sites * len(WELLS))))
        for well in WELLS
    ]
    write_table(ledger.settings.home / f"{name}.csv", rows)


def registration(ledger, images):
    register_run(ledger, RUN, images, SITES)


def claiming(ledger, images):
    """A fixed number of jobs from the whole backlog, so its time should not grow."""
    with ledger.read() as session:
        waiting = queue.count_queued(session, CLAIMS)
    for _ in range(waiting):
        with ledger.write() as session:
            job = queue.claim(session, "benchmark", 60)
        with ledger.write() as session:
            queue.finish(session, job)


def fill_features(ledger, images, name=RUN, sites=SITES):
    """A quarter of the wells copy the new phenotype of the seed plate."""
    column = np.arange(images) // sites % 24
    store_features(ledger, name, np.where(np.isin(column, (0, 23)), 0, column % 4), np.ones(images))


def stored_run(ledger, name, images, sites=1):
    """The steps above in one, for other benchmarks."""
    write_map(ledger, name, images, sites)
    register_run(ledger, name, images, sites)
    fill_features(ledger, images, name, sites)
    finish(ledger, name)


def prepare_without_wells(ledger, images):
    seed(ledger)
    compounds = np.arange(images) % max(1, images // IMAGES_A_COMPOUND)
    found = Survey()
    for number, compound in enumerate(compounds):
        file = f"/images/{RUN}/{number}.tif"
        found.images.append(image := FoundImage(ImageSource.of(file), file))
        image.compound = f"c{compound}"
    register_found(ledger, RUN, found)
    store_features(ledger, RUN, compounds % 4, np.ones(images))


def rescoring(ledger, images):
    finish(ledger, RUN)


def grouping(ledger, images):
    drain(ledger)


def label(ledger, images):
    said = {"kind": "phenotype", "origin": "review", "action": "benchmark", "author": "benchmark"}
    with ledger.write() as session:
        run = find_run(session, RUN)
        said |= {"assay_id": run.assay_id, "created_at": run.created_at}
        known = (
            select(Image.id.label("image_id"), Image.digest)
            .add_columns(Decision.nearest_id.label("phenotype_id"))
            .join(Decision)
            .where(Image.run_id == run.id, Decision.outcome == "known")
            .where(Image.id % LABELLED_SHARE == 0)
        )
        insert_rows(session, Label, (said | row._asdict() for row in session.execute(known).all()))


def refit(ledger, images):
    from oddwell.jobs.worker import Worker

    refit_id = request_refit(ledger, ASSAY, "benchmark")
    Worker(ledger).take_job()
    with ledger.read() as session:
        fit = session.get_one(Refit, refit_id)
        assert fit.outcome in ("promoted", "waiting"), fit.reason


def export_images(ledger, images):
    assert export(ledger, RUN, "image", ledger.settings.home / "images.csv") == images


def export_compounds(ledger, images):
    export(ledger, RUN, "compound", ledger.settings.home / "compounds.csv")


def pages(ledger, images):
    """Each page from nothing cached, in a server that has loaded its code."""
    os.environ.update(ledger.settings.to_environment(), STREAMLIT_LOGGER_LEVEL="critical")
    import streamlit
    from streamlit.testing.v1 import AppTest

    seconds = {}
    for page in ("runs", "plates", "phenotypes", "compounds", "review", "models"):
        for _ in range(2):
            streamlit.cache_data.clear()
            streamlit.cache_resource.clear()
            script = f"from oddwell_dashboard.app import show; show({page!r})"
            app, began = AppTest.from_string(script, default_timeout=600), time.perf_counter()
            app.run()
            seconds[f"{page} page"] = time.perf_counter() - began
            assert not app.exception and not app.error, page
    return seconds


def measured(step, settings, images):
    ledger, began = Ledger(settings), time.perf_counter()
    parts = step(ledger, images) or {step.__name__.replace("_", " "): time.perf_counter() - began}
    return parts, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


STEPS = (prepare, registration, claiming, fill_features, rescoring, grouping, pages)
STEPS += (export_images, export_compounds, label, refit)
CAMPAIGN_STEPS = (
    campaign.prepare,
    campaign.export_csv,
    campaign.export_workbook,
    campaign.report,
    pages,
)
STEPS_WITHOUT_WELLS = (prepare_without_wells, rescoring, grouping, pages, export_compounds)
SET_UP = (prepare, registration, prepare_without_wells, fill_features, label, campaign.prepare)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--compounds", type=int)
    parser.add_argument("--without-wells", action="store_true")
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args()
    os.environ.update(WORKER_ENVIRONMENT)
    with ExitStack() as stack:
        url = start_postgres(stack).new_database() if options.postgres else None
        settings = Settings(Path(stack.enter_context(tempfile.TemporaryDirectory())), url)
        print("| Step | Seconds | Peak MB |\n| --- | --- | --- |")
        steps = STEPS_WITHOUT_WELLS if options.without_wells else STEPS
        for step in CAMPAIGN_STEPS if options.compounds else steps:
            parts, megabytes = apart(measured, step, settings, options.compounds or options.images)
            for name, seconds in parts.items() if step not in SET_UP else ():
                print(f"| {name} | {seconds:.1f} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
