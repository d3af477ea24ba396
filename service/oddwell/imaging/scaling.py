"""Intensities on a scale that depends on the scene, not on the camera or the exposure."""

import numpy as np

SPAN = 4.0  # a frame's range, in the units that the network was trained in
NOISE_SPANS = 40  # the range counts as no less than this many times the noise


def levels(canvas: np.ndarray) -> tuple[float, float]:
    """The background level and the range of one channel (height, width)."""
    sample = np.sort(canvas[::3, ::3], axis=None)
    tail = len(sample) // 1000
    low, middle, high = sample[[tail, len(sample) // 2, -1 - tail]]
    noise = np.quantile(np.abs(canvas[::16, 4:] - canvas[::16, :-4]), 0.25)
    return float(middle), float(max(high - low, NOISE_SPANS * noise))


def scale(canvas: np.ndarray) -> np.ndarray:
    """Scale one channel in place, so that its background is zero."""
    background, span = levels(canvas)
    canvas -= background
    canvas *= SPAN / span if span > 1e-4 * abs(background) else 0
    return canvas
