"""What the analyses of wells share."""

import numpy as np

LEAST_COVERAGE = 0.002  # about one speck; less than this is no different from none


def feature_scale(vectors: np.ndarray) -> np.ndarray:
    """The spread of each feature (D,), floored so that a nearly constant one cannot dominate."""
    spread = vectors.std(0)
    varying = spread[spread > 0]
    return np.maximum(spread, 0.1 * np.median(varying) if len(varying) else 1.0)


def signals_of(levels: np.ndarray, coverage: np.ndarray) -> np.ndarray:
    """What the network's features leave out (n, signals), from `levels` (n, channels, 3).

    They are logarithms, so that a change of exposure moves all of a plate's wells alike: each
    channel's mean, each channel's range, and last the coverage.
    """
    if not levels.shape[1]:
        return np.empty((len(levels), 0), np.float32)
    span = levels[..., 2] - levels[..., 0]
    mean = np.maximum(levels[..., 1], 0.01 * span)  # a background may have been subtracted
    span = np.maximum(span, 0.001 * mean)
    positive = np.column_stack([mean, span, coverage + LEAST_COVERAGE]).clip(min=1e-12)
    return np.log(positive).astype(np.float32)


def level_columns(signals: int) -> slice:
    """Those of a profile that follow the exposure: every signal but the coverage."""
    return slice(-signals, -1) if signals else slice(0)
