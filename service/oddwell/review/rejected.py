"""Gathering the images of some runs that need review. Workers do this."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from sqlalchemy import Row, Select, bindparam, false, func, literal, select
from sqlalchemy.orm import Session

from oddwell.analysis.grouping import SAMPLE, sample
from oddwell.ledger import features
from oddwell.ledger.database import Ledger
from oddwell.ledger.lookup import read_rows
from oddwell.ledger.review_tables import ReviewEntry
from oddwell.ledger.tables import Assay, Decision, Image, PlateWell
from oddwell.results.runs import RunView
from oddwell.review.wells import only_well_is_novel
from oddwell.terms import REJECTIONS, Outcome

AT_ONCE = 1000
NONE = 0  # for a well, a compound or features

# An array of these takes 73 bytes an image, so a million fit where Python objects would not.
RECORD = np.dtype(
    [(name, "i8") for name in ("image_id", "features_id", "well_id", "compound")]
    + [("digest", "S32"), ("novelty", "f8"), ("is_novel", "?")]
)


def rejected_images(ledger: Ledger, runs: Sequence[RunView], assay: Assay) -> np.ndarray:
    """A RECORD for each image content, from the first of `runs` that holds it.

    What an older version rejected, or no version saw, is put to the active one. Before the first
    model, every usable image counts as novel. So do those of a novel well that has no novel image.
    """
    compounds: dict[str | None, int] = {None: NONE}
    active_id = assay.active_version_id
    parts = [np.empty(0, RECORD)]
    for run in runs:
        is_outdated = active_id is not None and active_id > (run.version_id or 0)
        if is_outdated:
            _anchor(ledger, run, assay)
        for page in _pages(ledger, run, assay.network_id or 0):
            calls = [(Outcome.NOVEL if i.by_well else i.outcome, i.novelty) for i in page]
            if active_id and is_outdated:
                again = _decided_again(ledger, run, active_id, [i for i in page if i.features_id])
                calls = [again.get(image.id, call) for image, call in zip(page, calls, strict=True)]
            records = [
                (
                    image.id,
                    image.features_id or NONE,
                    image.well_id or NONE,
                    compounds.setdefault(image.compound, len(compounds)),
                    image.digest,
                    novelty,
                    outcome == Outcome.NOVEL,
                )
                for image, (outcome, novelty) in zip(page, calls, strict=True)
                if outcome in REJECTIONS
            ]
            parts.append(np.array(records, RECORD))
    found = np.concatenate(parts)
    found = found[np.unique(found["digest"], return_index=True)[1]]
    if active_id is None and len(found):
        with ledger.read() as session:
            return found[_usable(session, assay, found["features_id"])]
    return found


def strays(ledger: Ledger, assay: Assay, most: int) -> np.ndarray:
    """A RECORD, without well or compound, for the latest novel images that are in no group."""
    latest = select(ReviewEntry.image_id, ReviewEntry.novelty).filter_by(
        assay_id=assay.id, outcome=Outcome.NOVEL, group_number=None
    )
    own = latest.order_by(ReviewEntry.image_id.desc()).limit(most).subquery().c
    query = select(Image.id, features.id_under(assay.network_id), Image.digest, own.novelty)
    rows = read_rows(ledger, query.where(Image.id == own.image_id).order_by(Image.id))
    return np.array(
        [(id_, read or NONE, NONE, NONE, *rest, True) for id_, read, *rest in rows], RECORD
    )


def _pages(ledger: Ledger, run: RunView, network_id: int) -> Iterator[Sequence[Row[Any]]]:
    """With features under the assay's network, for which an older run is read again."""
    query = _page_query(run.assay.id, run.version_id, network_id)
    for first, last in _id_ranges(ledger, run.id):
        place = {"run": run.id, "first": first, "last": last}
        if run.network_id != network_id:
            from oddwell.screening.rereading import read_again

            with ledger.read() as session:
                digests = [image.digest for image in session.execute(query, place)]
            read_again(ledger, run.assay.id, network_id, digests, all_or_none=False)
        with ledger.read() as session:
            page = session.execute(query, place).all()
        if page:
            yield page


