"""The job that anchors a run's plates on their solvent wells, before any image is decided."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from oddwell.jobs import queue
from oddwell.ledger import features
from oddwell.ledger.database import Ledger, upsert
from oddwell.ledger.lookup import read_value
from oddwell.ledger.tables import Decision, Image, Plate, PlateResult, PlateWell, Run, WellDecision
from oddwell.rejection.prototype_rule import PrototypeRule
from oddwell.screening.offsets import Offsets, measure_offsets, stored_offsets
from oddwell.screening.profiles import load_profiles
from oddwell.screening.scorer import Scorer, load_scorer
from oddwell.screening.treatments import sort_if_unsorted
from oddwell.terms import Role

FEWEST_IMAGES, MOST_IMAGES = 4, 2000  # of solvent, to see how much they scatter


def anchor_run(ledger: Ledger, job: queue.Claim) -> None:
    """A plate whose controls have changed, as by a late plate map, is decided again."""
    with ledger.read() as session:
        run = session.get_one(Run, job.run_id)
    rows = _changes(ledger, run.id, load_scorer(ledger, run.version_id or 0))
    with ledger.write() as session:
        queue.finish(session, job)
        _store(session, rows)
        for row in rows:
            key = {"run_id": run.id, "version_id": run.version_id, "plate_id": row["plate_id"]}
            session.execute(delete(Decision).filter_by(**key))
            wells = select(PlateWell.id).filter_by(plate_id=row["plate_id"])
            outdated = delete(WellDecision).filter_by(version_id=run.version_id)
            session.execute(outdated.where(WellDecision.well_id.in_(wells)))


def anchor_unscored(ledger: Ledger, run_id: int, version_id: int) -> None:
    """Let a version decide on some images of a run that it has not scored, as for review."""
    scored = select(Decision.image_id).filter_by(run_id=run_id, version_id=version_id)
    if read_value(ledger, scored.limit(1)) is None:
        rows = _changes(ledger, run_id, load_scorer(ledger, version_id))
        with ledger.write() as session:
            _store(session, rows)


def _changes(ledger: Ledger, run_id: int, scorer: Scorer) -> list[dict[str, Any]]:
    """A row of plate results for each plate whose offsets are not those stored."""
    if scorer.anchored is None or scorer.blends is None:
        return []
    sort_if_unsorted(ledger, run_id)
    with ledger.read() as session:
        plate_ids = session.scalars(select(Plate.id).filter_by(run_id=run_id)).all()
        found = measure_offsets(
            session, run_id, plate_ids, scorer.network_id, scorer.limits, scorer.blends
        )
        shared = {"version_id": scorer.version_id, "widening": _widening(session, scorer, found)}
        return [
            shared | {"plate_id": plate_id, "offsets": offsets.to_bytes()}
            for plate_id, offsets in found.items()
            if not offsets.is_like(stored_offsets(session, plate_id, scorer.version_id))
        ]


def _widening(session: Session, scorer: Scorer, offsets: dict[int, Offsets]) -> float:
    assert scorer.anchored and scorer.blends
    model = scorer.anchored.images
    query = select(Image.plate_id, Image.well_id, Image.timepoint).join(PlateWell)
    query = query.add_columns(read := features.id_under(scorer.network_id))
    query = query.where(Image.plate_id.in_(offsets), PlateWell.role == Role.NEGATIVE)
    solvent = [
        (image.features_id, offset)
        for image in session.execute(
            query.where(read.is_not(None)).order_by(Image.digest).limit(MOST_IMAGES)
        )
        if (offset := offsets[image.plate_id].of(image.timepoint, image.well_id)) is not None
    ]
    if not isinstance(model, PrototypeRule) or len(solvent) < FEWEST_IMAGES:
        return 1
    ids, shifts = zip(*solvent, strict=True)
    return model.widening(scorer.blends.centred(load_profiles(session, ids)[0], np.array(shifts)))


def _store(session: Session, rows: Iterable[dict[str, Any]]) -> None:
    for row in rows:
        insert, key = upsert(session, PlateResult).values(row), ("plate_id", "version_id")
        session.execute(insert.on_conflict_do_update(index_elements=key, set_=row))
