"""A class's Gaussian mixture as plain arrays, and the mirroring of network outputs for it."""

import warnings
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy.special import logsumexp

Covariance = Literal["spherical", "diagonal", "full"]


@dataclass(frozen=True)
class Mixture:
    log_peaks: np.ndarray  # (k,) the log of each component's weighted density at its mean
    means: np.ndarray  # (k, d)
    whiteners: np.ndarray  # (k, d, d) for full covariances, else (k, d)

    @classmethod
    def fit(
        cls, X: np.ndarray, components: int, covariance: Covariance, ridge: float, seed: int
    ) -> Self:
        """Fit X (n, d) by expectation-maximisation, adding `ridge` to every variance."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.mixture import GaussianMixture

        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fitted = GaussianMixture(
                components,
                covariance_type="diag" if covariance == "diagonal" else covariance,
                reg_covar=ridge,
                tol=0.003 * X.shape[1],  # a log-likelihood grows with the dimension
                max_iter=30,
                init_params="k-means++",
                random_state=seed,
            ).fit(X.astype(float))
        whiteners = fitted.precisions_cholesky_
        if covariance == "spherical":
            whiteners = np.repeat(whiteners[:, None], X.shape[1], axis=1)
        diagonals = whiteners.diagonal(axis1=1, axis2=2) if covariance == "full" else whiteners
        log_peaks = np.log(fitted.weights_) + np.log(diagonals / np.sqrt(2 * np.pi)).sum(axis=1)
        return cls(log_peaks, fitted.means_, whiteners)

    @property
    def dimension(self) -> int:
        return self.means.shape[1]

    def log_density(self, X: np.ndarray) -> np.ndarray:
        """The log-density (n,) of the first `dimension` features of X."""
        whiten = np.matmul if self.whiteners.ndim == 3 else np.multiply
        squares = [
            np.sum(whiten(X[:, : self.dimension] - mean, whitener) ** 2, axis=1)
            for mean, whitener in zip(self.means, self.whiteners, strict=True)
        ]
        return logsumexp(self.log_peaks[:, None] - np.array(squares) / 2, axis=0)


def symmetrised(outputs: np.ndarray, seed: int) -> np.ndarray:
    """Mirror each output (n, d) about 0 or 1, whichever is nearer (Laroui et al., 3.2.2).

    Up to four classes, that gives all 2^d images of a sample. Beyond, it gives at most 2d of them:
    signs from a Hadamard matrix, which have the same mean and covariance as all 2^d.
    """
    from scipy.linalg import hadamard

    count, classes = outputs.shape
    if classes <= 4:
        signs = hadamard(2**classes)[:, 2 ** np.arange(classes)]
    else:
        signs = hadamard(2 ** classes.bit_length())[:, 1 : classes + 1]
    corners = np.where(outputs >= 0.5, 1.0, 0.0)
    # Each sample starts from a mirror of its own, so that no pattern of signs is favoured.
    starts = np.random.default_rng(seed).choice([-1, 1], (count, classes))
    return (corners + signs[:, None] * starts * (outputs - corners)).reshape(-1, classes)
