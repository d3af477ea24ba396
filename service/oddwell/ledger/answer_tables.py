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


class RunAnswer(Answer, Base):
    __tablename__ = "run_answers"
    __table_args__ = (Index(None, "run_id", "version_id"),)

    differences: Mapped[bytes | None]  # among replicates, if any compound is active; see `npz`


class PlateAnswer(Answer, Base):
    __tablename__ = "plate_answers"

    plate_id: Mapped[int] = owned_by("plates", index=True)
    verdict: Mapped[dict[str, Any]]
    is_left_out: Mapped[bool]  # it failed, and nobody has accepted it


class WellAnswer(Answer, Base):
    __tablename__ = "well_answers"
    __table_args__ = (Index(None, "run_id", "version_id"),)

    well_id: Mapped[int] = owned_by("wells", index=True)
    timepoint: Mapped[int]
    activity: Mapped[float | None]
    growth: Mapped[float | None]
    fractions: Mapped[dict[str, Any] | None]  # by phenotype id


class CompoundAnswer(Answer, Base):
    """A series: a compound's doses in one unit, under one set of conditions, at one time point."""

    __tablename__ = "compound_answers"
    __table_args__ = (Index(None, "run_id", "version_id", "identity"),)

    # These two are the same in every run, however its map spells things.
    identity: Mapped[str]  # of the compound
    setting: Mapped[str]  # the conditions, the time point and the kind of unit
    compound: Mapped[str]
    conditions: Mapped[str]  # as its wells have them
    timepoint: Mapped[int]
    dose_unit: Mapped[str | None]  # None for wells that have no dose
    is_control: Mapped[bool]
    reference: Mapped[str | None]  # its mode as the map states it; empty for a bare control
    structure: Mapped[str | None]  # SMILES
    wells: Mapped[int]  # those that counted
    excluded_wells: Mapped[int]
    top_dose: Mapped[float | None]  # this and the next in µM or mg/L
    effective_dose: Mapped[float | None]
    repeats: Mapped[list[Any] | None]  # the ids of other runs that hold some of its images
    active: Mapped[bool | None]  # None if it cannot be judged
    q_value: Mapped[float | None]
    activity: Mapped[float | None]  # of the wells that show its effect best
    growth_effect: Mapped[str | None]  # a Growth
    is_novel: Mapped[bool]
    mode_id: Mapped[int | None] = refers_to("phenotypes")
    unexplained: Mapped[float | None]
    hit_score: Mapped[float | None]  # only hits have one, and the higher ranks first
    hit_evidence: Mapped[str | None]
    nearest: Mapped[list[Any] | None]  # a phenotype's id, a training compound or "", and the cosine
    curve: Mapped[dict[str, Any] | None]
    effect_error: Mapped[float | None]  # the noise of `effect`, over that of one well
    effect: Mapped[bytes | None]  # of an active series: little-endian float16
