"""How much of an effect its blend may leave unexplained, and the effect still be a known one."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from oddwell.analysis.blends import Blends

# What a known effect may leave over, as shares of the energy that is explained.
LEAST_TOLERANCE = 0.02
WHOLE_TOLERANCE = 0.2  # more, if it is as large as the phenotype that it resembles
WHOLE_SPREAD = 0.4  # of the logarithm of that size
DRIFT_TOLERANCE = 0.08  # more, for each image's worth of noise by which the solvent has moved
MOST_DRIFT = 2.0
CHANCE_SHIFT = 4.0  # the solvent seems to move by this many times its sampling error in training
BOW = 0.09  # of a whole effect's energy: how far its halfway point may lie off the line


def allowance(
    blends: "Blends",
    shares: np.ndarray,
    explained: np.ndarray,
    size: np.ndarray,
    left: np.ndarray,
    drift: np.ndarray,
) -> np.ndarray:
    """`size` is the effect's against the phenotype that it most resembles.

    `drift` is the solvent's shift squared, and `left` its product with what the blend leaves.
    """
    excess = np.maximum(drift - CHANCE_SHIFT * blends.solvent_error, 0) / blends.whiten.energy
    tolerance = blends.tolerance + DRIFT_TOLERANCE * np.minimum(excess, MOST_DRIFT)
    whole = WHOLE_TOLERANCE * np.exp(-((np.log(np.maximum(size, 0.01)) / WHOLE_SPREAD) ** 2))
    # What moved the solvent may have moved a phenotype less, or up to twice as far.
    reach = np.maximum(np.sqrt(drift), 1e-9)
    moved = abs(left) / reach
    excused = moved**2 - np.maximum(moved - np.minimum(shares.sum(axis=-1), 1) * reach, 0) ** 2
    # The line bends where a phenotype changes the amount of specimen more than twofold.
    bends = 4 * shares * np.maximum(1 - shares, 0) * np.clip(abs(blends.amounts) - np.log(2), 0, 1)
    bent = BOW * bends**2 @ np.square(blends.directions).sum(axis=1)
    return (tolerance + whole) * explained + shares**2 @ blends.errors + excused + bent
