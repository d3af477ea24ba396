"""The compounds of a run. They are those of its wells or, if it has no wells, of its images."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
from sqlalchemy import Select, exists, func, literal, null, select
from sqlalchemy.orm import Session

from oddwell.ledger.queries.calls import decided_in, on_plates_of
from oddwell.ledger.tables import Decision, Image, PlateWell, Run, WellDecision


@dataclass(frozen=True)
class Compounds:
    run: Run
    in_wells: bool

    @classmethod
    def of(cls, session: Session, run: Run) -> Self:
        return cls(run, bool(session.scalar(select(exists().where(on_plates_of(run.id))))))

    def count(self, session: Session, containing: str = "") -> int:
        return (
            session.scalar(select(func.count()).select_from(self._names(containing).subquery()))
            or 0
        )

    def page(self, session: Session, containing: str, limit: int, offset: int) -> list[str]:
        query = self._names(containing).order_by("compound")
        return list(session.scalars(query.limit(limit).offset(offset)))

    def candidates(self, session: Session) -> pd.DataFrame:
        """Every replicate of the compounds that have a novel one, as `rank_hits` takes them."""
        if self.in_wells:
            decided = WellDecision.well_id == PlateWell.id
            query = (
                select(PlateWell.compound, PlateWell.dose, PlateWell.dose_unit, PlateWell.role)
                .add_columns(WellDecision.timepoint, WellDecision.outcome, WellDecision.novelty)
                .join(WellDecision, decided & (WellDecision.version_id == self.run.version_id))
                .where(on_plates_of(self.run.id), PlateWell.role == "sample")
            )
        else:
            query = (
                select(Image.compound, null().label("dose"), null().label("dose_unit"))
                .add_columns(literal("sample").label("role"), Image.timepoint)
                .add_columns(Decision.outcome, Decision.novelty)
                .join(Decision, decided_in(self.run))
                .where(Image.run_id == self.run.id)
            )
        columns = query.selected_columns
        novel = query.with_only_columns(columns.compound).where(columns.outcome == "novel")
        result = session.connection().execute(
            query.where(columns.compound.in_(novel.correlate(None)))
        )
        return pd.DataFrame(result.all(), columns=list(result.keys()))

    def _names(self, containing: str) -> Select[Any]:
        column = PlateWell.compound if self.in_wells else Image.compound
        own = on_plates_of(self.run.id) if self.in_wells else Image.run_id == self.run.id
        query = select(column).where(own, column != "").distinct()
        return query.where(column.icontains(containing, autoescape=True)) if containing else query
