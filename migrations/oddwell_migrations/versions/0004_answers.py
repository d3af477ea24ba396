"""Store measures, anchors, conditions and exclusions, and the answers that rest on them."""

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
    _add_conditions()
    _create_exclusions()
    _create_answers("run_answers", sa.Column("differences", sa.LargeBinary()))
    _create_answers(
        "plate_answers",
        _link("plate_answers", "plate_id", "plates", owned=True),
        sa.Column("verdict", DOCUMENT, nullable=False),
        sa.Column("is_left_out", sa.Boolean(), nullable=False),
    )
    op.execute(
        "INSERT INTO plate_answers (run_id, version_id, plate_id, verdict, is_left_out) "
        "SELECT run_id, version_id, plate_id, verdict, false FROM plate_results "
        "JOIN plates ON plates.id = plate_id WHERE verdict IS NOT NULL"
    )
    with op.batch_alter_table("plate_results") as table:
        table.drop_column("verdict")
    _create_answers(
        "well_answers",
        _link("well_answers", "well_id", "wells", owned=True),
        sa.Column("timepoint", INTEGER, nullable=False),
        *_columns(sa.Double(), "activity growth"),
        sa.Column("fractions", DOCUMENT),
    )
    _create_answers(
        "compound_answers",
        *_columns(sa.Text(), "identity setting compound conditions", nullable=False),
        *_columns(INTEGER, "timepoint wells excluded_wells", nullable=False),
        *_columns(sa.Boolean(), "is_control is_novel", nullable=False),
        sa.Column("active", sa.Boolean()),
        _link("compound_answers", "mode_id", "phenotypes"),
        *_columns(sa.Double(), "top_dose effective_dose q_value activity unexplained"),
        *_columns(sa.Double(), "hit_score effect_error"),
        *_columns(sa.Text(), "dose_unit reference structure growth_effect hit_evidence"),
        *_columns(DOCUMENT, "repeats nearest curve"),
        sa.Column("effect", sa.LargeBinary()),
    )
    for name, *columns in (
        ("labels", "assay_id", "kind"),
        ("exclusions", "run_id"),
        ("run_answers", "run_id", "version_id"),
        ("plate_answers", "plate_id"),
        ("well_answers", "well_id"),
        ("well_answers", "run_id", "version_id"),
        ("compound_answers", "run_id", "version_id", "identity"),
    ):
        op.create_index("_".join(["ix", name, *columns]), name, columns)
    # Runs that have finished get their answers from the next worker, or the next export.
    op.execute(
        "INSERT INTO jobs (assay_id, run_id, kind, state, turn, attempt, crashes, images, payload) "
        "SELECT assay_id, id, 'answers', 'queued', 0, 0, 0, 0, '{}' FROM runs "
        "WHERE purpose = 'screening' AND state != 'running'"
    )


def _add_conditions() -> None:
    op.add_column("runs", sa.Column("conditions", DOCUMENT))
    for table, column, kind, usual in (
        ("runs", "conditions_are_chosen", sa.Boolean(), sa.false()),
        ("wells", "conditions", sa.Text(), ""),
        ("wells", "baseline", INTEGER, "0"),
    ):
        op.add_column(table, sa.Column(column, kind, nullable=False, server_default=usual))


def _create_exclusions() -> None:
    op.create_table(
        "exclusions",
        sa.Column("id", INTEGER, nullable=False),
        _link("exclusions", "run_id", "runs", owned=True),
        *(
            _link("exclusions", f"{place}_id", f"{place}s", owned=True, optional=True)
            for place in ("plate", "well", "image")
        ),
        sa.Column("is_acceptance", sa.Boolean(), nullable=False),
        *_columns(sa.Text(), "reason author", nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("undone_by", sa.Text()),
        sa.Column("undone_at", sa.DateTime()),
        sa.PrimaryKeyConstraint("id", name="pk_exclusions"),
    )


def _columns(kind: Any, names: str, *, nullable: bool = True) -> list[sa.Column]:
    return [sa.Column(name, kind, nullable=nullable) for name in names.split()]


def _create_answers(table: str, *columns: Any) -> None:
    op.create_table(
        table,
        sa.Column("id", INTEGER, nullable=False),
        _link(table, "run_id", "runs", owned=True),
        _link(table, "version_id", "model_versions"),
        *columns,
        sa.PrimaryKeyConstraint("id", name=f"pk_{table}"),
    )


def _link(
    table: str, column: str, target: str, *, owned: bool = False, optional: bool = False
) -> sa.Column:
    removal = "CASCADE" if owned else None
    key = sa.ForeignKey(f"{target}.id", name=f"fk_{table}_{column}", ondelete=removal)
    return sa.Column(column, INTEGER, key, nullable=optional or not owned)
