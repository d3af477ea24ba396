"""Draft the next migration from the tables: `python -m oddwell_migrations "Add a column"`."""

import sys

from alembic import command

from oddwell.ledger.database import Ledger
from oddwell.ledger.migrate import configuration
from oddwell_migrations import HEAD

with Ledger().engine.connect() as connection:
    number = f"{int(HEAD) + 1:04}"
    command.revision(configuration(connection), sys.argv[1], autogenerate=True, rev_id=number)
