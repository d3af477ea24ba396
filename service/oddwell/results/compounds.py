"""The compounds of a run. They are those of its wells or, if it has no wells, of its images."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Select, func, select

from oddwell.ledger.lookup import read_rows, read_value
from oddwell.ledger.tables import Decision, Image, PlateWell, WellDecision
from oddwell.results.calls import image_decided, well_decided
from oddwell.results.runs import RunView, on_plates_of
from oddwell.terms import Outcome, Role


@dataclass(frozen=True)
class Compounds:
    run: RunView
    with_solvent: bool = True

    def count(self, containing: str, limit: int) -> int:
        names = self._named(containing).distinct().limit(limit).subquery()
        return read_value(self.run.ledger, select(func.count()).select_from(names))

    def page(self, containing: str, limit: int, offset: int) -> list[str]:
        query = self._named(containing).distinct().order_by("compound").limit(limit).offset(offset)
        return [row.compound for row in read_rows(self.run.ledger, query)]

    def most_novel(self, limit: int) -> dict[str, int]:
        """How many novel replicates each has: the most first, and then the highest novelty."""
        run, query = self.run, self._named()
        decided = WellDecision if run.has_wells else Decision
        if run.has_wells:
            query = query.join(decided, well_decided(run)).where(PlateWell.role == Role.SAMPLE)
        else:
            query = query.join(decided, image_decided(run))
        query = query.add_columns(func.count()).where(decided.outcome == Outcome.NOVEL)
        order = (func.count().desc(), func.avg(decided.novelty).desc())
        return dict(read_rows(run.ledger, query.group_by("compound").order_by(*order).limit(limit)))

    def _named(self, containing: str = "") -> Select[Any]:
        """The compound of each well, or image, that has one."""
        in_wells = self.run.has_wells
        column = PlateWell.compound if in_wells else Image.compound
        own = on_plates_of(self.run.id) if in_wells else Image.run_id == self.run.id
        query = select(column).where(own, column != "")
        if in_wells and not self.with_solvent:
            query = query.where(PlateWell.role != Role.NEGATIVE)
        return query.where(column.icontains(containing, autoescape=True)) if containing else query
