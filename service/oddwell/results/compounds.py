"""The compounds of a run: those of its wells, and those of its images that have no well."""

from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import exists, func, select

from oddwell.ledger.lookup import read_rows, read_value
from oddwell.ledger.tables import Image, PlateWell
from oddwell.results.runs import RunView, on_plates_of
from oddwell.terms import Role
from oddwell.wording import compound_gist


@dataclass(frozen=True)
class Compounds:
    run: RunView
    all_in_wells: bool = False  # if that is known of its images, the ledger need not be asked

    def names(self) -> list[str]:
        """In alphabetical order. A map's wells take no part if no image names its well."""
        query = select(PlateWell.compound).where(on_plates_of(self.run.id)).distinct()
        mapped = read_rows(self.run.ledger, query) if self.run.has_wells else []
        return sorted(filter(None, {*(name for (name,) in mapped), *self.of_loose_images}))

    @cached_property
    def of_loose_images(self) -> dict[str | None, int]:
        """How many of the images that have no well show each."""
        query = select(Image.compound, func.count()).filter_by(run_id=self.run.id, well_id=None)
        return dict(read_rows(self.run.ledger, query.group_by(Image.compound)))

    @cached_property
    def without_wells(self) -> list[str]:
        """Those that no imaged well holds. Their images are their replicates."""
        if not (names := [*filter(None, self.of_loose_images)]):
            return []
        imaged = exists().where(Image.well_id == PlateWell.id)
        query = select(PlateWell.compound).where(on_plates_of(self.run.id), imaged).distinct()
        in_wells = {compound_gist(name) for (name,) in read_rows(self.run.ledger, query) if name}
        return [name for name in names if compound_gist(name) not in in_wells]

    def replicate(self, compound: str) -> str:
        """What one of its replicates is."""
        if self.all_in_wells:
            return "well"
        return "well" if self.run.has_wells and compound not in self.without_wells else "image"

    def count_aside(self) -> int:
        """The images without a well that are no compound's replicates, in a run that has wells."""
        if self.all_in_wells or not self.run.has_wells:
            return 0
        replicates = set(self.without_wells)
        return sum(n for name, n in self.of_loose_images.items() if name not in replicates)

    def has_solvent(self) -> bool:
        solvent = exists().where(on_plates_of(self.run.id), PlateWell.role == Role.NEGATIVE)
        return read_value(self.run.ledger, select(solvent))
