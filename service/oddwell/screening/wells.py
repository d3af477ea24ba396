"""Deciding a plate's wells from the decisions on their images."""

from collections import defaultdict
from typing import Any

import numpy as np
from sqlalchemy import Row, select
from sqlalchemy.orm import Session

from oddwell.jobs import queue
from oddwell.ledger import features
from oddwell.ledger.database import Ledger, batches, upsert
from oddwell.ledger.exclusions import why_excluded
from oddwell.ledger.lookup import read_rows
from oddwell.ledger.tables import Decision, Image, Run, WellDecision
from oddwell.screening.scorer import Scorer, Unit, load_scorer, no_call
from oddwell.terms import FAILED, Outcome

WELLS_AT_ONCE = 128

Rows = list[dict[str, Any]]
Wells = dict[int, list[Row[Any]]]  # the decided images of each well, at one time point


def decide_plate(ledger: Ledger, job: queue.Claim) -> None:
    with ledger.read() as session:
        run = session.get_one(Run, job.run_id)
    rows = well_decisions(ledger, run.assay_id, run.version_id or 0, job.payload["plate"])
    with ledger.write() as session:
        queue.finish(session, job)
        store_well_decisions(session, rows)


def well_decisions(ledger: Ledger, assay_id: int, version_id: int, plate_id: int) -> Rows:
    scorer, by_time = load_scorer(ledger, version_id), defaultdict[int, Wells](dict)
    for image in read_rows(
        ledger,
        select(Image.id, Image.plate_id, Image.well_id, Image.timepoint)
        .add_columns(features.id_under(scorer.network_id), Decision.outcome, Decision.reason)
        .add_columns(why_excluded(assay_id).label("excluded"))
        .join(Decision, (Decision.image_id == Image.id) & (Decision.version_id == version_id))
        .where(Image.plate_id == plate_id, Image.well_id.is_not(None))
        .order_by(Image.id),
    ):
        by_time[image.timepoint].setdefault(image.well_id, []).append(image)
    return [
        verdict
        | {"well_id": well_id, "version_id": version_id, "timepoint": timepoint}
        | {"images": len(_usable(wells[well_id]))}
        for timepoint, wells in by_time.items()
        for well_id, verdict in _decide_wells(ledger, scorer, wells).items()
    ]


def store_well_decisions(session: Session, rows: Rows) -> None:
    """In place of any that rested on other images, since an exclusion was made or taken back."""
    if rows:
        insert, key = upsert(session, WellDecision), ("well_id", "version_id", "timepoint")
        changes = {name: insert.excluded[name] for name in rows[0] if name not in key}
        session.execute(insert.on_conflict_do_update(index_elements=key, set_=changes), rows)


def _usable(images: list[Row[Any]]) -> list[Unit]:
    return [Unit.of(image) for image in images if not (image.outcome in FAILED or image.excluded)]


def _decide_wells(ledger: Ledger, scorer: Scorer, wells: Wells) -> dict[int, dict[str, Any]]:
    verdicts = {}
    for well_id, images in wells.items():
        worst = max(images, key=lambda i: (not i.excluded, i.outcome == Outcome.UNUSABLE))
        outcome = Outcome.UNUSABLE if worst.excluded else worst.outcome
        verdicts[well_id] = no_call(outcome, worst.excluded or worst.reason)  # unless some count
    for batch in batches(wells.values(), WELLS_AT_ONCE):
        usable = [unit for images in batch for unit in _usable(images)]
        for model, units, X in scorer.inputs(ledger, usable):
            names, decisions = model.decide_wells(X, np.array([str(u.well_id) for u in units]))
            verdicts |= dict(zip(map(int, names), scorer.verdicts(decisions), strict=True))
    return verdicts
