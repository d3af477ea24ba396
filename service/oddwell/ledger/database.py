"""Opening the ledger, and its transactions."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, make_url, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import (
    ArgumentError,
    DatabaseError,
    DBAPIError,
    InterfaceError,
    InternalError,
    OperationalError,
)
from sqlalchemy.orm import Session

import oddwell_migrations
from oddwell.errors import InputError, OddwellError
from oddwell.home import make_home, protect_home, protect_sqlite
from oddwell.ledger.columns import Base
from oddwell.settings import Settings

T = TypeVar("T")

OUTAGES = (OperationalError, InterfaceError, InternalError)  # down, timed out or out of disk
DATABASE_ERRORS = (DatabaseError, InterfaceError)
SQLITE_PATIENCE_SECONDS = 300  # registering a million images holds the write lock for a while
OLDEST_SQLITE = (3, 35)  # the first with RETURNING, by which jobs are claimed


class Ledger:
    """The database that `settings` names. A new or older one is brought up to date on opening."""

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings.from_environment()
        protect_home(self.settings.home)
        self.engine = make_engine(self.settings)
        self._writer = for_writing(self.engine)
        if self._revision() != oddwell_migrations.HEAD:
            self._migrate()

    @contextmanager
    def read(self) -> Iterator[Session]:
        with Session(self.engine) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction, committed unless the block raises."""
        info = {"settings": self.settings}
        with Session(self._writer, expire_on_commit=False, info=info) as session, session.begin():
            yield session

    def _revision(self) -> str | None:
        with self.engine.connect() as connection:
            if not inspect(connection).has_table("alembic_version"):
                return None
            return connection.scalar(text("SELECT version_num FROM alembic_version"))

    def _migrate(self) -> None:
        from filelock import FileLock

        from oddwell.ledger.migrate import upgrade  # Alembic is slow to import

        if self.engine.name == "sqlite":
            path = str(self.engine.url.database)
            with FileLock(f"{path}.lock", mode=0o600):
                with closing(sqlite3.connect(path, timeout=30)) as connection:
                    connection.execute("PRAGMA journal_mode=WAL")
                upgrade(for_writing(make_engine(self.settings, foreign_keys=False)))
        else:
            upgrade(for_writing(make_engine(self.settings)))
        self.engine.dispose()


def settings_of(session: Session) -> Settings:
    """Those of the ledger whose `write` began the transaction."""
    return session.info["settings"]


def database_url(settings: Settings) -> URL:
    if not settings.database_url:
        make_home(settings.home)
        return URL.create("sqlite", database=str(settings.home / "ledger.sqlite"))
    try:
        url = make_url(settings.database_url)
    except (ArgumentError, ValueError):
        raise InputError("ODDWELL_DATABASE_URL is not a database URL.") from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        if "@" in (url.host or ""):  # the rest of the password would be shown as the host's name
            raise InputError("Write an @ in the password of ODDWELL_DATABASE_URL as %40.")
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise InputError("ODDWELL_DATABASE_URL must name a PostgreSQL database or an SQLite file.")


def make_engine(settings: Settings, *, foreign_keys: bool = True) -> Engine:
    url = database_url(settings)
    options = {"hide_parameters": True, "json_serializer": partial(json.dumps, allow_nan=False)}
    if url.get_backend_name() == "sqlite":
        return _sqlite_engine(url, foreign_keys, options)
    return _postgresql_engine(url, settings.lease_seconds, options)


def for_writing(engine: Engine) -> Engine:
    if engine.name == "sqlite":
        return engine.execution_options(writing=True)
    return engine.execution_options(isolation_level="READ COMMITTED")


def _postgresql_engine(url: URL, lease_seconds: float, options: dict[str, Any]) -> Engine:
    engine = create_engine(
        url,
        isolation_level="AUTOCOMMIT",  # for reads, which then hold nothing open
        pool_pre_ping=True,
        pool_size=2,
        max_overflow=30,
        # Keepalives end a connection whose server has vanished without closing it.
        connect_args={"connect_timeout": 10, "keepalives_idle": 30, "keepalives_interval": 10},
        **options,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        # A process frozen inside a transaction must not keep its locks for ever.
        limit = round(max(2 * lease_seconds, 15))
        connection.execute(f"SET idle_in_transaction_session_timeout = '{limit}s'")
        # It would spend seconds compiling subqueries that hardly ever run.
        connection.execute("SET jit = off")
        connection.commit()

    return engine


def _sqlite_engine(url: URL, foreign_keys: bool, options: dict[str, Any]) -> Engine:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise OddwellError(
            f"Oddwell needs SQLite {'.'.join(map(str, OLDEST_SQLITE))} or later, and this Python "
            f"has {sqlite3.sqlite_version}. Use a Python with a newer one, such as conda's or "
            "uv's, or name a PostgreSQL database in ODDWELL_DATABASE_URL."
        )
    protect_sqlite(Path(str(url.database)))
    connect_args = {"timeout": SQLITE_PATIENCE_SECONDS, "isolation_level": None}
    engine = create_engine(url, connect_args=connect_args, max_overflow=-1, **options)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.execute(f"PRAGMA foreign_keys={'ON' if foreign_keys else 'OFF'}")
        connection.execute("PRAGMA journal_size_limit=67108864")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # The driver's own transactions let two read-then-write updates overwrite each other.
        writing = connection.get_execution_options().get("writing")
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")

    return engine


def upsert(session: Session, table: type[Base]) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that takes `on_conflict_do_nothing` and `on_conflict_do_update`."""
    dialect = sqlite if session.get_bind().dialect.name == "sqlite" else postgresql
    return dialect.insert(table.__table__)


def insert_rows(session: Session, table: type[Base], rows: Iterable[dict[str, Any]]) -> None:
    """Insert any number of rows that have the same keys, in bounded memory."""
    for batch in batches(rows, 5000):
        session.execute(upsert(session, table), batch)


def batches(items: Iterable[T], size: int) -> Iterator[Sequence[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def describe(error: BaseException) -> str:
    """An error in one line, without the SQL around a database's own message."""
    if isinstance(error, DBAPIError):
        return f"The database failed: {str(error.orig).strip().splitlines()[0]}"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, MemoryError):
        return "There is not enough memory."
    return str(error) or type(error).__name__
