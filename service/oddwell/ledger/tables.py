"""The ledger's tables. A change here needs a migration in `oddwell_migrations`."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column

from oddwell.ledger.columns import Base, utc_now
from oddwell.ledger.ids import lasting_id
from oddwell.terms import RefitOutcome, Role


def owned_by(table: str, **options: Any) -> Any:
    return mapped_column(ForeignKey(f"{table}.id", ondelete="CASCADE"), **options)


def refers_to(table: str, **options: Any) -> Any:
    return mapped_column(ForeignKey(f"{table}.id"), **options)


def partial_index(name: str, condition: str, *columns: str, unique: bool = False) -> Index:
    """SQLite prefers it to a whole index only if it holds the condition's column too."""
    where = text(condition)
    return Index(name, *columns, unique=unique, sqlite_where=where, postgresql_where=where)


class StoredNetwork(Base):
    """A feature extractor with its preprocessing. Workers load it from here, not from the hub."""

    __tablename__ = "networks"

    id: Mapped[int] = lasting_id(__tablename__)
    key: Mapped[str] = mapped_column(unique=True)
    content: Mapped[bytes] = mapped_column(deferred=True)


class Assay(Base):
    __tablename__ = "assays"

    id: Mapped[int] = lasting_id(__tablename__)
    name: Mapped[str] = mapped_column(unique=True)
    scratch: Mapped[bool] = mapped_column(default=False)  # lives for one evaluation; never listed
    preprocessing: Mapped[dict[str, Any]]
    weights_folder: Mapped[str | None]
    network_id: Mapped[int | None] = refers_to("networks")  # the active version's, if any
    active_version_id: Mapped[int | None] = mapped_column(
        ForeignKey("model_versions.id", use_alter=True)
    )
    pinned: Mapped[bool] = mapped_column(default=False)
    schedule: Mapped[str | None]  # a cron expression; None turns refits off
    timezone: Mapped[str]
    scheduled_at: Mapped[datetime] = mapped_column(default=utc_now)
    created_at: Mapped[datetime] = mapped_column(default=utc_now)


class DriftSample(Base):
    """How a network's features of an assay's images move under blur, noise and uneven light."""

    __tablename__ = "drift_samples"

    assay_id: Mapped[int] = owned_by("assays", primary_key=True)
    network_id: Mapped[int] = refers_to("networks", primary_key=True)
    content: Mapped[bytes]


class Phenotype(Base):
    """A name for a look. A merged or former name stays, and points to the one that counts."""

    __tablename__ = "phenotypes"
    __table_args__ = (
        partial_index(
            "ix_phenotypes_present_name", "merged_into_id IS NULL", "assay_id", "name", unique=True
        ),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    assay_id: Mapped[int] = owned_by("assays")
    name: Mapped[str]
    merged_into_id: Mapped[int | None] = refers_to("phenotypes")


class ModelVersion(Base):
    """Never changed once written."""

    __tablename__ = "model_versions"
    __table_args__ = (UniqueConstraint("assay_id", "number"),)

    id: Mapped[int] = lasting_id(__tablename__)
    assay_id: Mapped[int] = owned_by("assays")
    number: Mapped[int]
    network_id: Mapped[int] = refers_to("networks")
    fit_settings: Mapped[dict[str, Any]]  # method, options, false_reject, control, anchor_plates
    phenotypes: Mapped[list[Any]]  # id, name and images of each, as they were at the fit
    solvent_phenotype_id: Mapped[int | None] = refers_to("phenotypes")
    quality_limits: Mapped[dict[str, Any]]
    figures: Mapped[dict[str, Any]]
    cautions: Mapped[list[Any]]
    labels_digest: Mapped[str]
    software: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=utc_now)
    control_reference: Mapped[bytes | None] = mapped_column(deferred=True)  # of early versions
    content: Mapped[bytes] = mapped_column(deferred=True)  # the model of features as they are
    anchored: Mapped[bytes | None] = mapped_column(deferred=True)  # of those less their solvent's
    blends: Mapped[bytes | None] = mapped_column(deferred=True)  # None with no solvent phenotype
    trained_on: Mapped[bytes | None] = mapped_column(deferred=True)  # digests, if it was imported


class Promotion(Base):
    """The history of which version an assay uses."""

    __tablename__ = "promotions"

    id: Mapped[int] = mapped_column(primary_key=True)
    assay_id: Mapped[int] = owned_by("assays", index=True)
    version_id: Mapped[int] = refers_to("model_versions")
    action: Mapped[str]  # promote, roll back, pin or unpin
    author: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=utc_now)


