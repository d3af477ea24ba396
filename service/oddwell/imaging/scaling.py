"""Intensities on a scale that depends on the scene, not on the camera or the exposure."""

import numpy as np

from oddwell.errors import ImageError

NOISE_SPANS = 40  # the range counts as no less than this many times the noise
STEP_SPANS = 12  # nor than this many grey levels, since noise may be too faint to measure


def grey_step(plane: np.ndarray) -> float:
    """The smallest difference between the grey levels of a channel as it was recorded."""
    stride = max(1, min(plane.shape) // 64)
    values = np.unique(plane[::stride, ::stride].astype(np.float64))
    return float(np.diff(values).min()) if len(values) > 1 else 0


def scale(canvas: np.ndarray, step: float, target: float) -> np.ndarray:
    """Scale a whole channel (height, width) in place, to a background of 0 and a range of `target`.

    All its tiles share the scale, and an empty one stays flat.
    """
    if not np.isfinite(canvas.sum()):
        raise ImageError("some of its pixels are NaN or infinite")
    sample = np.sort(canvas[::3, ::3], axis=None)
    tail = len(sample) // 1000
    low, background, high = sample[[tail, len(sample) // 2, -1 - tail]]
    steps = np.sort(np.abs(canvas[::16, 4:] - canvas[::16, :-4]), axis=None)
    below, part = divmod(len(steps) - 1, 4)
    noise = steps[below] + part / 4 * (steps[below + 1] - steps[below])  # the lower quartile
    # The last floor hides the rounding that resampling leaves in a constant channel.
    span = max(high - low, NOISE_SPANS * noise, STEP_SPANS * step, 1e-4 * abs(background))
    canvas -= background
    canvas /= span / target or 1
    # Specks too small to count towards the range are clipped.
    return np.clip(canvas, -2 * target, 2 * target, out=canvas)
