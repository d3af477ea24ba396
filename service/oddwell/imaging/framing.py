"""How an image of any size, from any camera, is brought to an assay's scale."""

import math
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Self

import numpy as np

from oddwell.imaging.source import Header
from oddwell.imaging.tiling import Box, Tiling

SIZE_TOLERANCE = 0.1  # beyond this, stretching a frame would pass for another magnification
SHAPE_TOLERANCE = 0.005  # binning keeps a frame's proportions, but for a row or column cut off
PIXEL_TOLERANCE = 0.02  # two calibrations of one objective differ by this much
LEAST_SEEN = 0.8  # of each side of a larger field; to see less, it would get more tiles


class Basis(Enum):
    """What an image's scale rests on."""

    ALIKE = auto()  # nothing says that it is not the assay's
    PIXEL_SIZE = auto()
    SAME_FIELD = auto()  # assumed: the assay's field of view, at another binning
    SAME_PIXELS = auto()  # assumed: the assay's pixels, on another sensor


@dataclass(frozen=True)
class Framing:
    """Equal framings give equal features. Every image of an assay stores as many tiles."""

    zoom: float  # the side of the image's pixels, in the assay's
    shape: tuple[int, int]  # of the image once it is no finer than the assay's
    tiling: Tiling  # in those pixels
    basis: Basis = field(compare=False)
    margins: tuple[int, int] = (0, 0)  # mirrored below and beside a frame smaller than a tile
    parts: tuple[int, int] = (1, 1)  # the rows and columns of tiles that are stored as one
    scatter: float = 1  # the variance of its features against the assay's: more in a smaller field

    @classmethod
    def of_field(cls, header: Header, own: Tiling, pixel_size: float | None) -> Self:
        """For an assay whose own frames have this tiling and pixel size."""
        high, wide = header.height / own.height, header.width / own.width
        if zoom := _known_zoom(header, pixel_size):
            basis = Basis.PIXEL_SIZE
        elif is_about(header, own.height, own.width):
            return cls(1, (header.height, header.width), own, Basis.ALIKE)
        elif abs(high / wide - 1) <= SHAPE_TOLERANCE:
            zoom, basis = 1 / wide, Basis.SAME_FIELD
        else:
            zoom, basis = 1, Basis.SAME_PIXELS
        height, width, side = _no_finer(header, own.side, zoom)
        down, across = (math.ceil(LEAST_SEEN * zoom * ratio) for ratio in (high, wide))
        margins = max(side - height, 0), max(side - width, 0)
        rows, columns = down * own.rows, across * own.columns
        tiling = Tiling(height + margins[0], width + margins[1], side, rows, columns)
        unmirrored = height * width / (tiling.height * tiling.width)
        scatter = max(round(own.sample_size / (tiling.sample_size * unmirrored), 1), 1)
        return cls(zoom, (height, width), tiling, basis, margins, (down, across), scatter)

    @classmethod
    def of_crop(cls, header: Header, own: Tiling, pixel_size: float | None) -> Self:
        """A crop's size is its object's, and so says nothing of its scale."""
        zoom = _known_zoom(header, pixel_size)
        height, width, side = _no_finer(header, own.side, zoom or 1)
        basis = Basis.PIXEL_SIZE if zoom else Basis.ALIKE
        return cls(zoom or 1, (height, width), Tiling(side, side, side, 1, 1), basis)

    def shrink(self, pixels: np.ndarray) -> np.ndarray:
        """Take from an image (channels, height, width) the detail that the assay's images lack.

        A coarser one is left as it is, since enlarging it twice would blur it.
        """
        if pixels.shape[1:] == self.shape:
            return pixels
        import cv2  # slow to load, and a submission needs only the sizes

        size = self.shape[::-1]
        return np.stack([cv2.resize(p, size, interpolation=cv2.INTER_AREA) for p in pixels])

    def resample(self, plane: np.ndarray) -> np.ndarray:
        """Bring one shrunken channel of a field to the network's scale."""
        if any(self.margins):  # a mirror keeps the density of objects, which a blank would not
            plane = np.pad(plane, [(0, margin) for margin in self.margins], "symmetric")
        return self.tiling.resample(plane)

    def stored_tiles(self) -> np.ndarray:
        """For each stored tile, the numbers (tiles, parts) of the tiling's tiles that make it."""
        (down, across), rows, columns = self.parts, self.tiling.rows, self.tiling.columns
        numbers = np.arange(rows * columns).reshape(rows // down, down, -1, across)
        return numbers.swapaxes(1, 2).reshape(-1, down * across)

    def boxes(self) -> list[Box]:
        """Each stored tile's top, left, bottom and right as fractions of the field."""
        parts = np.array(self.tiling.boxes())[self.stored_tiles()]
        boxes = np.hstack([parts[:, 0, :2], parts[:, -1, 2:]])
        boxes *= np.tile(1 + np.divide(self.margins, self.shape), 2)
        return [tuple(box) for box in boxes.clip(0, 1).tolist()]


def is_about(header: Header, height: int, width: int) -> bool:
    return max(abs(header.height / height - 1), abs(header.width / width - 1)) <= SIZE_TOLERANCE


def _known_zoom(header: Header, pixel_size: float | None) -> float | None:
    if not (header.pixel_size and pixel_size):
        return None
    zoom = float(f"{header.pixel_size / pixel_size:.4g}")
    return zoom if abs(zoom - 1) > PIXEL_TOLERANCE else 1


def _no_finer(header: Header, side: int, zoom: float) -> tuple[int, int, int]:
    """The image's height and width and a tile's side, in its pixels or the assay's if larger."""
    height, width = (max(1, round(n * min(zoom, 1))) for n in (header.height, header.width))
    return height, width, max(1, round(side / max(zoom, 1)))
