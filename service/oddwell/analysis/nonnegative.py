"""Non-negative least squares, for many targets at once."""

import numpy as np

WHOLE_EXCHANGES = 5  # steps that mend every wrong sign. Mending only the first is sure to end
ROUNDING = 1e-10


def nonnegative_shares(directions: np.ndarray, products: np.ndarray) -> np.ndarray:
    """The shares (..., k) of `directions` (k, D) whose sums come closest to some targets.

    `products` (..., k) are the targets' with the directions. This is principal pivoting: it guesses
    which shares are above zero, solves for those, and mends the guess.
    """
    gram, alone = directions @ directions.T, np.eye(len(directions))
    gram += alone * (ROUNDING * gram.diagonal() + 1e-30)  # two directions may be the same
    shape, products = products.shape, products.reshape(-1, len(directions))
    shares, used, rows = np.zeros_like(products), products > 0, np.arange(len(products))
    slack = ROUNDING * np.abs(products).max(axis=1, keepdims=True, initial=0)
    step = 0
    while len(rows):
        own, wanted = used[rows], products[rows]
        systems = np.where(own[:, :, None] & own[:, None], gram, alone)
        shares[rows] = found = np.linalg.solve(systems, (wanted * own)[..., None])[..., 0]
        wrong = np.where(own, found < 0, wanted - found @ gram > slack[rows])
        if (step := step + 1) > WHOLE_EXCHANGES:
            wrong &= wrong.cumsum(axis=1) == 1
        used[rows] ^= wrong
        rows = rows[wrong.any(axis=1)]
    return shares.reshape(shape)
