"""Reading the review queue that the grouping job has stored."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, case, exists, func, select
from sqlalchemy.orm import aliased

from oddwell.analysis.grouping import Support
from oddwell.ledger.database import Ledger
from oddwell.ledger.labels import is_current, is_labelled, surviving_phenotypes
from oddwell.ledger.lookup import read_rows, read_value
from oddwell.ledger.review_tables import Grouping, ReviewEntry, ReviewGroup
from oddwell.ledger.tables import Image, Label, Plate, PlateWell, Run
from oddwell.terms import Outcome, Role


class Candidate(NamedTuple):
    """A group that has images waiting."""

    number: int
    image_id: int  # its most typical image, which names it in a link
    images: int
    x: float
    y: float


class Overview(NamedTuple):
    novel: int
    ambiguous: int
    groups: list[Candidate]  # the most promising first


class PlateShare(NamedTuple):
    run: str
    plate: str
    images: int


@dataclass(frozen=True)
class Queue:
    """The images of an assay, or of one of its runs, that no model accepts and nobody labelled."""

    ledger: Ledger
    assay_id: int
    run_id: int | None = None

    def overview(self) -> Overview:
        by = (ReviewEntry.outcome, ReviewEntry.group_number)
        counts = read_rows(self.ledger, self._waiting(*by, func.count()).group_by(*by))
        sizes = {number: count for _, number, count in counts}
        groups = select(ReviewGroup.number, ReviewGroup.image_id, ReviewGroup.x, ReviewGroup.y)
        groups = groups.order_by(ReviewGroup.priority.desc(), ReviewGroup.number)
        ranked = read_rows(self.ledger, groups.filter_by(assay_id=self.assay_id))
        return Overview(
            sum(count for outcome, _, count in counts if outcome == Outcome.NOVEL),
            sum(count for outcome, _, count in counts if outcome == Outcome.AMBIGUOUS),
            [Candidate(n, id_, sizes[n], x, y) for n, id_, x, y in ranked if n in sizes],
        )

    def members(self, number: int, limit: int | None = None) -> list[int]:
        """A group's image ids, the most typical first."""
        return self._ids(self._in_order(Outcome.NOVEL, number).limit(limit))

    def page(self, overview: Overview, outcome: str, offset: int, limit: int) -> list[int]:
        """Image ids, the most promising first: group after group, then those that are in none."""
        found: list[int] = []
        for group in overview.groups if outcome == Outcome.NOVEL else ():
            if offset < group.images and len(found) < limit:
                query = self._in_order(outcome, group.number)
                found += self._ids(query.offset(offset).limit(limit - len(found)))
            offset = max(0, offset - group.images)
        loose = self._in_order(outcome, None).offset(offset).limit(limit - len(found))
        return found + self._ids(loose)

    def support(self, number: int, limit: int | None = None) -> list[Support]:
        """The compounds behind a group, or its `limit` most typical images. The largest first."""
        return [Support(*row) for row in read_rows(self.ledger, self.support_query(number, limit))]

    def support_query(self, number: int, limit: int | None = None) -> Select[*tuple[Any, ...]]:
        compound = func.coalesce(PlateWell.compound, Image.compound)
        role = case((PlateWell.role == Role.NEGATIVE, 1), else_=0)
        wells = func.coalesce(Image.well_id, -Image.id)
        distinct = (func.count(one.distinct()) for one in (wells, PlateWell.dose, Image.plate_id))
        return (
            self._of_group(number, limit, compound, func.max(role) > 0, func.count(), *distinct)
            .outerjoin(PlateWell, PlateWell.id == Image.well_id)
            .group_by(compound)
            .order_by(func.count().desc(), compound)
        )

    def plates(self, number: int, limit: int | None = None) -> list[PlateShare]:
        """The plates behind a group, or its `limit` most typical images. The largest first."""
        query = (
            self._of_group(number, limit, Run.name, Plate.name, func.count())
            .join(Plate, Plate.id == Image.plate_id)
            .join(Run, Run.id == Plate.run_id)
            .group_by(Run.name, Plate.name)
            .order_by(func.count().desc(), Run.name, Plate.name)
        )
        return [PlateShare(*row) for row in read_rows(self.ledger, query)]

    def map_points(self, waiting: int, most: int) -> list[tuple[int | None, float, float]]:
        """The group, x and y of about `most` of the `waiting` novel images."""
        query = self._waiting(ReviewEntry.group_number, ReviewEntry.x, ReviewEntry.y)
        # Digests are evenly spread hex, so the lowest are a fair sample.
        drawn = ReviewEntry.digest <= f"{min(0x10000 * most // max(waiting, 1), 0xFFFF):04x}g"
        placed = (ReviewEntry.outcome == Outcome.NOVEL, ReviewEntry.x.is_not(None))
        return read_rows(self.ledger, query.where(drawn, *placed))

    def landmarks(self) -> list[Any]:
        """The phenotype id, x and y of some training images."""
        return read_value(self.ledger, select(Grouping.landmarks).filter_by(assay_id=self.assay_id))

    def group_of(self, image_id: int) -> int | None:
        """The number of the group that holds an image today."""
        content = select(Image.digest).where(Image.id == image_id).scalar_subquery()
        query = select(ReviewEntry.group_number).filter_by(assay_id=self.assay_id, digest=content)
        return read_value(self.ledger, query)

    def labelled(self, label: int | str, offset: int = 0, limit: int = 0) -> tuple[int, list[int]]:
        """How many images carry a phenotype id or a kind of label, and a page, newest first."""
        with self.ledger.read() as session:
            survivors = surviving_phenotypes(session, self.assay_id)
        ids = [id_ for id_, survivor in survivors.items() if survivor.id == label]
        query = select(Label.image_id).where(
            is_current(self.assay_id),
            Label.kind == label if isinstance(label, str) else Label.phenotype_id.in_(ids),
            *_in_run(self.run_id, Label.digest),
        )
        total = read_value(self.ledger, select(func.count()).select_from(query.subquery()))
        page = query.order_by(Label.id.desc()).offset(offset).limit(limit)
        return total, self._ids(page)

    def _ids(self, query: Select[*tuple[Any, ...]]) -> list[int]:
        return [row.image_id for row in read_rows(self.ledger, query)]

    def _waiting(self, *columns: Any) -> Select[*tuple[Any, ...]]:
        query = select(*columns).select_from(ReviewEntry)
        return query.where(
            ReviewEntry.assay_id == self.assay_id,
            ~is_labelled(self.assay_id, ReviewEntry.digest),
            *_in_run(self.run_id, ReviewEntry.digest),
        )

    def _in_order(self, outcome: str, number: int | None) -> Select[*tuple[Any, ...]]:
        return (
            self._waiting(ReviewEntry.image_id)
            .where(ReviewEntry.outcome == outcome, ReviewEntry.group_number == number)
            .order_by(ReviewEntry.priority.desc(), ReviewEntry.digest.desc())
        )

    def _of_group(self, number: int, limit: int | None, *columns: Any) -> Select[*tuple[Any, ...]]:
        members = self._in_order(Outcome.NOVEL, number).limit(limit).subquery()
        return select(*columns).join_from(members, Image, Image.id == members.c.image_id)


def _in_run(run_id: int | None, digest: Any) -> list[ColumnElement[bool]]:
    copy = aliased(Image)
    # Adding 0 keeps the planner from walking the whole run for each entry.
    is_there = exists().where(copy.digest == digest, copy.run_id + 0 == run_id)
    return [] if run_id is None else [is_there]
