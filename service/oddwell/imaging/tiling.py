"""Where a frame's tiles lie, and cutting them out."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from oddwell.errors import InputError

TILE = 224  # the side that the network sees
PAPER_TILE = 500  # the side in the frame that Laroui et al. use
MOST_TILES = 256
BAND = 32  # rows that are binned at once, so that their floats stay in the processor's cache

Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Tiling:
    """Square tiles spread evenly over the middle of a frame, overlapping where they must."""

    height: int
    width: int
    side: int
    rows: int
    columns: int

    @classmethod
    def suggest(cls, height: int, width: int, grid: int | None = None) -> Self:
        """Put `grid` tiles along the shorter side, and as many as cover the longer one."""
        short = min(height, width)
        if grid is None:
            grid = 1 if short < TILE // 2 else min(max(round(short / PAPER_TILE), 2), 4)
        if not 1 <= grid <= max(1, short // 16):
            raise InputError(f"A {width} × {height} px image cannot be cut into a grid of {grid}.")
        side = short // grid
        if PAPER_TILE < side <= 1.1 * PAPER_TILE:
            side = PAPER_TILE
        # The rim of a frame is its worst part: a tenth may go unseen rather than cost more tiles.
        rows, columns = (
            grid if length == short else max(grid, math.ceil(0.9 * length / side))
            for length in (height, width)
        )
        if rows * columns > MOST_TILES:
            raise InputError(
                f"A {width} × {height} px image would give {rows * columns} tiles; the most is "
                f"{MOST_TILES}. Choose a smaller grid, or crop the images."
            )
        return cls(height, width, side, rows, columns)

    @property
    def covered(self) -> tuple[int, int]:
        """The height and width of the part of the frame that the tiles cover."""
        return min(self.rows * self.side, self.height), min(self.columns * self.side, self.width)

    @property
    def sample_size(self) -> float:
        """How many separate tiles these are worth, as overlapping ones see the same objects."""
        worth = 1.0
        for covered, count in zip(self.covered, (self.rows, self.columns), strict=True):
            starts = np.linspace(0, covered / self.side - 1, count)
            worth *= count**2 / np.maximum(1 - abs(starts[:, None] - starts), 0).sum()
        return float(worth)

    def boxes(self) -> list[Box]:
        """Each tile's top, left, bottom and right as fractions of the frame, row by row."""
        high, wide = self.covered
        tops = (self.height - high) / 2 + np.linspace(0, high - self.side, self.rows)
        lefts = (self.width - wide) / 2 + np.linspace(0, wide - self.side, self.columns)
        return [
            (
                top / self.height,
                left / self.width,
                (top + self.side) / self.height,
                (left + self.side) / self.width,
            )
            for top in tops.tolist()
            for left in lefts.tolist()
        ]

    def resample(self, plane: np.ndarray) -> np.ndarray:
        """Bring the covered part of one channel (height, width) to the network's scale."""
        import cv2  # slow to load, and a submission needs only the sizes

        high, wide = self.covered
        top = round(plane.shape[0] * (1 - high / self.height) / 2)
        left = round(plane.shape[1] * (1 - wide / self.width) / 2)
        part = plane[top : plane.shape[0] - top, left : plane.shape[1] - left]
        size = round(wide * TILE / self.side), round(high * TILE / self.side)
        # Binning by a whole number and interpolating the rest is far quicker than one area resize.
        binned = _binned(part, max(self.side // TILE, 1))
        return cv2.resize(binned, size, interpolation=cv2.INTER_LINEAR)

    def cut(self, canvas: np.ndarray) -> list[np.ndarray]:
        """Views (TILE, TILE) of a resampled channel, in the order of `boxes`."""
        tops = np.linspace(0, canvas.shape[0] - TILE, self.rows).round().astype(int)
        lefts = np.linspace(0, canvas.shape[1] - TILE, self.columns).round().astype(int)
        return [canvas[top : top + TILE, left : left + TILE] for top in tops for left in lefts]


def _binned(plane: np.ndarray, bins: int) -> np.ndarray:
    """The float32 means of squares of that side. Leftover rows and columns are dropped."""
    import cv2

    binned = np.empty((plane.shape[0] // bins, plane.shape[1] // bins), np.float32)
    for top in range(0, len(binned), BAND):
        band = binned[top : top + BAND]
        pixels = plane[top * bins : (top + len(band)) * bins, : band.shape[1] * bins]
        cv2.resize(pixels.astype(np.float32), band.shape[::-1], band, interpolation=cv2.INTER_AREA)
    return binned
