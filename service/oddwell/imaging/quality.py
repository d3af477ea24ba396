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
MEASURES = ("content", "sharpness", "clipped")

SURVEY_SIDE = 360  # the frame is searched for content at about this size
PATCHES, PATCH_SIDE = 8, 48

FEWEST_IMAGES = 5  # fewer say too little about what is usual
BLANK_CONTENT = 3.0
BLUR_MARGIN = 2.0
CLIPPED_FLOOR, CLIPPED_MARGIN = 0.1, 4.0


def measure_quality(pixels: np.ndarray) -> np.ndarray:
    """Measure raw pixels (channels, height, width), giving float32 (channels × 3,).

    content: the strongest feature over the strongest that noise would give; 0 if constant.
    sharpness: fine detail over coarse detail, in the sharpest patch that holds something.
    clipped: the share of pixels at the channel's highest value.
    """
    return np.array([_measure_plane(plane) for plane in pixels], np.float32).ravel()


@dataclass(frozen=True)
class QualityLimits:
    """An assay's limits, one for each channel. With none, only a constant frame is unusable."""

    content: tuple[float, ...] = ()  # the least
    sharpness: tuple[float, ...] = ()  # the least
    clipped: tuple[float, ...] = ()  # the most

    @classmethod
    def fit(cls, measures: ArrayLike, labels: ArrayLike | None = None) -> Self:
        """Set limits well beyond the usual range of every phenotype in `labels` (n,)."""
        measures = np.asarray(measures, float)
        if len(measures) < FEWEST_IMAGES:
            return cls()
        labels = np.zeros(len(measures)) if labels is None else np.asarray(labels)
        ranges = [_usual_range(measures[labels == label]) for label in np.unique(labels)]
        content, sharpness, _ = _by_measure(np.min([low for low, _ in ranges], axis=0))
        *_, clipped = _by_measure(np.max([high for _, high in ranges], axis=0))
        return cls(
            tuple(np.minimum(content / 2, BLANK_CONTENT).tolist()),
            tuple((sharpness / BLUR_MARGIN).tolist()),
            tuple((CLIPPED_FLOOR + CLIPPED_MARGIN * clipped).tolist()),
        )

    def judge(self, measures: ArrayLike) -> list[str | None]:
        """Give the reason why each of the images (n, k) is unusable, or None."""
        return [self._reason(*_by_measure(row)) for row in np.asarray(measures, float)]

    def to_json(self) -> dict[str, Any]:
        return {name: list(getattr(self, name)) for name in MEASURES}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(*(tuple(stored[name]) for name in MEASURES))

    def _reason(
        self, content: np.ndarray, sharpness: np.ndarray, clipped: np.ndarray
    ) -> str | None:
        if not content.any():
            return "blank: every pixel has the same value"
        if not self.content:
            return None
        if len(content) != len(self.content):
            raise InputError(
                f"The image has {len(content)} channels, but the assay has {len(self.content)}"
            )
        if (over := clipped > self.clipped).any():
            channel = int(np.argmax(clipped * over))
            where = f"channel {channel + 1}" if len(content) > 1 else "the frame"
            return f"saturated: {clipped[channel]:.0%} of {where} is at its brightest value"
        # A compound can empty or smooth one stain, so the rest needs every channel to agree.
        filled = content > self.content
        if not filled.any():
            return "blank: nothing stands out from the noise"
        if (sharpness < self.sharpness)[filled].all():
            return "blurred: far less fine detail than in any phenotype of this assay"
        return None


def _by_measure(row: np.ndarray) -> np.ndarray:
    return row.reshape(-1, len(MEASURES)).T


def _usual_range(measures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low, high = np.quantile(measures, (0.1, 0.9), axis=0, method="nearest")
    return low, high


def _measure_plane(plane: np.ndarray) -> tuple[float, float, float]:
    stride = max(1, round(min(plane.shape) / SURVEY_SIDE))
    survey = plane[::stride, ::stride].astype(np.float32)
    darkest, brightest = survey.min(), survey.max()
    if darkest == brightest and plane.min() == plane.max():
        return 0.0, 0.0, float(brightest > 0)
    clipped = np.count_nonzero(survey == brightest) / survey.size if brightest > darkest else 0.0
    patches = _busiest_patches(plane, survey, stride)
    return *_content_and_sharpness(patches), clipped


def _busiest_patches(plane: np.ndarray, survey: np.ndarray, stride: int) -> np.ndarray:
    """Cut patches (PATCHES, side, side) centred on the strongest features of the survey."""
    binning = max(1, round(min(plane.shape) / 1000))  # large frames are oversampled
    side = min(PATCH_SIDE * binning, *plane.shape)
    strength = cv2.absdiff(cv2.blur(survey, (2, 2)), cv2.blur(survey, (7, 7)))
    reach = max(1, side // stride // 2)
    patches = []
    for _ in range(PATCHES):
        row, column = divmod(int(strength.argmax()), strength.shape[1])
        strength[max(0, row - reach) : row + reach, max(0, column - reach) : column + reach] = 0
        top = min(max(0, row * stride - side // 2), plane.shape[0] - side)
        left = min(max(0, column * stride - side // 2), plane.shape[1] - side)
        patch = plane[top : top + side, left : left + side].astype(np.float32)
        patches.append(cv2.resize(patch, (PATCH_SIDE, PATCH_SIDE), interpolation=cv2.INTER_AREA))
    return np.array(patches)


def _content_and_sharpness(patches: np.ndarray) -> tuple[float, float]:
    stack = np.ascontiguousarray(np.moveaxis(patches, 0, 2))
    corners = np.abs(np.diff(np.diff(patches, axis=1), axis=2)).ravel()
    steps = corners[corners > 0]
    noise = max(np.median(corners) / 1.35, 0.3 * steps.min() if len(steps) else 1e-6)
    b1, b2, b4 = (cv2.GaussianBlur(stack, (0, 0), s) for s in (1, 2, 4))
    fine = np.abs(b1 - b2).max(axis=(0, 1))
    coarse = np.abs(b2 - b4).max(axis=(0, 1))
    return float(fine.max() / noise), float((fine / np.maximum(coarse, 1e-9)).max())
