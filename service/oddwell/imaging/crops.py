"""Crops: images that are each cut to the size of one object."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import median, median_low
from typing import TYPE_CHECKING

import numpy as np

from oddwell.imaging.framing import is_about
from oddwell.imaging.scaling import rim, rim_noise, scale_crop
from oddwell.imaging.source import Header
from oddwell.imaging.tiling import PAPER_TILE, TILE, Tiling

if TYPE_CHECKING:
    from oddwell.imaging.objects import Objects

CAMERAS, CAMERAS_SHARE = 3, 0.75  # so few sizes hold most of a set of whole frames
ROOM = 2.2  # a tile's side, in usual crops
TURNS = 4
SPAN = 2.0  # a crop's range in the network's units: half a frame's, as its object fills it
HALO = 0.12  # of a tile's side: the network's units also respond this far around a crop
COUNTED_SIDE, SURROUND = 128, 3  # objects are sought at this size at most, in a wider ground


def are_crops(headers: Sequence[Header]) -> bool:
    """Whether images are too varied in size to be a few cameras' frames, and small enough."""
    sizes = [(header.height, header.width) for header in headers]
    if len(sizes) < CAMERAS or median(map(min, sizes)) > PAPER_TILE:
        return False
    repeated = sum(count for _, count in Counter(sizes).most_common(CAMERAS) if count > 1)
    usual = median_low(sizes)
    return repeated < CAMERAS_SHARE * len(sizes) and not all(is_about(h, *usual) for h in headers)


def crop_tiling(headers: Sequence[Header]) -> Tiling:
    """One tile with room for most crops. Its side goes in steps, so that like sets share it."""
    usual = median(max(header.height, header.width) for header in headers)
    side = round(2 ** (round(2 * math.log2(ROOM * usual)) / 2))
    return Tiling(side, side, side, 1, 1)


def crop_views(plane: np.ndarray, side: int) -> tuple[np.ndarray, float]:
    """Two views (TURNS, 2, TILE, TILE) of a channel, and the share of a tile that the second fills.

    The first fits the crop to the tile, which shows its shape. In the second a tile is `side`
    pixels, which shows its size; each turn then sees another corner of a crop that overflows.
    """
    scaled, longest = scale_crop(plane, SPAN), max(plane.shape)
    fitted, to_scale = (_zoomed(scaled, TILE / n) for n in (longest, max(side, longest / 2)))
    canvases = _centred(fitted), _centred(to_scale)
    views = [[np.rot90(one, turn)[:TILE, :TILE] for one in canvases] for turn in range(TURNS)]
    return np.array(views), math.prod(min(n / TILE + HALO, 1) for n in to_scale.shape)


def measure_crop_objects(pixels: np.ndarray) -> "Objects":
    """Count in a crop (channels, height, width) set in more of its own background.

    An object that fills its image would otherwise pass for the light, or for a mat.
    """
    from oddwell.imaging.objects import Objects, measure_objects  # loads OpenCV

    zoom = min(1, COUNTED_SIDE / max(pixels.shape[1:]))
    planes = [_zoomed(plane.astype(np.float32), zoom) for plane in pixels]
    height, width = planes[0].shape
    side = SURROUND * max(height, width)
    top, left = (side - height) // 2, (side - width) // 2
    noise = np.random.default_rng(0).standard_normal((side, side), np.float32)
    grounds = np.array([np.median(rim(plane)) + rim_noise(plane) * noise for plane in planes])
    grounds[:, top : top + height, left : left + width] = planes
    if pixels.dtype.kind in "iu":  # whole grey levels have a margin for rounding
        limits = np.iinfo(pixels.dtype)
        grounds = grounds.round().clip(limits.min, limits.max).astype(pixels.dtype)
    found = measure_objects(grounds)
    return Objects(found.count, min(found.coverage * side**2 / (height * width), 1))


def _zoomed(plane: np.ndarray, zoom: float) -> np.ndarray:
    import cv2  # slow to load, and a submission needs only the sizes

    height, width = (max(1, round(length * zoom)) for length in plane.shape)
    interpolation = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
    return cv2.resize(plane, (width, height), interpolation=interpolation)


def _centred(plane: np.ndarray) -> np.ndarray:
    """On a background of at least a tile."""
    missing = (max(TILE - length, 0) for length in plane.shape)
    return np.pad(plane, [(n // 2, n - n // 2) for n in missing])
