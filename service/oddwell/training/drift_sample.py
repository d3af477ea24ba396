"""An assay's sample of imaging drift: measured once for each network, and stored."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from oddwell import npz
from oddwell.errors import ImageError
from oddwell.features.augmentation import Original, drift_shifts
from oddwell.imaging.reading import read_header, read_image
from oddwell.imaging.snapshots import take_snapshot
from oddwell.imaging.source import ImageSource
from oddwell.jobs.machine import default_workers
from oddwell.ledger import features
from oddwell.ledger.database import Ledger, upsert
from oddwell.ledger.tables import DriftSample, Image
from oddwell.plates.checks import evenly
from oddwell.rejection.drift import NO_DRIFT, Drift
from oddwell.screening.networks import load_extractor

MOST_THREADS = 4  # more would wait for the one that makes the copies


def assay_drift(
    ledger: Ledger,
    assay_id: int,
    network_id: int,
    table: pd.DataFrame,
    X_of: Mapping[int, np.ndarray],
) -> Drift:
    """NO_DRIFT if it is not measured yet and none of the labelled images can be read now.

    `X_of` maps features ids to the rows that will be fitted, after any plate correction. The
    shifts of other images belong to no row, so they are never held out.
    """
    if (stored := _stored_sample(ledger, assay_id, network_id, table)) is None:
        return NO_DRIFT
    sample = npz.unpack(stored)
    return Drift.of(sample["shifts"], (X_of.get(id_, ()) for id_ in sample["sources"]))


def _stored_sample(
    ledger: Ledger, assay_id: int, network_id: int, table: pd.DataFrame
) -> bytes | None:
    with ledger.read() as session:
        if earlier := session.get(DriftSample, (assay_id, network_id)):
            return earlier.content
    extractor, sources = load_extractor(ledger, network_id), []
    by_label = list(table.sort_values("label", kind="stable").itertuples())
    images = evenly(by_label, extractor.recipe.drift_images)
    with ledger.read() as session:
        parts = [session.get_one(Image, image.image_id).source for image in images]
        vectors = features.load_vectors(session, [image.features_id for image in images])
    preprocessing = extractor.network.preprocessing

    def readable() -> Iterator[Original]:
        for image, stored, vector in zip(images, parts, vectors, strict=True):
            with suppress(ImageError, OSError):
                snapshot = take_snapshot(ImageSource.from_json(stored))
                if snapshot.digest == image.digest:  # another file may have its name by now
                    same = snapshot.source
                    pixels = read_image(same, preprocessing.channels, preprocessing.projection)
                    framing = preprocessing.framing(read_header(same))
                    sources.append(image.features_id)
                    yield Original(pixels, vector, framing)

    shifts = drift_shifts(extractor, readable(), min(default_workers(), MOST_THREADS))
    if not sources:
        return None
    stored = npz.pack(shifts=shifts, sources=sources)
    with ledger.write() as session:
        row = {"assay_id": assay_id, "network_id": network_id, "content": stored}
        session.execute(upsert(session, DriftSample).values(row).on_conflict_do_nothing())
    return stored
