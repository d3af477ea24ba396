"""The main job: read a few images and decide on each."""

import os
from pathlib import Path

import numpy as np
from sqlalchemy import select, update

from oddwell.features.extractor import Extractor
from oddwell.imaging.source import ImageSource
from oddwell.jobs import queue
from oddwell.ledger import features
from oddwell.ledger.database import Ledger, upsert
from oddwell.ledger.lookup import lock_run
from oddwell.ledger.tables import Decision, Image, Run
from oddwell.screening import shares
from oddwell.screening.networks import load_extractor
from oddwell.screening.reader import Reading, read_images
from oddwell.terms import JobKind

FATAL_CRASHES = 3  # workers that one image may take down before it is blamed
MOST_DOUBTS = 2  # times a file is looked for again while the files beside it can be read


def screen_images(ledger: Ledger, job: queue.Claim) -> None:
    with ledger.read() as session:
        run = session.get_one(Run, job.run_id)
        query = select(Image.id, Image.plate_id, Image.digest, Image.problem, Image.source)
        query = query.add_columns(Image.well_id, Image.timepoint, features.id_under(run.network_id))
        images = session.execute(query.where(Image.id.in_(job.payload["images"]))).all()
    unread = {
        image.id: ImageSource.from_json(image.source)
        for image in images
        if image.features_id is None and image.problem is None
    }
    if job.crashes and unread and len(images) > 1:
        return _split(ledger, job)
    reading = _read(ledger, job, run, unread) if unread else Reading()
    doubts = _blame_lost_files(ledger, run, reading, unread, job.payload.get("doubts", 0))
    first = {image.id for image in images if image.id in unread and image.digest is None}
    for image in images:
        if image.digest and reading.digests.get(image.id, image.digest) != image.digest:
            reading.features.pop(image.id, None)
            reading.problems[image.id] = "its file has changed since the run was first read"
    # Not before now: scikit-learn would double the time that each crash costs.
    from oddwell.screening.scorer import Unit, load_scorer

    scorer = load_scorer(ledger, run.version_id) if run.version_id else None
    units = [
        Unit.of(image)._replace(
            features_id=reading.features.get(image.id, image.features_id),
            problem=reading.problems.get(image.id, image.problem),
        )
        for image in images
        if image.id not in reading.unreached
    ]
    decisions = scorer.decide_images(ledger, units) if scorer and job.kind == JobKind.SCREEN else []
    with ledger.write() as session:
        if reading.unreached:
            id_, error = next(iter(reading.unreached.items()))
            note = f"{_culprit(unread[id_], error)} cannot be read: {error.strerror or error}."
            queue.delay(session, job, note, {"images": list(reading.unreached), "doubts": doubts})
        else:
            queue.finish(session, job)
        # A failure to read an image again is an error of this version alone.
        if read := [unit for unit in units if unit.id in first]:
            rows = [
                {"id": u.id, "features_id": u.features_id, "problem": u.problem}
                | {"digest": u.features_id and reading.digests[u.id]}
                for u in read
            ]
            session.execute(update(Image), rows)
        if decisions:
            rows = [decision | {"run_id": run.id} for decision in decisions]
            session.execute(upsert(session, Decision).on_conflict_do_nothing(), rows)
    return None


def _split(ledger: Ledger, job: queue.Claim) -> None:
    """A worker died on this job. Apart, its images cannot hold each other up."""
    assert job.run_id is not None
    with ledger.write() as session:
        lock_run(session, job.run_id)  # or a cancellation under way would miss the new jobs
        queue.finish(session, job)
        singles = ({"images": [id_]} for id_ in job.payload["images"])
        queue.enqueue(session, job.kind, singles, assay_id=job.assay_id, run_id=job.run_id)


def _read(ledger: Ledger, job: queue.Claim, run: Run, sources: dict[int, ImageSource]) -> Reading:
    network_id = run.network_id or 0
    extractor, stall = load_extractor(ledger, network_id), ledger.settings.stall_seconds
    # Asking first tells a share that hangs, which only delays, from a decoder that does.
    answers = shares.measure(sources, run.image_roots, stall)
    sizes = {id_: size for id_, size in answers.items() if isinstance(size, int)}
    reached = {id_: sources[id_] for id_ in sizes}
    if not reached:
        reading = Reading()
    elif job.crashes < FATAL_CRASHES:
        patience = stall * 2**job.crashes  # it may only be slow
        reading = read_images(ledger, extractor, network_id, reached, sizes, patience)
    else:
        _try_network(extractor)
        problem = f"reading it crashed or hung a worker {job.crashes} times"
        reading = Reading(problems=dict.fromkeys(reached, problem))
    reading.unreached |= {i: error for i, error in answers.items() if isinstance(error, OSError)}
    return reading


def _try_network(extractor: Extractor) -> None:
    """If it is the network that kills workers, die here too and leave the image unblamed."""
    preprocessing = extractor.network.preprocessing
    shape = (len(preprocessing.channels), preprocessing.tiling.height, preprocessing.tiling.width)
    extractor.extract([extractor.prepare(np.zeros(shape, np.uint8))])


def _blame_lost_files(
    ledger: Ledger, run: Run, reading: Reading, sources: dict[int, ImageSource], doubts: int
) -> int:
    """Make errors of files that stay out of reach on storage that works. Give the new doubts."""
    paths = {id_: _culprit(sources[id_], error) for id_, error in reading.unreached.items()}
    if not paths or not shares.are_lost(paths, Path(run.path), ledger.settings.stall_seconds):
        return 0
    if doubts >= MOST_DOUBTS:
        for id_, error in reading.unreached.items():
            reading.problems[id_] = f"{paths[id_].name} cannot be read: {error.strerror or error}"
        reading.unreached.clear()
    return doubts + 1


def _culprit(source: ImageSource, error: OSError) -> Path:
    return Path(os.fsdecode(error.filename or source.files[0]))
