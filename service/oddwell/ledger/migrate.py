"""Bringing a database up to this release's schema."""

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, Engine, text

from oddwell.errors import ConflictError


def configuration(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "oddwell_migrations:.")
    return config


def upgrade(engine: Engine) -> None:
    """Migrate in one transaction, one process at a time.

    The engine is one for writing. On SQLite it must have foreign keys off, or rebuilding a table
    deletes its children.
    """
    with engine.begin() as connection:
        if engine.name == "postgresql":
            connection.execute(text("SELECT pg_advisory_xact_lock(hashtext('oddwell'))"))
        config = configuration(connection)
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        current = MigrationContext.configure(connection).get_current_revision()
        if current and current not in known:
            raise ConflictError("A newer Oddwell wrote this database. Upgrade Oddwell to open it.")
        command.upgrade(config, "head")
        if engine.name == "sqlite" and connection.execute(text("PRAGMA foreign_key_check")).first():
            raise ConflictError("The upgrade would have broken links between rows, and was undone.")
    engine.dispose()
