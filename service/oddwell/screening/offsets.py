"""What to take off each image's profile, so that its plate's solvent lies where training's did."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from oddwell import npz
from oddwell.analysis.anchors import Anchors
from oddwell.analysis.blends import Blends
from oddwell.imaging.quality import QualityLimits
from oddwell.ledger.tables import PlateResult, PlateWell
from oddwell.screening.profiles import load_wells
from oddwell.terms import Role


class Offsets(dict[tuple[int, int], np.ndarray]):
    """One plate's, by time point and well id. Each solvent well has its own, made without it.

    The other wells of a baseline share one, under the baseline's number negated. That of a run's
    only solvent well is all NaN.
    """

    def __init__(self, *items: Any, baselines: Iterable[tuple[int, int]] = ()) -> None:
        super().__init__(*items)
        self.baselines = dict(baselines)  # by well id, where that is not 0

    def of(self, timepoint: int, well_id: int | None) -> np.ndarray | None:
        key = self.key_of(timepoint, well_id)
        return self[key] if key else None

    def key_of(self, timepoint: int, well_id: int | None) -> tuple[int, int] | None:
        """None for an image that has no offset."""
        key = timepoint, well_id or 0
        if not well_id or key not in self:
            key = timepoint, -self.baselines.get(well_id or 0, 0)
        return key if key in self and not math.isnan(self[key][0]) else None

    def to_bytes(self) -> bytes:
        return npz.pack(keys=[*self], offsets=[*self.values()], baselines=[*self.baselines.items()])

    @classmethod
    def from_bytes(cls, data: bytes | None) -> Self:
        arrays = npz.unpack(data or cls().to_bytes())
        items = zip(map(tuple, arrays["keys"].tolist()), arrays["offsets"], strict=True)
        return cls(items, baselines=arrays["baselines"].tolist())

    def is_like(self, other: Self) -> bool:
        return (self.keys(), self.baselines) == (other.keys(), other.baselines) and all(
            np.allclose(own, other[key], atol=1e-5, equal_nan=True) for key, own in self.items()
        )


def measure_offsets(
    session: Session,
    run_id: int,
    plate_ids: Sequence[int],
    network_id: int,
    limits: QualityLimits,
    blends: Blends,
) -> dict[int, Offsets]:
    """For some plates of a run, by id. Those with no solvent wells borrow from the others."""
    offsets = {plate_id: Offsets() for plate_id in plate_ids}
    solvent = PlateWell.role == Role.NEGATIVE
    found = load_wells(session, run_id, plate_ids, network_id, limits, blends, solvent)
    others = select(PlateWell.plate_id, PlateWell.id, PlateWell.baseline)
    others = others.where(PlateWell.plate_id.in_(plate_ids), PlateWell.baseline > 0)
    for plate_id, well_id, baseline in session.execute(others) if found else ():
        offsets[plate_id].baselines[well_id] = baseline
    for (time, baseline), wells in found.items():
        plates, well_ids = wells.table["plate"], wells.table["well_id"]
        anchors = Anchors(wells.profiles, plates, np.ones(len(plates)), wells.signals, wells.trust)
        for plate_id in plate_ids if anchors else ():
            centres = {-baseline: anchors.centre(plate_id)}
            if len(rows := np.flatnonzero(plates == plate_id)):
                centres |= zip(well_ids[rows].tolist(), anchors.centre_for(rows), strict=True)
            for well_id, centre in centres.items():
                offsets[plate_id][time, well_id] = (centre - blends.centre).astype(np.float32)
    return offsets


def stored_offsets(session: Session, plate_id: int | None, version_id: int) -> Offsets:
    query = select(PlateResult.offsets).filter_by(plate_id=plate_id, version_id=version_id)
    return Offsets.from_bytes(session.scalar(query))
