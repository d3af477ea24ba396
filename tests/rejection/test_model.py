import subprocess
import sys

import numpy as np
import pytest

from oddwell.errors import InputError
from oddwell.rejection import storage
from oddwell.rejection.chow import ChowRejector
from oddwell.rejection.model import ScreeningModel
from oddwell.rejection.prototype import PrototypeRejector

MEANS = 7 * np.eye(12)


class TileReader(ChowRejector):
    """The simplest method that takes tiles."""

    reads_tiles = True

    def fit(self, X, y, groups=None, drift=None):
        return super().fit(np.mean(X, axis=1), y, groups)

    def decide(self, X):
        return super().decide(np.mean(X, axis=1))


def plate(codes, sites, seed=0):
    """A well of each of `codes`: its images, their labels and their wells."""
    random = np.random.default_rng(seed)
    wells = np.arange(len(codes)).repeat(sites)
    centres = MEANS[codes] + 0.4 * random.normal(size=(len(codes), 12))
    X = centres[wells] + random.normal(size=(len(wells), 12))
    return X, np.array([f"p{codes[w]}" for w in wells]), np.array([f"w{w:04}" for w in wells])


def fitted(rejector, sites=4, seed=0):
    X, y, wells = plate([0, 1, 2] * 40, sites, seed)
    return ScreeningModel.fit(rejector, X, y, wells, wells)


@pytest.fixture(scope="module")
def models():
    return [fitted(PrototypeRejector(), seed=seed) for seed in range(4)]


@pytest.mark.parametrize(("sites", "least"), [(1, 0.03), (2, 0.03), (4, 0.03), (9, 0.005)])
def test_wells_of_any_size_keep_the_false_reject_share(models, sites, least):
    X, _, wells = plate([0, 1, 2] * 200, sites, seed=9)
    outcomes = np.array([model.decide_wells(X, wells)[1].outcome for model in models])
    assert least < np.mean(outcomes != "known") < 0.075


def test_a_well_shows_a_change_too_slight_for_its_images(models):
    X, _, wells = plate([0] * 200, 4, seed=9)
    X[:, 8] += 3
    of_wells = np.mean(models[0].decide_wells(X, wells)[1].outcome != "known")
    assert of_wells > 0.1 + np.mean(models[0].images.decide(X).outcome != "known")


def test_one_spoilt_field_does_not_reject_its_well(models):
    X = [MEANS[1], MEANS[1], MEANS[1], 50 * MEANS[7]]
    assert models[0].decide_wells(X, ["A01"] * 4)[1].calls.tolist() == ["p1"]


def test_wells_are_sorted_and_images_in_none_are_left_out(models):
    between = (MEANS[0] + MEANS[1]) / 2
    X = [MEANS[7], MEANS[0], MEANS[2], between, MEANS[7], between]
    names, decisions = models[0].decide_wells(X, ["C", "", "A", "B", "C", "B"])
    assert names.tolist() == ["A", "B", "C"]
    assert decisions.calls.tolist() == ["p2", "ambiguous", "novel"]
    assert {decisions.nearest[1], decisions.runner_up[1]} == {"p0", "p1"}
    names, decisions = models[0].decide_wells(X, [""] * 6)
    assert len(names) == len(decisions.calls) == 0


@pytest.mark.parametrize("with_wells", [True, False])
@pytest.mark.parametrize("method", [PrototypeRejector, ChowRejector, TileReader])
def test_any_method_decides_wells_with_or_without_any_in_training(method, with_wells):
    def shaped(X):
        return np.stack([X, X], axis=1) if method().reads_tiles else X

    X, y, wells = plate([0, 1, 2] * 20, 4)
    model = ScreeningModel.fit(method(), shaped(X), y, None, wells if with_wells else [""] * len(y))
    X, y, wells = plate([0, 1, 2] * 20, 3, seed=1)
    assert np.mean(model.decide_wells(shaped(X), wells)[1].calls == y[::3]) > 0.8
    assert set(model.decide_wells(shaped(X + 20), wells)[1].calls) == {"novel"}


def test_a_stored_model_decides_the_same(models):
    X, _, wells = plate([0, 1, 5], 3, seed=1)
    restored = ScreeningModel.from_bytes(models[0].to_bytes())
    one, other = (model.decide_wells(X, wells)[1] for model in (models[0], restored))
    np.testing.assert_equal(vars(one), vars(other))
    assert restored.cautions == models[0].cautions


def test_other_contents_and_stray_wells_are_refused(models):
    with pytest.raises(InputError, match="not a screening model"):
        ScreeningModel.from_bytes(storage.to_bytes([1]))
    with pytest.raises(InputError, match="12 images but 1 wells"):
        models[0].decide_wells(MEANS, ["A01"])


def test_screening_with_the_default_model_spares_the_slow_imports(models):
    script = """import sys
import oddwell.screening.anchoring, oddwell.screening.answers
from oddwell.rejection.model import ScreeningModel
ScreeningModel.from_bytes(sys.stdin.buffer.read()).decide_wells([[0] * 12], ["A01"])
print(*sys.modules)"""
    loaded = subprocess.check_output([sys.executable, "-c", script], input=models[0].to_bytes())
    assert not {b"sklearn", b"scipy.stats", b"scipy.optimize"} & set(loaded.split())
