import numpy as np
import pytest

from oddwell.rejection.model import ScreeningModel

METHODS = ("prototype", "gmm", "gmm-pca", "gmm-outputs", "chow", "dont-know")
METHODS += ("cnn-ro", "cnn-a", "cnn-r", "cnn-max")


@pytest.mark.parametrize("method", METHODS)
def test_a_released_model_decides_as_it_did_also_when_stored_again(release, method):
    stored = np.load(release / "models.npz")
    released = ScreeningModel.from_bytes(stored[f"{method}/model"].tobytes())
    X = stored["tiles"] if released.images.reads_tiles else stored["tiles"].mean(axis=1)
    wells = (np.arange(len(X)) // 2).astype(str)
    for model in (released, ScreeningModel.from_bytes(released.to_bytes())):
        decided = {"image": model.images.decide(X), "well": model.decide_wells(X, wells)[1]}
        for level, decisions in decided.items():
            for name in ("outcome", "nearest", "runner_up"):
                assert list(getattr(decisions, name)) == list(stored[f"{method}/{level}/{name}"])
            for name in ("novelty", "p_value"):
                then = stored[f"{method}/{level}/{name}"]
                np.testing.assert_allclose(getattr(decisions, name), then, rtol=1e-4, atol=1e-6)
