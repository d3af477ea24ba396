"""The compounds of a run. They are those of its wells or, if it has no wells, of its images."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Select, exists, func, select

from oddwell.ledger.lookup import read_rows, read_value
from oddwell.ledger.tables import Image, PlateWell
from oddwell.results.runs import RunView, on_plates_of
from oddwell.terms import Role


@dataclass(frozen=True)
class Compounds:
    run: RunView

    def count(self, containing: str, limit: int) -> int:
        names = self._named(containing).distinct().limit(limit).subquery()
        return read_value(self.run.ledger, select(func.count()).select_from(names))

    def page(self, containing: str, limit: int, offset: int) -> list[str]:
        query = self._named(containing).distinct().order_by("compound").limit(limit).offset(offset)
        return [row.compound for row in read_rows(self.run.ledger, query)]

    def has_solvent(self) -> bool:
        solvent = exists().where(on_plates_of(self.run.id), PlateWell.role == Role.NEGATIVE)
        return read_value(self.run.ledger, select(solvent))

    def _named(self, containing: str = "") -> Select[Any]:
        """The compound of each well, or image, that has one."""
        in_wells = self.run.has_wells
        column = PlateWell.compound if in_wells else Image.compound
        own = on_plates_of(self.run.id) if in_wells else Image.run_id == self.run.id
        query = select(column).where(own, column != "")
        return query.where(column.icontains(containing, autoescape=True)) if containing else query
