"""Active compounds that look alike, with no need of labels."""

import numpy as np

ALIKE = 0.7  # the least mean cosine between the effects of a family
MOST_COMPOUNDS = 4000  # the strongest; linking takes the square of this


def find_families(effects: np.ndarray, energies: np.ndarray) -> np.ndarray:
    """A number (n,) from 1 for each of the effects (n, D), the largest family first, or else 0.

    `energies` (n,) are their squared lengths without noise, which would make weak ones unalike.
    """
    from scipy.cluster.hierarchy import fcluster, linkage

    families, kept = np.zeros(len(effects), int), np.argsort(-energies)[:MOST_COMPOUNDS]
    if len(kept) < 2:
        return families + 1
    products = effects[kept] @ effects[kept].T
    lengths = np.sqrt(np.maximum(energies[kept], products.diagonal() / 2))
    distances = 1 - (products / np.outer(lengths, lengths)).clip(max=1)
    tree = linkage(distances[np.triu_indices(len(kept), 1)], "average")
    clusters = fcluster(tree, 1 - ALIKE, "distance") - 1
    families[kept] = np.argsort(np.argsort(-np.bincount(clusters), kind="stable"))[clusters] + 1
    return families
