"""Time and memory of everything but the pixels, on a ledger of any size.

    python -m benchmarks.scale --images 100000 [--postgres]

Images are registered as one run and given stored features: those of a few simulated
fields, mixed and jittered. Each step runs in a new process on one core, to show its own peak.
"""

import argparse
import os
import resource
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from sqlalchemy import delete, func, insert, literal, select, update

from benchmarks.baselines import apart
from benchmarks.servers import start_postgres
from oddwell.imaging.source import ImageSource
from oddwell.intake.register import register
from oddwell.jobs import queue, stages
from oddwell.jobs.worker import WORKER_ENVIRONMENT
from oddwell.ledger import features
from oddwell.ledger.database import Ledger, batches, insert_rows
from oddwell.ledger.lookup import find_assay, find_run
from oddwell.ledger.tables import Decision, Image, Job, Label, Measures, Refit, Run, StoredFeatures
from oddwell.plates.platemap import read_platemap
from oddwell.plates.survey import FoundImage, Survey
from oddwell.plates.wells import Well
from oddwell.results.export import export
from oddwell.screening import runs
from oddwell.settings import Settings
from oddwell.training.refit import request_refit
from oddwell.training.train import FitSettings, train
from tests.support.lab import ASSAY, TRAINED, drain, draw_pictures, screen, write_table

RUN = "large"
SITES = 4
WELLS = [Well(row, column) for row in range(16) for column in range(24)]
CLAIMS = 1000
LABELLED_SHARE = 10  # one known image in this many is labelled for the refit


