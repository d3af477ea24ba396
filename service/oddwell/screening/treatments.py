"""Which of a run's wells are alike: their compounds' spelling, conditions and solvent."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from oddwell.ledger.database import Ledger, batches
from oddwell.ledger.lookup import lock_run, read_value
from oddwell.ledger.tables import Image, PlateWell, Run
from oddwell.plates.maps.columns import is_partner
from oddwell.plates.maps.comparisons import plan_comparisons
from oddwell.plates.maps.conditions import (
    NO_CONDITION,
    choose_conditions,
    other_columns,
    still_chosen,
)
from oddwell.plates.maps.treatments import Treatment
from oddwell.results.runs import on_plates_of
from oddwell.results.series import write_conditions
from oddwell.wording import compound_gist, gist

RECENT_RUNS = 20
WELLS_AT_ONCE = 5000


def sort_wells(session: Session, run: Run, chosen: Sequence[str] | None = None) -> list[str]:
    """After any change of a run's map. `chosen` names its conditions, now and for later maps.

    Says which conditions lack solvent wells.
    """
    ids, given, stored = _read_wells(session, run)
    if not chosen and run.conditions_are_chosen:
        chosen = still_chosen(run.conditions or (), given)
    plan = plan_comparisons(given, chosen or _usual_conditions(session, run, given))
    names = run.conditions = list(plan.conditions)
    run.conditions_are_chosen = bool(chosen)

    compounds = spellings((one.compound for one in given), compound_gist)
    values = {name: spellings(one.extra.get(name) for one in given) for name in names}
    baselines: dict[tuple[str | None, ...], int] = {}

    def changes() -> Iterator[dict[str, object]]:
        for id_, one, was in zip(ids, given, stored, strict=True):
            own = {name: values[name][one.extra[name]] for name in names if name in one.extra}
            row: dict[str, object] = {
                "compound": compounds.get(one.compound or ""),
                "conditions": write_conditions(own),
                "baseline": baselines.setdefault(tuple(map(own.get, plan.matched)), len(baselines)),
            }
            if tuple(row.values()) != (one.compound, *was):
                yield row | {"id": id_}

    for batch in batches(changes(), WELLS_AT_ONCE):
        session.execute(update(PlateWell), batch)
    loose = (Image.run_id == run.id, Image.well_id.is_(None))
    for spelling, usual in spellings(
        session.scalars(select(Image.compound).where(*loose)), compound_gist
    ).items():
        if spelling != usual:
            respelt = update(Image).where(*loose, Image.compound == spelling)
            session.execute(respelt.values(compound=usual))
    return plan.problems


def _read_wells(
    session: Session, run: Run
) -> tuple[list[int], list[Treatment], list[tuple[str, int]]]:
    """Their ids, treatments, and conditions with baselines. What repeats is held once."""
    query = select(PlateWell.id, PlateWell.compound, PlateWell.dose, PlateWell.dose_unit)
    query = query.add_columns(PlateWell.role, PlateWell.extra, PlateWell.conditions)
    query = query.add_columns(PlateWell.baseline).where(on_plates_of(run.id))
    query = query.order_by(PlateWell.id).execution_options(yield_per=WELLS_AT_ONCE)
    ids, given, stored = [], [], []
    shared, shared_extra = cache(lambda value: value), cache(lambda items: dict(items))
    for well in session.execute(query):
        compound, dose, unit = map(shared, (well.compound, well.dose, well.dose_unit))
        extra = shared_extra(tuple((well.extra or {}).items()))
        ids.append(well.id)
        given.append(Treatment(compound, dose, unit, shared(well.role), extra=extra))
        stored.append(shared((well.conditions, well.baseline)))
    return ids, given, stored


def sort_if_unsorted(ledger: Ledger, run_id: int) -> None:
    """For a run that was registered before wells had conditions."""
    if read_value(ledger, select(Run.conditions).filter_by(id=run_id)) is None:
        with ledger.write() as session:
            sort_wells(session, lock_run(session, run_id))


def _usual_conditions(session: Session, run: Run, given: Sequence[Treatment]) -> list[str]:
    """A column that split the assay's recent runs is a condition even where it has one value."""
    recent = select(Run.conditions).where(Run.assay_id == run.assay_id, Run.id != run.id)
    recent = recent.order_by(Run.id.desc()).limit(RECENT_RUNS)
    earlier = {gist(name) for names in session.scalars(recent) for name in names or ()}
    own = choose_conditions(given)
    inherited = (name for name in other_columns(given) if gist(name) in earlier)
    return [*own, *(name for name in inherited if name not in own and not is_partner(name))] or [
        NO_CONDITION
    ]


def spellings(names: Iterable[str | None], meaning: Callable[[str], str] = gist) -> dict[str, str]:
    """The commonest spelling of each name, and among equals the first."""
    usual: dict[str, str] = {}
    counts = Counter(filter(None, names))
    return {name: usual.setdefault(meaning(name), name) for name, _ in counts.most_common()}
