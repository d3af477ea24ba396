"""What a run says of its compounds: active, like what, new, and how potent."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, case, func, select

from oddwell.analysis.curves import Curve
from oddwell.jobs import queue
from oddwell.jobs.sweep import keep_up
from oddwell.jobs.worker import Worker
from oddwell.ledger.answer_tables import CompoundAnswer
from oddwell.ledger.lookup import read_rows, read_value
from oddwell.ledger.tables import Job
from oddwell.results.assays import view_of
from oddwell.results.runs import RunView
from oddwell.terms import JobKind, Outcome, RunState
from oddwell.wording import EXAMPLES


@dataclass(frozen=True)
class Series:
    """One compound's doses, in one unit, at one time point."""

    compound: str
    timepoint: int
    dose_unit: str | None  # None for wells that have no dose
    is_control: bool
    active: bool | None  # None if it cannot be judged
    q_value: float | None
    activity: float | None
    mode: str | None
    unexplained: float | None
    family: int | None
    hit_rank: int | None
    hit_evidence: str | None
    curve: Curve | None


class Overview(NamedTuple):
    """Counts of compounds, controls apart."""

    compounds: int
    judged: int
    active: int
    hits: int


def series_of(
    run: RunView, compounds: Sequence[str] | None = None, limit: int | None = None, offset: int = 0
) -> list[Series]:
    """In order of compound and time point. There are none until the run has finished."""
    query = select(CompoundAnswer.__table__).where(_of(run)).order_by("compound", "timepoint", "id")
    if compounds is not None:
        query = query.where(CompoundAnswer.compound.in_(compounds))
    return [
        view_of(
            Series,
            row,
            mode=Outcome.NOVEL.value if row.is_novel else run.assay.names.get(row.mode_id),
            curve=row.curve and Curve(**row.curve),
        )
        for row in read_rows(run.ledger, query.limit(limit).offset(offset))
    ]


def overview(run: RunView) -> Overview:
    kinds: tuple[Any, ...] = (
        CompoundAnswer.id.is_not(None),
        CompoundAnswer.active.is_not(None),
        CompoundAnswer.active,
        CompoundAnswer.hit_rank.is_not(None),
    )
    counts = (func.count(case((kind, CompoundAnswer.compound)).distinct()) for kind in kinds)
    [row] = read_rows(run.ledger, select(*counts).where(_of(run), ~CompoundAnswer.is_control))
    return Overview(*row)


def positive_controls(run: RunView) -> dict[str, bool]:
    """Whether each of the first few that could be judged is active, at its last time point."""
    query = select(CompoundAnswer.compound, CompoundAnswer.active).order_by("timepoint")
    query = query.where(_of(run), CompoundAnswer.is_control, CompoundAnswer.active.is_not(None))
    return dict(sorted(dict(read_rows(run.ledger, query)).items())[:EXAMPLES])


def best_first(run: RunView, limit: int, offset: int = 0, *, only_hits: bool = False) -> list[str]:
    """The hits by rank, then the other actives by their activity. Controls are left out."""
    rank = func.min(CompoundAnswer.hit_rank)
    wanted: Any = CompoundAnswer.hit_rank.is_not(None)
    query = select(CompoundAnswer.compound).where(_of(run), ~CompoundAnswer.is_control)
    query = query.where(wanted if only_hits else wanted | CompoundAnswer.active)
    order = (rank.nulls_last(), func.max(CompoundAnswer.activity).desc(), CompoundAnswer.compound)
    query = query.group_by(CompoundAnswer.compound).order_by(*order).limit(limit).offset(offset)
    return [row.compound for row in read_rows(run.ledger, query)]


def is_owed(run: RunView) -> bool:
    """Whether a run that stopped before an upgrade still waits for its answers."""
    query = select(Job.id).filter_by(run_id=run.id, kind=JobKind.ANSWERS)
    owed = read_value(run.ledger, query.where(Job.state.in_(queue.OPEN)).limit(1))
    return run.state != RunState.RUNNING and owed is not None


def await_answers(run: RunView) -> None:
    """Work them out here if they are owed, unless a worker has begun to."""
    while is_owed(run):
        if not Worker(run.ledger, run.id).take_job():
            keep_up(run.ledger)
            time.sleep(0.5)


def _of(run: RunView) -> ColumnElement[bool]:
    return (CompoundAnswer.run_id == run.id) & (CompoundAnswer.version_id == run.version_id)
