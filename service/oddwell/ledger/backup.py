"""Copying the embedded database while it is in use."""

import sqlite3
from contextlib import closing
from pathlib import Path

from oddwell.drafts import draft_of
from oddwell.errors import ConflictError, InputError, NotFoundError, OddwellError
from oddwell.ledger.database import SQLITE_PATIENCE_SECONDS, database_url
from oddwell.settings import Settings


def back_up(settings: Settings, file: Path) -> None:
    """Write a copy of one moment, whole or not at all.

    The database is not opened as a Ledger, since that would upgrade it before it is saved.
    """
    url = database_url(settings)
    if url.get_backend_name() != "sqlite":
        raise InputError("This lab is kept in PostgreSQL. Back it up with pg_dump --format=custom.")
    source = Path(str(url.database))
    if not source.is_file():
        raise NotFoundError(f"There is no database at {source}. Check ODDWELL_HOME.")
    if file.exists():
        raise ConflictError(f"{file} exists, and a backup replaces nothing. Name a new file.")
    try:
        with (
            draft_of(file) as draft,
            closing(sqlite3.connect(source, timeout=SQLITE_PATIENCE_SECONDS)) as live,
            closing(sqlite3.connect(draft)) as copy,
        ):
            live.backup(copy)  # in one step, which writers neither wait for nor restart
            (verdict,) = copy.execute("PRAGMA quick_check(1)").fetchone()
            if verdict != "ok":
                raise OddwellError(f"{source} is damaged, so no backup was made: {verdict}")
    except sqlite3.Error as error:
        raise OddwellError(f"{source} could not be copied to {file}: {error}.") from None
