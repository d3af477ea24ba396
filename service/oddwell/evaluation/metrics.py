"""Open-set figures. Shares run from 0 to 1, and are None where nothing could be measured."""

from collections import Counter

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import roc_auc_score

from oddwell.terms import REJECTIONS


def is_rejected(calls: np.ndarray) -> np.ndarray:
    return np.isin(calls, REJECTIONS)


def average(values: ArrayLike) -> float | None:
    return float(np.mean(np.asarray(values))) if np.size(values) else None


def auroc(known: np.ndarray, unknown: np.ndarray) -> float:
    """The chance that an unknown image has a higher novelty than a known one."""
    is_unknown = np.repeat([False, True], [len(known), len(unknown)])
    return float(roc_auc_score(is_unknown, np.concatenate([known, unknown])))


def known_at_rejection(
    known: np.ndarray, right: np.ndarray, unknown: np.ndarray, rejections: np.ndarray
) -> np.ndarray:
    """The known accuracy left by the loosest cuts on novelty that reach each share of rejections.

    `known` and `unknown` are novelties, and `right` marks the known images that are named rightly.
    """
    cuts = np.append(np.inf, np.sort(unknown)[::-1])
    needed = np.ceil(np.round(rejections * len(unknown), 9)).astype(int)
    return np.searchsorted(np.sort(known[right]), cuts[needed]) / len(known)


def confusion(labels: np.ndarray, calls: np.ndarray) -> dict[str, dict[str, int]]:
    """Count the calls made of each true phenotype."""
    return {
        str(name): dict(sorted(Counter(calls[labels == name].tolist()).items()))
        for name in np.unique(labels)
    }
