"""What people have set aside, and the images that therefore do not count."""

from datetime import datetime
from functools import lru_cache
from typing import Any

from sqlalchemy import ColumnElement, CompoundSelect, Select, case, or_, select, union
from sqlalchemy.orm import Mapped, aliased, mapped_column

from oddwell.ledger.columns import Base, utc_now
from oddwell.ledger.labels import is_current
from oddwell.ledger.tables import Image, Label, Run, owned_by
from oddwell.terms import LabelKind


class Exclusion(Base):
    """An image, well or plate set aside, or a failed plate let count. It stays when taken back."""

    __tablename__ = "exclusions"

    id: Mapped[int] = mapped_column(primary_key=True)
    run_id: Mapped[int] = owned_by("runs", index=True)
    plate_id: Mapped[int | None] = owned_by("plates")  # exactly one of these three is set
    well_id: Mapped[int | None] = owned_by("wells")
    image_id: Mapped[int | None] = owned_by("images")
    is_acceptance: Mapped[bool]
    reason: Mapped[str]
    author: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=utc_now)
    undone_by: Mapped[str | None]
    undone_at: Mapped[datetime | None]


STANDS = ~Exclusion.is_acceptance & Exclusion.undone_at.is_(None)


@lru_cache  # it takes milliseconds to build, and each plate's job needs it
def why_excluded(assay_id: int) -> ColumnElement[Any]:
    """The reason why a row of `images` does not count, or NULL if it does.

    Like a label, an exclusion follows its images' content into the assay's other runs.
    """
    said = select("Excluded by " + Exclusion.author + ": " + Exclusion.reason).where(STANDS)
    # Each test is against a small set that is built once, so only a match looks up its reason.
    reasons = [
        (
            own.in_(select(theirs).where(STANDS).correlate(None)),
            said.where(theirs == own).correlate(Image).limit(1).scalar_subquery(),
        )
        for own, theirs in _places(Image)
    ]
    twin = aliased(Image)
    where = "Excluded in run " + Run.name + " by " + Exclusion.author + ": " + Exclusion.reason
    elsewhere = select(where).join_from(twin, Exclusion, Exclusion.run_id == twin.run_id)
    elsewhere = elsewhere.join(Run, Run.id == twin.run_id).where(STANDS, Run.assay_id == assay_id)
    elsewhere = elsewhere.where(or_(*(own == theirs for own, theirs in _places(twin))))
    elsewhere = elsewhere.where(twin.digest == Image.digest).correlate(Image).limit(1)
    return case(
        *reasons,
        (Image.digest.in_(excluded_contents(assay_id, STANDS)), elsewhere.scalar_subquery()),
        (Image.digest.in_(artefacts(assay_id)), "Labelled Artefact"),
    )


def excluded_contents(assay_id: int, *which: ColumnElement[bool]) -> CompoundSelect[Any]:
    """The digests of the images that some of an assay's exclusions cover, or once did."""
    image = aliased(Image)
    its_assay = select(Run.assay_id).where(Run.id == Exclusion.run_id).correlate(Exclusion)
    own = select(image.digest).where(its_assay.scalar_subquery() == assay_id, *which)
    own = own.correlate(None)
    return union(*(own.where(mine == theirs) for mine, theirs in _places(image)))


def artefacts(assay_id: int, *, ever: bool = False) -> Select[Any]:
    """The digests of the contents that have that label today, or have `ever` had it."""
    query = select(Label.digest).filter_by(assay_id=assay_id, kind=LabelKind.ARTEFACT)
    return (query if ever else query.where(is_current(assay_id))).correlate(None)


def _places(image: Any) -> list[tuple[Any, Any]]:
    return [
        (image.plate_id, Exclusion.plate_id),
        (image.well_id, Exclusion.well_id),
        (image.id, Exclusion.image_id),
    ]


def accepted_plates(run_id: int) -> Select[Any]:
    return select(Exclusion.plate_id).filter_by(run_id=run_id, is_acceptance=True, undone_at=None)
