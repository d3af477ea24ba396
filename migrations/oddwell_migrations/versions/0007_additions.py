"""Let a run be added to the review queue without going through the runs before it."""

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
