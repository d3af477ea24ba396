"""Create assays, model versions, runs and jobs."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "networks",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_networks"),
        sa.UniqueConstraint("key", name="uq_networks_key"),
    )
    op.create_table(
        "processes",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("run_id", INTEGER, nullable=True),
        sa.Column("alive_until", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_processes"),
    )
    op.create_table(
        "assays",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("scratch", sa.Boolean(), nullable=False),
        sa.Column("preprocessing", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("weights_folder", sa.Text(), nullable=True),
        sa.Column("network_id", INTEGER, nullable=True),
        sa.Column("active_version_id", INTEGER, nullable=True),
        sa.Column("pinned", sa.Boolean(), nullable=False),
        sa.Column("schedule", sa.Text(), nullable=True),
        sa.Column("timezone", sa.Text(), nullable=False),
        sa.Column("scheduled_at", sa.DateTime(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("drift", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(
            ["active_version_id"],
            ["model_versions.id"],
            name="fk_assays_active_version_id",
            use_alter=True,
        ),
        sa.ForeignKeyConstraint(["network_id"], ["networks.id"], name="fk_assays_network_id"),
        sa.PrimaryKeyConstraint("id", name="pk_assays"),
        sa.UniqueConstraint("name", name="uq_assays_name"),
    )
    op.create_table(
        "features",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("network_id", INTEGER, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("tile_count", INTEGER, nullable=False),
        sa.Column("contrast", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("quality", sa.LargeBinary(), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.Column("thumbnail", sa.LargeBinary(), nullable=False),
        sa.Column("tiles", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["network_id"], ["networks.id"], name="fk_features_network_id"),
        sa.PrimaryKeyConstraint("id", name="pk_features"),
        sa.UniqueConstraint("network_id", "digest", name="uq_features_network_id_digest"),
    )
    op.create_table(
        "phenotypes",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("assay_id", INTEGER, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("merged_into_id", INTEGER, nullable=True),
        sa.ForeignKeyConstraint(
            ["assay_id"], ["assays.id"], name="fk_phenotypes_assay_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["merged_into_id"], ["phenotypes.id"], name="fk_phenotypes_merged_into_id"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_phenotypes"),
        sa.UniqueConstraint("assay_id", "name", name="uq_phenotypes_assay_id_name"),
    )
    op.create_table(
        "model_versions",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("assay_id", INTEGER, nullable=False),
        sa.Column("number", INTEGER, nullable=False),
        sa.Column("network_id", INTEGER, nullable=False),
        sa.Column("recipe", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("phenotypes", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("solvent_phenotype_id", INTEGER, nullable=True),
        sa.Column("quality_limits", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("figures", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("cautions", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("labels_digest", sa.Text(), nullable=False),
        sa.Column("software", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("control_reference", sa.LargeBinary(), nullable=True),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["assay_id"], ["assays.id"], name="fk_model_versions_assay_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["network_id"], ["networks.id"], name="fk_model_versions_network_id"
        ),
        sa.ForeignKeyConstraint(
            ["solvent_phenotype_id"],
            ["phenotypes.id"],
            name="fk_model_versions_solvent_phenotype_id",
        ),
        sa.PrimaryKeyConstraint("id", name="pk_model_versions"),
        sa.UniqueConstraint("assay_id", "number", name="uq_model_versions_assay_id_number"),
    )
    op.create_table(
        "promotions",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("assay_id", INTEGER, nullable=False),
        sa.Column("version_id", INTEGER, nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["assay_id"], ["assays.id"], name="fk_promotions_assay_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["version_id"], ["model_versions.id"], name="fk_promotions_version_id"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_promotions"),
    )
    op.create_index("ix_promotions_assay_id", "promotions", ["assay_id"])
    op.create_table(
        "runs",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("assay_id", INTEGER, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("image_roots", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("idempotency_key", sa.Text(), nullable=True),
        sa.Column("version_id", INTEGER, nullable=True),
        sa.Column("recipe", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("stage", sa.Text(), nullable=True),
        sa.Column("failure", sa.Text(), nullable=True),
        sa.Column("images", INTEGER, nullable=False),
        sa.Column("notes", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("software", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("finished_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(
            ["assay_id"], ["assays.id"], name="fk_runs_assay_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["version_id"], ["model_versions.id"], name="fk_runs_version_id"),
        sa.PrimaryKeyConstraint("id", name="pk_runs"),
        sa.UniqueConstraint("idempotency_key", name="uq_runs_idempotency_key"),
        sa.UniqueConstraint("name", name="uq_runs_name"),
    )
    op.create_index("ix_runs_assay_id", "runs", ["assay_id"])
    op.create_index("ix_runs_fingerprint", "runs", ["fingerprint"])
    op.create_index("ix_runs_state", "runs", ["state"])
    op.create_table(
        "jobs",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("assay_id", INTEGER, nullable=False),
        sa.Column("run_id", INTEGER, nullable=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("turn", INTEGER, nullable=False),
        sa.Column("attempt", INTEGER, nullable=False),
        sa.Column("strikes", INTEGER, nullable=False),
        sa.Column("worker", sa.Text(), nullable=True),
        sa.Column("until", sa.Double(), nullable=True),
        sa.Column("started", sa.Double(), nullable=True),
        sa.Column("note", sa.Text(), nullable=True),
        sa.Column("images", INTEGER, nullable=False),
        sa.Column("payload", sa.JSON(none_as_null=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["assay_id"], ["assays.id"], name="fk_jobs_assay_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_jobs_run_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="pk_jobs"),
    )
    op.create_index("ix_jobs_run_id_state_turn", "jobs", ["run_id", "state", "turn"])
    op.create_index("ix_jobs_state_turn_id", "jobs", ["state", "turn", "id"])
    op.create_table(
        "plates",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("run_id", INTEGER, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["run_id"], ["runs.id"], name="fk_plates_run_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_plates"),
        sa.UniqueConstraint("run_id", "name", name="uq_plates_run_id_name"),
    )
    op.create_index("ix_plates_fingerprint", "plates", ["fingerprint"])
    op.create_table(
        "refits",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("assay_id", INTEGER, nullable=False),
        sa.Column("run_id", INTEGER, nullable=True),
        sa.Column("due_at", sa.DateTime(), nullable=True),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("version_id", INTEGER, nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["assay_id"], ["assays.id"], name="fk_refits_assay_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_refits_run_id"),
        sa.ForeignKeyConstraint(["version_id"], ["model_versions.id"], name="fk_refits_version_id"),
        sa.PrimaryKeyConstraint("id", name="pk_refits"),
        sa.UniqueConstraint("assay_id", "due_at", name="uq_refits_assay_id_due_at"),
    )
    op.create_table(
        "wells",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("plate_id", INTEGER, nullable=False),
        sa.Column("row", INTEGER, nullable=False),
        sa.Column("column", INTEGER, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("compound", sa.Text(), nullable=True),
        sa.Column("dose", sa.Double(), nullable=True),
        sa.Column("dose_unit", sa.Text(), nullable=True),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("expected", sa.Text(), nullable=True),
        sa.Column("extra", sa.JSON(none_as_null=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["plate_id"], ["plates.id"], name="fk_wells_plate_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_wells"),
        sa.UniqueConstraint("plate_id", "row", "column", name="uq_wells_plate_id_row_column"),
    )
    op.create_table(
        "images",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("run_id", INTEGER, nullable=False),
        sa.Column("plate_id", INTEGER, nullable=True),
        sa.Column("well_id", INTEGER, nullable=True),
        sa.Column("site", INTEGER, nullable=True),
        sa.Column("timepoint", INTEGER, nullable=False),
        sa.Column("features_id", INTEGER, nullable=True),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.Column("incomplete", sa.Boolean(), nullable=False),
        sa.Column("compound", sa.Text(), nullable=True),
        sa.Column("group", sa.Text(), nullable=True),
        sa.Column("given_label", sa.Text(), nullable=True),
        sa.Column("file", sa.Text(), nullable=False),
        sa.Column("source", sa.JSON(none_as_null=True), nullable=False),
        sa.ForeignKeyConstraint(["features_id"], ["features.id"], name="fk_images_features_id"),
        sa.ForeignKeyConstraint(
            ["plate_id"], ["plates.id"], name="fk_images_plate_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["run_id"], ["runs.id"], name="fk_images_run_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["well_id"], ["wells.id"], name="fk_images_well_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_images"),
    )
    op.create_index(
        "ix_images_broken",
        "images",
        ["run_id", "id", "problem"],
        sqlite_where=sa.text("problem IS NOT NULL"),
        postgresql_where=sa.text("problem IS NOT NULL"),
    )
    op.create_index("ix_images_features_id", "images", ["features_id"])
    op.create_index(
        "ix_images_loose",
        "images",
        ["run_id", "well_id", "id"],
        sqlite_where=sa.text("well_id IS NULL"),
        postgresql_where=sa.text("well_id IS NULL"),
    )
    op.create_index("ix_images_plate_id", "images", ["plate_id"])
    op.create_index("ix_images_run_id_id", "images", ["run_id", "id"])
    op.create_index("ix_images_well_id", "images", ["well_id"])

    if op.get_bind().dialect.name == "postgresql":
        # Assays and versions refer to each other, so this key waits for both tables.
        op.create_foreign_key(
            "fk_assays_active_version_id", "assays", "model_versions", ["active_version_id"], ["id"]
        )
        for column in ("vector", "thumbnail", "tiles"):  # they do not compress, so do not try
            op.execute(f"ALTER TABLE features ALTER COLUMN {column} SET STORAGE EXTERNAL")