def _id_ranges(ledger: Ledger, run_id: int) -> Iterator[tuple[int, int]]:
    """Of a run's images. Given only a limit, PostgreSQL would go through all the rest each time."""
    ids, last = select(Image.id).filter_by(run_id=run_id).order_by(Image.id).limit(AT_ONCE), 0
    while page := read_rows(ledger, ids.where(Image.id > last)):
        yield page[0].id, (last := page[-1].id)


@lru_cache(maxsize=64)  # building it takes far longer than a small run does to read
def _page_query(assay_id: int, version_id: int | None, network_id: int) -> Select[*tuple[Any, ...]]:
    compound = func.coalesce(PlateWell.compound, Image.compound)
    first, last = bindparam("first", type_=Image.id.type), bindparam("last", type_=Image.id.type)
    query = (
        select(Image.id, Image.plate_id, Image.digest, Image.well_id, Image.timepoint)
        .add_columns(compound.label("compound"), features.id_under(network_id))
        .outerjoin(PlateWell, PlateWell.id == Image.well_id)
        .where(Image.run_id == bindparam("run"), Image.id.between(first, last))
        .where(Image.digest.is_not(None))
        .order_by(Image.id)
    )
    if version_id is None:
        novel = literal(Outcome.NOVEL.value).label("outcome")
        query = query.add_columns(novel, literal(0.0).label("novelty"), false().label("by_well"))
    else:
        by_well = only_well_is_novel(assay_id)
        query = query.add_columns(Decision.outcome, Decision.novelty, by_well.label("by_well"))
        query = query.join(Decision, Decision.image_id == Image.id)
        query = query.where(
            Decision.version_id == version_id, Decision.image_id.between(first, last)
        )
        query = query.where(Decision.outcome.in_(REJECTIONS) | by_well)
    return query


def _anchor(ledger: Ledger, run: RunView, assay: Assay) -> None:
    from oddwell.screening.anchoring import anchor_unscored
    from oddwell.screening.rereading import read_solvent_again
    from oddwell.screening.scorer import load_scorer

    if (scorer := load_scorer(ledger, assay.active_version_id or 0)).anchored:
        read_solvent_again(ledger, assay.id, scorer.network_id, Image.run_id == run.id)
        anchor_unscored(ledger, run.id, scorer.version_id)


def _decided_again(
    ledger: Ledger, run: RunView, version_id: int, images: Sequence[Row[Any]]
) -> dict[int, tuple[str, float]]:
    """An image that is here for its well was accepted before. Only a new phenotype explains it."""
    from oddwell.screening.scorer import Unit, load_scorer

    names = run.assay.names
    old = {names[one["id"]] for one in run.version.phenotypes} if run.version else set()
    decisions = load_scorer(ledger, version_id).decide_images(ledger, [*map(Unit.of, images)])
    return {
        image.id: (made["outcome"], made["novelty"])
        for image, made in zip(images, decisions, strict=True)
        if not image.by_well
        or (made["outcome"] == Outcome.KNOWN and names.get(made["nearest_id"]) not in old)
    }


def _usable(session: Session, assay: Assay, features_ids: np.ndarray) -> np.ndarray:
    """A few images are judged beside some of those that are queued already."""
    from oddwell.imaging.quality import QualityLimits

    usual = set(sample(features_ids, SAMPLE).tolist())
    queued = select(features.id_under(assay.network_id)).join_from(ReviewEntry, Image)
    queued = queued.where(ReviewEntry.assay_id == assay.id).order_by(ReviewEntry.digest)
    usual |= set(filter(None, session.scalars(queued.limit(SAMPLE - len(usual)))))
    limits = QualityLimits.fit(features.load_quality(session, sorted(usual)))
    usable: list[bool] = []
    for start in range(0, len(features_ids), AT_ONCE):
        quality = features.load_quality(session, features_ids[start : start + AT_ONCE].tolist())
        usable += (fault is None for fault in limits.judge(quality))
    return np.array(usable)
