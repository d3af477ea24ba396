"""Celery beat, with the ledger as its schedule."""

from typing import Any

from celery import beat

from oddwell.jobs.broker import celery_app
from oddwell.jobs.sweep import keep_up, upkeep_interval
from oddwell.ledger.database import Ledger


def run_beat(ledger: Ledger, broker_url: str) -> None:
    class LedgerScheduler(beat.Scheduler):
        """It sweeps in its own process, so it needs no schedule file and outlasts the broker."""

        def tick(self, *_: Any) -> float:
            keep_up(ledger, scheduling=True)
            return upkeep_interval(ledger.settings)

    beat.Service(celery_app(broker_url), scheduler_cls=LedgerScheduler).start()
