"""A stored model version, deciding on stored features."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from oddwell.analysis.correction import ControlReference
from oddwell.imaging.quality import QualityLimits
from oddwell.ledger import features
from oddwell.ledger.database import Ledger, upsert
from oddwell.ledger.tables import Image, ModelVersion, PlateResult, PlateWell
from oddwell.rejection.base import Decisions
from oddwell.rejection.model import ScreeningModel
from oddwell.terms import Outcome, Role

MOST_CONTROL_IMAGES = 2000


class Unit(NamedTuple):
    """An image that was read, with its features or else its problem."""

    id: int
    plate_id: int | None
    features_id: int | None
    problem: str | None


def no_call(outcome: str, reason: str | None) -> dict[str, Any]:
    blank = dict.fromkeys(("nearest_id", "runner_up_id", "novelty", "p_value"))
    return blank | {"outcome": outcome, "reason": reason}


class Scorer:
    def __init__(self, version: ModelVersion) -> None:
        self.version_id, self.network_id = version.id, version.network_id
        self.model = ScreeningModel.from_bytes(version.content)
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
        if usable := [unit for unit in units if unit.id in sound]:
            plates = [unit.plate_id for unit in usable]
            X = self.inputs(ledger, [ids[unit.id] for unit in usable], plates)
            calls = self.verdicts(self.model.images.decide(X))
            verdicts |= {unit.id: call for unit, call in zip(usable, calls, strict=True)}
        return [
            verdicts[unit.id]
            | {"image_id": unit.id, "version_id": self.version_id, "plate_id": unit.plate_id}
            for unit in units
        ]

    def inputs(
        self, ledger: Ledger, features_ids: Sequence[int], plate_ids: Sequence[int | None]
    ) -> np.ndarray:
        """What the model reads of some images, less their plates' effects."""
        with ledger.read() as session:
            if self.model.images.reads_tiles:
                return features.load_tiles(session, features_ids)
            X = features.load_vectors(session, features_ids)
        for plate_id in set(plate_ids):
            if self.reference and plate_id and (offset := self._offset(ledger, plate_id)):
                X[np.array(plate_ids) == plate_id] -= np.frombuffer(offset, features.VECTOR)
        return X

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

    def _offset(self, ledger: Ledger, plate_id: int) -> bytes | None:
        """Worked out once and stored, so that all of a plate's decisions rest on the same one."""
        key = {"plate_id": plate_id, "version_id": self.version_id}
        stored = select(PlateResult.correction).filter_by(**key)
        with ledger.read() as session:
            if row := session.execute(stored).first():
                return row.correction
            offset = self._measure_offset(session, plate_id)
        with ledger.write() as session:
            insert = upsert(session, PlateResult).values(correction=offset, **key)
            session.execute(insert.on_conflict_do_nothing())
            return session.scalar(stored)

    def _measure_offset(self, session: Session, plate_id: int) -> bytes | None:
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


@lru_cache(maxsize=3)
def load_scorer(ledger: Ledger, version_id: int) -> Scorer:
    with ledger.read() as session:
        return Scorer(session.get_one(ModelVersion, version_id))
