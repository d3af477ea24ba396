"""Workers that die, freeze or are stopped in the middle of a job."""

import os
import signal

import pytest

from tests.faults.deployment import is_dead, signal_all
from tests.support.servers import eventually


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_process_is_replaced_and_its_job_done(lab, number):
    run, trap, victim = lab.held_run()
    victim.send_signal(number)
    eventually(lambda: is_dead(victim))
    trap.unlink()
    lab.check_finishes(run)
    assert f"run={run} job={lab.jobs(run)[0].id} " in lab.log()
    eventually(lambda: lab.alive("worker") == 2)


def test_a_sleeping_machine_is_not_blamed(lab):
    run, trap, _ = lab.held_run()
    eventually(lambda: lab.status(run).done == 4)
    family = [lab.worker(), *lab.worker().children(recursive=True)]
    signal_all(family, signal.SIGSTOP)
    eventually(lambda: not lab.alive("worker"))
    signal_all(reversed(family), signal.SIGCONT)
    trap.unlink()
    lab.check_finishes(run)
    assert not lab.crashes(run)


@pytest.mark.parametrize("lab", ["celery"], indirect=True)
def test_a_long_computation_that_silences_the_heartbeat_is_not_blamed(lab):
    plate = lab.plate(images=2)
    lab.trap(plate, 0, "compute")
    lab.worker()
    run = lab.submit(plate)
    lab.check_finishes(run)
    assert [job.attempt for job in lab.jobs(run)] == [1]


def test_a_frozen_machine_loses_its_job_and_writes_nothing_on_waking(lab):
    run, trap, _ = lab.held_run()
    family = [lab.worker(), *lab.worker().children(recursive=True)]
    with lab.ledger.write() as session:
        session.connection()  # takes SQLite's lock, which no supervisor would be awake to free
        signal_all(family, signal.SIGSTOP)
        eventually(lambda: all(process.status() == "stopped" for process in family))
    try:
        trap.unlink()
        lab.await_hold_up(run, "No worker is alive")
        lab.start("worker", "--concurrency", 1)
        lab.check_finishes(run)
    finally:
        signal_all(reversed(family), signal.SIGCONT)
    dropped = f"run={run} job={lab.jobs(run)[0].id} attempt=1 screen: cancelled or taken over"
    eventually(lambda: dropped in lab.log())
    lab.check_finishes(run)


def test_a_killed_or_stopped_worker_leaves_no_orphan_and_the_next_goes_on(lab):
    plate = lab.plate(images=20)
    trap = lab.trap(plate, 5, "hold")
    run = lab.submit(plate)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGKILL):
        worker = lab.worker()
        lab.caught_in(trap)
        eventually(lambda: lab.alive("worker") == 2)
        family, earlier = worker.children(recursive=True), len(lab.log())
        if number == signal.SIGINT:
            os.killpg(worker.pid, number)  # as Ctrl-C does
        else:
            worker.send_signal(number)
        status = worker.wait(120)
        eventually(lambda family=family: all(map(is_dead, family)))
        if number != signal.SIGKILL:
            assert status == 0
            assert "Traceback" not in lab.log()[earlier:]
            assert (lab.jobs(run)[0].state, lab.crashes(run)) == ("queued", 0)
            lab.await_hold_up(run, "No worker is alive")
    trap.unlink()
    lab.worker()
    lab.check_finishes(run)
