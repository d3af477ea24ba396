"""Failed acquisitions: blank, saturated and badly blurred frames.

Focus and content are measured on the few patches where a frame has the most to see, so a well with
one sharp spore scores like a full one. Every measure is a ratio, free of bit depth and exposure.
"""

from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import ArrayLike

from oddwell.errors import InputError

# Stored with every image, channel after channel: their meaning and order must not change.
MEASURES = ("content", "sharpness", "steepness", "clipped")
BLANK = "blank: nothing stands out from the noise"

SURVEY_SIDE = 200  # the frame is searched for content at about this size
PATCHES, PATCH_SIDE, RIM = 6, 48, 4  # smoothing spoils a patch's rim
NEIGHBOURS = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
NOISE_DETAIL, NOISE_SLOPE = 0.9, 0.7  # the most that noise of deviation 1 shows; contrast, about 1
FULL_SCALES = {2**bits - 1 for bits in (8, 10, 12, 14, 16)}

FEWEST_IMAGES, FEWEST_OF_A_PHENOTYPE = 5, 3  # fewer say too little about what is usual
BLANK_MARGIN, BLANK_BOUNDS = 20.0, (2.0, 4.0)
BLUR_MARGIN = 3.0
STEEPNESS_MARGIN, STEEPNESS_BOUNDS = 2.0, (0.11, 0.16)  # a sharp edge has 0.25, a mere swell 0.1
LEAST_DETAIL = 3.0  # over the noise: a channel that usually has less says nothing about focus
CLIPPED_FLOOR, CLIPPED_MARGIN = 0.1, 4.0


def measure_quality(pixels: np.ndarray, usual_side: float | None = None) -> np.ndarray:
    """Measure raw pixels (channels, height, width), giving float32 (channels × 4,).

    content: the strongest contrast over the strongest that noise would give; 0 if constant.
    sharpness: fine detail over contrast, in the sharpest patch that holds something.
    steepness: the same for slope. Large plain shapes have little detail, but steep edges.
    clipped: the share of pixels at the channel's highest value.

    `usual_side` is the shorter side of the assay's frames in these pixels, for an image of another
    size, which is then measured at their scale.
    """
    binning = max(1, round((usual_side or min(pixels.shape[1:])) / 1000))  # as it is oversampled
    if usual_side and min(pixels.shape[1:]) < PATCH_SIDE * binning:  # enlarging would blur it
        missing = [(0, max(PATCH_SIDE * binning - length, 0)) for length in pixels.shape[1:]]
        pixels = np.pad(pixels, [(0, 0), *missing], "symmetric")
    return np.array([_measure_plane(plane, binning) for plane in pixels], np.float32).ravel()


@dataclass(frozen=True)
class QualityLimits:
    """An assay's limits, one for each channel. With none, only a constant frame is unusable."""

    content: tuple[float, ...] = ()  # the least
    sharpness: tuple[float, ...] = ()  # the least
    steepness: tuple[float, ...] = ()  # the least, of a frame that lacks sharpness
    clipped: tuple[float, ...] = ()  # the most

    @classmethod
    def fit(cls, measures: ArrayLike, labels: ArrayLike | None = None) -> Self:
        """Set limits well beyond the usual values of every phenotype in `labels` (n,).

        Usual means the quartiles, so a few failed frames among the images do not widen a limit.
        """
        measures = np.asarray(measures, float)
        if len(measures) < FEWEST_IMAGES:
            return cls()
        labels = np.zeros(len(measures)) if labels is None else np.asarray(labels)
        groups = [measures[labels == label] for label in np.unique(labels)]
        groups = [group for group in groups if len(group) >= FEWEST_OF_A_PHENOTYPE] or [measures]
        lows = [np.quantile(group, 0.25, axis=0, method="higher") for group in groups]
        highs = [np.quantile(group, 0.75, axis=0, method="lower") for group in groups]
        content, sharpness, steepness, _ = _by_measure(np.min(lows, axis=0))
        *_, clipped = _by_measure(np.max(highs, axis=0))
        return cls(
            tuple(np.minimum(content / 2, np.clip(content / BLANK_MARGIN, *BLANK_BOUNDS)).tolist()),
            tuple((sharpness / BLUR_MARGIN * (content * sharpness > LEAST_DETAIL)).tolist()),
            tuple(np.clip(steepness / STEEPNESS_MARGIN, *STEEPNESS_BOUNDS).tolist()),
            tuple((CLIPPED_FLOOR + CLIPPED_MARGIN * clipped).tolist()),
        )

    def judge(self, measures: ArrayLike) -> list[str | None]:
        """Give the reason why each of the images (n, k) is unusable, or None."""
        if not len(measures := np.asarray(measures, float)):
            return []
        # Each is (channels, n).
        content, sharpness, steepness, clipped = measures.reshape(
            len(measures), -1, len(MEASURES)
        ).T
        reasons = np.full(len(measures), None)
        is_flat = ~content.any(axis=0)
        if self.content and not is_flat.all():
            reasons = self._reasons(content.T, sharpness.T, steepness.T, clipped.T)
        reasons[is_flat] = "blank: every pixel has the same value"
        reasons[is_flat & clipped.all(axis=0)] = "saturated: every pixel has the same value"
        return reasons.tolist()

    def to_json(self) -> dict[str, Any]:
        return {name: list(getattr(self, name)) for name in MEASURES}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(*(tuple(stored[name]) for name in MEASURES))

    def _reasons(
        self, content: np.ndarray, sharpness: np.ndarray, steepness: np.ndarray, clipped: np.ndarray
    ) -> np.ndarray:
        """From measures (n, channels). A later reason replaces an earlier one."""
        count, channels = content.shape
        if channels != len(self.content):
            raise InputError(
                f"The image has {channels} channels, but the assay has {len(self.content)}"
            )
        # A compound can empty or smooth one stain, so blank and blurred need them all.
        filled, reasons = content > self.content, np.full(count, None)
        telling = filled & np.greater(self.sharpness, 0)
        soft = (sharpness < self.sharpness) & (steepness < self.steepness)
        is_blurred = telling.any(axis=1) & (soft | ~telling).all(axis=1)
        reasons[is_blurred] = "blurred: far less fine detail than in any phenotype of this assay"
        over = (clipped > self.clipped) & (filled | (clipped == 1))
        for row in np.flatnonzero(over.any(axis=1)):
            channel = int(np.argmax(clipped[row] * over[row]))
            where = f"channel {channel + 1}" if channels > 1 else "the frame"
            share = clipped[row, channel]
            reasons[row] = f"saturated: {share:.0%} of {where} is at its brightest value"
        reasons[~filled.any(axis=1)] = BLANK
        return reasons


