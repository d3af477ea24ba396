"""When a job is given up, and when it is not. The worker runs in the test's own process."""

import shutil

import pytest
from sqlalchemy import update

from oddwell.errors import OddwellError
from oddwell.intake.submit import Request, submit
from oddwell.jobs import heartbeats, queue
from oddwell.jobs.sweep import keep_up
from oddwell.jobs.worker import MOST_CRASHES, MOST_RETRIES
from oddwell.ledger.tables import Assay, Job
from oddwell.results.status import run_status
from oddwell.screening.runs import resume
from oddwell.training.refit import request_refit, wait_for_refit
from tests.support.lab import ASSAY, decisions, drain, oddwell


def submitted(ledger, pictures, folder):
    """A run of four images, each in a folder of its own."""
    for file in sorted(pictures.plate.iterdir())[:4]:
        (folder / file.stem).mkdir(parents=True)
        shutil.copy(file, folder / file.stem)
    return submit(ledger, Request(folder, ASSAY, "tester")).run


def change(ledger, statement):
    with ledger.write() as session:
        session.execute(statement)


def test_a_deleted_file_that_had_no_neighbour_is_an_error(ledger, pictures, tmp_path):
    run = submitted(ledger, pictures, tmp_path / "plate")
    file = min((tmp_path / "plate").glob("*/*.tif"))
    file.unlink()
    for _ in range(3):
        drain(ledger)
        change(ledger, update(Job).where(Job.state == "delayed").values(until=0))
    assert run_status(ledger, run).state == "finished"
    assert list(decisions(ledger, run).query("outcome == 'error'").index) == [file.name]


def test_workers_that_always_die_fail_the_run_and_blame_no_image(ledger, pictures, tmp_path):
    run = submitted(ledger, pictures, tmp_path / "plate")
    change(ledger, update(Job).where(Job.state == "queued").values(crashes=MOST_CRASHES))
    drain(ledger)
    status = run_status(ledger, run)
    assert (status.state, status.done) == ("failed", 0)
    assert "Workers died 6 times" in status.hold_up
    resume(ledger, run)
    drain(ledger)
    status = run_status(ledger, run)
    assert (status.state, status.done, status.outcomes.get("error")) == ("finished", 4, None)


def test_status_names_a_silent_worker(ledger, pictures, tmp_path):
    run = submitted(ledger, pictures, tmp_path / "plate")
    with ledger.write() as session:
        heartbeats.report_alive(session, "worker", 3600)
        queue.claim(session, "far:1", lease_seconds=-1)
    keep_up(ledger)
    assert "Worker far:1 has gone silent" in run_status(ledger, run).hold_up


def test_a_broken_schedule_does_not_end_the_sweep(ledger, caplog):
    change(ledger, update(Assay).values(timezone="Nowhere/Special"))
    keep_up(ledger, scheduling=True)
    assert "Upkeep will try again" in caplog.text


@pytest.mark.parametrize("fault", [MemoryError(), OSError(28, "No space left on device")])
def test_a_fit_that_the_machine_keeps_refusing_fails(ledger, monkeypatch, fault):
    attempts = []

    def refuse(*_):
        attempts.append(fault)
        raise fault

    monkeypatch.setattr("oddwell.training.fit.fit_version", refuse)
    refit_id = request_refit(ledger, ASSAY, "tester")
    for _ in range(10):
        drain(ledger)
        change(ledger, update(Job).where(Job.state == "delayed").values(until=0))
    assert len(attempts) == MOST_RETRIES + 1
    with pytest.raises(OddwellError, match=r"not enough memory|No space left"):
        wait_for_refit(ledger, refit_id)


def test_a_refit_can_be_cancelled_while_a_worker_has_it(ledger):
    refit_id = request_refit(ledger, ASSAY, "tester")
    with ledger.write() as session:
        job = queue.claim(session, "busy", 600)
    assert (
        "Cancelled 1 refit"
        in oddwell(ledger.settings, "refit", "--assay", ASSAY, "--cancel").stdout
    )
    with pytest.raises(OddwellError, match="Cancelled by"):
        wait_for_refit(ledger, refit_id)
    with pytest.raises(queue.LeaseLostError), ledger.write() as session:
        queue.finish(session, job)
