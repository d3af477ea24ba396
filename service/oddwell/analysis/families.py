"""Active compounds that look alike, with no need of labels."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from oddwell.analysis.answers import SeriesAnswer
from oddwell.analysis.whitening import Whitener

ALIKE = 0.8  # the least mean cosine between the effects of a family
MOST_COMPOUNDS = 4000  # the surest; linking takes the square of this


def find_families(series: Sequence[SeriesAnswer]) -> dict[int, int]:
    """A family's number, from 1, for the number of each active series of each time point."""
    families: dict[int, int] = {}
    for _, together in groupby((one for one in series if one.active), lambda one: id(one.screen)):
        actives = sorted(together, key=lambda one: one.q_value or 0)[:MOST_COMPOUNDS]
        screen, effects, noises = actives[0].screen, [], []
        # The solvent wells are too few to show all the ways in which replicates differ.
        replicates = screen.differences(MOST_COMPOUNDS, ["treatment"])
        noise = replicates if len(replicates) > 1 else screen.differences(2, ["series"])
        whiten = Whitener.fit(noise, screen.signals)
        for one in actives:
            rows = one.rows[one.evidence.rows if one.evidence else ...]
            effects.append(whiten(screen.effects(rows).mean(axis=0)))
            noises.append(whiten.energy * screen.errors(rows).mean())
        numbers = max(families.values(), default=0) + cluster(np.array(effects), np.array(noises))
        families |= dict(zip((one.number for one in actives), numbers.tolist(), strict=True))
    return families


def cluster(effects: np.ndarray, noises: np.ndarray) -> np.ndarray:
    """A number (n,) from 1 for each of the effects (n, D), the largest cluster first.

    `noises` (n,) is the part of their squared lengths that would make weak ones look unalike.
    """
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(effects) < 2:
        return np.ones(len(effects), int)
    products = effects @ effects.T
    lengths = np.sqrt(np.maximum(products.diagonal() - noises, products.diagonal() / 2))
    distances = 1 - (products / np.outer(lengths, lengths)).clip(max=1)
    tree = linkage(distances[np.triu_indices(len(effects), 1)], "average")
    clusters = fcluster(tree, 1 - ALIKE, "distance") - 1
    return np.argsort(np.argsort(-np.bincount(clusters), kind="stable"))[clusters] + 1
