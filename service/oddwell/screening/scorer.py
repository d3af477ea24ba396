"""A stored model version, deciding on stored features."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple, Self

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from oddwell.analysis.blends import Blends
from oddwell.analysis.correction import ControlReference
from oddwell.imaging.quality import QualityLimits
from oddwell.ledger import features
from oddwell.ledger.database import Ledger, upsert
from oddwell.ledger.lookup import read_value
from oddwell.ledger.tables import Image, ModelVersion, PlateResult, PlateWell
from oddwell.rejection.deciding import Decisions
from oddwell.rejection.model import ScreeningModel
from oddwell.rejection.prototype_rule import PrototypeRule
from oddwell.screening.offsets import stored_offsets
from oddwell.screening.profiles import load_profiles
from oddwell.terms import Outcome, Role

MOST_CONTROL_IMAGES = 2000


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
        verdicts = {unit.id: no_call(Outcome.ERROR, unit.problem) for unit in units}
        ids = {unit.id: unit.features_id for unit in units if unit.features_id is not None}
        with ledger.read() as session:
            faults = self._faults(session, list(ids.values()))
        verdicts |= {
            id_: no_call(Outcome.UNUSABLE, why) for id_, why in zip(ids, faults, strict=True)
        }
        sound = {id_ for id_, fault in zip(ids, faults, strict=True) if fault is None}
        for model, batch, X in self.inputs(ledger, [unit for unit in units if unit.id in sound]):
            calls = self.verdicts(model.images.decide(X))
            verdicts |= {unit.id: call for unit, call in zip(batch, calls, strict=True)}
        return [
            verdicts[unit.id]
            | {"image_id": unit.id, "version_id": self.version_id, "plate_id": unit.plate_id}
            for unit in units
        ]

    def inputs(
        self, ledger: Ledger, units: Sequence[Unit]
    ) -> Iterator[tuple[ScreeningModel, list[Unit], np.ndarray]]:
        """Each model, the usable images that are for it, and what it reads of them."""
        offsets = self._offsets(ledger, units)
        for plate_id, own in groupby((u for u in units if u.id in offsets), lambda u: u.plate_id):
            assert self.anchored and self.blends
            anchored = list(own)
            key = {"plate_id": plate_id, "version_id": self.version_id}
            with ledger.read() as session:
                X, _ = load_profiles(session, [unit.features_id or 0 for unit in anchored])
                widening = session.scalar(select(PlateResult.widening).filter_by(**key))
            X = self.blends.anchor(X, np.array([offsets[unit.id] for unit in anchored]))
            model = _widened(ledger, self.anchored, anchored, widening or 1)
            yield model, anchored, X[:, : model.images.n_features_in_]
        if plain := [unit for unit in units if unit.id not in offsets]:
            load = features.load_tiles if self.model.images.reads_tiles else features.load_vectors
            with ledger.read() as session:
                X = load(session, [unit.features_id or 0 for unit in plain])
            plates = np.array([unit.plate_id or 0 for unit in plain])
            for plate_id in set(plates.tolist()) - {0} if self.reference else ():
                if correction := self._correction(ledger, plate_id):
                    X[plates == plate_id] -= np.frombuffer(correction, features.VECTOR)
            yield _widened(ledger, self.model, plain), plain, X

    def _offsets(self, ledger: Ledger, units: Sequence[Unit]) -> dict[int, np.ndarray]:
        """By image id, for those whose plate is anchored."""
        if not self.anchored:
            return {}
        with ledger.read() as session:
            ids = {unit.plate_id for unit in units}
            plates = {id_: stored_offsets(session, id_, self.version_id) for id_ in ids}
        found = {u.id: plates[u.plate_id].of(u.timepoint, u.well_id) for u in units}
        return {id_: offset for id_, offset in found.items() if offset is not None}

    def verdicts(self, decisions: Decisions) -> list[dict[str, Any]]:
        return [
            {
                "outcome": str(decisions.outcome[row]),
                "nearest_id": self._ids[decisions.nearest[row]],
                "runner_up_id": self._ids.get(decisions.runner_up[row]),
                "novelty": float(decisions.novelty[row]),
                "p_value": float(decisions.p_value[row]),
                "reason": None,
            }
            for row in range(len(decisions.outcome))
        ]

    def _faults(self, session: Session, features_ids: Sequence[int]) -> list[str | None]:
        return self.limits.judge(features.load_quality(session, features_ids))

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
        faults = self._faults(session, [image.features_id for image in solvent])
        usable = [image for image, fault in zip(solvent, faults, strict=True) if fault is None]
        if not usable or self.reference is None:
            return None
        vectors = features.load_vectors(session, [image.features_id for image in usable])
        offset = self.reference.offset(vectors, np.array([str(i.well_id) for i in usable]))
        return None if offset is None else offset.astype(features.VECTOR).tobytes()


def _widened(
    ledger: Ledger, model: ScreeningModel, units: Sequence[Unit], least: float = 1
) -> ScreeningModel:
    """The model for just these images, allowing for those whose fields are small."""
    if not isinstance(model.images, PrototypeRule):
        return model
    with ledger.read() as session:
        scatter = features.load_scatter(session, [unit.features_id or 0 for unit in units])
    return replace(model, images=model.images.widened(np.maximum(scatter, least)))


def load_scorer(ledger: Ledger, version_id: int) -> Scorer:
    created_at = read_value(ledger, select(ModelVersion.created_at).filter_by(id=version_id))
    return _scorer(ledger, version_id, created_at)


@lru_cache(maxsize=3)
def _scorer(ledger: Ledger, version_id: int, _created_at: object) -> Scorer:
    """A restored backup may give the id to another version, but hardly in the same microsecond."""
    with ledger.read() as session:
        return Scorer(session.get_one(ModelVersion, version_id))
