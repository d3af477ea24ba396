"""The main job: read a few images and decide on each."""

import errno
import os
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import select, update

from oddwell.errors import OddwellError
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
# How many stall limits a missing folder is waited for: by default ten minutes, and a day.
PATIENCE_IF_REMOVED, PATIENCE_IF_UNMOUNTED = 10, 1440
SHORT_PAUSES = 5  # a delayed job's first pauses, which come to less than a lease


def screen_images(ledger: Ledger, job: queue.Claim) -> None:
    with ledger.read() as session:
        run = session.get_one(Run, job.run_id)
        query = select(Image.id, Image.plate_id, Image.digest, Image.problem, Image.source)
        query = query.add_columns(Image.well_id, Image.timepoint, features.id_under(run.network_id))
        images = session.execute(query.where(Image.id.in_(job.payload["images"]))).all()
    unread = {
        image.id: _source(image.source, image.digest)
        for image in images
        if image.features_id is None and image.problem is None
    }
    if job.crashes and unread and len(images) > 1:
        return _split(ledger, job)
    reading = _read(ledger, job, run, unread) if unread else Reading()
    doubts = _blame_lost_files(ledger, run, reading, unread, job.payload.get("doubts", 0))
    absences = _give_up_on_folder(ledger, run, reading, unread, job.payload.get("absences", 0))
    first = {image.id for image in images if image.id in unread and image.digest is None}
    for image in images:
        if image.digest and reading.digests.get(image.id, image.digest) != image.digest:
            reading.features.pop(image.id, None)
            reading.problems[image.id] = "its file has changed since the run was first read"
    # Not before now: another method's scikit-learn would double the time that each crash costs.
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
            rest = {"images": list(reading.unreached), "doubts": doubts, "absences": absences}
            queue.delay(session, job, note, rest)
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


def _source(stored: list[Any], digest: str | None) -> ImageSource:
    """An image that has been read is known by its content, so its files may be touched."""
    source = ImageSource.from_json(stored)
    return source.without_states() if digest else source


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
        _blame(reading, paths)
    return doubts + 1


def _give_up_on_folder(
    ledger: Ledger, run: Run, reading: Reading, sources: dict[int, ImageSource], absences: int
) -> int:
    """End the wait for a folder that stays missing. Give the new count of tries that missed it.

    Tries are counted, not hours, or a laptop would give up as it woke.
    """
    missing = {
        id_: _culprit(sources[id_], error)
        for id_, error in reading.unreached.items()
        if error.errno in (errno.ENOENT, errno.ENOTDIR)
    }
    if not missing:
        return 0
    stall, path = ledger.settings.stall_seconds, next(iter(missing.values()))
    waited = (absences - SHORT_PAUSES) * ledger.settings.lease_seconds / stall
    if waited >= PATIENCE_IF_REMOVED:
        absence = shares.examine_absence(path, Path(run.path), run.created_at, stall)
        if absence and (absence.was_removed or waited >= PATIENCE_IF_UNMOUNTED):
            if not absence.is_partial:
                raise OddwellError(
                    f"The images in {path.parent} are gone: the folder was deleted or moved, "
                    "or its share has not come back. Put them back, then resume the run."
                )
            _blame(reading, missing)
    return absences + 1


def _blame(reading: Reading, paths: dict[int, Path]) -> None:
    for id_, path in paths.items():
        error = reading.unreached.pop(id_)
        reading.problems[id_] = f"{path.name} cannot be read: {error.strerror or error}"


def _culprit(source: ImageSource, error: OSError) -> Path:
    return Path(os.fsdecode(error.filename or source.files[0]))
