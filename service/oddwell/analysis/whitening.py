"""A space in which ordinary variation is about the same in every direction.

A profile is a vector of network features followed by a few signals: the logarithms of each
channel's level and range, and of the coverage.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

RIDGE = 0.5  # added to each variance, as a multiple of their mean
MOST_AXES = 400
DRIFT_WEIGHT = 8.0  # of its variance, against that of the noise
SIGNAL_SHARE = 0.01  # the weight of one signal, against all the network's features together
SIGNAL_FLOOR = 0.1  # lamps and pipettes vary by a tenth, however alike the controls are


@dataclass(frozen=True)
class Whitener:
    scale: np.ndarray  # (D,)
    axes: np.ndarray  # (k, D) the directions that vary most
    shrink: np.ndarray  # (k,) the part of each that whitening removes
    energy: float  # the squared length, once whitened, of a new row like those fitted

    @classmethod
    def fit(cls, noise: np.ndarray, signals: int, drift: np.ndarray | None = None) -> Self:
        """From differences (n, D) that are only noise. The last `signals` columns are signals.

        `drift` (m, D - signals) counts as variation too.
        """
        count, width = len(noise), noise.shape[1] - signals
        rows, variance = noise[:, :width] / np.sqrt(count), _variances(noise[:, :width])
        if drift is not None and len(drift):
            rows = np.vstack([rows, drift * np.sqrt(DRIFT_WEIGHT / len(drift))])
        scale = np.sqrt(variance + np.square(rows[count:]).sum(axis=0))
        rows = (rows / scale).astype(np.float32)
        ridge = max(RIDGE * float(np.square(rows[:count]).sum()) / width, 1e-6)
        spread, axes = principal_axes(rows, MOST_AXES)
        shrink = 1 - np.sqrt(ridge / (spread + ridge))
        own = rows[:count] - (rows[:count] @ axes.T * shrink) @ axes
        leverage = np.square(own).sum(axis=1) / ridge
        # Each row has shrunk its own direction. Leaving it out has this closed form.
        energy = max(float(np.mean(count * leverage / np.maximum(1 - leverage, 1e-3))), 1.0)
        scale = np.concatenate([scale * np.sqrt(ridge), _signal_scales(noise[:, width:], energy)])
        return cls(scale.astype(np.float32), np.pad(axes, ((0, 0), (0, signals))), shrink, energy)

    @classmethod
    def scaling(cls, noise: np.ndarray, signals: int) -> Self:
        """With no axes, for when the same rows must also show how far noise reaches."""
        width, none = noise.shape[1] - signals, np.empty((0, noise.shape[1]), np.float32)
        scales = [np.sqrt(_variances(noise[:, :width])), _signal_scales(noise[:, width:], width)]
        return cls(np.concatenate(scales).astype(np.float32), none, none[:, 0], width)

    def __call__(self, differences: np.ndarray) -> np.ndarray:
        """Any number of them (..., D)."""
        scaled = (differences / self.scale).astype(np.float32, copy=False)
        rows = scaled.reshape(-1, len(self.scale))  # one large product is faster than many
        rows -= (rows @ self.axes.T * self.shrink) @ self.axes
        return rows.reshape(scaled.shape).astype(float)

    def products_with(self, whitened: np.ndarray) -> np.ndarray:
        """Rows (k, D) that give a difference's products with `whitened` without whitening it."""
        return (self(whitened * self.scale) / self.scale).astype(np.float32)


def principal_axes(rows: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest sums of squares (k,) of rows (n, D) along any axes, and those axes (k, D)."""
    few = len(rows) < rows.shape[1]
    spread, vectors = np.linalg.eigh((rows @ rows.T if few else rows.T @ rows).astype(float))
    kept = np.flatnonzero(spread > 1e-6 * spread[-1])[::-1][:most]
    axes = vectors[:, kept].T
    axes = axes @ rows / np.sqrt(spread[kept])[:, None] if few else axes
    return spread[kept].astype(np.float32), axes.astype(np.float32)


def contrasts(rows: np.ndarray) -> np.ndarray:
    """Helmert's n - 1 independent differences among rows (n, D), each as noisy as one row."""
    order = np.arange(1, len(rows))[:, None]
    return (np.cumsum(rows, axis=0, dtype=float)[:-1] - order * rows[1:]) / np.sqrt(
        order * (order + 1)
    )


def _variances(noise: np.ndarray) -> np.ndarray:
    variances = np.square(noise).mean(axis=0)
    typical = np.median(variances[variances > 0]) if variances.any() else 1.0
    return variances + typical * (0.05 + 1 / len(noise))  # a few rows can agree by chance


def _signal_scales(noise: np.ndarray, energy: float) -> np.ndarray:
    usual = np.sqrt(np.square(noise).mean(axis=0)).clip(min=SIGNAL_FLOOR)
    return usual / np.sqrt(SIGNAL_SHARE * energy)
