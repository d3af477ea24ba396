"""Thresholds on class memberships, learnt from neighbouring classes (Laroui et al., 2.2.2).

Scores lie on the last axis. Any axes before it hold candidate models, which are solved at once.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np
from scipy.special import expit

Rule = Callable[[np.ndarray, np.ndarray], np.ndarray]
Membership = Literal["tempered", "density", "log"]

PENALTY = 0.01
TEMPERATURE = 1.5  # interquartile ranges of a class's own log-densities
LEAST_EXPONENT = -700  # a float can still hold its exponential
NEWTON_STEPS = 40


def by_regression(own: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Eq. 4: where a sigmoid through own scores at 1 and the others' at 0 crosses a half.

    Both sides weigh the same, or a rare class would never reach a half. The slope has a ridge
    PENALTY, without which separate classes would have no solution.
    """
    scores = np.concatenate([own, others], axis=-1)
    tags = np.arange(scores.shape[-1]) < own.shape[-1]
    shares = np.where(tags, 0.5 / tags.sum(), 0.5 / (~tags).sum())
    slope, offset = np.zeros((2, *scores.shape[:-1], 1))
    for _ in range(NEWTON_STEPS):
        fitted = expit(slope * scores + offset)
        errors, weights = shares * (fitted - tags), shares * (fitted * (1 - fitted) + 1e-12)
        # About the weighted mean, the Newton steps of slope and offset are independent.
        centre = _total(weights * scores) / _total(weights)
        step = (_total(errors * (scores - centre)) + PENALTY * slope) / (
            _total(weights * (scores - centre) ** 2) + PENALTY
        )
        slope, offset = slope - step, offset - _total(errors) / _total(weights) + step * centre
        if np.all(np.abs(step) <= 1e-6 * np.abs(slope)):
            break
    # A sigmoid that does not rise has no useful crossing, so the class's median score is used.
    rises = slope[..., 0] > 1e-9
    crossing = -offset[..., 0] / np.where(rises, slope[..., 0], 1)
    crossing = np.clip(crossing, scores.min(axis=-1), scores.max(axis=-1))
    return np.where(rises, crossing, np.median(own, axis=-1))


def by_balance(own: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Eqs. 5 to 7: the middle of the interval where false negatives equal false positives.

    They are equal exactly when as many scores pass as the class has images.
    """
    ranked = np.sort(np.concatenate([own, others], axis=-1), axis=-1)
    failing = others.shape[-1]
    return (ranked[..., failing - 1] + ranked[..., failing]) / 2


def class_threshold(
    log_densities: np.ndarray,
    targets: np.ndarray,
    own: int,
    rule: Rule,
    membership: Membership,
    one_vs_one: bool,
) -> np.ndarray:
    """The least log-density of class `own`, from its model's (..., n) of held-out images.

    The rule sees memberships, which reach 1 at the upper quartile of the class's own densities.
    One against one, the nearest other class sets the threshold: the maximum of Section 2.2.3.
    """
    low, high = np.percentile(log_densities[..., targets == own], [25, 75], axis=-1)
    unit = np.maximum(TEMPERATURE * (high - low), 1e-6)
    if membership == "density":
        unit = np.ones_like(unit)
    scores = np.maximum((log_densities - high[..., None]) / unit[..., None], LEAST_EXPONENT)
    if membership != "log":
        scores = np.exp(np.minimum(scores, 0))
    others = [targets != own]
    if one_vs_one:
        others = [targets == other for other in np.unique(targets) if other != own]
    found = [rule(scores[..., targets == own], scores[..., other]) for other in others]
    threshold = np.max(found, axis=0)
    # The slack keeps a score that equals its threshold from being lost to rounding.
    return high + unit * (threshold if membership == "log" else np.log(threshold)) - 1e-9


def _total(values: np.ndarray) -> np.ndarray:
    return values.sum(axis=-1, keepdims=True)
