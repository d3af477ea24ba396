"""A stored model version, deciding on stored features."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from oddwell.analysis.blends import Blends
from oddwell.analysis.correction import ControlReference
from oddwell.imaging.quality import QualityLimits
from oddwell.ledger import features
from oddwell.ledger.database import Ledger, batches, upsert
from oddwell.ledger.lookup import read_rows, read_value
from oddwell.ledger.tables import Image, ModelVersion, PlateResult, PlateWell
from oddwell.rejection.deciding import Decider, Decisions
from oddwell.rejection.model import ScreeningModel
from oddwell.rejection.prototype_rule import PrototypeRule
from oddwell.screening.offsets import Offsets
from oddwell.screening.profiles import profiles_of
from oddwell.terms import Outcome, Role

MOST_CONTROL_IMAGES = 2000
IMAGES_AT_ONCE = 400  # few enough for their vectors to stay in the processor's cache


class Unit(NamedTuple):
    """An image that was read, with its features or else its problem."""

    id: int
    plate_id: int | None
    well_id: int | None
    timepoint: int
    features_id: int | None
    problem: str | None = None

    @classmethod
    def of(cls, image: Any) -> Self:
        """From a row that has the same names."""
        return cls(image.id, image.plate_id, image.well_id, image.timepoint, image.features_id)


def no_call(outcome: str, reason: str | None) -> dict[str, Any]:
    blank = dict.fromkeys(("nearest_id", "runner_up_id", "novelty", "p_value"))
    return blank | {"outcome": outcome, "reason": reason}


class Scorer:
    def __init__(self, version: ModelVersion) -> None:
        self.version_id, self.network_id = version.id, version.network_id
        self.model = ScreeningModel.from_bytes(version.content)
        self.anchored = ScreeningModel.from_bytes(version.anchored) if version.anchored else None
        self.blends = Blends.from_bytes(version.blends) if version.blends else None
        self.limits = QualityLimits.from_json(version.quality_limits)
        stored = version.control_reference
        self.reference = None if stored is None else ControlReference.from_bytes(stored)
        self._ids = {phenotype["name"]: phenotype["id"] for phenotype in version.phenotypes}

    def decide_images(self, ledger: Ledger, units: Sequence[Unit]) -> list[dict[str, Any]]:
        """A row of the decisions table for each image."""
        verdicts, by_plate = {}, defaultdict(list)
        for unit in units:
            if unit.features_id is None:
                verdicts[unit.id] = no_call(Outcome.ERROR, unit.problem)
            else:
                by_plate[unit.plate_id].append(unit)
        for plate_id, own in by_plate.items():
            anchoring = self._anchoring(ledger, plate_id)
            for batch in batches(own, IMAGES_AT_ONCE):
                verdicts.update(self._decide(ledger, batch, anchoring))
        return [
            verdicts[unit.id]
            | {"image_id": unit.id, "version_id": self.version_id, "plate_id": unit.plate_id}
            for unit in units
        ]

    def decide_wells(
        self, ledger: Ledger, plate_id: int, timepoint: int, images: Sequence[Any]
    ) -> dict[int, dict[str, Any]]:
        """By id. `images` are rows of `well_id` and the fields of a stored call, in their order."""
        wells, outcome, nearest, runner_up, novelty, p_value = zip(*images, strict=True)
        names = {id_: name for name, id_ in self._ids.items()}
        named = ([names.get(id_, "") for id_ in ids] for ids in (nearest, runner_up))
        calls = Decisions(*map(np.array, (outcome, *named, novelty, p_value)))
        offsets, _ = self._anchoring(ledger, plate_id)
        anchored = np.isin(wells, [id_ for id_ in set(wells) if offsets.key_of(timepoint, id_)])
        verdicts: dict[int, dict[str, Any]] = {}
        for model, own in ((self.anchored, anchored), (self.model, ~anchored)):
            if model and own.any():
                ids, decisions = model.wells.decide(calls.take(own), np.array(wells)[own])
                verdicts |= dict(zip(ids.tolist(), self._verdicts(decisions), strict=True))
        return verdicts

    def _decide(
        self, ledger: Ledger, units: Sequence[Unit], anchoring: tuple[Offsets, float]
    ) -> Iterator[tuple[int, dict[str, Any]]]:
        """On images of one plate, by id."""
        offsets, widening = anchoring
        with ledger.read() as session:
            stored = features.load_stored(session, [unit.features_id or 0 for unit in units])
        anchored, plain = {}, []
        for row, (unit, fault) in enumerate(
            zip(units, self.limits.judge(stored.quality), strict=True)
        ):
            if fault:
                yield unit.id, no_call(Outcome.UNUSABLE, fault)
            elif key := offsets.key_of(unit.timepoint, unit.well_id):
                anchored[row] = key
            else:
                plain.append(row)
        if rows := list(anchored):
            assert self.anchored and self.blends
            places = {key: at for at, key in enumerate(dict.fromkeys(anchored.values()))}
            which = np.array([places[key] for key in anchored.values()])
            used = np.array([offsets[key] for key in places])
            X = self.blends.anchor(profiles_of(stored)[0][rows], used, which)
            model = _widened(self.anchored, np.maximum(stored.scatter[rows], widening))
            calls = self._verdicts(model.decide(X[:, : model.n_features_in_]))
            yield from zip((units[row].id for row in rows), calls, strict=True)
        if plain:
            X = self._as_they_are(ledger, [units[row] for row in plain], stored.vectors[plain])
            calls = self._verdicts(_widened(self.model, stored.scatter[plain]).decide(X))
            yield from zip((units[row].id for row in plain), calls, strict=True)

    def _as_they_are(self, ledger: Ledger, units: list[Unit], X: np.ndarray) -> np.ndarray:
        """What the plain model reads of one plate's images, whose vectors are X."""
        if self.model.images.reads_tiles:
            with ledger.read() as session:
                X = features.load_tiles(session, [unit.features_id or 0 for unit in units])
        plate_id = units[0].plate_id
        if self.reference and plate_id and (correction := self._correction(ledger, plate_id)):
            X -= np.frombuffer(correction, features.VECTOR)
        return X

    def _anchoring(self, ledger: Ledger, plate_id: int | None) -> tuple[Offsets, float]:
        """A plate's offsets, and by how much the anchored model is widened for it."""
        query = select(PlateResult.offsets, PlateResult.widening)
        query = query.filter_by(plate_id=plate_id, version_id=self.version_id)
        for offsets, widening in read_rows(ledger, query) if self.anchored else ():
            return Offsets.from_bytes(offsets), widening or 1
        return Offsets(), 1

    def _verdicts(self, decisions: Decisions) -> list[dict[str, Any]]:
        columns = (column.tolist() for column in vars(decisions).values())
        return [
            {
                "outcome": outcome,
                "nearest_id": self._ids[nearest],
                "runner_up_id": self._ids.get(runner_up),
                "novelty": novelty,
                "p_value": p_value,
                "reason": None,
            }
            for outcome, nearest, runner_up, novelty, p_value in zip(*columns, strict=True)
        ]

    def _correction(self, ledger: Ledger, plate_id: int) -> bytes | None:
        """By a control reference. It is stored, so all of a plate's decisions rest on one."""
        key = {"plate_id": plate_id, "version_id": self.version_id}
        stored = select(PlateResult.correction).filter_by(**key)
        with ledger.read() as session:
            if row := session.execute(stored).first():
                return row.correction
            offset = self._measure_correction(session, plate_id)
        with ledger.write() as session:
            insert = upsert(session, PlateResult).values(correction=offset, **key)
            session.execute(insert.on_conflict_do_nothing())
            return session.scalar(stored)

    def _measure_correction(self, session: Session, plate_id: int) -> bytes | None:
        solvent = session.execute(
            select(features.id_under(self.network_id), Image.well_id)
            .join(PlateWell)
            .where(Image.plate_id == plate_id, PlateWell.role == Role.NEGATIVE)
            .where(features.id_under(self.network_id).is_not(None))
            .order_by(Image.timepoint.desc(), Image.id)
            .limit(MOST_CONTROL_IMAGES)
        ).all()
        faults = self.limits.judge(features.load_quality(session, [i.features_id for i in solvent]))
        usable = [image for image, fault in zip(solvent, faults, strict=True) if fault is None]
        if not usable or self.reference is None:
            return None
        vectors = features.load_vectors(session, [image.features_id for image in usable])
        offset = self.reference.offset(vectors, np.array([str(i.well_id) for i in usable]))
        return None if offset is None else offset.astype(features.VECTOR).tobytes()


def _widened(model: ScreeningModel, scatter: np.ndarray) -> Decider:
    """The model for just some images, allowing for those whose fields are small."""
    images = model.images
    return images.widened(scatter) if isinstance(images, PrototypeRule) else images


def load_scorer(ledger: Ledger, version_id: int) -> Scorer:
    created_at = read_value(ledger, select(ModelVersion.created_at).filter_by(id=version_id))
    return _scorer(ledger, version_id, created_at)


@lru_cache(maxsize=3)
def _scorer(ledger: Ledger, version_id: int, _created_at: object) -> Scorer:
    """A restored backup may give the id to another version, but hardly in the same microsecond."""
    with ledger.read() as session:
        return Scorer(session.get_one(ModelVersion, version_id))
