"""Alembic's entry point. `oddwell.ledger.migrate` supplies the connection and the transaction."""

from typing import Any, Literal

from alembic import context
from sqlalchemy import TypeDecorator

# Importing them declares their tables.
from oddwell.ledger import answer_tables, exclusions, review_tables, tables  # noqa: F401


def render_item(kind: str, item: Any, _: object) -> str | Literal[False]:
    """Write plain types, so that a migration does not change when the product's types do."""
    if kind == "type" and isinstance(item, TypeDecorator):
        return f"sa.{item.impl_instance!r}"
    return False


context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=tables.Base.metadata,
    render_as_batch=True,
    render_item=render_item,
    transactional_ddl=True,
)
context.run_migrations()
