"""A run's answers. They follow from its features, map and version, and are remade with them."""

from typing import Any

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from oddwell.ledger.columns import Base
from oddwell.ledger.tables import owned_by, refers_to


class Answer:
    id: Mapped[int] = mapped_column(primary_key=True)
    run_id: Mapped[int] = owned_by("runs")
    version_id: Mapped[int | None] = refers_to("model_versions")
    timepoint: Mapped[int]


class WellAnswer(Answer, Base):
    __tablename__ = "well_answers"
    __table_args__ = (Index(None, "run_id", "version_id"),)

    well_id: Mapped[int] = owned_by("wells", index=True)
    activity: Mapped[float | None]
    fractions: Mapped[dict[str, Any] | None]  # by phenotype id


class CompoundAnswer(Answer, Base):
    """One series: a compound's doses in one unit, at one time point."""

    __tablename__ = "compound_answers"
    __table_args__ = (Index(None, "run_id", "version_id", "compound"),)

    compound: Mapped[str]
    dose_unit: Mapped[str | None]  # None for wells that have no dose
    is_control: Mapped[bool]
    active: Mapped[bool | None]  # None if it cannot be judged
    q_value: Mapped[float | None]
    activity: Mapped[float | None]  # of the wells that show its effect best
    is_novel: Mapped[bool]
    mode_id: Mapped[int | None] = refers_to("phenotypes")
    unexplained: Mapped[float | None]
    family: Mapped[int | None]
    hit_rank: Mapped[int | None]
    hit_evidence: Mapped[str | None]
    curve: Mapped[dict[str, Any] | None]
