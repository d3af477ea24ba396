"""An assay's sample of imaging drift: measured once, on labelled images, and stored."""

import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from oddwell.errors import ImageError
from oddwell.features.drift import DRIFT_SAMPLE, drift_shifts
from oddwell.imaging.reading import read_image
from oddwell.imaging.source import ImageSource
from oddwell.ledger.database import Ledger
from oddwell.ledger.tables import Assay, Image
from oddwell.workflows.assays import evenly
from oddwell.workflows.work.network import load_extractor


@dataclass(frozen=True)
class Drift:
    shifts: np.ndarray  # (m, D)
    sources: np.ndarray  # (m,) the features id of the image behind each shift

    def within(self, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The shifts that come from a table's images, and the row of each."""
        rows = pd.Index(table.features_id.to_numpy(np.int64)).get_indexer(self.sources)
        return self.shifts[rows >= 0], rows[rows >= 0]


def assay_drift(ledger: Ledger, assay_id: int, table: pd.DataFrame) -> Drift | None:
    """None if it is not measured yet and none of the labelled images can be read now."""
    with ledger.read() as session:
        assay = session.get_one(Assay, assay_id)
        if assay.drift is not None:
            return Drift(**np.load(io.BytesIO(assay.drift), allow_pickle=False))
        ids = evenly(table.sort_values("label", kind="stable").image_id.tolist(), DRIFT_SAMPLE)
        images = [session.get_one(Image, id_) for id_ in ids]
    assert assay.network_id is not None
    extractor, sources = load_extractor(ledger, assay.network_id), []
    preprocessing = extractor.network.preprocessing

    def readable() -> Iterator[np.ndarray]:
        for image in images:
            with suppress(ImageError, OSError):
                source = ImageSource.from_json(image.source)
                pixels = read_image(source, preprocessing.channels, preprocessing.projection)
                sources.append(image.features_id or 0)
                yield pixels

    shifts = drift_shifts(extractor, readable())
    if not sources:
        return None
    drift, stored = Drift(shifts, np.repeat(sources, len(shifts) // len(sources))), io.BytesIO()
    np.savez(stored, shifts=drift.shifts, sources=drift.sources)
    with ledger.write() as session:
        session.get_one(Assay, assay_id).drift = stored.getvalue()
    return drift
