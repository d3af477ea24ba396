"""Labelled images as they would look had their plates all been alike.

Images labelled in review are treated as those of a table are: by their own plate's solvent wells.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from sqlalchemy import select
from sqlalchemy.orm import Session

from oddwell.analysis.blends import Blends
from oddwell.analysis.whitening import SIGNAL_FLOOR
from oddwell.imaging.quality import QualityLimits
from oddwell.ledger.database import Ledger
from oddwell.ledger.tables import Image, PlateWell
from oddwell.rejection.drift import Drift
from oddwell.rejection.geometry import DRIFT_WEIGHT
from oddwell.screening.offsets import measure_offsets
from oddwell.screening.profiles import load_profiles
from oddwell.screening.rereading import read_solvent_again
from oddwell.terms import Role

FLICKERS = 64  # shifts to make up where no image could be read for drift


class Anchored(NamedTuple):
    profiles: np.ndarray  # (n, D) of the labelled images
    earlier: np.ndarray  # (m, D) of those that a rival version learnt from
    blends: Blends


def anchor_examples(
    ledger: Ledger,
    assay_id: int,
    network_id: int,
    limits: QualityLimits,
    tables: tuple[pd.DataFrame, pd.DataFrame],
    solvent_id: int,
    drift: np.ndarray,
) -> Anchored:
    """`tables` are today's labels and the rival's. Directions are in the order of the labels."""
    table, both = tables[0], pd.concat(tables, ignore_index=True)
    read_solvent_again(ledger, assay_id, network_id, Image.plate_id.in_(_plates(both)))
    names = table.label.where(table.phenotype_id != solvent_id, "")  # "" sorts first
    codes = np.unique(names.to_numpy(str), return_inverse=True)[1]
    with ledger.read() as session:
        profiles, signals = load_profiles(session, both.features_id.tolist())
        own = profiles[: len(table)]
        rough = Blends.fit(own, codes, signals, drift)  # enough to tell controls that are not
        for run_id, images in both[both.plate_id.notna()].groupby("run_id"):
            offsets = measure_offsets(session, run_id, _plates(images), network_id, limits, rough)
            for image in images.itertuples():
                offset = offsets[image.plate_id].of(image.timepoint, image.well_id)
                if offset is not None:
                    profiles[image.Index] = rough.centred(profiles[image.Index], offset)
    blends = Blends.fit(own, codes, signals, drift)
    blends = blends.calibrated(own, codes, table.holdout.to_numpy(str), drift)
    blends = blends.with_references(own, codes, table.compound.fillna("").to_numpy(str))
    return Anchored(own, profiles[len(table) :], blends)


def with_signals(drift: Drift, width: int, signals: int) -> Drift:
    """Drift for `width` columns. Signals drift too, or a steady lamp would make any flicker new."""
    if not len(drift.shifts):
        drift = Drift(np.zeros((FLICKERS, width - signals)), np.zeros(FLICKERS, "<u8"))
    flicker = np.random.default_rng(0).standard_normal((len(drift.shifts), signals))
    flicker *= SIGNAL_FLOOR / np.sqrt(DRIFT_WEIGHT)
    return Drift(np.hstack([drift.shifts, flicker]).astype(np.float32), drift.origins)


def solvent_wells(session: Session, table: pd.DataFrame) -> list[int]:
    """Those of the plates that hold labelled images, on which a fit therefore depends."""
    query = select(PlateWell.id).filter_by(role=Role.NEGATIVE).order_by(PlateWell.id)
    return list(session.scalars(query.where(PlateWell.plate_id.in_(_plates(table)))))


def _plates(table: pd.DataFrame) -> list[int]:
    return sorted(set(table.plate_id.dropna()))