def _by_measure(row: np.ndarray) -> np.ndarray:
    return row.reshape(-1, len(MEASURES)).T


def _measure_plane(plane: np.ndarray, binning: int) -> tuple[float, ...]:
    stride = max(1, round(min(plane.shape) / SURVEY_SIDE))
    survey = plane[::stride, ::stride].astype(np.float32)
    darkest, brightest = float(survey.min()), float(survey.max())
    if darkest == brightest:
        darkest, brightest = float(plane.min()), float(plane.max())
    if darkest == brightest:
        return 0.0, 0.0, 0.0, float(brightest in FULL_SCALES)
    clipped = float(np.mean(survey == brightest))
    measures = _content_and_focus(_busiest_patches(plane, survey, stride, binning))
    if measures[0] < max(BLANK_BOUNDS) and stride > 1:
        # The quick survey can step over a lone spore, so look at every pixel before giving up.
        means = cv2.blur(plane.astype(np.float32), (stride, stride))[::stride, ::stride]
        measures = max(
            measures, _content_and_focus(_busiest_patches(plane, means, stride, binning))
        )
    return *measures, clipped


def _busiest_patches(
    plane: np.ndarray, survey: np.ndarray, stride: int, binning: int
) -> np.ndarray:
    """Cut patches around the survey's strongest features, and stack them as one tall image."""
    side = min(PATCH_SIDE * binning, *plane.shape)
    strength = cv2.absdiff(cv2.blur(survey, (2, 2)), cv2.blur(survey, (5, 5)))
    reach = max(1, 2 * side // stride // 3)
    patches = []
    for _ in range(PATCHES):
        row, column = divmod(int(strength.argmax()), strength.shape[1])
        strength[max(0, row - reach) : row + reach, max(0, column - reach) : column + reach] = 0
        top = min(max(0, row * stride - side // 2), plane.shape[0] - side)
        left = min(max(0, column * stride - side // 2), plane.shape[1] - side)
        patches.append(plane[top : top + side, left : left + side])
    stack = np.vstack(patches, dtype=np.float32)
    # A hot pixel is sharp in any frame: hold each pixel within the range of its neighbours.
    calm = cv2.max(cv2.min(stack, cv2.dilate(stack, NEIGHBOURS)), cv2.erode(stack, NEIGHBOURS))
    return cv2.resize(calm, (PATCH_SIDE, PATCHES * PATCH_SIDE), interpolation=cv2.INTER_AREA)


def _content_and_focus(stack: np.ndarray) -> tuple[float, float, float]:
    fine, smooth = (cv2.GaussianBlur(stack, (2 * RIM + 1,) * 2, sigma) for sigma in (1, 2))
    contrast = np.ptp(_without_tilt(_insides(smooth)), axis=1)
    if not (strongest := float(contrast.max())):
        return 1.0, 0.0, 0.0
    noise, rounding = _noise(stack)
    content = strongest / max(noise, rounding)
    noise = max(noise, min(rounding, strongest / 100))
    held = contrast >= min(strongest / 2, 5 * noise)
    slopes = cv2.magnitude(*(cv2.Sobel(fine, -1, x, 1 - x, ksize=1, scale=0.5) for x in (0, 1)))
    detail, slope = (_insides(part)[held].max(axis=(1, 2)) for part in (abs(fine - smooth), slopes))
    span = np.maximum(np.ptp(_insides(fine), axis=(1, 2)), contrast)
    sharpness = (detail - NOISE_DETAIL * noise) / contrast[held]
    steepness = (slope - NOISE_SLOPE * noise) / span[held]
    return content, float(sharpness.max(initial=0)), float(steepness.max(initial=0))


def _insides(stack: np.ndarray) -> np.ndarray:
    return stack.reshape(PATCHES, PATCH_SIDE, PATCH_SIDE)[:, RIM:-RIM, RIM:-RIM]


def _without_tilt(patches: np.ndarray) -> np.ndarray:
    """Flatten patches (n, side, side) to (n, side²), less the slope of uneven light."""
    values = (patches - patches[:, :1, :1]).reshape(len(patches), -1)
    ramps = np.indices(patches.shape[1:], np.float32).reshape(2, -1) - (patches.shape[1] - 1) / 2
    return values - (values @ ramps.T / (ramps[0] @ ramps[0])) @ ramps


def _noise(stack: np.ndarray) -> tuple[float, float]:
    """The deviation of the pixel noise, and what rounding to whole values may pass for."""
    corners = np.sort(np.abs(np.diff(stack[1::4] - stack[::4])), axis=None)
    smallest_step = corners[min(int(corners.searchsorted(0, "right")), len(corners) - 1)]
    return float(corners[3 * len(corners) // 4]) / 2.3, max(0.4 * float(smallest_step), 1e-12)
