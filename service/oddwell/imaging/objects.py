"""How many objects a frame holds, and how much of it they cover.

Every threshold comes from the frame itself, so bit depth and exposure do not matter.
"""

from typing import NamedTuple

import cv2
import numpy as np

from oddwell.imaging.reading import KEPT_TYPES

WHOLE, SHRINK = 38, 0.44  # time allows 256 px to become 111, 896 px 223 and 2160 px 365
LARGEST = 500  # the reduced side at most, so that 16-bit labels, which are quicker, suffice
GRID = 40  # the background is found on this many cells a side
WIDEST = 15  # in cells: anything wider is light or the well's wall, and not an object
NOISE_ROWS = 10  # enough to measure the noise on
NOISE_MARGIN = 4.0  # times the noise's small steps: about five deviations of the smoothed contrast
SHADING_MARGIN = 0.05  # of the background's range, for what the grid misses of uneven light
LEVELS_MARGIN, FLOAT_MARGIN = 1, 1e-4  # for rounding: in grey levels, or as a share of the light
CLEAR = 2.0  # times the greatest of those margins: a channel with nothing stronger is empty
NEARLY_EMPTY = 0.003  # of the frame
OUTLINE = 0.4  # of the objects' mean contrast: blur barely moves an outline drawn this high
LEAST_AREA = 3  # in reduced pixels
SPECK = 0.12  # of the typical object's area: anything smaller is debris
CLUMP = 4  # the most that one patch counts for, as a larger one may be a stray hypha or dirt
MAT_SPAN = 0.6  # of the frame's side: a patch that reaches further has grown together
MINOR_CHANNEL = 0.1  # of the covered area: a channel with less shows dust, or a few of the objects
HALVING_SPILL = 0.15  # a channel's claim to the count halves with each such share that it misses
SMOOTHER = 4  # outlines are traced on a mask this many times finer
SQUARE = np.ones((3, 3), np.uint8)


class Objects(NamedTuple):
    count: int | None  # type: ignore[assignment]  # None on a mat or a confluent sheet
    coverage: float  # the share of the frame, from 0 to 1


class Outlines(NamedTuple):
    """What `measure_objects` saw. Points are x and y, as fractions of the frame."""

    count: int | None  # type: ignore[assignment]
    rings: list[np.ndarray]  # each (points, 2)
    clumps: list[tuple[float, float, int]]  # the middle of a patch that counts for several


class Channel(NamedTuple):
    """Masks of 0 and 1 in uint8, smaller than the frame."""

    objects: np.ndarray
    faint: np.ndarray  # as with an outline drawn half as high

    @property
    def wholeness(self) -> float:
        """1 if the outlines hold all that shows, and less where they hold its brighter pieces."""
        spill = np.count_nonzero(self.faint > cv2.dilate(self.objects, SQUARE))
        return 0.5 ** (spill / max(cv2.countNonZero(self.objects), 1) / HALVING_SPILL)


def measure_objects(pixels: np.ndarray) -> Objects:
    """Count the objects in raw pixels (channels, height, width), and measure what they cover.

    Coverage is of all the channels together. The count is from the one that shows the most
    objects whole, as nuclei do where cells touch, and a faint, patchy stain does not.
    """
    count, _, covered = _find(pixels)
    return Objects(count, cv2.countNonZero(covered) / covered.size)


def outline_objects(pixels: np.ndarray) -> Outlines:
    """Draw round the objects that are counted or, where none can be, round what is covered."""
    count, mask, _ = _find(pixels)
    size, clumps = np.array(mask.shape[::-1]), []
    _, labels, patches, middles = cv2.connectedComponentsWithStats(mask, ltype=cv2.CV_16U)
    if (worths := _worths(patches[1:], mask.shape)) is not None:
        mask = np.isin(labels, np.flatnonzero(worths) + 1).view(np.uint8)
        places = ((middles[1:] + 0.5) / size).tolist()
        clumps = [(x, y, n) for (x, y), n in zip(places, worths.tolist(), strict=True) if n > 1]
    fine = cv2.resize(mask * 255, size * SMOOTHER) > 127
    rings, _ = cv2.findContours(fine.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_TC89_L1)
    return Outlines(count, [(ring[:, 0] + 0.5) / (size * SMOOTHER) for ring in rings], clumps)


def _find(pixels: np.ndarray) -> tuple[int | None, np.ndarray, np.ndarray]:
    """The count, the mask that gave it, and the mask of all that is covered."""
    channels = [_segment(plane) for plane in pixels]
    covered = np.bitwise_or.reduce([channel.objects for channel in channels])
    least = MINOR_CHANNEL * cv2.countNonZero(covered)
    major = [channel for channel in channels if cv2.countNonZero(channel.objects) >= least]
    counted = [(n, channel) for channel in major if (n := _count(channel.objects)) is not None]
    if not counted:
        return None, covered, covered
    count, best = max(counted, key=lambda pair: pair[0] * pair[1].wholeness)
    return count, best.objects, covered


