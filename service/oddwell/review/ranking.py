"""The order of a queue's groups, the most promising first."""

from collections import Counter

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from oddwell.analysis.grouping import Support, reproducibility
from oddwell.ledger.review_tables import ReviewEntry, ReviewGroup
from oddwell.review.queue import Queue
from oddwell.terms import Outcome

GROWTH_TO_RERANK = 0.05  # of a group, before its rank is worked out again


def rank_groups(session: Session, waiting: Queue, gained: Counter[int]) -> None:
    """By reproducibility, which novelty at most doubles, so one extreme well cannot come first."""
    groups = session.scalars(select(ReviewGroup).filter_by(assay_id=waiting.assay_id)).all()
    members = select(func.count(), func.avg(ReviewEntry.novelty))
    members = members.filter_by(assay_id=waiting.assay_id, outcome=Outcome.NOVEL)
    grown = []
    for group in (group for group in groups if gained[group.number]):
        group.room = (group.room or 0) - gained[group.number]
        if group.room < 0:
            size, novelty = session.execute(members.filter_by(group_number=group.number)).one()
            group.room, group.novelty = int(GROWTH_TO_RERANK * size), novelty
            grown.append((group, novelty))
    novelties = sorted(group.novelty for group in groups if group.novelty is not None)
    for group, novelty in grown:
        query = waiting.support_query(group.number)
        if support := [Support(*row) for row in session.execute(query)]:
            novelty_rank = novelties.index(novelty) / len(novelties)
            group.priority = (1 + reproducibility(support)) * (1 + novelty_rank)
