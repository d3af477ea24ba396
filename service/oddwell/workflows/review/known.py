"""A bounded sample of what a model version was trained on."""

from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from oddwell.ledger.tables import ModelVersion, TrainingImage

LOTS = 65_537


class Example(NamedTuple):
    image_id: int
    features_id: int
    phenotype_id: int


def scrambled(id_: Any) -> ColumnElement[int]:
    """A number below LOTS to draw samples by. Ids themselves follow the layout of the plates."""
    return id_ * 40_503 % LOTS


def known_examples(session: Session, version_id: int, most: int) -> list[Example]:
    """About `most` images, shared equally by the phenotypes. The same ones every time."""
    phenotypes = len(session.get_one(ModelVersion, version_id).phenotypes)
    lot = func.row_number().over(
        partition_by=TrainingImage.phenotype_id, order_by=scrambled(TrainingImage.features_id)
    )
    drawn = (
        select(TrainingImage.image_id, TrainingImage.features_id, TrainingImage.phenotype_id)
        .add_columns(lot.label("lot"))
        .where(TrainingImage.version_id == version_id)
        .subquery()
    )
    query = select(drawn).where(drawn.c.lot <= max(most // phenotypes, 5))
    return [Example(*row[:3]) for row in session.execute(query.order_by(drawn.c.features_id))]
