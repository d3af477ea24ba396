"""Phenotypes as points in a space where ordinary variation is the same in every direction."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from oddwell.rejection.arrays import standard_scale

RIDGE = 0.5  # added to each variance, as a multiple of their mean
MOST_WEIGHT = 2.0  # of one image in the covariance, against a typical one
DRIFT_WEIGHT = 4.0  # of its variance, which is the same as doubling every shift


@dataclass(frozen=True)
class Positions:
    """Where n images lie among k prototypes, in the whitened space."""

    squares: np.ndarray  # (n, k) squared distances to the prototypes
    cosines: np.ndarray  # (n, k) of the angles to them, seen from their centre
    along: np.ndarray  # (n,) 0 level with the nearest prototype, 0.5 halfway to the runner-up
    aside: np.ndarray  # (n,) squared distance from the line through those two


@dataclass(frozen=True)
class Prototypes:
    """Phenotype means, and the inverse of the covariance that the phenotypes share."""

    centre: np.ndarray  # (D,)
    scale: np.ndarray  # (D,)
    means: np.ndarray  # (k, D), centred and scaled
    factor: np.ndarray  # (at most D, D); see `_whitening_factor`
    ridge: float

    @classmethod
    def fit(cls, X: np.ndarray, codes: np.ndarray, drift: np.ndarray) -> Self:
        """Learn from X (n, D) with phenotypes 0 to k - 1. `drift` (m, D) counts as variation."""
        means = np.stack([X[codes == code].mean(axis=0) for code in range(codes.max() + 1)])
        drift = drift * (DRIFT_WEIGHT / max(len(drift), 1)) ** 0.5
        centre = means.mean(axis=0)
        residuals = X - means[codes]
        variance = standard_scale(residuals) ** 2
        variance += np.median(variance) * 4 / len(X)  # a few images can agree by chance
        scale = np.sqrt(variance + np.square(drift).sum(axis=0))
        rows = np.concatenate([residuals, drift])
        rows /= scale
        # False rejects come from the far images, so those weigh more in the covariance.
        lengths = np.linalg.norm(rows[: len(X)], axis=1, keepdims=True)
        weights = np.minimum(lengths / (np.median(lengths) or 1), MOST_WEIGHT)
        rows[: len(X)] *= np.sqrt(weights / max(len(X) - len(means), 1))
        ridge = max(RIDGE * float(np.square(rows[: len(X)]).sum()) / X.shape[1], 1e-3)
        return cls(centre, scale, (means - centre) / scale, _whitening_factor(rows, ridge), ridge)

    def locate(self, X: np.ndarray) -> Positions:
        lengths, products, among = self._products((X - self.centre) / self.scale, self.means)
        radii = among.diagonal()
        squares = np.maximum(lengths[:, None] - 2 * products + radii, 0)
        cosines = products / np.sqrt(np.maximum(lengths[:, None] * radii, 1e-12))
        order = np.argsort(squares, axis=1)[:, :2]
        first, second = order[:, 0], order[:, -1]
        near, far = (squares[np.arange(len(X)), column] for column in (first, second))
        gap = np.maximum(radii[first] + radii[second] - 2 * among[first, second], 1e-12)
        along = 0.5 - (far - near) / (2 * gap)
        return Positions(squares, cosines, along, near - along**2 * gap)

    def _products(self, A: np.ndarray, B: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Whitened inner products: each row of A with itself, A with B, and B with B."""

        def products(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            points = points.astype(np.float64)
            return np.einsum("ij,ij->i", points, points), points @ points[len(A) :].T

        both = np.concatenate([A, B])
        own, with_b = products(both @ self.factor.T)
        if len(self.factor) < both.shape[1]:
            plain_own, plain = products(both)
            own, with_b = (plain_own - own) / self.ridge, (plain - with_b) / self.ridge
        return own[: len(A)], with_b[: len(A)], with_b[len(A) :]


def _whitening_factor(rows: np.ndarray, ridge: float) -> np.ndarray:
    """A matrix F for the inverse of C = rows' rows + ridge I.

    That inverse is F'F. With fewer rows than features it is (I - F'F) / ridge, by Woodbury's
    identity, and F is only as large as the rows.
    """
    from scipy.linalg import cholesky, lapack, solve_triangular

    few = len(rows) < rows.shape[1]
    gram = rows @ rows.T if few else rows.T @ rows
    gram[np.diag_indices_from(gram)] += ridge
    lower = cholesky(gram, lower=True, overwrite_a=True, check_finite=False)
    if few:
        return solve_triangular(lower, rows, lower=True, check_finite=False)
    return lapack.strtri(lower, lower=True)[0]
