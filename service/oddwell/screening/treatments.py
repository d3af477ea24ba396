"""Which of a run's wells are alike: their compounds' spelling, conditions and solvent."""

from collections import Counter
from collections.abc import Iterable, Sequence

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from oddwell.ledger.database import Ledger
from oddwell.ledger.lookup import lock_run, read_value
from oddwell.ledger.tables import Image, PlateWell, Run
from oddwell.plates.comparisons import plan_comparisons
from oddwell.plates.conditions import still_chosen
from oddwell.plates.treatments import Treatment
from oddwell.results.runs import on_plates_of
from oddwell.results.series import write_conditions
from oddwell.terms import Role
from oddwell.wording import gist


def sort_wells(session: Session, run: Run, chosen: Sequence[str] | None = None) -> list[str]:
    """After any change of a run's map. `chosen` names its conditions, now and for later maps.

    Says which conditions lack solvent wells.
    """
    query = select(PlateWell.id, PlateWell.compound, PlateWell.dose, PlateWell.dose_unit)
    query = query.add_columns(PlateWell.role, PlateWell.extra, PlateWell.conditions)
    query = query.add_columns(PlateWell.baseline).where(on_plates_of(run.id))
    wells = session.execute(query.order_by(PlateWell.id)).all()
    given = [Treatment(w.compound, w.dose, w.dose_unit, w.role, extra=w.extra or {}) for w in wells]
    if not chosen and run.conditions_are_chosen:
        chosen = still_chosen(run.conditions or (), given)
    plan = plan_comparisons(given, chosen)
    names = run.conditions = list(plan.conditions)
    run.conditions_are_chosen = bool(chosen)

    compounds = _spellings(one.compound for one in given)
    values = {name: _spellings(one.extra.get(name) for one in given) for name in names}
    # A column that no solvent well fills in, such as a pretreatment, cannot tell them apart.
    solvent = [one for one in given if one.role == Role.NEGATIVE]
    matched = [name for name in names if any(name in one.extra for one in solvent)]
    baselines: dict[tuple[str | None, ...], int] = {}
    changes = []
    for well, one in zip(wells, given, strict=True):
        own = {name: values[name][one.extra[name]] for name in names if name in one.extra}
        row = {
            "compound": compounds.get(well.compound),
            "conditions": write_conditions(own),
            "baseline": baselines.setdefault(tuple(map(own.get, matched)), len(baselines)),
        }
        if any(getattr(well, column) != value for column, value in row.items()):
            changes.append(row | {"id": well.id})
    if changes:
        session.execute(update(PlateWell), changes)
    loose = (Image.run_id == run.id, Image.well_id.is_(None))
    for spelling, usual in _spellings(
        session.scalars(select(Image.compound).where(*loose))
    ).items():
        if spelling != usual:
            respelt = update(Image).where(*loose, Image.compound == spelling)
            session.execute(respelt.values(compound=usual))
    return plan.problems


def sort_if_unsorted(ledger: Ledger, run_id: int) -> None:
    """For a run that was registered before wells had conditions."""
    if read_value(ledger, select(Run.conditions).filter_by(id=run_id)) is None:
        with ledger.write() as session:
            sort_wells(session, lock_run(session, run_id))


def _spellings(names: Iterable[str | None]) -> dict[str, str]:
    """The commonest spelling of each name, and among equals the first."""
    usual: dict[str, str] = {}
    counts = Counter(filter(None, names))
    return {name: usual.setdefault(gist(name), name) for name, _ in counts.most_common()}
