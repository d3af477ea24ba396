import numpy as np
import pytest

from oddwell.features.unfamiliar import tile_unfamiliarity


@pytest.mark.parametrize("images", [1, 30, 400])
def test_one_is_the_edge_of_the_reference(images):
    random = np.random.default_rng(0)
    reference = random.normal(size=(images, 16, 40)).astype(np.float16)
    tiles = random.normal(size=(200, 40)).astype(np.float16)
    tiles[0] += 3
    scores = tile_unfamiliarity(tiles, reference)
    assert scores[0] > 2
    assert 0.85 < np.quantile(scores, 0.95) < 1.25


@pytest.mark.parametrize("shape", [(0, 4, 8), (1, 1, 8), (5, 4, 8)])
def test_a_reference_without_variety_gives_finite_scores(shape):
    assert tile_unfamiliarity(np.ones((4, 8)), np.ones(shape)).tolist() == [0] * 4
