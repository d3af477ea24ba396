"""What the analyses of wells share."""

import numpy as np


def feature_scale(vectors: np.ndarray) -> np.ndarray:
    """The spread of each feature (D,), floored so that a nearly constant one cannot dominate."""
    spread = vectors.std(0)
    varying = spread[spread > 0]
    return np.maximum(spread, 0.1 * np.median(varying) if len(varying) else 1.0)
