"""The labelled images that a model may learn from, and which of them are held out together."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sqlalchemy import Subquery, select
from sqlalchemy.orm import Session

from oddwell.imaging.quality import QualityLimits
from oddwell.ledger import features
from oddwell.ledger.exclusions import why_excluded
from oddwell.ledger.labels import current_labels, surviving_phenotypes
from oddwell.ledger.tables import (
    Image,
    ModelVersion,
    Plate,
    PlateWell,
    TrainingImage,
)
from oddwell.terms import LabelKind, Role

MOST_IMAGES = 40_000  # bounds a fit's memory; more would hardly change it


@dataclass(frozen=True)
class Labelled:
    """`table` has a row a content: its ids, `label`, `holdout`, `well`, `solvent`."""

    table: pd.DataFrame
    limits: QualityLimits
    cautions: list[str]


def usable_labels(session: Session, assay_id: int, network_id: int) -> Labelled:
    """People's current labels, on images that a network has read, less failed or excluded ones."""
    table, cautions = _describe(session, assay_id, network_id, _named_labels(assay_id)), []
    if len(table) > MOST_IMAGES:
        cautions.append(f"Of {len(table):,} labels, a sample of each large phenotype is used.")
        table = table.groupby("label").head(MOST_IMAGES // table.label.nunique())
    if table.empty:
        return Labelled(table, QualityLimits(), cautions)
    quality = features.load_quality(session, table.features_id)
    limits = QualityLimits.fit(quality, table.label.to_numpy(str))
    usable = np.array([reason is None for reason in limits.judge(quality)])
    if not usable.all():
        cautions.append(f"Labelled images left out as unusable: {np.sum(~usable):,}.")
    table = table[usable]
    if lone := _lone_compounds(table):
        cautions.append(
            f"Only one compound shows {'each of ' * (len(lone) > 1)}{', '.join(lone)}, so "
            "wells were held out instead. Other "
            "compounds with that effect may be rejected more often than promised."
        )
    return Labelled(_with_holdouts(table), limits, cautions)


def labels_of_version(session: Session, version: ModelVersion, network_id: int) -> pd.DataFrame:
    """What a version was trained on, under today's names."""
    trained = select(TrainingImage).where(TrainingImage.version_id == version.id).subquery()
    return _with_holdouts(_describe(session, version.assay_id, network_id, trained))


def labels_digest(table: pd.DataFrame) -> str:
    """Changes with anything in the labels that could change a fit, but not with a renaming."""
    shaping = table[["features_id", "phenotype_id", "holdout", "solvent"]].assign(
        # The wells were numbered among labels that may since have been left out.
        well=np.where(table.well == "", -1, pd.factorize(table.well)[0])
    )
    return hashlib.sha256(shaping.to_csv(index=False).encode()).hexdigest()


def labelled_contents(session: Session, assay_id: int) -> Sequence[str]:
    return session.scalars(select(_named_labels(assay_id).c.digest)).all()


def _named_labels(assay_id: int) -> Subquery:
    labels = current_labels(assay_id)
    named = select(labels).where(labels.c.kind == LabelKind.PHENOTYPE)
    named = named.join(Image, Image.id == labels.c.image_id)
    return named.where(why_excluded(assay_id).is_(None)).subquery()


def _describe(session: Session, assay_id: int, network_id: int, labels: Subquery) -> pd.DataFrame:
    query = (
        select(
            read := features.id_under(network_id),
            labels.c.image_id,
            labels.c.phenotype_id,
            labels.c.digest,
            (Plate.name + "/" + PlateWell.name).label("address"),
            Image.run_id,
            Image.plate_id,
            Image.well_id,
            Image.timepoint,
            Image.holdout.label("given_holdout"),
            Image.compound.label("image_compound"),
            PlateWell.compound,
            PlateWell.role,
        )
        .join_from(labels, Image, Image.id == labels.c.image_id)
        .outerjoin(PlateWell, PlateWell.id == Image.well_id)
        .outerjoin(Plate, Plate.id == Image.plate_id)
        .where(read.is_not(None))
    )
    result = session.execute(query)
    table = pd.DataFrame(result.all(), columns=list(result.keys()), dtype=object)
    # Ids depend on which worker was first. Content gives every database the same fit.
    table = table.sort_values("digest", ignore_index=True)
    survivors = surviving_phenotypes(session, assay_id)
    table["label"] = table.phenotype_id.map({id_: p.name for id_, p in survivors.items()})
    table["phenotype_id"] = table.phenotype_id.map({id_: p.id for id_, p in survivors.items()})
    table["solvent"] = table.role == Role.NEGATIVE
    compound = table.compound.where(table.well_id.notna(), table.image_compound)
    table["compound"] = compound.where(~table.solvent, None)  # the solvent is on every plate
    # Fields of one well can show two phenotypes, and a well changes with time.
    pooled = table.groupby(["well_id", "timepoint", "phenotype_id"], sort=False).ngroup()
    table["well"] = _named("well ", pooled.where(table.well_id.notna()).astype("Int64"))
    return table


def _named(kind: str, values: pd.Series) -> pd.Series:
    return (kind + values.astype(str)).where(values.notna(), "")


def _lone_compounds(table: pd.DataFrame) -> list[str]:
    """The phenotypes that would have nothing left to learn from if a compound were held out."""
    by_label = table.assign(
        bare=table.compound.isna() | table.given_holdout.notna(),
    ).groupby("label")
    lone = (by_label.compound.nunique() == 1) & ~by_label.bare.any()
    return list(lone.index[lone])


def _with_holdouts(table: pd.DataFrame) -> pd.DataFrame:
    """The widest unit that is known: the user's group, else the compound, the well, the image."""
    holdout = _named("image ", table.digest)
    compound = table.compound.where(~table.label.isin(_lone_compounds(table)), None)
    for kind, values in (
        ("well ", table.address),
        ("compound ", compound),
        ("group ", table.given_holdout),
    ):
        holdout = _named(kind, values).where(values.notna(), holdout)
    return table.assign(holdout=holdout).reset_index(drop=True)
