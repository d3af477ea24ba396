"""Deciding a plate's wells from their pooled images, and judging the plate by its controls."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import Row, select
from sqlalchemy.orm import Session

from oddwell.analysis.controls import WellCall, judge_plate
from oddwell.jobs import queue
from oddwell.ledger import features
from oddwell.ledger.database import Ledger, batches, upsert
from oddwell.ledger.labels import find_phenotype, phenotype_names
from oddwell.ledger.tables import (
    Decision,
    Image,
    ModelVersion,
    PlateResult,
    PlateWell,
    Run,
    WellDecision,
)
from oddwell.screening.scorer import Scorer, load_scorer, no_call
from oddwell.terms import FAILED, Outcome, Role

WELLS_AT_ONCE = 128

Wells = dict[int, list[Row[Any]]]  # the decided images of each well, at one time point


def decide_plate(ledger: Ledger, job: queue.Claim) -> None:
    plate_id = job.payload["plate"]
    with ledger.read() as session:
        version = session.get_one(ModelVersion, session.get_one(Run, job.run_id).version_id)
        by_time: dict[int, Wells] = defaultdict(lambda: defaultdict(list))
        for image in session.execute(
            select(Image.well_id, Image.timepoint, features.id_under(version.network_id))
            .add_columns(Decision.outcome, Decision.reason)
            .join(Decision, (Decision.image_id == Image.id) & (Decision.version_id == version.id))
            .where(Image.plate_id == plate_id, Image.well_id.is_not(None))
            .order_by(Image.id)
        ):
            by_time[image.timepoint][image.well_id].append(image)
    scorer, rows = load_scorer(ledger, version.id), []
    latest: dict[int, tuple[dict[str, Any], list[int]]] = {}
    for timepoint, wells in sorted(by_time.items()):
        for well_id, verdict in _decide_wells(ledger, scorer, plate_id, wells).items():
            usable = _usable(wells[well_id])
            key = {"well_id": well_id, "version_id": version.id, "timepoint": timepoint}
            rows.append(verdict | key | {"images": len(usable)})
            latest[well_id] = (verdict, usable)
    with ledger.read() as session:
        verdict = _judge(session, version, plate_id, latest)
    with ledger.write() as session:
        queue.finish(session, job)
        if rows:
            session.execute(upsert(session, WellDecision).on_conflict_do_nothing(), rows)
        key = {"plate_id": plate_id, "version_id": version.id}
        insert = upsert(session, PlateResult).values(verdict=verdict, **key)
        session.execute(insert.on_conflict_do_update(index_elements=key, set_={"verdict": verdict}))


def _usable(images: Sequence[Row[Any]]) -> list[int]:
    return [image.features_id for image in images if image.outcome not in FAILED]


def _decide_wells(
    ledger: Ledger, scorer: Scorer, plate_id: int, wells: Wells
) -> dict[int, dict[str, Any]]:
    verdicts = {}
    for well_id, images in wells.items():
        telling = max(images, key=lambda image: image.outcome == Outcome.UNUSABLE)
        verdicts[well_id] = no_call(telling.outcome, telling.reason)  # unless some are usable
    for batch in batches(wells, WELLS_AT_ONCE):
        if pairs := [(id_, str(well_id)) for well_id in batch for id_ in _usable(wells[well_id])]:
            ids, owners = zip(*pairs, strict=True)
            X = scorer.inputs(ledger, ids, [plate_id] * len(ids))
            names, decisions = scorer.model.decide_wells(X, np.array(owners))
            verdicts |= dict(zip(map(int, names), scorer.verdicts(decisions), strict=True))
    return verdicts


def _judge(
    session: Session,
    version: ModelVersion,
    plate_id: int,
    latest: dict[int, tuple[dict[str, Any], list[int]]],
) -> dict[str, Any]:
    """By each well's last time point, when the controls have had time to differ."""
    names = phenotype_names(session, version.assay_id)
    wells = session.scalars(select(PlateWell).where(PlateWell.plate_id == plate_id)).all()
    expected = {
        name: found.name if (found := find_phenotype(session, version.assay_id, name)) else name
        for name in {well.expected for well in wells}
        if name
    }
    has_controls = any(well.role != Role.SAMPLE for well in wells)
    pooled = {id_: usable for id_, (_, usable) in latest.items() if usable and has_controls}
    vectors = dict(zip(pooled, features.load_means(session, list(pooled.values())), strict=True))
    calls = [
        WellCall(
            row=well.row,
            column=well.column,
            role=well.role,
            expected=expected.get(well.expected or ""),
            outcome=verdict["outcome"],
            phenotype=names[verdict["nearest_id"]] if verdict["outcome"] == Outcome.KNOWN else None,
            novelty=verdict["novelty"],
            vector=vectors.get(well.id),
        )
        for well in wells
        if well.id in latest and (verdict := latest[well.id][0])
    ]
    return judge_plate(calls, names.get(version.solvent_phenotype_id or 0)).to_json()
