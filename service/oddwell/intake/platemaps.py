"""Giving a run's wells their compounds, doses and roles, at submission or afterwards."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import delete, exists, select, update
from sqlalchemy.orm import Session

from oddwell.errors import ConflictError
from oddwell.intake.doubts import require_trusted
from oddwell.intake.map_changes import MapChange, Remap, compare_map, require_covered
from oddwell.intake.run_conditions import condition_doubts
from oddwell.jobs import stages
from oddwell.ledger.database import Ledger, upsert
from oddwell.ledger.lookup import find_run
from oddwell.ledger.tables import Image, Plate, PlateWell, Run
from oddwell.plates.checks import platemap_gaps
from oddwell.plates.maps.platemap import PlateMap, Treatment, read_platemap
from oddwell.plates.wells import Well
from oddwell.screening.runs import changing, forget_answers
from oddwell.screening.treatments import sort_wells
from oddwell.terms import Purpose, Role, RunState
from oddwell.wording import EXAMPLES, abridged

UNTREATED = dict.fromkeys(("compound", "dose", "dose_unit", "expected", "extra")) | {
    "role": Role.SAMPLE
}
IS_IMAGED = exists().where(Image.well_id == PlateWell.id)


def preview_platemap(
    ledger: Ledger, run_name: str, platemap: PlateMap, remap: Remap = "merge"
) -> MapChange:
    with ledger.read() as session:
        return compare_map(session, find_run(session, run_name), platemap, remap)


def platemap_doubts(
    ledger: Ledger, run_name: str, platemap: PlateMap, conditions: Sequence[str] | None
) -> tuple[str, ...]:
    with ledger.read() as session:
        run = find_run(session, run_name)
        plates = session.scalars(select(Plate.name).filter_by(run_id=run.id))
        given = [] if conditions else platemap.treatments(plates)
        return *platemap.doubts, *condition_doubts(session, run.assay_id, given, run)


def attach_platemap(
    ledger: Ledger,
    run_name: str,
    platemap: Path | PlateMap,
    conditions: Sequence[str] | None = None,
    *,
    remap: Remap = "merge",
    confirm: bool = False,
    seen: MapChange | None = None,
) -> list[str]:
    """Correct a run's map, and say what changed and what does not match.

    `seen` is the preview that its user agreed to.
    """
    if not isinstance(platemap, PlateMap):
        platemap = read_platemap(platemap)
    if not confirm:
        require_trusted("the plate map", platemap_doubts(ledger, run_name, platemap, conditions))
    with changing(ledger, run_name) as (session, run):
        change = compare_map(session, run, platemap, remap)
        if seen and seen != change:
            raise ConflictError(
                f"The plate map of {run.name!r} has changed since the preview. Nothing was done."
            )
        return [*describe_change(change), *revise_map(session, run, platemap, conditions, remap)]


def describe_change(change: MapChange) -> list[str]:
    return [f"Plate map: {change.summary}", *change.examples()]


def revise_map(
    session: Session, run: Run, platemap: PlateMap, conditions: Sequence[str] | None, remap: Remap
) -> list[str]:
    """A worker then anchors the plates on their new controls, and answers for the run again."""
    notes = apply_platemap(session, run, platemap, remap)
    notes += sort_wells(session, run, conditions)
    forget_answers(session, run.id)
    if run.purpose == Purpose.SCREENING and run.state in (RunState.RUNNING, RunState.FINISHED):
        stages.start(session, run)
    return notes


def apply_platemap(
    session: Session, run: Run, platemap: PlateMap, remap: Remap = "merge"
) -> list[str]:
    """Gives the choices made in reading the map, and the imaged wells that still have no row."""
    plates = session.scalars(select(Plate).where(Plate.run_id == run.id).order_by(Plate.id)).all()
    require_covered((plate.name for plate in plates), platemap)
    for plate in plates:
        if treatments := platemap.wells(plate.name):
            if remap == "replace":
                _clear(session, plate)
            _write(session, plate, treatments)
    gaps = platemap_gaps(_untreated(session, run), platemap)
    return [*platemap.notes, *abridged(gaps, EXAMPLES, "incomplete plate")]


def _clear(session: Session, plate: Plate) -> None:
    on_plate, options = PlateWell.plate_id == plate.id, {"synchronize_session": False}
    session.execute(delete(PlateWell).where(on_plate, ~IS_IMAGED), execution_options=options)
    session.execute(update(PlateWell).where(on_plate).values(UNTREATED), execution_options=options)


def _write(session: Session, plate: Plate, treatments: dict[Well, Treatment]) -> None:
    rows = [
        {name: getattr(treatment, name) for name in UNTREATED}
        | {"plate_id": plate.id, "row": well.row, "column": well.column, "name": well.name}
        | {"extra": dict(treatment.extra) or None}
        for well, treatment in treatments.items()
    ]
    insert = upsert(session, PlateWell)
    changes = {name: insert.excluded[name] for name in UNTREATED}
    key = ["plate_id", "row", "column"]
    session.execute(insert.on_conflict_do_update(index_elements=key, set_=changes), rows)


def _untreated(session: Session, run: Run) -> dict[str, set[Well]]:
    query = select(Plate.name, PlateWell.row, PlateWell.column).join_from(PlateWell, Plate)
    query = query.where(PlateWell.compound.is_(None), PlateWell.role == Role.SAMPLE, IS_IMAGED)
    wells = defaultdict(set)
    for plate, *place in session.execute(query.where(Plate.run_id == run.id).order_by(Plate.id)):
        wells[plate].add(Well(*place))
    return wells
