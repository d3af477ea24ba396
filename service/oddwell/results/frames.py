"""Pixels to look at: an image at full resolution, or a plate's thumbnails side by side."""

from dataclasses import dataclass, field
from pathlib import Path
from threading import Condition
from typing import Any, NamedTuple

import cv2
import numpy as np
from cachetools import TTLCache, cached
from sqlalchemy import select

from oddwell.errors import ImageError, NotFoundError
from oddwell.imaging.reading import read_header, read_image
from oddwell.imaging.snapshots import take_snapshot
from oddwell.imaging.source import Header, ImageSource
from oddwell.imaging.thumbnails import Thumbnail
from oddwell.ledger.database import Ledger, batches
from oddwell.ledger.lookup import read_rows
from oddwell.ledger.tables import Assay, Image, Plate, PlateWell, Run, StoredFeatures
from oddwell.settings import leads_into

KEPT_BYTES, KEPT_SECONDS = 2**30, 120  # a frame is asked for once for each tile that is drawn
MONTAGE_WIDTH, WIDEST_CELL = 3072, 256
GAP = 0.03  # of a cell


@dataclass(frozen=True)
class Frame:
    run: str
    pixels: np.ndarray  # (channels, height, width), as the camera recorded them
    low: list[float]  # the raw values to show as black and white at first
    high: list[float]
    header: Header | None = None  # None where the pixels come from thumbnails
    note: str | None = None  # why there is only the thumbnail
    cells: dict[str, list[int]] = field(default_factory=dict)  # by well: x, y, width, height


class Decoded(NamedTuple):
    pixels: np.ndarray
    header: Header


def _cache() -> TTLCache[Any, Decoded | Frame]:
    return TTLCache(KEPT_BYTES, KEPT_SECONDS, getsizeof=lambda kept: kept.pixels.nbytes)


def image_frame(ledger: Ledger, image_id: int, plane: int | None = None) -> Frame:
    """One z plane, or with None the projection that was screened.

    It is the thumbnail if the files may not be read, are gone, or no longer hold that image.
    """
    query = select(Run.name, Image.source, Image.digest, Assay.preprocessing)
    query = query.add_columns(StoredFeatures.thumbnail, StoredFeatures.contrast).select_from(Image)
    query = query.join(Run).join(Assay, Assay.id == Run.assay_id)
    query = query.join(StoredFeatures, StoredFeatures.id == Image.features_id)
    for run, parts, digest, reading, jpeg, contrast in read_rows(
        ledger, query.where(Image.id == image_id)
    ):
        source, thumbnail = ImageSource.from_json(parts), Thumbnail(jpeg, **contrast)
        files, folders = [*map(Path, source.files)], ledger.settings.open_folders
        try:
            if not all(leads_into(file, folders) for file in files):
                raise ImageError(
                    "its file is outside the image folders. "
                    "Start with `oddwell up --images FOLDER` to see it in full"
                )
            stamps = tuple(file.stat().st_mtime_ns for file in files)
            projection = reading["projection"] if plane is None else plane
            read = _read(source, stamps, digest, tuple(reading["channels"]), projection)
            return Frame(run, read.pixels, thumbnail.low, thumbnail.high, read.header)
        except FileNotFoundError:
            why = "its file is gone"
        except OSError as error:
            why = f"its file cannot be read ({error.strerror})"
        except ImageError as error:
            why = str(error)
        note = f"This is only the thumbnail: {why}."
        return Frame(run, thumbnail.planes(), thumbnail.low, thumbnail.high, note=note)
    raise NotFoundError(f"There is no image {image_id}, or it has not been read.")


def plate_sites(ledger: Ledger, plate_id: int, timepoint: int) -> list[int | None]:
    query = select(Image.site).filter_by(plate_id=plate_id, timepoint=timepoint).distinct()
    return [site for (site,) in read_rows(ledger, query.order_by(Image.site))]


def plate_frame(ledger: Ledger, plate_id: int, timepoint: int, site: int | None) -> Frame:
    """One site of each well, as far as they have been read, at one contrast."""
    query = select(PlateWell.name, PlateWell.row, PlateWell.column, Image.features_id)
    query = query.join(Image, Image.well_id == PlateWell.id).order_by(Image.id)
    query = query.where(
        Image.plate_id == plate_id, Image.timepoint == timepoint, Image.site == site
    )
    wells = tuple(map(tuple, read_rows(ledger, query)))
    if not any(features_id for *_, features_id in wells):
        raise NotFoundError("No image of this plate has been read yet.")
    owner = select(Run.name, Run.created_at).join(Plate).where(Plate.id == plate_id)
    [(run, created_at)] = read_rows(ledger, owner)
    return _montage(ledger, run, created_at, wells)


@cached(_cache(), condition=Condition())
def _read(
    source: ImageSource, _stamps: Any, digest: str, channels: tuple[str, ...], projection: str | int
) -> Decoded:
    # This also keeps from the dashboard any file that a worker has not decoded safely before.
    snapshot = take_snapshot(source)
    if snapshot.digest != digest:
        raise ImageError("its file has changed since it was screened")
    pixels = read_image(snapshot.source, channels, projection)
    return Decoded(pixels, read_header(snapshot.source))


@cached(_cache(), condition=Condition())
def _montage(
    ledger: Ledger, run: str, _created_at: Any, wells: tuple[tuple[str, int, int, int | None], ...]
) -> Frame:
    """The run's age tells it from one with the same name and ids, in a restored backup."""
    names, rows, columns, ids = zip(*wells, strict=True)
    query = select(StoredFeatures.id, StoredFeatures.thumbnail, StoredFeatures.contrast)
    thumbnails = {
        id_: Thumbnail(jpeg, **contrast)
        for batch in batches(set(filter(None, ids)), 1000)
        for id_, jpeg, contrast in read_rows(ledger, query.where(StoredFeatures.id.in_(batch)))
    }
    low = np.quantile([one.low for one in thumbnails.values()], 0.1, axis=0)
    high = np.quantile([one.high for one in thumbnails.values()], 0.9, axis=0)
    corners = np.column_stack([columns, rows]) - (min(columns), min(rows))
    grid, usual = corners.max(axis=0) + 1, next(iter(thumbnails.values())).planes().shape[:0:-1]
    cell = np.ceil(np.divide(usual, max(usual)) * min(WIDEST_CELL, MONTAGE_WIDTH // max(grid)))
    pitch = (cell + np.ceil(GAP * cell.max())).astype(int)
    pixels = np.empty((len(low), *(grid * pitch)[::-1]), np.float32)
    pixels[:] = low[:, None, None]
    cells = {}
    for name, (x, y), id_ in zip(names, (corners * pitch).tolist(), ids, strict=True):
        cells[name] = [x, y, *cell.astype(int).tolist()]
        for canvas, plane in zip(pixels, thumbnails[id_].planes() if id_ else (), strict=False):
            fit = min(cell / plane.shape[::-1])
            width, height = (max(1, int(side * fit)) for side in plane.shape[::-1])
            small = cv2.resize(plane, (width, height), interpolation=cv2.INTER_AREA)
            canvas[y : y + height, x : x + width] = small
    return Frame(run, pixels, low.tolist(), high.tolist(), cells=cells)
