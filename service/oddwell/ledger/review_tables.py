"""The tables behind review. The queue can be rebuilt from decisions and features."""

from datetime import datetime
from typing import Any

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from oddwell.ledger.columns import Base, utc_now
from oddwell.ledger.ids import lasting_id
from oddwell.ledger.tables import owned_by, refers_to


class Grouping(Base):
    """What an assay's review queue was made from, so that a small run can be added to it."""

    __tablename__ = "groupings"

    assay_id: Mapped[int] = owned_by("assays", primary_key=True)
    revision: Mapped[int]
    version_id: Mapped[int | None] = refers_to("model_versions")  # the one that was active
    runs: Mapped[list[Any]]  # a stamp of them all as they stood: see `review.additions`
    finished_until: Mapped[datetime | None]  # when the last of them finished
    room: Mapped[int]  # images that may still be added before everything is grouped afresh
    landmarks: Mapped[list[Any]]  # the phenotype id, x and y of some training images
    space: Mapped[bytes | None] = mapped_column(deferred=True)  # None with nothing to group


class ReviewGroup(Base):
    """Similar images: a candidate phenotype."""

    __tablename__ = "review_groups"

    assay_id: Mapped[int] = owned_by("assays", primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    image_id: Mapped[int] = refers_to("images")  # the most typical, by which links name the group
    priority: Mapped[float]
    x: Mapped[float]
    y: Mapped[float]
    centre: Mapped[bytes]  # little-endian float32
    novelty: Mapped[float | None]  # its images' mean, when it was ranked
    room: Mapped[int | None]  # images that may still join before it is ranked again


class ReviewEntry(Base):
    """An image content that no model accepts. It stays when labelled, as labels can be undone."""

    __tablename__ = "review_entries"
    __table_args__ = (
        Index(
            "ix_review_entries_queue", "assay_id", "outcome", "group_number", "priority", "digest"
        ),
    )

    assay_id: Mapped[int] = owned_by("assays", primary_key=True)
    digest: Mapped[str] = mapped_column(primary_key=True)
    image_id: Mapped[int] = refers_to("images", index=True)
    outcome: Mapped[str]  # novel or ambiguous; before the first model every image is novel
    group_number: Mapped[int | None]
    priority: Mapped[float]  # orders the images of one group, or those of none
    novelty: Mapped[float]
    x: Mapped[float | None]  # None if its file was gone when the assay changed network
    y: Mapped[float | None]


class LabelAction(Base):
    """One act of labelling, which its author may take back."""

    __tablename__ = "label_actions"

    id: Mapped[int] = lasting_id(__tablename__)
    assay_id: Mapped[int] = owned_by("assays", index=True)
    author: Mapped[str]
    kind: Mapped[str]
    phenotype_id: Mapped[int | None] = refers_to("phenotypes")
    images: Mapped[int]
    created_at: Mapped[datetime] = mapped_column(default=utc_now)
    undone_at: Mapped[datetime | None]

    @property
    def key(self) -> str:
        """What its labels have in their `action` column."""
        return f"review-{self.id}"


class PhenotypeChange(Base):
    """A renaming or a merge, with the names as they were then."""

    __tablename__ = "phenotype_changes"

    id: Mapped[int] = lasting_id(__tablename__)
    assay_id: Mapped[int] = owned_by("assays", index=True)
    phenotype_id: Mapped[int] = refers_to("phenotypes")
    is_merge: Mapped[bool]
    old_name: Mapped[str]
    new_name: Mapped[str]  # after a merge, the other phenotype's
    author: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=utc_now)
    undone_by: Mapped[str | None]
    undone_at: Mapped[datetime | None]
