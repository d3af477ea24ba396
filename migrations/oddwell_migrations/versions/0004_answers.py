"""Store measures of images, anchors of plates, and the answers for wells and compounds."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
DOCUMENT = sa.JSON(none_as_null=True)


def upgrade() -> None:
    op.add_column("model_versions", sa.Column("anchored", sa.LargeBinary()))
    op.add_column("model_versions", sa.Column("blends", sa.LargeBinary()))
    op.add_column("plate_results", sa.Column("offsets", sa.LargeBinary()))
    op.add_column("plate_results", sa.Column("widening", sa.Double()))
    op.create_table(
        "measures",
        _link("measures", "features_id", "features", owned=True),
        sa.Column("objects", INTEGER),
        sa.Column("coverage", sa.Double(), nullable=False),
        sa.Column("levels", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("features_id", name="pk_measures"),
    )
    _create_answers(
        "well_answers",
        _link("well_answers", "well_id", "wells", owned=True),
        sa.Column("activity", sa.Double()),
        sa.Column("fractions", DOCUMENT),
    )
    _create_answers(
        "compound_answers",
        sa.Column("compound", sa.Text(), nullable=False),
        sa.Column("dose_unit", sa.Text()),
        sa.Column("is_control", sa.Boolean(), nullable=False),
        sa.Column("active", sa.Boolean()),
        sa.Column("q_value", sa.Double()),
        sa.Column("activity", sa.Double()),
        sa.Column("is_novel", sa.Boolean(), nullable=False),
        _link("compound_answers", "mode_id", "phenotypes"),
        sa.Column("unexplained", sa.Double()),
        sa.Column("family", INTEGER),
        sa.Column("hit_rank", INTEGER),
        sa.Column("hit_evidence", sa.Text()),
        sa.Column("curve", DOCUMENT),
    )
    for table, *columns in (
        ("well_answers", "well_id"),
        ("well_answers", "run_id", "version_id"),
        ("compound_answers", "run_id", "version_id", "compound"),
    ):
        op.create_index("_".join(["ix", table, *columns]), table, columns)
    # Runs that have finished get their answers from the next worker, or the next export.
    op.execute(
        "INSERT INTO jobs (assay_id, run_id, kind, state, turn, attempt, crashes, images, payload) "
        "SELECT assay_id, id, 'answers', 'queued', 0, 0, 0, 0, '{}' FROM runs "
        "WHERE purpose = 'screening' AND state != 'running'"
    )


def _create_answers(table: str, *columns: Any) -> None:
    op.create_table(
        table,
        sa.Column("id", INTEGER, nullable=False),
        _link(table, "run_id", "runs", owned=True),
        _link(table, "version_id", "model_versions"),
        sa.Column("timepoint", INTEGER, nullable=False),
        *columns,
        sa.PrimaryKeyConstraint("id", name=f"pk_{table}"),
    )


def _link(table: str, column: str, target: str, *, owned: bool = False) -> sa.Column:
    removal = "CASCADE" if owned else None
    key = sa.ForeignKey(f"{target}.id", name=f"fk_{table}_{column}", ondelete=removal)
    return sa.Column(column, INTEGER, key, nullable=not owned)
