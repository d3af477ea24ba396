"""The compounds of a run. They are those of its wells or, if it has no wells, of its images."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
from sqlalchemy import Select, exists, func, literal, null, select
from sqlalchemy.orm import Session

from oddwell.ledger.tables import Decision, Image, PlateWell, Run, WellDecision
from oddwell.results.calls import decided_in, on_plates_of
from oddwell.terms import Outcome, Role


@dataclass(frozen=True)
class Compounds:
    run: Run
    in_wells: bool
    with_solvent: bool = True

    @classmethod
    def of(cls, session: Session, run: Run, with_solvent: bool = True) -> Self:
        in_wells = session.scalar(select(exists().where(on_plates_of(run.id))))
        return cls(run, bool(in_wells), with_solvent)

    def count(self, session: Session, containing: str, limit: int) -> int:
        names = self._names(containing).limit(limit).subquery()
        return session.scalar(select(func.count()).select_from(names)) or 0

    def page(self, session: Session, containing: str, limit: int, offset: int) -> list[str]:
        query = self._names(containing).order_by("compound")
        return list(session.scalars(query.limit(limit).offset(offset)))

    def most_novel(self, session: Session, limit: int) -> dict[str, int]:
        """How many novel replicates each has: the most first and, among equals, the strangest."""
        replicates = self._replicates().subquery().c
        query = (
            select(replicates.compound, func.count())
            .where(replicates.outcome == Outcome.NOVEL, replicates.compound != "")
            .group_by(replicates.compound)
            .order_by(func.count().desc(), func.avg(replicates.novelty).desc())
        )
        return dict(session.execute(query.limit(limit)).all())

    def replicates(self, session: Session, names: list[str]) -> pd.DataFrame:
        """No more of each replicate than `rank_hits` needs."""
        query = self._replicates()
        result = session.connection().execute(
            query.where(query.selected_columns.compound.in_(names))
        )
        return pd.DataFrame(result.all(), columns=list(result.keys()))

    def _replicates(self) -> Select[Any]:
        if self.in_wells:
            decided = WellDecision.well_id == PlateWell.id
            return (
                select(PlateWell.compound, PlateWell.dose, PlateWell.dose_unit, PlateWell.role)
                .add_columns(WellDecision.timepoint, WellDecision.outcome, WellDecision.novelty)
                .join(WellDecision, decided & (WellDecision.version_id == self.run.version_id))
                .where(on_plates_of(self.run.id), PlateWell.role == Role.SAMPLE)
            )
        return (
            select(Image.compound, null().label("dose"), null().label("dose_unit"))
            .add_columns(literal("sample").label("role"), Image.timepoint)
            .add_columns(Decision.outcome, Decision.novelty)
            .join(Decision, decided_in(self.run))
            .where(Image.run_id == self.run.id)
        )

    def _names(self, containing: str) -> Select[Any]:
        column = PlateWell.compound if self.in_wells else Image.compound
        own = on_plates_of(self.run.id) if self.in_wells else Image.run_id == self.run.id
        query = select(column).where(own, column != "").distinct()
        if self.in_wells and not self.with_solvent:
            query = query.where(PlateWell.role != Role.NEGATIVE)
        return query.where(column.icontains(containing, autoescape=True)) if containing else query
