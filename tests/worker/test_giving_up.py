"""When a job is given up, and when it is not. The worker runs in the test's own process."""

import shutil

from sqlalchemy import update

from oddwell.ledger import jobs, processes
from oddwell.ledger.tables import Assay, Job
from oddwell.workflows.runs import resume
from oddwell.workflows.status import run_status
from oddwell.workflows.submit import Request, submit
from oddwell.workflows.upkeep import keep_up
from oddwell.workflows.work.worker import MOST_STRIKES
from tests.support.lab import ASSAY, decisions, drain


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
    change(ledger, update(Job).where(Job.state == "queued").values(strikes=MOST_STRIKES))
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
        processes.report_alive(session, "worker", 3600)
        jobs.claim(session, "far:1", lease_seconds=-1)
    keep_up(ledger)
    assert "Worker far:1 has gone silent" in run_status(ledger, run).hold_up


def test_a_broken_schedule_does_not_end_the_sweep(ledger, caplog):
    change(ledger, update(Assay).values(timezone="Nowhere/Special"))
    keep_up(ledger, scheduling=True)
    assert "Upkeep will try again" in caplog.text