class Refit(Base):
    """One attempt at a new version, and what came of it."""

    __tablename__ = "refits"
    __table_args__ = (UniqueConstraint("assay_id", "due_at"),)  # so two schedulers make one

    id: Mapped[int] = lasting_id(__tablename__)
    assay_id: Mapped[int] = owned_by("assays")
    run_id: Mapped[int | None] = refers_to("runs")  # the training run that asked, if one did
    due_at: Mapped[datetime | None]  # None when a person asked
    author: Mapped[str]
    outcome: Mapped[str] = mapped_column(default=RefitOutcome.QUEUED)
    reason: Mapped[str] = mapped_column(default="")
    version_id: Mapped[int | None] = refers_to("model_versions")
    created_at: Mapped[datetime] = mapped_column(default=utc_now)


class Run(Base):
    __tablename__ = "runs"

    id: Mapped[int] = lasting_id(__tablename__)
    assay_id: Mapped[int] = owned_by("assays", index=True)
    name: Mapped[str] = mapped_column(unique=True)
    purpose: Mapped[str]  # a Purpose
    path: Mapped[str]
    image_roots: Mapped[list[Any] | None]  # where its files must stay, if it came over the network
    fingerprint: Mapped[str] = mapped_column(index=True)
    idempotency_key: Mapped[str | None] = mapped_column(unique=True)
    version_id: Mapped[int | None] = refers_to("model_versions")  # changed only by a rescore
    network_id: Mapped[int | None] = refers_to("networks")  # that version's, else the assay's
    fit_settings: Mapped[dict[str, Any] | None]  # what a training run asks for
    conditions: Mapped[list[Any] | None]  # the map's columns that are such; None until it is known
    conditions_are_chosen: Mapped[bool] = mapped_column(default=False)  # by the user
    state: Mapped[str] = mapped_column(index=True)  # a RunState
    stage: Mapped[str | None]
    failure: Mapped[str | None]
    images: Mapped[int]
    notes: Mapped[list[Any]]
    author: Mapped[str]
    software: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=utc_now)
    finished_at: Mapped[datetime | None]
    deleted_at: Mapped[datetime | None]  # see `housekeeping.remnants`


class Plate(Base):
    __tablename__ = "plates"
    __table_args__ = (UniqueConstraint("run_id", "name"),)

    id: Mapped[int] = lasting_id(__tablename__)
    run_id: Mapped[int] = owned_by("runs")
    name: Mapped[str]  # empty when wells were given without a plate
    fingerprint: Mapped[str | None] = mapped_column(index=True)


class PlateWell(Base):
    """A well that was imaged, or that the plate map lists."""

    __tablename__ = "wells"
    __table_args__ = (UniqueConstraint("plate_id", "row", "column"),)

    id: Mapped[int] = lasting_id(__tablename__)
    plate_id: Mapped[int] = owned_by("plates")
    row: Mapped[int]  # from 0, as is the column
    column: Mapped[int]
    name: Mapped[str]
    compound: Mapped[str | None]
    dose: Mapped[float | None]
    dose_unit: Mapped[str | None]
    role: Mapped[str] = mapped_column(default=Role.SAMPLE)
    expected: Mapped[str | None]
    extra: Mapped[dict[str, Any] | None]
    conditions: Mapped[str] = mapped_column(default="")  # some of `extra` as JSON, if there are any
    baseline: Mapped[int] = mapped_column(default=0)  # it is judged by solvent wells with the same


class StoredFeatures(Base):
    """All that is kept of one image's content. Large columns come last, for SQLite's sake."""

    __tablename__ = "features"
    __table_args__ = (UniqueConstraint("network_id", "digest"),)

    id: Mapped[int] = lasting_id(__tablename__)
    network_id: Mapped[int] = refers_to("networks")
    digest: Mapped[str]
    tile_count: Mapped[int]
    contrast: Mapped[dict[str, Any]]  # the raw values that the thumbnail shows as black and white
    quality: Mapped[bytes]  # little-endian float32
    vector: Mapped[bytes]  # little-endian float32
    thumbnail: Mapped[bytes]  # JPEG
    tiles: Mapped[bytes]  # little-endian float16, a row a tile


class Measures(Base):
    """What is in an image's content, apart from the network. Small, so that exports stay quick."""

    __tablename__ = "measures"

    features_id: Mapped[int] = owned_by("features", primary_key=True)
    objects: Mapped[int | None]  # None where a count means nothing
    coverage: Mapped[float]
    levels: Mapped[bytes | None]  # little-endian float32: see `imaging.light.measure_levels`


