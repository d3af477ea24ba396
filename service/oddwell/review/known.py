"""A bounded sample of what a model version was trained on."""

from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from oddwell.ledger import features
from oddwell.ledger.tables import ModelVersion, TrainingImage


class Example(NamedTuple):
    image_id: int
    features_id: int  # under the version's network
    phenotype_id: int


def known_examples(session: Session, version_id: int, most: int) -> list[Example]:
    """About `most` images, shared equally by the phenotypes. Digests give a fixed, fair draw."""
    version = session.get_one(ModelVersion, version_id)
    place = func.row_number().over(
        partition_by=TrainingImage.phenotype_id, order_by=TrainingImage.digest
    )
    ranked = (
        select(TrainingImage, place.label("place")).filter_by(version_id=version_id).subquery().c
    )
    query = select(
        ranked.image_id, features.id_under(version.network_id, ranked.digest), ranked.phenotype_id
    ).where(ranked.place <= max(most // len(version.phenotypes), 5))
    return [Example(*row) for row in session.execute(query.order_by(ranked.digest))]
