"""Which tiles of an image look unlike anything in a set of reference images."""

import numpy as np

MOST_TILES = 2000  # of the reference; comparing them with each other takes their square
EDGE = 0.95


def tile_unfamiliarity(tiles: np.ndarray, reference_tiles: np.ndarray) -> np.ndarray:
    """Score tiles (t, d) by their distance to the nearest of `reference_tiles` (n, t, d).

    The unit is the distance within which 95% of the reference's tiles find a tile of another
    reference image. Without two reference tiles to compare, every score is 0.
    """
    step = max(1, -(-reference_tiles.size // (tiles.shape[1] * MOST_TILES)))
    images = reference_tiles[::step].astype(np.float32)
    reference = images.reshape(-1, tiles.shape[1])
    if len(reference) < 2:
        return np.zeros(len(tiles))
    centre, deviation = reference.mean(axis=0), reference.std(axis=0)
    scale = np.maximum(deviation, 0.1 * deviation.mean() or 1)
    reference = (reference - centre) / scale
    # Tiles of one image are too alike to show the edge, unless there is no other image.
    owner = np.arange(len(reference)) // (images.shape[1] if len(images) > 1 else 1)
    among = np.where(owner[:, None] == owner, np.inf, _distances(reference, reference))
    edge = max(np.quantile(among.min(axis=1), EDGE), 1.0)
    return _distances((tiles - centre) / scale, reference).min(axis=1) / edge


def _distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    squares = (a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * a @ b.T
    return np.sqrt(np.maximum(squares, 0))
