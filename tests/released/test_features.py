from dataclasses import replace

import numpy as np
import pytest

from oddwell.features.extractor import Extractor
from oddwell.features.network import build_network
from oddwell.imaging.preprocessing import Preprocessing
from oddwell.imaging.source import Header


@pytest.mark.parametrize("name", ["grey", "stains"])
def test_recipe_1_gives_the_released_features_under_the_released_key(release, name):
    stored = np.load(release / "vectors.npz")
    pixels = np.tile(stored["fields"][:1], (1, 6, 7)) if name == "grey" else stored["fields"]
    header = Header(*pixels.shape[1:], tuple(f"ch{n}" for n in range(len(pixels))))
    extractor = Extractor(replace(build_network(Preprocessing.suggest([header])), recipe=1))
    [found] = extractor.extract([extractor.prepare(pixels)])
    assert extractor.network.key == stored[f"{name}/key"]
    np.testing.assert_allclose(found.vector, stored[f"{name}/vector"], rtol=1e-3, atol=1e-4)
    np.testing.assert_allclose(found.tiles, stored[f"{name}/tiles"], rtol=5e-3, atol=1e-3)
