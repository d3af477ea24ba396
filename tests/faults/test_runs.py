"""Interrupting, cancelling and overtaking runs."""

import os
import signal

import pytest

from oddwell.screening.runs import cancel, resume
from tests.faults.deployment import is_dead
from tests.support.lab import ASSAY
from tests.support.servers import eventually

embedded = pytest.mark.parametrize("lab", ["embedded"], indirect=True)


def test_a_cancelled_run_keeps_its_decisions_and_resumes(lab):
    run, trap, _ = lab.held_run()
    eventually(lambda: lab.status(run).done == 4)
    cancel(lab.ledger, run)
    trap.unlink()
    eventually(lambda: f"job={lab.jobs(run)[0].id} attempt=1 screen: cancelled" in lab.log())
    assert (lab.status(run).state, lab.status(run).done) == ("cancelled", 4)
    resume(lab.ledger, run)
    lab.check_finishes(run)


def test_a_small_run_overtakes_a_large_one(lab):
    # The large run can never get past the two jobs of its that would fill both workers.
    large = lab.plate(images=48, copies=3)
    first, last = ([lab.trap(large, 16 * job, "hold") for job in jobs] for jobs in ((0, 1), (7, 8)))
    lab.worker()
    ahead = lab.submit(large)
    for trap in first:
        lab.caught_in(trap)
    behind = lab.submit(lab.plate(images=4))
    lab.await_hold_up(behind, "Every worker is busy")
    for trap in first:
        trap.unlink()
    eventually(lambda: lab.status(behind).done == 4)
    for trap in last:
        trap.unlink()
    lab.check_finishes(ahead)
    lab.check_finishes(behind)


@embedded
def test_an_interrupted_wait_loses_no_finished_work(lab):
    lab.stop_all()
    plate = lab.plate(images=20)
    trap, run = lab.trap(plate, 17, "hold"), plate.name
    submit = ("submit", plate, "--assay", ASSAY, "--wait")
    for command, number in ((submit, signal.SIGINT), (("resume", run), signal.SIGKILL)):
        waiter = lab.start(*command)
        lab.caught_in(trap)
        eventually(lambda: lab.status(run).done == 16)
        workers = waiter.children()
        os.killpg(waiter.pid, number)
        assert waiter.wait(120) == (130 if number == signal.SIGINT else -number)
        eventually(lambda workers=workers: all(map(is_dead, workers)))
        assert [(job.state, job.crashes) for job in lab.jobs(run)] == [("done", 0), ("queued", 0)]
        lab.await_hold_up(run, "oddwell resume")
    trap.unlink()
    assert lab.start("resume", run).wait(300) == 0
    lab.check_finishes(run)
    assert lab.jobs(run)[0].attempt == 1


@embedded
def test_two_waits_at_once(lab):
    lab.stop_all()
    plates = [lab.plate(images=8) for _ in range(2)]
    traps = [lab.trap(plate, 3, "hold") for plate in plates]
    waiters = [lab.start("submit", plate, "--assay", ASSAY, "--wait") for plate in plates]
    for trap in traps:
        lab.caught_in(trap)
    for trap, waiter, plate in zip(traps, waiters, plates, strict=True):
        trap.unlink()
        assert waiter.wait(300) == 0
        lab.check_finishes(plate.name)
