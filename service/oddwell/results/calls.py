"""How many images got each call. A call is a phenotype's name, or an outcome other than known."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.orm import Session

from oddwell.ledger.labels import phenotype_names
from oddwell.ledger.tables import Decision, Image, Plate, PlateWell, Run
from oddwell.terms import Outcome, Role

Tallies = dict[Any, Counter[str]]  # any key that is asked for gives a counter, if only an empty one
Counts = Select[Any, Any, Any, Any]  # a key, then COUNTED

CALL = (Decision.outcome, Decision.nearest_id)
COUNTED = (*CALL, func.count())


def call_name(names: dict[int, str], outcome: str, nearest_id: int | None) -> str:
    return names[nearest_id] if outcome == Outcome.KNOWN and nearest_id else outcome


def decided_in(run: Run) -> ColumnElement[bool]:
    """Joins an image to its decision by the version that its run was scored with last."""
    return (Decision.image_id == Image.id) & (Decision.version_id == run.version_id)


def by_run(session: Session, runs: Sequence[Run]) -> Tallies:
    """By run id."""
    return {run.id: sum(by_plate(session, run).values(), Counter()) for run in runs}


def by_plate(session: Session, run: Run, plate_ids: Sequence[int] | None = None) -> Tallies:
    """By plate id. This follows one index, and so needs no sort."""
    query = select(Decision.plate_id, *COUNTED).group_by(Decision.plate_id, *CALL)
    query = query.where(Decision.run_id == run.id, Decision.version_id == run.version_id)
    if plate_ids is not None:
        query = query.where(Decision.plate_id.in_(plate_ids))
    return _tallies(session, run, query)


def loose(session: Session, run: Run) -> Counter[str]:
    """For the images that name no well."""
    query = select(Image.run_id, *COUNTED).join(Decision, decided_in(run))
    query = query.where(Image.run_id == run.id, Image.well_id.is_(None))
    return _tallies(session, run, query.group_by(Image.run_id, *CALL))[run.id]


def by_well(session: Session, run: Run, plate_id: int, timepoint: int) -> Tallies:
    """By well id."""
    query = select(Image.well_id, *COUNTED).join(Decision, decided_in(run))
    query = query.where(Image.plate_id == plate_id, Image.timepoint == timepoint)
    return _tallies(session, run, query.group_by(Image.well_id, *CALL))


def by_compound(session: Session, run: Run, compounds: Iterable[str], in_wells: bool) -> Tallies:
    if in_wells:
        query = _of_wells(run, PlateWell.compound).where(PlateWell.compound.in_(compounds))
    else:
        query = select(Image.compound, *COUNTED).join(Decision, decided_in(run))
        query = query.where(Image.run_id == run.id, Image.compound.in_(compounds))
        query = query.group_by(Image.compound, *CALL)
    return _tallies(session, run, query)


def controls_by_plate(session: Session, run: Run, plate_ids: Sequence[int] | None) -> Tallies:
    """By plate id, for the images of control wells."""
    query = _of_wells(run, PlateWell.plate_id).where(PlateWell.role != Role.SAMPLE)
    if plate_ids is not None:
        query = query.where(PlateWell.plate_id.in_(plate_ids))
    return _tallies(session, run, query)


def on_plates_of(run_id: int) -> ColumnElement[bool]:
    return PlateWell.plate_id.in_(select(Plate.id).where(Plate.run_id == run_id))


def _of_wells(run: Run, key: Any) -> Counts:
    query = select(key, *COUNTED).select_from(PlateWell).join(Image, Image.well_id == PlateWell.id)
    return query.join(Decision, decided_in(run)).where(on_plates_of(run.id)).group_by(key, *CALL)


def _tallies(session: Session, run: Run, query: Counts) -> Tallies:
    names, tallies = phenotype_names(session, run.assay_id), defaultdict[Any, Counter[str]](Counter)
    for key, outcome, nearest_id, images in session.execute(query):
        tallies[key][call_name(names, outcome, nearest_id)] += images
    return tallies
