import shutil
import sqlite3
import stat
from contextlib import closing

import pytest
from sqlalchemy import select, text

from oddwell.errors import ConflictError, InputError, NotFoundError, OddwellError
from oddwell.housekeeping import restoring
from oddwell.housekeeping.restoring import back_up, restore
from oddwell.intake.assays import Imaging
from oddwell.intake.submit import Request, submit
from oddwell.jobs import queue
from oddwell.ledger import copying
from oddwell.ledger.database import Ledger
from oddwell.ledger.tables import Assay
from oddwell.results.runs import list_runs, run_view
from oddwell.settings import Settings
from oddwell.training.train import train
from tests.support.lab import (
    ASSAY,
    TRAINED,
    decisions,
    drain,
    draw_plate,
    oddwell,
    screen,
    write_table,
)
from tests.support.ledgers import contents

both_databases = pytest.mark.parametrize("database", ["sqlite", "postgresql"])


@pytest.fixture
def plates(tmp_path):
    for seed, name in enumerate(("screened", "queued", "later"), 10):
        draw_plate(tmp_path / name, TRAINED, columns=1, seed=seed)
    return tmp_path


@both_databases
def test_a_lab_moves_to_the_other_database_whole_and_goes_on(ledger, database, plates, postgres):
    screen(ledger, plates / "screened")
    submit(ledger, Request(plates / "queued", ASSAY, "tester"))
    before, file = contents(ledger, "jobs"), plates / "50% odd? backup #1"
    assert all(before[table] for table in ("decisions", "labels", "networks", "model_versions"))
    with ledger.write() as session:  # a writer is at work
        session.execute(text("DELETE FROM decisions"))
        oddwell(ledger.settings, "backup", file)
        session.rollback()
    other = Settings(
        plates / "a 50% odd? home", None if database != "sqlite" else postgres.new_database()
    )

    assert "1 assay and 3 runs" in oddwell(other, "restore", file, "--yes").stdout

    restored = Ledger(other)
    assert contents(restored, "jobs") == before
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    for lab in (ledger, restored):
        drain(lab)
        screen(lab, plates / "later")
    for run in ("queued", "later"):
        ours, theirs = decisions(restored, run), decisions(ledger, run)
        assert ours.novelty.notna().all()
        assert ours.novelty.tolist() == theirs.novelty.tolist()
    restored.engine.dispose()


@both_databases
def test_going_back_keeps_what_it_replaces_and_shuts_out_old_workers(ledger, plates, monkeypatch):
    submit(ledger, Request(plates / "queued", ASSAY, "tester"))
    with ledger.write() as session:
        job = queue.claim(session, "worker", 30)
    back_up(ledger.settings, file := plates / "backup")
    later = run_view(ledger, screen(ledger, plates / "later")).id
    now = contents(ledger, "jobs")
    monkeypatch.setattr(restoring, "PATIENCE_SECONDS", 0.5)
    with pytest.raises(ConflictError, match="in use"):
        restore(ledger.settings, file)
    ledger.engine.dispose()
    with monkeypatch.context() as patched, pytest.raises(ZeroDivisionError):
        patched.setattr(restoring, "start_afresh", lambda *_: 1 / 0)
        restore(ledger.settings, file)
    assert contents(ledger, "jobs") == now
    ledger.engine.dispose()

    kept = restore(ledger.settings, file).replaced

    assert "later" not in [run.name for run in list_runs(ledger)]
    with pytest.raises(queue.LeaseLostError), ledger.write() as session:
        queue.finish(session, job)
    assert run_view(ledger, screen(ledger, plates / "screened")).id > later
    assert run_view(ledger, "queued").state == "finished"
    ledger.engine.dispose()
    restore(ledger.settings, kept)
    assert contents(ledger, "jobs") == now


@pytest.mark.parametrize("database", ["postgresql"])
def test_a_process_that_slept_through_another_labs_restore_uses_that_labs_model(ledger, plates):
    other = Ledger(Settings(plates / "other"))
    rows = draw_plate(plates / "labelled", TRAINED[:2], columns=4)
    train(other, write_table(plates / "labels.csv", rows), ASSAY, "tester", imaging=Imaging(grid=2))
    drain(other)
    back_up(other.settings, file := plates / "backup")
    screen(ledger, plates / "screened")
    ledger.engine.dispose()

    restore(ledger.settings, file)

    found, right = (decisions(one, screen(one, plates / "later")) for one in (ledger, other))
    assert found.novelty.tolist() == pytest.approx(right.novelty.tolist())
    assert found.nearest.tolist() == right.nearest.tolist()
    other.engine.dispose()


