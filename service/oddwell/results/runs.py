"""A run as one model version saw it. Every other read of a run starts from this view."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, exists, func, select

from oddwell.errors import NotFoundError
from oddwell.ledger.answer_tables import PlateAnswer
from oddwell.ledger.database import Ledger
from oddwell.ledger.lookup import find_run, find_version, read_rows, read_value
from oddwell.ledger.tables import (
    Assay,
    Decision,
    Image,
    ModelVersion,
    Plate,
    PlateWell,
    Run,
)
from oddwell.results.assays import AssayView, VersionView, assay_view, view_of
from oddwell.terms import Purpose


class PlateView(NamedTuple):
    id: int
    name: str
    verdict: dict[str, Any] | None  # None until it is judged
    is_left_out: bool | None  # it failed, and nobody has accepted it

    @property
    def is_unfamiliar(self) -> bool:
        """It is too unlike training to give modes or hits, and nobody has accepted it."""
        return bool(self.verdict and self.verdict.get("is_unfamiliar"))


@dataclass(frozen=True)
class RunView:
    ledger: Ledger = field(repr=False)
    assay: AssayView = field(repr=False)
    id: int
    name: str
    purpose: str
    path: str
    version_id: int | None  # None in a run that has no model
    network_id: int | None
    state: str
    stage: str | None
    failure: str | None
    images: int
    notes: list[str]
    conditions: list[str] | None  # the map's columns that are such
    author: str
    software: str
    created_at: datetime
    finished_at: datetime | None

    @property
    def version(self) -> VersionView | None:
        return next((v for v in self.assay.versions.values() if v.id == self.version_id), None)

    @cached_property
    def has_wells(self) -> bool:
        """Whether any image names its well. If none does, images are the replicates."""
        imaged = exists().where(on_plates_of(self.id), Image.well_id == PlateWell.id)
        return read_value(self.ledger, select(imaged))

    @cached_property
    def is_timed(self) -> bool:
        timed = exists().where(Image.run_id == self.id, Image.timepoint != 0)
        return read_value(self.ledger, select(timed))

    @cached_property
    def trained_elsewhere(self) -> set[str]:
        """The digests of the images that its version learnt from, if that was in another lab."""
        from oddwell import npz  # `oddwell status` starts without NumPy

        query = select(ModelVersion.trained_on).filter_by(id=self.version_id)
        stored = read_value(self.ledger, query)
        return set(npz.unpack(stored)["digests"].tolist()) if stored else set()

    def plates(self) -> list[PlateView]:
        return plates_of([self])[self.id]

    def count_without_well(self) -> int:
        query = select(func.count()).where(Image.well_id.is_(None), Image.run_id == self.id)
        return read_value(self.ledger, query)

    def errors(self, limit: int) -> list[tuple[str, str]]:
        """The file and the cause, for the first unreadable images."""
        query = select(Image.file, Image.problem).where(self._unreadable()).order_by(Image.id)
        return [tuple(row) for row in read_rows(self.ledger, query.limit(limit))]

    def can_retry(self) -> bool:
        return read_value(
            self.ledger, select(exists().where(self._unreadable(), ~Image.incomplete))
        )

    def other_versions(self) -> list[VersionView]:
        """Those besides its own that have scored it, newest first."""
        scored = exists().where(Decision.run_id == self.id, Decision.version_id == ModelVersion.id)
        query = select(ModelVersion.id).where(ModelVersion.assay_id == self.assay.id, scored)
        ids = {row.id for row in read_rows(self.ledger, query)} - {self.version_id}
        return [version for version in self.assay.versions.values() if version.id in ids]

    def _unreadable(self) -> ColumnElement[bool]:
        """Through a query that the partial index covers, or SQLite would walk the whole run."""
        ids = select(Image.id).where(Image.run_id == self.id, Image.problem.is_not(None))
        return Image.id.in_(ids.correlate(None))


def run_view(ledger: Ledger, name: str, version: int | None = None) -> RunView:
    """By default, with the version that the run was scored with last."""
    with ledger.read() as session:
        row = find_run(session, name, or_remnant=True)
        assay = session.get_one(Assay, row.assay_id).name
        asked = None if version is None else find_version(session, row.assay_id, version)
    run: RunView = view_of(RunView, row, ledger=ledger, assay=assay_view(ledger, assay))
    if asked and asked.id not in (run.version_id, *(one.id for one in run.other_versions())):
        raise NotFoundError(
            f"Run {run.name!r} was never scored with version {version}. "
            "`oddwell rescore` does that."
        )
    return replace(run, version_id=asked.id, network_id=asked.network_id) if asked else run


def list_runs(
    ledger: Ledger,
    assay_id: int | None = None,
    purpose: Purpose | None = None,
    limit: int | None = None,
) -> list[RunView]:
    """Newest first. The runs that serve an evaluation are listed only if asked for."""
    which = Run.purpose == purpose if purpose else Run.purpose != Purpose.EVALUATION
    if assay_id is not None:
        which &= Run.assay_id == assay_id
    return runs_where(ledger, which, Run.deleted_at.is_(None), limit=limit)


def runs_where(
    ledger: Ledger, *which: ColumnElement[bool], limit: int | None = None
) -> list[RunView]:
    """Newest first."""
    query = select(Run.__table__, Assay.name.label("assay")).join(Assay, Assay.id == Run.assay_id)
    rows = read_rows(ledger, query.where(*which).order_by(Run.id.desc()).limit(limit))
    assays = {name: assay_view(ledger, name) for name in {row.assay for row in rows}}
    return [view_of(RunView, row, ledger=ledger, assay=assays[row.assay]) for row in rows]


def plates_of(runs: Sequence[RunView]) -> dict[int, list[PlateView]]:
    """By run id, with a query for each version and not for each run."""
    found: dict[int, list[PlateView]] = {run.id: [] for run in runs}
    for alike in decided_alike(runs):
        query = select(Plate.run_id, Plate.id, Plate.name, PlateAnswer.verdict)
        query = query.add_columns(PlateAnswer.is_left_out).order_by(Plate.id)
        query = query.outerjoin(PlateAnswer, plate_judged(alike[0]))
        query = query.where(Plate.run_id.in_(run.id for run in alike))
        for run_id, *plate in read_rows(alike[0].ledger, query):
            found[run_id].append(PlateView(*plate))
    return found


def decided_alike(runs: Sequence[RunView]) -> list[list[RunView]]:
    """Those of one version and network together. One query can read them all."""
    groups: dict[tuple[int | None, int | None], list[RunView]] = {}
    for run in runs:
        groups.setdefault((run.version_id, run.network_id), []).append(run)
    return [*groups.values()]


def with_any_image(runs: Sequence[RunView], which: ColumnElement[bool]) -> list[RunView]:
    query = select(Run.id).where(exists().where(Image.run_id == Run.id, which))
    rows = read_rows(runs[0].ledger, query.where(Run.id.in_(run.id for run in runs)))
    ids = {row.id for row in rows}
    return [run for run in runs if run.id in ids]


def plate_judged(run: RunView) -> ColumnElement[bool]:
    return (PlateAnswer.plate_id == Plate.id) & (PlateAnswer.version_id == run.version_id)


def on_plates_of(run_id: int) -> ColumnElement[bool]:
    return PlateWell.plate_id.in_(select(Plate.id).where(Plate.run_id == run_id))
