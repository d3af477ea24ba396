"""Choosing which model version an assay uses. Runs already submitted keep theirs."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from oddwell.errors import ConflictError
from oddwell.ledger.database import Ledger
from oddwell.ledger.lookup import find_assay, find_version, lock_assay
from oddwell.ledger.tables import Assay, ModelVersion, Promotion, Run
from oddwell.review.regroup import request_grouping
from oddwell.terms import Purpose


def promote(ledger: Ledger, assay_name: str, number: int, author: str) -> None:
    """Make a version the active one. A pin moves with it."""
    with ledger.write() as session:
        assay = lock_assay(session, find_assay(session, assay_name).id)
        activate(session, assay, find_version(session, assay.id, number).id, author)


def roll_back(ledger: Ledger, assay_name: str, author: str) -> int:
    """Undo the newest promotion that still stands, and give the number of the version restored."""
    with ledger.write() as session:
        assay = lock_assay(session, find_assay(session, assay_name).id)
        in_force: list[int] = []
        for event in history(session, assay.id):
            if event.action == "promote":
                in_force.append(event.version_id)
            elif event.action == "roll back":
                in_force.pop()
        if len(in_force) < 2:
            raise ConflictError(f"Assay {assay.name!r} has no earlier version to go back to.")
        activate(session, assay, in_force[-2], author, "roll back")
        return session.get_one(ModelVersion, in_force[-2]).number


def set_pinned(ledger: Ledger, assay_name: str, pinned: bool, author: str) -> None:
    """While an assay is pinned, new versions are made but wait for a person."""
    with ledger.write() as session:
        assay = lock_assay(session, find_assay(session, assay_name).id)
        if assay.active_version_id is None:
            raise ConflictError(f"Assay {assay.name!r} has no model to pin.")
        if assay.pinned != pinned:
            assay.pinned = pinned
            _record(session, assay, "pin" if pinned else "unpin", author)


def activate(
    session: Session, assay: Assay, version_id: int, author: str, action: str = "promote"
) -> None:
    if assay.active_version_id != version_id:
        assay.active_version_id = version_id
        assay.network_id = session.get_one(ModelVersion, version_id).network_id
        _record(session, assay, action, author)
        if session.scalar(select(Run.id).filter_by(assay_id=assay.id, purpose=Purpose.SCREENING)):
            request_grouping(session, assay.id)  # what this version knows leaves the review queue


def history(session: Session, assay_id: int) -> list[Promotion]:
    """Oldest first."""
    query = select(Promotion).where(Promotion.assay_id == assay_id).order_by(Promotion.id)
    return list(session.scalars(query))


def _record(session: Session, assay: Assay, action: str, author: str) -> None:
    version_id = assay.active_version_id
    session.add(Promotion(assay_id=assay.id, version_id=version_id, action=action, author=author))
