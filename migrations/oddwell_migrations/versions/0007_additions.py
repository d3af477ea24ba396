"""Add a run to the review queue by itself, and index images by compound and by time."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("groupings", sa.Column("finished_until", sa.DateTime()))
    op.add_column("review_groups", sa.Column("novelty", sa.Double()))
    op.add_column("review_groups", sa.Column("room", INTEGER))
    op.execute("UPDATE groupings SET room = 0")  # the next run groups afresh, which fills them in
    _index_images("ix_images_treated", "well_id IS NULL", "run_id", "well_id", "compound")
    _index_images("ix_images_timed", "timepoint != 0", "run_id", "timepoint")


def _index_images(name: str, condition: str, *columns: str) -> None:
    where = sa.text(condition)
    op.create_index(name, "images", list(columns), sqlite_where=where, postgresql_where=where)
