"""Whether each newly named phenotype is one look, and a look of its own."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from oddwell.errors import InputError
from oddwell.evaluation.held_out import Examples
from oddwell.evaluation.metrics import is_rejected
from oddwell.rejection.drift import NO_DRIFT, Drift
from oddwell.rejection.prototype import PrototypeRejector
from oddwell.rejection.splits import NEVER_HELD_OUT

SMALLEST_PART = 0.2  # of a phenotype's images; fewer are strays, not a second look
MOST_MISTAKEN = 0.25  # called another phenotype
FEWEST_RECOGNISED = 0.1  # low, since a real phenotype's parts differ too, as by dose or compound


def naming_faults(examples: Examples, new: np.ndarray, drift: Drift) -> list[str]:
    """Cut each of the `new` phenotypes in two, and call each part by a fit that had the other.

    Folds by group would miss a mixture, because both of its looks would be in every fold. This
    judges the labels, so it always uses the default method, which can learn from a few images.
    """
    if not len(new):
        return []
    if examples.X.ndim == 3:  # the shifts are those of image vectors, not of tiles
        examples, drift = replace(examples, X=examples.X.mean(axis=1, dtype=np.float32)), NO_DRIFT
    calls = _calls_across(examples, _parts(examples, new), drift)
    faults = []
    for name in new.tolist():
        if not len(own := calls[(examples.labels == name) & (calls != "")]):
            continue
        mistaken = own[(own != name) & ~is_rejected(own)]
        if len(mistaken) > MOST_MISTAKEN * len(own):
            others, counts = np.unique(mistaken, return_counts=True)
            faults.append(
                f"{len(mistaken)} of {len(own)} images of {name!r} look like another phenotype, "
                f"most often {str(others[counts.argmax()])!r}. Relabel those, or merge the two."
            )
        elif np.mean(own == name) < FEWEST_RECOGNISED:
            faults.append(
                f"The images of {name!r} show two different looks, which can make a model miss "
                "new phenotypes. Give each look its own name, or promote this version if they "
                "belong together."
            )
    return faults


def _parts(examples: Examples, new: np.ndarray) -> np.ndarray:
    """0 or 1 for each image (n,) of a new phenotype, with features scaled by the others' spread."""
    X = examples.X.astype(np.float32)
    for name in np.unique(examples.labels):
        X[examples.labels == name] -= X[examples.labels == name].mean(axis=0)
    spread = X[~np.isin(examples.labels, new)].std(axis=0)
    X /= spread + (np.median(spread) or 1)
    parts = np.full(len(X), NEVER_HELD_OUT)
    for name in new:
        if (rows := examples.labels == name).sum() > 1:
            parts[rows] = _in_smaller_part(X[rows])
    return parts


def _in_smaller_part(centred: np.ndarray) -> np.ndarray:
    """Cut points (n, D) across their longest axis, where that explains the most variance."""
    along = np.linalg.svd(centred, full_matrices=False)[0][:, 0]
    below = np.arange(1, len(along))
    above = len(along) - below
    explained = np.sort(along).cumsum()[:-1] ** 2 / (below * above)
    explained[np.minimum(below, above) < SMALLEST_PART * len(along)] = -1
    low = along.argsort().argsort() <= explained.argmax()
    return low if low.mean() <= 0.5 else ~low


def _calls_across(examples: Examples, parts: np.ndarray, drift: Drift) -> np.ndarray:
    calls = np.full(len(examples), "", dtype=object)
    for part in np.unique(parts[parts != NEVER_HELD_OUT]):
        held, kept = examples.X[parts == part], examples[parts != part]
        with suppress(InputError):  # too little is left to learn from
            model = PrototypeRejector().fit(kept.X, kept.labels, kept.groups, drift.without(held))
            calls[parts == part] = model.predict(held)
    return calls.astype(str)
