"""What to take off each image's profile, so that its plate's solvent lies where training's did."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from oddwell import npz
from oddwell.analysis.anchors import Anchors
from oddwell.analysis.blends import Blends
from oddwell.imaging.quality import QualityLimits
from oddwell.jobs import queue
from oddwell.ledger.database import Ledger, upsert
from oddwell.ledger.tables import (
    Decision,
    Image,
    ModelVersion,
    Plate,
    PlateResult,
    PlateWell,
    Run,
    WellDecision,
)
from oddwell.screening.profiles import load_wells
from oddwell.terms import Role

OTHER_WELLS = 0  # in place of a well's id


class Offsets(dict[tuple[int, int], np.ndarray]):
    """One plate's, by time point and well id. Each solvent well has its own, made without it."""

    def of(self, timepoint: int, well_id: int | None) -> np.ndarray | None:
        offset = self.get((timepoint, well_id or OTHER_WELLS), self.get((timepoint, OTHER_WELLS)))
        return offset if offset is not None and len(offset) else None

    def to_bytes(self) -> bytes:
        return npz.pack(**{f"{time} {well}": offset for (time, well), offset in self.items()})

    @classmethod
    def from_bytes(cls, data: bytes | None) -> "Offsets":
        pairs = (
            ((name.split(), offset) for name, offset in npz.unpack(data).items()) if data else ()
        )
        return cls({(int(time), int(well)): offset for (time, well), offset in pairs})

    def is_like(self, other: "Offsets") -> bool:
        return self.keys() == other.keys() and all(
            own.shape == other[key].shape and np.allclose(own, other[key], atol=1e-5)
            for key, own in self.items()
        )


def measure_offsets(
    session: Session,
    plate_ids: Sequence[int],
    network_id: int,
    limits: QualityLimits,
    blends: Blends,
) -> dict[int, Offsets]:
    """For some plates of one run, by id. Those with no solvent wells borrow from the others."""
    offsets = {plate_id: Offsets() for plate_id in plate_ids}
    solvent = (Image.plate_id.in_(plate_ids), PlateWell.role == Role.NEGATIVE)
    for time, wells in load_wells(session, network_id, limits, *solvent).items():
        plates = wells.table.plate.to_numpy()
        if anchors := Anchors(wells.profiles, plates, np.ones(len(plates)), blends.is_treated):
            centres: dict[tuple[int, int], np.ndarray | None] = {
                (id_, OTHER_WELLS): anchors.centre(id_) for id_ in plate_ids
            }
            for row, key in enumerate(zip(plates, wells.table.well_id, strict=True)):
                centres[key] = anchors.centre_for(row)
            for (plate_id, well_id), centre in centres.items():
                offset = () if centre is None else centre - blends.centre
                offsets[plate_id][time, well_id] = np.array(offset, np.float32)
    return offsets


def anchor_run(ledger: Ledger, job: queue.Claim) -> None:
    """A plate whose controls have changed, as by a late plate map, is decided again."""
    with ledger.read() as session:
        version_id = session.get_one(Run, job.run_id).version_id or 0
        changed = _changed_offsets(session, job.run_id or 0, version_id)
    with ledger.write() as session:
        queue.finish(session, job)
        for plate_id, offsets in changed.items():
            _store(session, plate_id, version_id, offsets)
            key = {"run_id": job.run_id, "version_id": version_id, "plate_id": plate_id}
            session.execute(delete(Decision).filter_by(**key))
            wells = WellDecision.well_id.in_(select(PlateWell.id).filter_by(plate_id=plate_id))
            session.execute(delete(WellDecision).filter_by(version_id=version_id).where(wells))


def anchor_unscored(ledger: Ledger, run_id: int, version_id: int) -> None:
    """Let a version decide on some images of a run that it has not scored, as for review."""
    with ledger.read() as session:
        scored = select(Decision.image_id).filter_by(run_id=run_id, version_id=version_id)
        if session.scalar(scored.limit(1)):
            return
        changed = _changed_offsets(session, run_id, version_id)
    with ledger.write() as session:
        for plate_id, offsets in changed.items():
            _store(session, plate_id, version_id, offsets)


def stored_offsets(session: Session, plate_id: int | None, version_id: int) -> Offsets:
    query = select(PlateResult.offsets).filter_by(plate_id=plate_id, version_id=version_id)
    return Offsets.from_bytes(session.scalar(query))


def _changed_offsets(session: Session, run_id: int, version_id: int) -> dict[int, Offsets]:
    version = session.get_one(ModelVersion, version_id)
    if version.anchored is None or version.blends is None:
        return {}
    plate_ids = session.scalars(select(Plate.id).filter_by(run_id=run_id)).all()
    limits, blends = (
        QualityLimits.from_json(version.quality_limits),
        Blends.from_bytes(version.blends),
    )
    measured = measure_offsets(session, plate_ids, version.network_id, limits, blends)
    return {
        plate_id: offsets
        for plate_id, offsets in measured.items()
        if not offsets.is_like(stored_offsets(session, plate_id, version_id))
    }


def _store(session: Session, plate_id: int, version_id: int, offsets: Offsets) -> None:
    key, content = {"plate_id": plate_id, "version_id": version_id}, {"offsets": offsets.to_bytes()}
    insert = upsert(session, PlateResult).values(key | content)
    session.execute(insert.on_conflict_do_update(index_elements=key, set_=content))
