"""Waiting for a run's answers, which are made again after an exclusion or an upgrade."""

import time
from collections.abc import Sequence

from sqlalchemy import select

from oddwell.jobs import queue
from oddwell.jobs.sweep import keep_up
from oddwell.jobs.worker import Worker
from oddwell.ledger.lookup import read_rows
from oddwell.ledger.tables import Job
from oddwell.results.runs import RunView
from oddwell.terms import JobKind, RunState


def owed(*runs: RunView) -> Sequence[RunView]:
    """Those that have stopped, and wait for new answers."""
    query = select(Job.run_id).where(Job.state.in_(queue.OPEN), Job.kind == JobKind.ANSWERS)
    ids = {row.run_id for row in read_rows(runs[0].ledger, query)} if runs else ()
    return [run for run in runs if run.id in ids and run.state != RunState.RUNNING]


def await_answers(*runs: RunView) -> None:
    """Work them out here if they are owed, unless a worker has begun to."""
    while waiting := owed(*runs):
        if not any(Worker(run.ledger, run.id).take_job() for run in waiting):
            keep_up(runs[0].ledger)
            time.sleep(0.5)
