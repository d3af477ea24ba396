"""What a reviewer sees of an image, and beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from oddwell.analysis.profiles import feature_scale
from oddwell.errors import NotFoundError
from oddwell.features.unfamiliar import tile_unfamiliarity
from oddwell.imaging.thumbnails import Thumbnail
from oddwell.ledger import features
from oddwell.ledger.lookup import version_or_none
from oddwell.ledger.review_tables import ReviewEntry
from oddwell.ledger.tables import (
    Assay,
    Decision,
    Image,
    Label,
    ModelVersion,
    Plate,
    PlateWell,
    Run,
    StoredFeatures,
)
from oddwell.review.known import Example, known_examples
from oddwell.terms import Outcome, Role

KNOWN_IMAGES = 400
REFERENCE_TILES = 800
LARGEST_ID = 2**63 - 1


class Picture(NamedTuple):
    id: int
    file: str
    run: str
    plate: str | None
    well: str | None
    site: int | None
    compound: str | None
    dose: float | None
    dose_unit: str | None
    thumbnail: Thumbnail


@dataclass(frozen=True)
class Evidence:
    picture: Picture
    version: ModelVersion | None  # the one that the image's run shows
    decision: Decision | None
    queued_as: str | None  # a newer version may have another reason to reject it
    labels: list[Label]  # newest first
    neighbours: dict[int, list[Picture]]  # by phenotype id, the nearest phenotype first
    control: Picture | None
    tiles: np.ndarray | None  # each tile's unfamiliarity; above 1 is beyond the known images


def pictures(session: Session, image_ids: Sequence[int]) -> list[Picture]:
    """In the order given, less any that were not read."""
    query = (
        select(Image.id, Image.file, Run.name, Plate.name, PlateWell.name, Image.site)
        .add_columns(PlateWell.compound, Image.compound, PlateWell.dose, PlateWell.dose_unit)
        .add_columns(StoredFeatures.thumbnail, StoredFeatures.contrast)
        .join(Run, Run.id == Image.run_id)
        .join(StoredFeatures, StoredFeatures.id == Image.features_id)
        .outerjoin(Plate, Plate.id == Image.plate_id)
        .outerjoin(PlateWell, PlateWell.id == Image.well_id)
        .where(Image.id.in_(image_ids))
    )
    found = {}
    for *place, in_well, own, dose, unit, jpeg, contrast in session.execute(query):
        thumbnail = Thumbnail(jpeg, **contrast)
        found[place[0]] = Picture._make([*place, in_well or own, dose, unit, thumbnail])
    return [found[id_] for id_ in image_ids if id_ in found]


def usual_nearest(session: Session, image_ids: Sequence[int]) -> int | None:
    """The id of the phenotype that most of some images are closest to."""
    shown = (Run.id == Decision.run_id) & (Run.version_id == Decision.version_id)
    query = select(Decision.nearest_id).join(Run, shown).where(Decision.image_id.in_(image_ids))
    query = query.group_by(Decision.nearest_id).order_by(func.count().desc(), Decision.nearest_id)
    return session.scalar(query.limit(1))


def find_image(session: Session, assay: Assay, image_id: str) -> Image:
    """By an id as a link gives it. The image must have been read."""
    is_id = image_id.isdecimal() and len(image_id) < len(str(LARGEST_ID))
    image = session.get(Image, int(image_id)) if is_id else None
    if image is None or session.get_one(Run, image.run_id).assay_id != assay.id:
        raise NotFoundError(f"Assay {assay.name!r} has no image {image_id[:20]!r}.")
    if image.features_id is None:
        cause = f"could not be read: {image.problem}" if image.problem else "is not read yet"
        raise NotFoundError(f"{image.file} {cause}.")
    return image


def evidence_for(session: Session, assay: Assay, image_id: int) -> Evidence:
    image = session.get_one(Image, image_id)
    version = version_or_none(session, session.get_one(Run, image.run_id).version_id)
    decision = session.get(Decision, (image.id, version.id)) if version else None
    content = {"assay_id": assay.id, "digest": image.digest}
    labels = select(Label).filter_by(**content).order_by(Label.id.desc()).limit(10)
    teacher = version or version_or_none(session, assay.active_version_id)
    examples = known_examples(session, teacher.id, KNOWN_IMAGES) if teacher else []
    own = session.scalar(
        select(features.id_under(teacher.network_id if teacher else None, image.digest))
    )
    examples = _nearest_first(session, own, examples)
    called = [decision.nearest_id, decision.runner_up_id] if decision else []
    order = dict.fromkeys(filter(None, [*called, *(one.phenotype_id for one in examples)]))
    nearest = [id_ for id_ in order if _of(examples, id_)]
    shares = (2, 1) if decision and decision.outcome == Outcome.AMBIGUOUS else (3,)
    return Evidence(
        pictures(session, [image.id])[0],
        version,
        decision,
        session.scalar(select(ReviewEntry.outcome).filter_by(**content)),
        list(session.scalars(labels)),
        {
            id_: pictures(session, _of(examples, id_)[:share])
            for id_, share in zip(nearest, shares, strict=False)
        },
        _control(session, image, _of(examples, teacher and teacher.solvent_phenotype_id)),
        _unfamiliar_tiles(session, own, examples),
    )


def _of(examples: list[Example], phenotype_id: Any) -> list[int]:
    return [example.image_id for example in examples if example.phenotype_id == phenotype_id]


def _nearest_first(
    session: Session, features_id: int | None, examples: list[Example]
) -> list[Example]:
    examples = [example for example in examples if example.features_id != features_id]
    if not examples or features_id is None:
        return []
    ids = [features_id, *(example.features_id for example in examples)]
    vectors = features.load_vectors(session, ids)
    distances = np.linalg.norm((vectors[1:] - vectors[0]) / feature_scale(vectors[1:]), axis=1)
    return [examples[index] for index in distances.argsort()]


def _control(session: Session, image: Image, untreated_examples: list[int]) -> Picture | None:
    """A solvent well of the same plate and time, else an untreated training image."""
    outcome = select(Decision.outcome).where(
        Decision.image_id == Image.id,
        Decision.version_id == session.get_one(Run, image.run_id).version_id,
    )
    solvent = (
        select(Image.id, outcome.scalar_subquery())
        .join(PlateWell, PlateWell.id == Image.well_id)
        .where(Image.plate_id == (image.plate_id or 0), PlateWell.role == Role.NEGATIVE)
        .where(Image.timepoint == image.timepoint, Image.digest != image.digest)
    )
    found = session.execute(solvent.order_by(Image.id).limit(50))
    ordinary = [id_ for id_, called in found if called in ("known", None)]
    return next(iter(pictures(session, [*ordinary, *untreated_examples][:1])), None)


def _unfamiliar_tiles(
    session: Session, features_id: int | None, examples: list[Example]
) -> np.ndarray | None:
    if len(examples) < 2 or features_id is None:
        return None
    [own] = features.load_tiles(session, [features_id])
    nearest = examples[: max(2, REFERENCE_TILES // len(own))]
    reference = features.load_tiles(session, [example.features_id for example in nearest])
    return tile_unfamiliarity(own, reference)
