import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest
from sqlalchemy import select, text

from oddwell.errors import ConflictError, InputError, NotFoundError, OddwellError
from oddwell.intake.submit import Request, submit
from oddwell.ledger.backup import back_up
from oddwell.ledger.columns import Base
from oddwell.ledger.database import Ledger
from oddwell.settings import Settings
from tests.support.lab import ASSAY, TRAINED, decisions, drain, draw_plate, oddwell, screen
from tests.support.servers import postgres_program


def contents(ledger):
    with ledger.read() as session:
        return {
            name: session.execute(select(table).order_by(*table.primary_key)).all()
            for name, table in Base.metadata.tables.items()
        }


def restore_sqlite(ledger, folder, _):
    with ledger.write() as session:  # a writer is at work, and the rest is still in the WAL
        session.execute(text("DELETE FROM decisions"))
        oddwell(ledger.settings, "backup", folder / "backup.sqlite")
        session.rollback()
    (folder / "restored").mkdir()
    shutil.copy(folder / "backup.sqlite", folder / "restored" / "ledger.sqlite")
    restored = Ledger(Settings(folder / "restored"))
    with restored.read() as session:
        assert session.scalar(text("PRAGMA journal_mode")) == "wal"
    return restored


def restore_postgresql(ledger, folder, request):
    url = request.getfixturevalue("postgres").new_database()
    dump = subprocess.check_output(
        [postgres_program("pg_dump"), "--format=custom", ledger.settings.database_url]
    )
    restore = [postgres_program("pg_restore"), "--single-transaction", f"--dbname={url}"]
    subprocess.run(restore, input=dump, check=True)
    return Ledger(Settings(folder / "restored", url))


@pytest.mark.parametrize(
    ("database", "restore"), [("sqlite", restore_sqlite), ("postgresql", restore_postgresql)]
)
def test_a_restored_lab_has_everything_and_goes_on(ledger, restore, tmp_path, request):
    for seed, name in enumerate(("screened", "queued", "later"), 10):
        draw_plate(tmp_path / name, TRAINED, columns=1, seed=seed)
    screen(ledger, tmp_path / "screened")
    submit(ledger, Request(tmp_path / "queued", ASSAY, "tester"))
    before = contents(ledger)
    assert all(before[table] for table in ("decisions", "labels", "networks", "model_versions"))
    assert all(row.thumbnail for row in before["features"])

    restored = restore(ledger, tmp_path, request)

    assert contents(restored) == before
    for lab in (ledger, restored):
        drain(lab)
        screen(lab, tmp_path / "later")
    for run in ("queued", "later"):
        ours, theirs = decisions(restored, run), decisions(ledger, run)
        assert ours.novelty.notna().all()
        assert ours.novelty.tolist() == theirs.novelty.tolist()
    restored.engine.dispose()


def test_a_backup_does_not_upgrade_what_it_saves(tmp_path):
    with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as old:
        old.execute("CREATE TABLE older (id)")
    back_up(Settings(tmp_path), tmp_path / "copy")
    with closing(sqlite3.connect(tmp_path / "copy")) as copy:
        assert copy.execute("SELECT name FROM sqlite_master").fetchall() == [("older",)]


def test_a_backup_that_would_mislead_or_destroy_is_refused(tmp_path):
    settings, live, file = Settings(tmp_path), tmp_path / "ledger.sqlite", tmp_path / "copy"
    with pytest.raises(NotFoundError, match="no database"):
        back_up(settings, file)
    with pytest.raises(InputError, match="pg_dump"):
        back_up(Settings(tmp_path, "postgresql:///lab"), file)
    live.write_text("not a database")
    with pytest.raises(ConflictError, match="exists"):
        back_up(settings, live)
    with pytest.raises(OddwellError, match="not a database"):
        back_up(settings, file)
    assert list(tmp_path.iterdir()) == [live]
