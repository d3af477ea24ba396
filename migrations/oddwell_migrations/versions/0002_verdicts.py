"""Create what models and people say of images: decisions, labels and the review queue."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "strokes",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("assay_id", INTEGER, nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("phenotype_id", INTEGER, nullable=True),
        sa.Column("images", INTEGER, nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("undone_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(
            ["assay_id"], ["assays.id"], name="fk_strokes_assay_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["phenotype_id"], ["phenotypes.id"], name="fk_strokes_phenotype_id"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_strokes"),
    )
    op.create_index("ix_strokes_assay_id", "strokes", ["assay_id"])
    op.create_table(
        "groupings",
        sa.Column("assay_id", INTEGER, nullable=False),
        sa.Column("revision", INTEGER, nullable=False),
        sa.Column("version_id", INTEGER, nullable=True),
        sa.Column("runs", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("room", INTEGER, nullable=False),
        sa.Column("landmarks", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("space", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(
            ["assay_id"], ["assays.id"], name="fk_groupings_assay_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["version_id"], ["model_versions.id"], name="fk_groupings_version_id"
        ),
        sa.PrimaryKeyConstraint("assay_id", name="pk_groupings"),
    )
    op.create_table(
        "plate_results",
        sa.Column("plate_id", INTEGER, nullable=False),
        sa.Column("version_id", INTEGER, nullable=False),
        sa.Column("verdict", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("correction", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(
            ["plate_id"], ["plates.id"], name="fk_plate_results_plate_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["version_id"], ["model_versions.id"], name="fk_plate_results_version_id"
        ),
        sa.PrimaryKeyConstraint("plate_id", "version_id", name="pk_plate_results"),
    )
    op.create_table(
        "well_decisions",
        sa.Column("well_id", INTEGER, nullable=False),
        sa.Column("version_id", INTEGER, nullable=False),
        sa.Column("timepoint", INTEGER, nullable=False),
        sa.Column("images", INTEGER, nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("nearest_id", INTEGER, nullable=True),
        sa.Column("runner_up_id", INTEGER, nullable=True),
        sa.Column("novelty", sa.Double(), nullable=True),
        sa.Column("p_value", sa.Double(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["nearest_id"], ["phenotypes.id"], name="fk_well_decisions_nearest_id"
        ),
        sa.ForeignKeyConstraint(
            ["runner_up_id"], ["phenotypes.id"], name="fk_well_decisions_runner_up_id"
        ),
        sa.ForeignKeyConstraint(
            ["version_id"], ["model_versions.id"], name="fk_well_decisions_version_id"
        ),
        sa.ForeignKeyConstraint(
            ["well_id"], ["wells.id"], name="fk_well_decisions_well_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("well_id", "version_id", "timepoint", name="pk_well_decisions"),
    )
    op.create_table(
        "decisions",
        sa.Column("image_id", INTEGER, nullable=False),
        sa.Column("version_id", INTEGER, nullable=False),
        sa.Column("run_id", INTEGER, nullable=False),
        sa.Column("plate_id", INTEGER, nullable=True),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("nearest_id", INTEGER, nullable=True),
        sa.Column("runner_up_id", INTEGER, nullable=True),
        sa.Column("novelty", sa.Double(), nullable=True),
        sa.Column("p_value", sa.Double(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["image_id"], ["images.id"], name="fk_decisions_image_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["nearest_id"], ["phenotypes.id"], name="fk_decisions_nearest_id"),
        sa.ForeignKeyConstraint(
            ["runner_up_id"], ["phenotypes.id"], name="fk_decisions_runner_up_id"
        ),
        sa.ForeignKeyConstraint(
            ["version_id"], ["model_versions.id"], name="fk_decisions_version_id"
        ),
        sa.PrimaryKeyConstraint("image_id", "version_id", name="pk_decisions"),
    )
    op.create_index(
        "ix_decisions_run_id_version_id_plate_id_outcome_nearest_id",
        "decisions",
        ["run_id", "version_id", "plate_id", "outcome", "nearest_id"],
    )
    op.create_table(
        "labels",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("assay_id", INTEGER, nullable=False),
        sa.Column("image_id", INTEGER, nullable=False),
        sa.Column("features_id", INTEGER, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("phenotype_id", INTEGER, nullable=True),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["assay_id"], ["assays.id"], name="fk_labels_assay_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["features_id"], ["features.id"], name="fk_labels_features_id"),
        sa.ForeignKeyConstraint(["image_id"], ["images.id"], name="fk_labels_image_id"),
        sa.ForeignKeyConstraint(["phenotype_id"], ["phenotypes.id"], name="fk_labels_phenotype_id"),
        sa.PrimaryKeyConstraint("id", name="pk_labels"),
    )
    op.create_index("ix_labels_action", "labels", ["action"])
    op.create_index(
        "ix_labels_assay_id_features_id_id", "labels", ["assay_id", "features_id", "id"]
    )
    op.create_index("ix_labels_image_id", "labels", ["image_id"])
    op.create_table(
        "review_entries",
        sa.Column("assay_id", INTEGER, nullable=False),
        sa.Column("features_id", INTEGER, nullable=False),
        sa.Column("image_id", INTEGER, nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("group_number", INTEGER, nullable=True),
        sa.Column("promise", sa.Double(), nullable=False),
        sa.Column("novelty", sa.Double(), nullable=False),
        sa.Column("x", sa.Double(), nullable=False),
        sa.Column("y", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["assay_id"], ["assays.id"], name="fk_review_entries_assay_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["features_id"], ["features.id"], name="fk_review_entries_features_id"
        ),
        sa.ForeignKeyConstraint(["image_id"], ["images.id"], name="fk_review_entries_image_id"),
        sa.PrimaryKeyConstraint("assay_id", "features_id", name="pk_review_entries"),
    )
    op.create_index(
        "ix_review_entries_queue",
        "review_entries",
        ["assay_id", "outcome", "group_number", "promise", "features_id"],
    )
    op.create_table(
        "review_groups",
        sa.Column("assay_id", INTEGER, nullable=False),
        sa.Column("number", INTEGER, nullable=False),
        sa.Column("image_id", INTEGER, nullable=False),
        sa.Column("promise", sa.Double(), nullable=False),
        sa.Column("x", sa.Double(), nullable=False),
        sa.Column("y", sa.Double(), nullable=False),
        sa.Column("centre", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["assay_id"], ["assays.id"], name="fk_review_groups_assay_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["image_id"], ["images.id"], name="fk_review_groups_image_id"),
        sa.PrimaryKeyConstraint("assay_id", "number", name="pk_review_groups"),
    )
    op.create_table(
        "training_images",
        sa.Column("version_id", INTEGER, nullable=False),
        sa.Column("features_id", INTEGER, nullable=False),
        sa.Column("image_id", INTEGER, nullable=False),
        sa.Column("phenotype_id", INTEGER, nullable=False),
        sa.ForeignKeyConstraint(
            ["features_id"], ["features.id"], name="fk_training_images_features_id"
        ),
        sa.ForeignKeyConstraint(["image_id"], ["images.id"], name="fk_training_images_image_id"),
        sa.ForeignKeyConstraint(
            ["phenotype_id"], ["phenotypes.id"], name="fk_training_images_phenotype_id"
        ),
        sa.ForeignKeyConstraint(
            ["version_id"],
            ["model_versions.id"],
            name="fk_training_images_version_id",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("version_id", "features_id", name="pk_training_images"),
    )
    op.create_index("ix_training_images_image_id", "training_images", ["image_id"])
