"""Tie labels to an image's content, so that they outlive a change of network."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
RENAMED = (
    ("images", "group", "holdout"),
    ("jobs", "strikes", "crashes"),
    ("model_versions", "recipe", "fit_settings"),
    ("review_entries", "promise", "priority"),
    ("review_groups", "promise", "priority"),
    ("runs", "recipe", "fit_settings"),
)


def upgrade() -> None:
    for table, old, new in RENAMED:
        op.alter_column(table, old, new_column_name=new)
    _rename_strokes()
    _follow_content()
    _name_networks()
    if op.get_bind().dialect.name == "sqlite":
        unique_ids = {"sqlite_autoincrement": True}
        with op.batch_alter_table("jobs", recreate="always", table_kwargs=unique_ids):
            pass


def _rename_strokes() -> None:
    op.drop_index("ix_strokes_assay_id", "strokes")
    op.rename_table("strokes", "label_actions")
    op.create_index("ix_label_actions_assay_id", "label_actions", ["assay_id"])
    with op.batch_alter_table("label_actions") as batch:
        for column, target in (("assay_id", "assays"), ("phenotype_id", "phenotypes")):
            batch.drop_constraint(f"fk_strokes_{column}")
            owned = "CASCADE" if target == "assays" else None
            batch.create_foreign_key(
                f"fk_label_actions_{column}", target, [column], ["id"], ondelete=owned
            )
        batch.drop_constraint("pk_strokes")
        batch.create_primary_key("pk_label_actions", ["id"])
    op.execute("UPDATE labels SET action = replace(action, 'stroke-', 'review-')")


def _follow_content() -> None:
    op.drop_index("ix_labels_assay_id_features_id_id", "labels")
    op.drop_index("ix_review_entries_queue", "review_entries")
    owners = {"labels": None, "training_images": "version_id", "review_entries": "assay_id"}
    for table in ("images", *owners):
        op.add_column(table, sa.Column("digest", sa.Text()))
        digest = f"SELECT digest FROM features WHERE features.id = {table}.features_id"
        op.execute(f"UPDATE {table} SET digest = ({digest})")
    for table, owner in owners.items():
        with op.batch_alter_table(table) as batch:
            batch.alter_column("digest", nullable=False)
            if owner:
                batch.drop_constraint(f"pk_{table}")
                batch.create_primary_key(f"pk_{table}", [owner, "digest"])
            batch.drop_constraint(f"fk_{table}_features_id")
            batch.drop_column("features_id")
            for column in ("x", "y") if table == "review_entries" else ():
                batch.alter_column(column, nullable=True)
    op.create_index("ix_images_digest", "images", ["digest"])
    op.create_index("ix_labels_assay_id_digest_id", "labels", ["assay_id", "digest", "id"])
    order = ["assay_id", "outcome", "group_number", "priority", "digest"]
    op.create_index("ix_review_entries_queue", "review_entries", order)


def _name_networks() -> None:
    with op.batch_alter_table("runs") as batch:
        batch.add_column(sa.Column("network_id", INTEGER))
        batch.create_foreign_key("fk_runs_network_id", "networks", ["network_id"], ["id"])
    op.execute("UPDATE runs SET network_id = (SELECT network_id FROM assays WHERE id = assay_id)")
    op.create_table(
        "drift_samples",
        sa.Column("assay_id", INTEGER, nullable=False),
        sa.Column("network_id", INTEGER, nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["assay_id"], ["assays.id"], name="fk_drift_samples_assay_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["network_id"], ["networks.id"], name="fk_drift_samples_network_id"
        ),
        sa.PrimaryKeyConstraint("assay_id", "network_id", name="pk_drift_samples"),
    )
    op.execute(
        "INSERT INTO drift_samples SELECT id, network_id, drift FROM assays WHERE drift IS NOT NULL"
    )
    op.drop_column("assays", "drift")
