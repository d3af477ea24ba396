"""Grouping an assay's review queue."""

from oddwell.ledger import jobs
from oddwell.ledger.database import Ledger


def group_for_review(ledger: Ledger, job: jobs.Claim) -> None:
    with ledger.write() as session:
        jobs.finish(session, job)
