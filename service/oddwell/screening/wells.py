"""Deciding a plate's wells from the decisions on their images."""

from collections import defaultdict
from typing import Any

import numpy as np
from sqlalchemy import Row, select

from oddwell.jobs import queue
from oddwell.ledger import features
from oddwell.ledger.database import Ledger, batches, upsert
from oddwell.ledger.tables import Decision, Image, Run, WellDecision
from oddwell.screening.scorer import Scorer, Unit, load_scorer, no_call
from oddwell.terms import FAILED, Outcome

WELLS_AT_ONCE = 128

Wells = dict[int, list[Row[Any]]]  # the decided images of each well, at one time point


def decide_plate(ledger: Ledger, job: queue.Claim) -> None:
    with ledger.read() as session:
        run = session.get_one(Run, job.run_id)
        by_time: dict[int, Wells] = defaultdict(lambda: defaultdict(list))
        for image in session.execute(
            select(Image.id, Image.plate_id, Image.well_id, Image.timepoint)
            .add_columns(features.id_under(run.network_id), Decision.outcome, Decision.reason)
            .join(
                Decision, (Decision.image_id == Image.id) & (Decision.version_id == run.version_id)
            )
            .where(Image.plate_id == job.payload["plate"], Image.well_id.is_not(None))
            .order_by(Image.id)
        ):
            by_time[image.timepoint][image.well_id].append(image)
    scorer = load_scorer(ledger, run.version_id)
    rows = [
        verdict
        | {"well_id": well_id, "version_id": run.version_id, "timepoint": timepoint}
        | {"images": len(_usable(wells[well_id]))}
        for timepoint, wells in by_time.items()
        for well_id, verdict in _decide_wells(ledger, scorer, wells).items()
    ]
    with ledger.write() as session:
        queue.finish(session, job)
        if rows:
            session.execute(upsert(session, WellDecision).on_conflict_do_nothing(), rows)


def _usable(images: list[Row[Any]]) -> list[Unit]:
    return [Unit.of(image) for image in images if image.outcome not in FAILED]


def _decide_wells(ledger: Ledger, scorer: Scorer, wells: Wells) -> dict[int, dict[str, Any]]:
    verdicts = {}
    for well_id, images in wells.items():
        telling = max(images, key=lambda image: image.outcome == Outcome.UNUSABLE)
        verdicts[well_id] = no_call(telling.outcome, telling.reason)  # unless some are usable
    for batch in batches(wells.values(), WELLS_AT_ONCE):
        usable = [unit for images in batch for unit in _usable(images)]
        for model, units, X in scorer.inputs(ledger, usable):
            names, decisions = model.decide_wells(X, np.array([str(u.well_id) for u in units]))
            verdicts |= dict(zip(map(int, names), scorer.verdicts(decisions), strict=True))
    return verdicts
