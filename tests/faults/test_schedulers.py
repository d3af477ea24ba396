"""Two schedulers, after some missed nights."""

import signal
from datetime import timedelta

from sqlalchemy import select, update

from oddwell.ledger.columns import utc_now
from oddwell.ledger.tables import Assay, Process, Refit
from tests.support.servers import eventually


def test_two_schedulers_catch_up_with_one_refit_and_need_no_broker(lab, broker):
    def refits():
        with lab.ledger.read() as session:
            return session.execute(select(Refit.outcome).where(Refit.author == "schedule")).all()

    def heartbeats():
        with lab.ledger.read() as session:
            return set(session.scalars(select(Process.alive_until).filter_by(role="scheduler")))

    lab.worker()
    if lab.settings.broker_url:
        broker.stop()
    try:
        schedulers = [lab.start("scheduler") for _ in range(2)]
        eventually(lambda: lab.alive("scheduler") == 2)
        night = utc_now() - timedelta(hours=12)
        with lab.ledger.write() as session:
            schedule = f"{night.minute} {night.hour} * * *"
            missed = night - timedelta(days=5)
            session.execute(update(Assay).values(schedule=schedule, scheduled_at=missed))
        eventually(refits)
    finally:
        if lab.settings.broker_url:
            broker.start()
    eventually(lambda: refits() == [("unchanged",)])
    earlier = heartbeats()
    eventually(lambda: not earlier & heartbeats())  # each has looked again
    assert len(refits()) == 1
    for scheduler, number in zip(schedulers, (signal.SIGTERM, signal.SIGINT), strict=True):
        scheduler.send_signal(number)
        assert scheduler.wait(120) == 0