def prepare(ledger, images):
    pictures = draw_pictures(ledger.settings.home / "pictures")
    train(ledger, pictures.labels, ASSAY, "benchmark", FitSettings(control=TRAINED[0]))
    drain(ledger)
    screen(ledger, pictures.plate, name="seed")
    rows = [
        {"plate": f"plate{plate}", "well": well.name}
        | (
            {"compound": "DMSO", "dose (uM)": "", "role": "negcon"}
            if well.column in (0, 23)
            else {"compound": f"c{plate}-{well.column}-{well.row // 8}"}
            | {"dose (uM)": 3 ** (well.row % 8), "role": "sample"}
        )
        for plate in range(-(-images // (SITES * len(WELLS))))
        for well in WELLS
    ]
    write_table(ledger.settings.home / "map.csv", rows)


def registration(ledger, images):
    found = Survey()
    for number in range(images):
        plate, place = divmod(number, SITES * len(WELLS))
        well, site = WELLS[place // SITES], place % SITES + 1
        file = f"/images/plate{plate}/plate{plate}_{well.name}_s{site}.tif"
        found.images.append(FoundImage(ImageSource.of(file), file, f"plate{plate}", well, site))
    platemap = read_platemap(ledger.settings.home / "map.csv")
    with ledger.write() as session:
        assay = find_assay(session, ASSAY)
        run = Run(assay_id=assay.id, name=RUN, purpose="screening", path="/images", notes=[])
        run.fingerprint, run.author, run.version_id = RUN, "benchmark", assay.active_version_id
        register(session, run, found, platemap)


def claiming(ledger, images):
    """A fixed number of jobs from the whole backlog, so its time should not grow."""
    with ledger.read() as session:
        waiting = queue.count_queued(session, CLAIMS)
    for _ in range(waiting):
        with ledger.write() as session:
            job = queue.claim(session, "benchmark", 60)
        with ledger.write() as session:
            queue.finish(session, job)


def fill_features(ledger, images):
    """A quarter of the wells copy the new phenotype of the seed plate."""
    random = np.random.default_rng(0)
    with ledger.write() as session:
        run = find_run(session, RUN)
        stages.stop(session, run, "cancelled")
        session.execute(delete(Job).where(Job.run_id == run.id))
        seed = (
            select(StoredFeatures).join(Image).where(Image.run_id == find_run(session, "seed").id)
        )
        seeds = session.scalars(seed.order_by(Image.file)).all()
        vectors = features.load_vectors(session, [s.id for s in seeds]).reshape(4, 12, -1)
        measures = {
            row.features_id: row._asdict() for row in session.execute(select(Measures.__table__))
        }
        first_image = session.scalar(select(func.min(Image.id)).where(Image.run_id == run.id))
        first_id = session.scalar(select(func.max(StoredFeatures.id))) + 1
    spread = vectors.std(axis=1).mean(axis=0)
    shared = {"network_id": seeds[0].network_id, "contrast": seeds[0].contrast}
    shared |= {"tile_count": 1, "tiles": seeds[0].tiles, "quality": seeds[0].quality}
    tiny = _tiny_jpeg()
    for numbers in map(np.array, batches(range(images), 5000)):
        column = numbers // SITES % 24
        kind = np.where(np.isin(column, (0, 23)), 0, column % 4)
        pairs = vectors[kind[:, None], random.integers(12, size=(len(numbers), 2))]
        jitter = 0.1 * spread * random.standard_normal((len(numbers), len(spread)), np.float32)
        rows = (
            shared
            | {
                "id": first_id + int(number),
                "digest": f"{number * 2654435761 % 2**32:08x}".ljust(32, "0"),
            }
            | {"vector": vector.astype(features.VECTOR).tobytes(), "thumbnail": tiny}
            for number, vector in zip(numbers, pairs.mean(axis=1) + jitter, strict=True)
        )
        with ledger.write() as session:
            insert_rows(session, StoredFeatures, rows)
            copied = (seeds[12 * k + int(n) % 12].id for n, k in zip(numbers, kind, strict=True))
            pairs = zip(numbers.tolist(), copied, strict=True)
            rows = (measures[id_] | {"features_id": first_id + number} for number, id_ in pairs)
            insert_rows(session, Measures, rows)
    with ledger.write() as session:
        own = Image.id - first_image + first_id
        digest = select(StoredFeatures.digest).where(StoredFeatures.id == own).scalar_subquery()
        linked = update(Image).values(features_id=own, digest=digest)
        session.execute(
            linked.where(Image.run_id == run.id), execution_options={"synchronize_session": False}
        )
    if ledger.engine.name == "postgresql":  # as autovacuum would have, over a real run's hours
        with ledger.engine.connect() as connection:
            connection.exec_driver_sql("VACUUM ANALYZE")


def _tiny_jpeg():
    from oddwell.imaging.thumbnails import make_thumbnail

    return make_thumbnail(np.arange(256, dtype=np.uint16).reshape(1, 16, 16)).jpeg


def rescoring(ledger, images):
    """Anchors, image and well decisions, answers and plate verdicts."""
    from oddwell.jobs.worker import Worker

    runs.resume(ledger, RUN)
    worker = Worker(ledger)
    while worker.take_job():
        with ledger.read() as session:
            if (state := find_run(session, RUN).state) != "running":
                break
    assert state == "finished", state


def grouping(ledger, images):
    drain(ledger)


def label(ledger, images):
    said = {"kind": "phenotype", "origin": "review", "action": "benchmark", "author": "benchmark"}
    with ledger.write() as session:
        run = find_run(session, RUN)
        said |= {"assay_id": run.assay_id, "created_at": run.created_at}
        known = (
            select(Image.id, Image.digest, Decision.nearest_id)
            .add_columns(
                *(literal(value, Label.__table__.c[name].type) for name, value in said.items())
            )
            .join(Decision)
            .where(Image.run_id == run.id, Decision.outcome == "known")
            .where(Image.id % LABELLED_SHARE == 0)
        )
        session.execute(
            insert(Label).from_select(["image_id", "digest", "phenotype_id", *said], known)
        )


def refit(ledger, images):
    from oddwell.jobs.worker import Worker

    refit_id = request_refit(ledger, ASSAY, "benchmark")
    Worker(ledger).take_job()
    with ledger.read() as session:
        assert session.get_one(Refit, refit_id).version_id, session.get_one(Refit, refit_id).reason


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
SET_UP = (prepare, fill_features, label)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args()
    os.environ.update(WORKER_ENVIRONMENT)
    with ExitStack() as stack:
        url = start_postgres(stack).new_database() if options.postgres else None
        settings = Settings(Path(stack.enter_context(tempfile.TemporaryDirectory())), url)
        print("| Step | Seconds | Peak MB |\n| --- | --- | --- |")
        for step in STEPS:
            parts, megabytes = apart(measured, step, settings, options.images)
            for name, seconds in parts.items() if step not in SET_UP else ():
                print(f"| {name} | {seconds:.1f} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
