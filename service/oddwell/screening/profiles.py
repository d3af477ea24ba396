"""The profiles of images and wells: their features, followed by their signals."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, Select, bindparam, select
from sqlalchemy.orm import Session

from oddwell.analysis.anchors import Trust
from oddwell.analysis.blends import Blends
from oddwell.analysis.disk_rows import DiskRows, RowFile
from oddwell.analysis.profiles import signals_of
from oddwell.analysis.whitening import contrasts
from oddwell.imaging.quality import BLANK, QualityLimits
from oddwell.ledger import features
from oddwell.ledger.exclusions import accepted_plates, why_excluded
from oddwell.ledger.tables import Image, PlateWell, Run
from oddwell.rejection.wells import by_size
from oddwell.terms import Role

MOST_FIELD_DIFFERENCES = 1000
MOST_FOR_LIMITS = 2000
LEAST_LIGHT = 0.5  # of the darkest part of a solvent well; with less, the lamp or shutter failed


class Wells(NamedTuple):
    """The wells of one time point and baseline that can be measured."""

    table: dict[str, np.ndarray]  # `well_id`, `plate`, `role`, `images` and `is_cleared`
    profiles: DiskRows  # (wells, D)
    fields: np.ndarray  # (m, D) differences among a solvent well's fields, as noisy as its mean
    signals: int
    trust: Trust


class Images(NamedTuple):
    """Those of one plate, time point and baseline. Each column is (n,)."""

    features_ids: np.ndarray
    well_ids: np.ndarray
    roles: np.ndarray


def load_profiles(session: Session, ids: Sequence[int]) -> tuple[np.ndarray, int]:
    return profiles_of(features.load_stored(session, ids))


def profiles_of(stored: features.Stored) -> tuple[np.ndarray, int]:
    """The profiles (images, D), and how many of their last columns are signals."""
    signals = signals_of(stored.levels, stored.coverage)
    return np.hstack([stored.vectors, signals]), signals.shape[1]


def load_wells(
    session: Session,
    run_id: int,
    plate_ids: Collection[int],
    network_id: int,
    limits: QualityLimits | None,
    blends: Blends | None,
    *which: ColumnElement[bool],
) -> dict[tuple[int, int], Wells]:
    """By time point and baseline. Without a model's `limits`, those of the solvent wells apply."""
    counts = why_excluded(session.get_one(Run, run_id).assay_id).is_(None)
    query = select(features.id_under(network_id), Image.well_id, PlateWell.role)
    query = query.add_columns(Image.timepoint, PlateWell.baseline).join_from(Image, PlateWell)
    query = query.where(Image.plate_id == bindparam("plate"), counts, *which).order_by(Image.id)
    if limits is None:
        solvent = _images(session, query.where(PlateWell.role == Role.NEGATIVE), plate_ids)
        ids = [id_ for *_, images in solvent for id_ in images.features_ids]
        sample = ids[:: 1 + len(ids) // MOST_FOR_LIMITS]
        limits = QualityLimits.fit(features.load_quality(session, sample))
    file, pools, with_solvent = RowFile(), defaultdict[tuple[int, int], _Pool](_Pool), set()
    for plate_id, (time, baseline), images in _images(session, query, plate_ids):
        stored = features.load_stored(session, images.features_ids.tolist())
        pools[time, baseline].add(plate_id, images, stored, limits, file)
        if Role.NEGATIVE in images.roles:
            with_solvent.add(baseline)
    trust = (
        Trust(blends.is_treated, set(session.scalars(accepted_plates(run_id))))
        if blends
        else Trust()
    )
    last = max(pools, default=(0, 0))[0]
    return {
        key: pool.wells(file, trust._replace(has_own_look=len(with_solvent) > 1 or key[0] < last))
        for key, pool in sorted(pools.items())
        if pool.tables
    }


def _images(
    session: Session, query: Select[*tuple[Any, ...]], plate_ids: Collection[int]
) -> Iterator[tuple[int, tuple[int, int], Images]]:
    """Those that have been read, a plate at a time."""
    for plate_id in sorted(map(int, plate_ids)):
        found: dict[Any, list[Any]] = defaultdict(list)
        for row in session.connection().execute(query, {"plate": plate_id}).all():
            if row[0] is not None:
                found[row[3:]].append(row[:3])
        for key, rows in found.items():
            yield plate_id, key, Images(*map(np.array, zip(*rows, strict=True)))


class _Pool:
    """The wells of one time point and baseline, as their plates come in."""

    def __init__(self) -> None:
        self.tables: list[dict[str, np.ndarray]] = []
        self.fields: list[np.ndarray] = []
        self.signals = 0

    def add(
        self,
        plate_id: int,
        images: Images,
        stored: features.Stored,
        limits: QualityLimits,
        file: RowFile,
    ) -> None:
        profiles, self.signals = profiles_of(stored)
        ids, first, wells = np.unique(images.well_ids, return_index=True, return_inverse=True)
        usable, empty = _measurable(stored, images.roles == Role.NEGATIVE, limits)
        is_cleared = np.bincount(wells, ~empty) == 0
        kept = np.flatnonzero(usable | is_cleared[wells])
        if not len(kept):
            return
        means = np.empty((len(ids), profiles.shape[1]), np.float32)
        for alike, rows in by_size(wells[kept]):
            means[alike] = profiles[kept[rows]].mean(axis=1)
        sizes, roles = np.bincount(wells[kept], minlength=len(ids)), images.roles[first]
        table = {"well_id": ids, "plate": np.full(len(ids), plate_id), "role": roles}
        table |= {"images": sizes, "is_cleared": is_cleared}
        table = {name: column[sizes > 0] for name, column in table.items()}
        self.tables.append(table | {"place": file.append(means[sizes > 0])})
        for well in np.flatnonzero((roles == Role.NEGATIVE) & (sizes > 1)):
            if len(self.fields) < MOST_FIELD_DIFFERENCES:
                own = profiles[kept[wells[kept] == well]]
                self.fields += list(contrasts(own) / np.sqrt(len(own)))

    def wells(self, file: RowFile, trust: Trust) -> Wells:
        table = {
            name: np.concatenate([one[name] for one in self.tables]) for name in self.tables[0]
        }
        fields = np.reshape(self.fields, (-1, file.width))
        return Wells(table, DiskRows(file, table.pop("place")), fields, self.signals, trust)


def _measurable(
    stored: features.Stored, solvent: np.ndarray, limits: QualityLimits
) -> tuple[np.ndarray, np.ndarray]:
    """Which of a plate's images are usable, and which are empty though they were lit.

    A treated well whose every field is such has been cleared, which is an effect and no failure.
    """
    faults = np.array([fault or "" for fault in limits.judge(stored.quality)], object)
    usable, empty, levels = faults == "", (faults == BLANK) & ~solvent, stored.levels
    if not (usable & solvent).any() or not levels.shape[1]:
        return usable, np.zeros(len(usable), bool)
    darkest = np.median(levels[usable & solvent, :, 0], axis=0)
    return usable, empty & (levels[..., 1] >= LEAST_LIGHT * darkest).all(axis=1)
