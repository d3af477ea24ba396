"""Deciding a plate's wells from the decisions on their images."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from oddwell.jobs import queue
from oddwell.ledger.database import Ledger, upsert
from oddwell.ledger.exclusions import why_excluded
from oddwell.ledger.lookup import read_rows
from oddwell.ledger.tables import Decision, Image, Run, WellDecision
from oddwell.screening.scorer import load_scorer, no_call
from oddwell.terms import FAILED, Outcome

Rows = list[dict[str, Any]]


class Failure(NamedTuple):
    """An image that does not count towards its well."""

    excluded: str | None
    outcome: str
    reason: str | None


def decide_plate(ledger: Ledger, job: queue.Claim) -> None:
    with ledger.read() as session:
        run = session.get_one(Run, job.run_id)
    rows = well_decisions(ledger, run.assay_id, run.version_id or 0, job.payload["plate"])
    with ledger.write() as session:
        queue.finish(session, job)
        store_well_decisions(session, rows)


def well_decisions(ledger: Ledger, assay_id: int, version_id: int, plate_id: int) -> Rows:
    call = (Decision.outcome, Decision.nearest_id, Decision.runner_up_id)
    query = select(Image.timepoint, why_excluded(assay_id), Decision.reason, Image.well_id, *call)
    query = query.add_columns(Decision.novelty, Decision.p_value).select_from(Image)
    query = query.join(
        Decision, (Decision.image_id == Image.id) & (Decision.version_id == version_id)
    )
    query = query.where(Image.plate_id == plate_id, Image.well_id.is_not(None)).order_by(Image.id)
    usable, unusable = defaultdict(list), defaultdict(list)
    for timepoint, excluded, reason, *image in read_rows(ledger, query):
        well_id, outcome = image[:2]
        if excluded or outcome in FAILED:
            unusable[timepoint, well_id].append(Failure(excluded, outcome, reason))
        else:
            usable[timepoint].append(image)
    verdicts = {key: _no_call(failures) for key, failures in unusable.items()}  # unless some count
    for timepoint, images in usable.items():
        counts = Counter(image[0] for image in images)
        called = load_scorer(ledger, version_id).decide_wells(ledger, plate_id, timepoint, images)
        verdicts |= {(timepoint, id_): own | {"images": counts[id_]} for id_, own in called.items()}
    return [
        verdict | {"well_id": well_id, "version_id": version_id, "timepoint": timepoint}
        for (timepoint, well_id), verdict in verdicts.items()
    ]


def store_well_decisions(session: Session, rows: Rows) -> None:
    """In place of any that rested on other images, since an exclusion was made or taken back."""
    if rows:
        insert, key = upsert(session, WellDecision), ("well_id", "version_id", "timepoint")
        changes = {name: insert.excluded[name] for name in rows[0] if name not in key}
        session.execute(insert.on_conflict_do_update(index_elements=key, set_=changes), rows)


def _no_call(images: list[Failure]) -> dict[str, Any]:
    worst = max(images, key=lambda i: (not i.excluded, i.outcome == Outcome.UNUSABLE))
    outcome = Outcome.UNUSABLE if worst.excluded else worst.outcome
    return no_call(outcome, worst.excluded or worst.reason) | {"images": 0}
