"""Alembic migrations of the ledger."""

HEAD = "0007"  # lets a command see that the database is current without importing Alembic
