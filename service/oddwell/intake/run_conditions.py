"""Columns that have one value a run. Only a person knows if they set the runs apart."""

from collections.abc import Iterator, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from oddwell.ledger.tables import PlateWell, Run
from oddwell.plates.maps.conditions import choose_conditions, is_bookkeeping, possible_conditions
from oddwell.plates.maps.treatments import Treatment
from oddwell.results.runs import on_plates_of
from oddwell.screening.treatments import RECENT_RUNS
from oddwell.terms import Purpose, Role
from oddwell.wording import gist

WELLS_READ = 384  # of each earlier run


def condition_doubts(
    session: Session, assay_id: int, given: Sequence[Treatment], run: Run | None = None
) -> Iterator[str]:
    """Asked when such a column first changes. Once runs differ in it, someone has let it pass.

    `run` is the one that gets these treatments, if it exists.
    """
    samples = (one.extra for one in given if one.compound and one.role == Role.SAMPLE)
    if (run and run.conditions_are_chosen) or not (own := possible_conditions(samples)):
        return
    query = select(Run).filter_by(assay_id=assay_id, purpose=Purpose.SCREENING)
    recent = session.scalars(query.order_by(Run.id.desc()).limit(RECENT_RUNS)).all()
    settled = {gist(name) for one in recent for name in one.conditions or ()}
    others = {one.name: _constants(session, one) for one in recent if one is not run}
    for name, value in own.items():
        earlier = {other: has[gist(name)] for other, has in others.items() if gist(name) in has}
        levels = set(map(gist, earlier.values()))
        is_first_change = len(levels) == 1 and gist(value) not in levels
        if is_first_change and not (
            gist(name) in settled or is_bookkeeping({*levels, gist(value)})
        ):
            other, was = next(iter(earlier.items()))
            names = " and ".join(map(repr, [*choose_conditions(given), name]))
            yield (
                f"The plate map's {name!r} is {value!r}, but was {was!r} in run {other!r}. It is "
                "read as a note, so the runs would be pooled as retests. If it is a condition, "
                f"such as the strain, choose {names} with --condition."
            )


def _constants(session: Session, run: Run) -> dict[str, str]:
    query = select(PlateWell.extra).where(on_plates_of(run.id), PlateWell.compound.is_not(None))
    extras = session.scalars(query.filter_by(role=Role.SAMPLE).limit(WELLS_READ))
    found = possible_conditions(extra or {} for extra in extras)
    return {gist(name): value for name, value in found.items()}
