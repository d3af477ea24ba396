"""What has come since a queue was grouped, found without reading the runs that came before."""

from datetime import datetime
from typing import NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, func, select, true
from sqlalchemy.orm import Session

from oddwell.ledger.database import Ledger, batches
from oddwell.ledger.review_tables import Grouping, ReviewEntry
from oddwell.ledger.tables import Assay, Run
from oddwell.results.runs import runs_where
from oddwell.review.rejected import AT_ONCE, rejected_images
from oddwell.terms import Purpose, RunState


class History(NamedTuple):
    """An assay's screening runs that have stopped."""

    runs: int
    finished_until: datetime | None
    stamp: list[int]  # changes whenever the decisions of any may have
    earlier_stamp: list[int]  # the same, of those that the last grouping should have seen


def stopped_runs(assay_id: int) -> ColumnElement[bool]:
    own = (Run.assay_id == assay_id) & (Run.purpose == Purpose.SCREENING)
    return own & (Run.state != RunState.RUNNING) & Run.deleted_at.is_(None)


def read_history(session: Session, assay_id: int, before: Grouping | None) -> History:
    """A run that is rescored finishes again, and so leaves the earlier ones."""
    sums = (func.count(), func.count(Run.finished_at), func.sum(Run.id), func.sum(Run.version_id))
    earlier = (one.filter(~_is_later(before)) for one in sums)
    query = select(func.max(Run.finished_at), *sums, *earlier).where(stopped_runs(assay_id))
    finished_until, *found = session.execute(query).one()
    numbers = [int(number or 0) for number in found]
    return History(numbers[0], finished_until, numbers[: len(sums)], numbers[len(sums) :])


def additions(
    ledger: Ledger, before: Grouping, history: History, assay: Assay
) -> np.ndarray | None:
    """The images of new runs, if they are few and nothing else has changed."""
    is_same = (before.runs, before.version_id) == (history.earlier_stamp, assay.active_version_id)
    if not (before.room and is_same):
        return None
    later = runs_where(ledger, stopped_runs(assay.id), _is_later(before))
    images = rejected_images(ledger, later, assay)
    queued = select(ReviewEntry.digest).filter_by(assay_id=before.assay_id)
    with ledger.read() as session:
        repeats = [
            digest
            for part in batches(map(bytes.decode, images["digest"]), AT_ONCE)
            for digest in session.scalars(queued.where(ReviewEntry.digest.in_(part)))
        ]
    images = images[~np.isin(images["digest"], np.array(repeats, "S32"))]
    return images if len(images) <= (before.room if before.space else 0) else None


def _is_later(before: Grouping | None) -> ColumnElement[bool]:
    until = before.finished_until if before else None
    return Run.finished_at.is_not(None) & (Run.finished_at > until if until else true())