def _segment(plane: np.ndarray) -> Channel:
    """Mark the objects in a channel (height, width)."""
    image = _reduce(plane)
    background = _background(image)
    # A cell's leeway on each side keeps the well's wall out, which the grid cannot place exactly.
    low = cv2.resize(cv2.erode(background, SQUARE), image.shape[::-1])
    high = cv2.resize(cv2.dilate(background, SQUARE), image.shape[::-1])
    contrast = cv2.max(low - image, image - high)  # a spore may have a dark and a bright side
    contrast = cv2.GaussianBlur(_above(contrast, 0), (3, 3), 0)
    # A dense mat passes for noise once reduced, but not at full size.
    noise = NOISE_MARGIN * min(_small_step(image), _small_step(plane))
    rounding = LEVELS_MARGIN if plane.dtype.kind in "iu" else FLOAT_MARGIN * abs(background[0, 0])
    floor = float(max(noise, SHADING_MARGIN * np.ptp(background), rounding))
    strongest = float(contrast.max())
    if strongest <= CLEAR * floor:
        return Channel(*np.zeros((2, *image.shape), np.uint8))
    # On the root, a few glaring objects do not lift Otsu's threshold above all the others.
    levels = cv2.convertScaleAbs(cv2.sqrt(_above(contrast, floor)), alpha=255 / strongest**0.5)
    _, clear = cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)
    sure = (contrast > CLEAR * floor).view(np.uint8)
    if cv2.countNonZero(sure) < NEARLY_EMPTY * sure.size:  # Otsu's method would split the noise
        clear = cv2.bitwise_and(clear, sure)
    outline = OUTLINE * cv2.mean(contrast, clear)[0]
    mask, faint = (contrast > max(floor, height) for height in (outline, outline / 2))
    closed = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, SQUARE)
    return Channel(closed, faint.view(np.uint8))


def _reduce(plane: np.ndarray) -> np.ndarray:
    """A small float32 copy of a channel (height, width), without its hot pixels."""
    side = plane.size**0.5
    scale = min(1, (WHOLE / side) ** SHRINK, LARGEST / side)
    height, width = (max(1, round(length * scale)) for length in plane.shape)
    if plane.dtype not in KEPT_TYPES:
        plane = plane.astype(np.float32)
    # Sampling is several times quicker than averaging every pixel of a large frame.
    sample = cv2.resize(plane, (2 * width, 2 * height), interpolation=cv2.INTER_NEAREST)
    return cv2.resize(cv2.medianBlur(sample, 3), (width, height)).astype(np.float32)


def _background(image: np.ndarray) -> np.ndarray:
    """The light (GRID, GRID) that an image (height, width) would show without its objects."""
    cells = cv2.resize(image, (GRID, GRID))
    # The median removes small objects. Large ones take a closing if dark, an opening if bright.
    rim = WIDEST // 2
    padded = cv2.copyMakeBorder(cv2.medianBlur(cells, 5), rim, rim, rim, rim, cv2.BORDER_REPLICATE)
    window, inside = np.ones((WIDEST, WIDEST), np.uint8), slice(rim, -rim)
    closed = cv2.morphologyEx(padded, cv2.MORPH_CLOSE, window)[inside, inside]
    opened = cv2.morphologyEx(padded, cv2.MORPH_OPEN, window)[inside, inside]
    slope = cv2.morphologyEx(cells, cv2.MORPH_GRADIENT, SQUARE)
    gentle = 0.1 * cv2.mean(slope)[0] or 1
    flatness = (gentle / (slope + gentle)) ** 2

    def misfit(light: np.ndarray) -> float:
        """The true background is smooth, and meets the image wherever that is flat."""
        return cv2.norm(cv2.Laplacian(light, -1)) * float(np.vdot(abs(light - cells), flatness))

    return min(closed, opened, key=misfit)


def _above(image: np.ndarray, floor: float) -> np.ndarray:
    return cv2.threshold(image, floor, 0, cv2.THRESH_TOZERO)[1]


def _small_step(image: np.ndarray) -> float:
    """The lower quartile of the steps between pixels two apart, as neighbours may share noise.

    In whole grey levels that is often zero, so it is at least the mean of the smaller half.
    """
    rows = image[:: max(1, len(image) // NOISE_ROWS)].astype(np.float32)
    steps = np.abs(rows[:, 2:] - rows[:, :-2]).ravel()
    if not (half := steps.size // 2):
        return 0
    smaller = np.sort(steps)[:half]
    return float(max(smaller[half // 2], smaller.mean()))


def _count(mask: np.ndarray) -> int | None:
    worths = _worths(cv2.connectedComponentsWithStats(mask, ltype=cv2.CV_16U)[2][1:], mask.shape)
    return None if worths is None else int(worths.sum())


def _worths(patches: np.ndarray, shape: tuple[int, ...]) -> np.ndarray | None:
    """How many objects each patch counts for, a clump being as many as would fill it.

    `patches` are OpenCV's statistics (n, 5). None if they have grown together.
    """
    _, _, widths, heights, areas = patches.T
    areas = np.where(areas >= LEAST_AREA, areas, 0)
    if not areas.any():
        return areas
    sprawling = (heights > MAT_SPAN * shape[0]) | (widths > MAT_SPAN * shape[1])
    if areas[sprawling].sum() > areas.sum() / 2:
        return None
    # A median weighted by diameter, which neither many specks nor a few clumps can carry off.
    ordered = np.sort(areas)
    weights = np.sqrt(ordered).cumsum()
    sizes = areas / ordered[weights.searchsorted(weights[-1] / 2)]
    return np.where(sizes > SPECK, sizes.round().clip(1, CLUMP), 0).astype(int)
