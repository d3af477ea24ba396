"""The profiles of images and wells: their features, followed by their signals."""

from collections.abc import Sequence
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np
import pandas as pd
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from oddwell.analysis.anchors import Trust
from oddwell.analysis.blends import Blends
from oddwell.analysis.profiles import signals_of
from oddwell.analysis.whitening import contrasts
from oddwell.imaging.quality import BLANK, QualityLimits
from oddwell.ledger import features
from oddwell.ledger.exclusions import accepted_plates, why_excluded
from oddwell.ledger.tables import Image, PlateWell, Run
from oddwell.terms import Role

MOST_FIELD_DIFFERENCES = 1000
MOST_FOR_LIMITS = 2000
LEAST_LIGHT = 0.5  # of the darkest part of a solvent well; with less, the lamp or shutter failed


class Wells(NamedTuple):
    """The wells of one time point and baseline that can be measured."""

    table: pd.DataFrame  # `well_id`, `plate`, `role`, `images` and `is_cleared`
    profiles: np.ndarray  # (wells, D), on disk: a large run's would not fit in memory
    fields: np.ndarray  # (m, D) differences among a solvent well's fields, as noisy as its mean
    signals: int
    trust: Trust


def load_profiles(session: Session, ids: Sequence[int]) -> tuple[np.ndarray, int]:
    """The profiles (images, D), and how many of their last columns are signals."""
    signals = signals_of(*features.load_measures(session, ids))
    return np.hstack([features.load_vectors(session, ids), signals]), signals.shape[1]


def load_wells(
    session: Session,
    run_id: int,
    network_id: int,
    limits: QualityLimits | None,
    blends: Blends | None,
    *which: ColumnElement[bool],
) -> dict[tuple[int, int], Wells]:
    """By time point and baseline. Without a model's `limits`, those of the solvent wells apply."""
    counts = why_excluded(session.get_one(Run, run_id).assay_id).is_(None)
    query = select(Image.timepoint, Image.plate_id.label("plate"), Image.well_id, PlateWell.role)
    query = query.add_columns(PlateWell.baseline, features.id_under(network_id)).join(PlateWell)
    rows = session.execute(query.where(Image.run_id == run_id, counts, *which).order_by(Image.id))
    images = pd.DataFrame(rows, columns=list(rows.keys())).dropna().astype({"features_id": int})
    if limits is None:
        solvent = images.features_id[images.role == Role.NEGATIVE]
        sample = solvent[:: 1 + len(solvent) // MOST_FOR_LIMITS].tolist()
        limits = QualityLimits.fit(features.load_quality(session, sample))
    trust = (
        Trust(blends.is_treated, set(session.scalars(accepted_plates(run_id))))
        if blends
        else Trust()
    )
    has_several = images.baseline[images.role == Role.NEGATIVE].nunique() > 1
    found = {}
    for (time, baseline), own in images.groupby(["timepoint", "baseline"]):
        has_own_look = bool(has_several or time < images.timepoint.max())
        if wells := _pool(session, own, limits, trust._replace(has_own_look=has_own_look)):
            found[int(time), int(baseline)] = wells
    return found


def _pool(
    session: Session, images: pd.DataFrame, limits: QualityLimits, trust: Trust
) -> Wells | None:
    fields: list[np.ndarray] = []
    described, width, signals = [], 0, 0
    with TemporaryFile() as file:
        for plate, own in images.groupby("plate"):
            ids = own.features_id.tolist()
            profiles, signals = load_profiles(session, ids)
            usable, cleared = _measurable(session, own, limits)
            width, roles = profiles.shape[1], own.role.tolist()
            for well_id, rows in own.groupby("well_id").indices.items():
                kept = rows if cleared[rows].all() else rows[usable[rows]]
                if not len(kept):
                    continue
                file.write(profiles[kept].mean(axis=0).tobytes())
                described.append((well_id, plate, roles[rows[0]], len(kept), cleared[rows].all()))
                if roles[rows[0]] == Role.NEGATIVE and len(fields) < MOST_FIELD_DIFFERENCES:
                    fields += list(contrasts(profiles[kept]) / np.sqrt(len(kept)))
        if not described:
            return None
        file.flush()
        pooled = np.asarray(np.memmap(file, np.float32, "r", shape=(len(described), width)))
    table = pd.DataFrame(described, columns=["well_id", "plate", "role", "images", "is_cleared"])
    return Wells(table, pooled, np.reshape(fields, (-1, width)), signals, trust)


def _measurable(
    session: Session, images: pd.DataFrame, limits: QualityLimits
) -> tuple[np.ndarray, np.ndarray]:
    """Which of a plate's images are usable, and which are empty though they were lit.

    A treated well whose every field is such has been cleared, which is an effect and no failure.
    """
    ids, solvent = images.features_id.tolist(), (images.role == Role.NEGATIVE).to_numpy()
    faults = np.array(limits.judge(features.load_quality(session, ids)), object)
    usable, empty = pd.isna(faults), (faults == BLANK) & ~solvent
    levels, _ = features.load_measures(session, ids if empty.any() else [])
    if not (usable & solvent).any() or not levels.shape[1]:
        return usable, np.zeros(len(ids), bool)
    darkest = np.median(levels[usable & solvent, :, 0], axis=0)
    return usable, empty & (levels[..., 1] >= LEAST_LIGHT * darkest).all(axis=1)