class Image(Base):
    __tablename__ = "images"
    __table_args__ = (
        Index(None, "run_id", "id"),
        partial_index("ix_images_broken", "problem IS NOT NULL", "run_id", "id", "problem"),
        partial_index("ix_images_loose", "well_id IS NULL", "run_id", "well_id", "id"),
        partial_index("ix_images_treated", "well_id IS NULL", "run_id", "well_id", "compound"),
        partial_index("ix_images_timed", "timepoint != 0", "run_id", "timepoint"),
    )

    id: Mapped[int] = lasting_id(__tablename__)
    run_id: Mapped[int] = owned_by("runs")
    plate_id: Mapped[int | None] = owned_by("plates", index=True)
    well_id: Mapped[int | None] = owned_by("wells", index=True)
    site: Mapped[int | None]
    timepoint: Mapped[int]  # 0 where there is no time series
    digest: Mapped[str | None] = mapped_column(index=True)  # of its content, once it is read
    features_id: Mapped[int | None] = refers_to("features", index=True)  # its first reading
    problem: Mapped[str | None]  # why it has no features
    incomplete: Mapped[bool]  # the problem is in the set of files, so a retry cannot mend it
    compound: Mapped[str | None]  # only for an image without a well
    holdout: Mapped[str | None]  # images that share one are held out together
    given_label: Mapped[str | None]
    file: Mapped[str]
    source: Mapped[list[Any]]


class Verdict:
    """What a model version said. The phenotype is `nearest` when the outcome is known."""

    outcome: Mapped[str]  # an Outcome
    nearest_id: Mapped[int | None] = refers_to("phenotypes")
    runner_up_id: Mapped[int | None] = refers_to("phenotypes")
    novelty: Mapped[float | None]
    p_value: Mapped[float | None]
    reason: Mapped[str | None]


class Decision(Verdict, Base):
    """Never overwritten. Removed only to be made again: an error, or after a change of controls."""

    __tablename__ = "decisions"
    __table_args__ = (Index(None, "run_id", "version_id", "plate_id", "outcome", "nearest_id"),)

    image_id: Mapped[int] = owned_by("images", primary_key=True)
    version_id: Mapped[int] = refers_to("model_versions", primary_key=True)
    # Copied from the image, so that counts need one index and no join.
    run_id: Mapped[int]
    plate_id: Mapped[int | None]


class WellDecision(Verdict, Base):
    __tablename__ = "well_decisions"

    well_id: Mapped[int] = owned_by("wells", primary_key=True)
    version_id: Mapped[int] = refers_to("model_versions", primary_key=True)
    timepoint: Mapped[int] = mapped_column(primary_key=True)
    images: Mapped[int]  # the usable ones, which were pooled


class PlateResult(Base):
    __tablename__ = "plate_results"

    plate_id: Mapped[int] = owned_by("plates", primary_key=True)
    version_id: Mapped[int] = refers_to("model_versions", primary_key=True)
    correction: Mapped[bytes | None] = mapped_column(deferred=True)  # by a control reference
    offsets: Mapped[bytes | None] = mapped_column(deferred=True)  # see `screening.offsets`
    widening: Mapped[float | None]  # of the model, for how much the run's solvent images scatter


class Label(Base):
    """What a person said. Append-only: the newest label of an image's content counts."""

    __tablename__ = "labels"
    __table_args__ = (Index(None, "assay_id", "digest", "id"), Index(None, "assay_id", "kind"))

    id: Mapped[int] = lasting_id(__tablename__)
    assay_id: Mapped[int] = owned_by("assays")
    image_id: Mapped[int] = refers_to("images", index=True)
    digest: Mapped[str]
    kind: Mapped[str]  # a LabelKind
    phenotype_id: Mapped[int | None] = refers_to("phenotypes")
    origin: Mapped[str]  # table, review, undo or delete
    action: Mapped[str] = mapped_column(index=True)  # shared by the labels given together
    author: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=utc_now)


class TrainingImage(Base):
    __tablename__ = "training_images"

    version_id: Mapped[int] = owned_by("model_versions", primary_key=True)
    digest: Mapped[str] = mapped_column(primary_key=True)
    image_id: Mapped[int] = refers_to("images", index=True)
    phenotype_id: Mapped[int] = refers_to("phenotypes")


class Job(Base):
    __tablename__ = "jobs"
    __table_args__ = (
        Index(None, "state", "turn", "id"),
        Index(None, "run_id", "state", "turn"),
        {"sqlite_autoincrement": True},  # a stale worker must not find its id on another job
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    assay_id: Mapped[int] = owned_by("assays")
    run_id: Mapped[int | None] = owned_by("runs")
    kind: Mapped[str]
    state: Mapped[str]  # a JobState
    turn: Mapped[int]
    attempt: Mapped[int] = mapped_column(default=0)
    crashes: Mapped[int] = mapped_column(default=0)  # attempts that ended with the worker dead
    worker: Mapped[str | None]
    # By the database's clock: when the lease or the delay ends, or when the job ended.
    until: Mapped[float | None]
    started: Mapped[float | None]
    note: Mapped[str | None]
    images: Mapped[int] = mapped_column(default=0)
    payload: Mapped[dict[str, Any]]


class Process(Base):
    """A worker or scheduler that has shown signs of life."""

    __tablename__ = "processes"

    name: Mapped[str] = mapped_column(primary_key=True)
    role: Mapped[str]
    run_id: Mapped[int | None]  # set when it works for one run only
    alive_until: Mapped[float]