@pytest.mark.parametrize("database", ["postgresql"])
def test_a_server_is_saved_as_it_was_at_one_moment(ledger, tmp_path, monkeypatch):
    def change_meanwhile(_):
        with ledger.write() as session:
            session.execute(text("DELETE FROM training_images"))
        return 10

    before = contents(ledger)
    monkeypatch.setattr(copying, "_rows_at_once", change_meanwhile)
    back_up(ledger.settings, tmp_path / "ledger.sqlite")
    assert contents(Ledger(Settings(tmp_path))) == before != contents(ledger)


def changed(statement):
    def change(file):
        with closing(sqlite3.connect(file)) as connection, connection:
            connection.execute(statement)

    return change


FAULTS = {
    "not a database": lambda file: file.write_text("some words " * 100),
    "no lab": lambda file: file.write_bytes(b""),
    "malformed": lambda file: file.write_bytes(file.read_bytes()[:-9000]),
    "has changed": lambda file: file.write_bytes(file.read_bytes().replace(b"Paris", b"Pariz")),
    "newer Oddwell": changed("UPDATE alembic_version SET version_num = '9999'"),
    "not Oddwell's": changed("DROP TABLE promotions"),
    "missing": changed("UPDATE assays SET network_id = 7"),
    "triggers": changed("CREATE TRIGGER t AFTER INSERT ON runs BEGIN DELETE FROM labels; END"),
}


def test_a_bad_file_changes_nothing_and_a_good_one_mends_a_damaged_lab(empty_ledger, tmp_path):
    settings, good, bad = empty_ledger.settings, tmp_path / "good", tmp_path / "bad"
    with empty_ledger.write() as session:
        session.add(Assay(name="ours", preprocessing={}, timezone="Europe/Paris"))
    back_up(settings, good)
    empty_ledger.engine.dispose()
    before = {file: file.read_bytes() for file in settings.home.iterdir()}
    for cause, spoil in FAULTS.items():
        spoil(shutil.copy(good, bad))
        with pytest.raises(InputError, match=cause):
            restore(settings, bad)
    assert "--yes" in oddwell(settings, "restore", good, status=1).stderr
    assert {file: file.read_bytes() for file in settings.home.iterdir()} == before

    live = settings.home / "ledger.sqlite"
    for damaged in (b"rubbish" * 999, before[live][:8192], before[live][:-8192] + bytes(8192)):
        live.write_bytes(damaged)
        assert restore(settings, good).replaced.stat().st_size >= len(damaged)
        with empty_ledger.read() as session:
            assert session.scalars(select(Assay.name)).all() == ["ours"]
            assert session.scalar(text("PRAGMA journal_mode")) == "wal"
        empty_ledger.engine.dispose()


def test_a_backup_does_not_upgrade_what_it_saves(tmp_path):
    with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as old:
        old.execute("CREATE TABLE older (id)")
    back_up(Settings(tmp_path), tmp_path / "copy")
    with closing(sqlite3.connect(tmp_path / "copy")) as copy:
        assert copy.execute("SELECT name FROM sqlite_master").fetchall() == [("older",)]


def test_a_backup_that_would_mislead_or_destroy_is_refused(tmp_path, postgres):
    settings, live, file = Settings(tmp_path), tmp_path / "ledger.sqlite", tmp_path / "copy"
    with pytest.raises(NotFoundError, match="no database"):
        back_up(settings, file)
    with pytest.raises(NotFoundError, match="no lab"):
        back_up(Settings(tmp_path, postgres.new_database()), file)
    live.write_text("not a database")
    with pytest.raises(ConflictError, match="exists"):
        back_up(settings, live)
    with pytest.raises(OddwellError, match="not a database"):
        back_up(settings, file)
    assert list(tmp_path.iterdir()) == [live]
