"""The job that builds an assay's review queue: its images, their groups and their order."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import delete, select
from sqlalchemy.orm import Session, undefer

from oddwell.analysis import grouping
from oddwell.analysis.grouping import NO_GROUP, Groups, Space
from oddwell.jobs import queue
from oddwell.ledger import features
from oddwell.ledger.database import Ledger, batches, insert_rows, upsert
from oddwell.ledger.labels import is_current
from oddwell.ledger.lookup import lock_assay
from oddwell.ledger.review_tables import Grouping, ReviewEntry, ReviewGroup
from oddwell.ledger.tables import Assay, Job, Label
from oddwell.results.runs import runs_where
from oddwell.review.additions import additions, read_history, stopped_runs
from oddwell.review.known import known_examples
from oddwell.review.queue import Queue
from oddwell.review.ranking import rank_groups
from oddwell.review.regroup import request_grouping
from oddwell.review.rejected import AT_ONCE, NONE, rejected_images, strays
from oddwell.terms import JobKind, JobState, LabelKind, Outcome

KNOWN_IMAGES = 400
LARGE_QUEUE, MANY_RUNS = 3000, 20  # with no more images and runs, all is grouped afresh every time
GROWTH = 0.25  # of a larger queue, before it is
STRAYS = 200


@dataclass(frozen=True)
class Batch:
    """Images to add to the queue, each with its group and its place on the map."""

    images: np.ndarray
    groups: Groups
    plane: np.ndarray
    places: np.ndarray
    first_new_group: int


def group_for_review(ledger: Ledger, job: queue.Claim) -> None:
    assay_id = job.assay_id
    with ledger.read() as session:
        assay = session.get_one(Assay, assay_id)
        active_id = assay.active_version_id
        before = session.get(Grouping, assay_id, options=[undefer(Grouping.space)])
        history = read_history(session, assay_id, before)
    revision = before.revision if before else 0
    after = Grouping(assay_id=assay_id, revision=revision + 1, version_id=active_id)
    after.runs, after.finished_until = history.stamp, history.finished_until
    # A job without a run comes from a person or a new version, and starts afresh.
    added = additions(ledger, before, history, assay) if before and job.run_id else None
    if added is None:
        images = rejected_images(ledger, runs_where(ledger, stopped_runs(assay_id)), assay)
    else:  # a rare look may come an image at a time, so the latest strays get another chance
        images = np.concatenate([added, strays(ledger, assay, STRAYS if len(added) else 0)])
    with ledger.read() as session:
        labelled = _are_labelled(session, assay_id, images["digest"])
        to_group = images["is_novel"] & ~labelled & (images["features_id"] != NONE)
        if before and added is not None:
            after.space, after.landmarks = before.space, before.landmarks
            after.room, centres = before.room - len(added), _centres(session, assay_id)
        else:
            after.space, after.landmarks = _fit(session, images, to_group, active_id)
            is_large = len(images) > LARGE_QUEUE or history.runs > MANY_RUNS
            after.room, centres = 1 + int(GROWTH * len(images)) if is_large else 0, []
        batch = _place(session, after, images, to_group, centres)
    with ledger.write() as session:
        lock_assay(session, assay_id)
        queue.finish(session, job)
        stored = session.scalar(select(Grouping.revision).filter_by(assay_id=assay_id)) or 0
        if stored == revision:
            _store(session, after, batch, afresh=added is None)
            if batch:
                gained = Counter(batch.groups.member_of.tolist())
                rank_groups(session, Queue(ledger, assay_id), gained)
        else:  # another job overtook this one, and either may have seen the newer runs
            request_grouping(session, assay_id, job.run_id)


def _store(session: Session, made: Grouping, batch: Batch | None, *, afresh: bool) -> None:
    session.merge(made)
    session.execute(
        delete(Job).filter_by(state=JobState.FAILED, kind=JobKind.GROUP, assay_id=made.assay_id)
    )
    for table in (ReviewEntry, ReviewGroup) if afresh else ():
        session.execute(delete(table).filter_by(assay_id=made.assay_id))
    if batch:
        insert = upsert(session, ReviewEntry)
        placed = {name: insert.excluded[name] for name in ("group_number", "priority")}
        insert = insert.on_conflict_do_update(  # a stray has found a group
            index_elements=["assay_id", "digest"],
            set_=placed,
            where=placed["group_number"].is_not(None),
        )
        for entries in batches(_entries(made.assay_id, batch), AT_ONCE):
            session.execute(insert, entries)
        insert_rows(session, ReviewGroup, _new_groups(made.assay_id, batch))


def _are_labelled(session: Session, assay_id: int, digests: np.ndarray) -> np.ndarray:
    query = select(Label.digest).where(is_current(assay_id), Label.kind != LabelKind.CLEARED)
    labelled = [
        digest
        for part in batches(map(bytes.decode, digests), AT_ONCE)
        for digest in session.scalars(query.where(Label.digest.in_(part)))
    ]
    return np.isin(digests, np.array(labelled, "S32"))


def _centres(session: Session, assay_id: int) -> list[np.ndarray]:
    query = select(ReviewGroup.centre).filter_by(assay_id=assay_id).order_by(ReviewGroup.number)
    return [np.frombuffer(centre, features.VECTOR) for centre in session.scalars(query)]


def _fit(
    session: Session, images: np.ndarray, to_group: np.ndarray, version_id: int | None
) -> tuple[bytes | None, list[Any]]:
    """The space, and where the known phenotypes lie on its map."""
    if not len(images):
        return None, []
    ids = images["features_id"][to_group if to_group.any() else images["features_id"] != NONE]
    known = known_examples(session, version_id, KNOWN_IMAGES) if version_id else []
    drawn = grouping.sample(ids, grouping.SAMPLE).tolist() or [one.features_id for one in known]
    vectors = features.load_vectors(session, [example.features_id for example in known])
    phenotypes = [example.phenotype_id for example in known]
    space = Space.fit(features.load_vectors(session, drawn), vectors, np.array(phenotypes))
    places = (space.points(vectors) @ space.plane).tolist() if known else []
    landmarks = [
        [id_, round(x, 3), round(y, 3)] for id_, (x, y) in zip(phenotypes, places, strict=True)
    ]
    return space.to_bytes(), landmarks


def _place(
    session: Session,
    made: Grouping,
    images: np.ndarray,
    to_group: np.ndarray,
    centres: list[np.ndarray],
) -> Batch | None:
    if made.space is None:
        return None
    space = Space.from_bytes(made.space)
    ids, points = images["features_id"], np.zeros((len(images), len(space.plane)), np.float32)
    for part in map(list, batches(np.flatnonzero(ids != NONE), AT_ONCE)):
        points[part] = space.points(features.load_vectors(session, ids[part].tolist()))
    earlier = np.array(centres, np.float32).reshape(-1, len(space.plane))
    groups = grouping.find_groups(points, earlier, to_group, by_gaps=made.version_id is None)
    groups.member_of[~images["is_novel"] | (ids == NONE)] = NO_GROUP
    return Batch(images, groups, space.plane, points @ space.plane, len(centres))


def _entries(assay_id: int, batch: Batch) -> Iterator[dict[str, Any]]:
    images, groups = batch.images, batch.groups
    # An image in no group ranks higher when more images of its well and compound are rejected.
    repeats = sum(np.log2(_count_sharing(images[unit])) for unit in ("well_id", "compound"))
    novelty_rank = images["novelty"].argsort().argsort() / max(len(images), 1)
    priority = np.where(groups.member_of == NO_GROUP, repeats + novelty_rank, groups.likeness)
    for image, number, rank, (x, y) in zip(
        images, groups.member_of, priority, batch.places, strict=True
    ):
        yield {
            "assay_id": assay_id,
            "digest": image["digest"].decode(),
            "image_id": int(image["image_id"]),
            "outcome": Outcome.NOVEL if image["is_novel"] else Outcome.AMBIGUOUS,
            "group_number": None if number == NO_GROUP else int(number),
            "priority": float(rank),
            "novelty": float(image["novelty"]),
            "x": None if image["features_id"] == NONE else float(x),
            "y": None if image["features_id"] == NONE else float(y),
        }


def _count_sharing(units: np.ndarray) -> np.ndarray:
    """For each image, how many of the images share its well or compound."""
    _, unit, counts = np.unique(units, return_inverse=True, return_counts=True)
    return np.where(units == NONE, 1, counts[unit])


def _new_groups(assay_id: int, batch: Batch) -> Iterator[dict[str, Any]]:
    centres, member_of, likeness = batch.groups
    for number in range(batch.first_new_group, len(centres)):
        members = np.flatnonzero(member_of == number)
        x, y = (centres[number] @ batch.plane).tolist()
        yield {
            "assay_id": assay_id,
            "number": number,
            "image_id": int(batch.images["image_id"][members[likeness[members].argmax()]]),
            "priority": 0.0,
            "x": x,
            "y": y,
            "centre": centres[number].astype(features.VECTOR).tobytes(),
        }
