"""What every method promises, whichever it is."""

import os
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone

from oddwell.errors import InputError
from oddwell.rejection.methods import METHODS, make_rejector
from oddwell.rejection.storage import from_bytes, to_bytes
from tests.support.clusters import clusters, fit, tiled

TRAINING, FRESH = clusters([40, 40, 40]), clusters([40, 40, 40], seed=1)
QUICK = {"gmm": {"components": 2}, "dont-know": {"outside_points": 300}}
VARIANTS = [(method, QUICK.get(method, {})) for method in METHODS] + [
    ("gmm", {"features": "symmetrised", "covariance": "diagonal", "components": 2}),
    ("gmm", {"features": "pca", "naming": "head", "search": "per-class", "components": 1}),
]


@pytest.fixture(scope="module", params=VARIANTS, ids=lambda v: f"{v[0]}-{v[1].get('features', '')}")
def fitted(request):
    return fit(make_rejector(request.param[0], 0.05, request.param[1]), TRAINING)


def assert_well_formed(decisions, count, classes):
    assert all(field.shape == (count,) for field in vars(decisions).values())
    assert set(decisions.outcome) <= {"known", "ambiguous", "novel"}
    assert set(decisions.nearest) <= set(classes)
    assert np.all(decisions.nearest != decisions.runner_up)
    assert np.isfinite(decisions.novelty).all()
    assert np.all((decisions.p_value > 0) & (decisions.p_value <= 1))


def assert_same(first, second):
    np.testing.assert_array_equal(first.calls, second.calls)
    np.testing.assert_allclose(first.novelty, second.novelty, rtol=1e-4, atol=1e-5)


def test_known_phenotypes_get_their_names(fitted):
    decisions = fitted.decide(FRESH.X)
    assert_well_formed(decisions, len(FRESH), "abc")
    assert np.mean(decisions.nearest == FRESH.labels) > 0.97
    assert np.mean(fitted.predict(FRESH.X) == FRESH.labels) > 0.7
    assert fitted.cautions_ == []


def test_p_values_fall_as_novelty_rises_and_are_seldom_small_for_known_images(fitted):
    decisions = fitted.decide(FRESH.X)
    assert np.all(np.diff(decisions.p_value[np.argsort(decisions.novelty)]) <= 1e-9)
    assert np.mean(decisions.p_value <= 0.1) < 0.22


def test_an_image_unlike_any_phenotype_is_more_novel(fitted):
    strangers = np.random.default_rng(2).normal(size=(40, 16)) + 8 * np.eye(16)[9]
    usual = np.quantile(fitted.decide(FRESH.X).novelty, 0.9)
    assert np.median(fitted.decide(strangers).novelty) > usual


def test_a_decision_does_not_depend_on_the_batch(fitted):
    together = fitted.decide(FRESH.X)
    alone = fitted.decide(FRESH.X[7:8])
    assert alone.calls[0] == together.calls[7]
    assert alone.novelty[0] == pytest.approx(together.novelty[7], rel=1e-4, abs=1e-5)
    assert_well_formed(fitted.decide(FRESH.X[:0]), 0, "abc")


def test_extreme_features_give_finite_decisions(fitted):
    extremes = np.array([np.zeros(16), np.full(16, 6e4), np.full(16, -6e4)])
    assert_well_formed(fitted.decide(extremes), 3, "abc")


def test_a_clone_is_unfitted_and_learns_the_same(fitted):
    twin = clone(fitted)
    assert not hasattr(twin, "classes_")
    assert_same(fit(twin, TRAINING).decide(FRESH.X), fitted.decide(FRESH.X))


def test_a_stored_model_decides_the_same(fitted):
    restored = from_bytes(to_bytes(fitted))
    assert restored.get_params() == fitted.get_params()
    assert_same(restored.decide(FRESH.X), fitted.decide(FRESH.X))


def test_tiles_are_read_by_the_methods_that_ask_for_them(fitted):
    X = tiled(FRESH.X) if fitted.reads_tiles else FRESH.X.astype(np.float16)
    assert np.mean(fitted.decide(X).nearest == FRESH.labels) > 0.97


@pytest.mark.parametrize("bad", [np.zeros((2, 15)), np.full((2, 16), np.nan), np.zeros(16)])
def test_unusable_features_are_refused(fitted, bad):
    with pytest.raises(InputError):
        fitted.decide(bad)


def test_labels_must_match_the_images(fitted):
    with pytest.raises(InputError):
        clone(fitted).fit(TRAINING.X, TRAINING.labels[1:])


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("kind", ["one class", "one image each", "tiny", "unbalanced", "constant"])
def test_awkward_training_sets_give_a_model_or_a_reason(fitted, kind):
    counts = {"one class": [20], "one image each": [1, 1, 1], "unbalanced": [150, 4, 9]}
    examples = clusters(counts.get(kind, [4, 4, 4]))
    X = np.ones_like(examples.X) if kind == "constant" else examples.X
    try:  # each phenotype has one group, which is as awkward as groups can be
        model = clone(fitted).fit(X, examples.labels, examples.labels)
    except InputError as error:
        assert kind in ("one class", "one image each", "constant"), error
        assert str(error).endswith(".")
    else:
        assert_well_formed(model.decide(FRESH.X), len(FRESH), examples.labels)
        assert model.cautions_


def test_stored_models_decide_without_tensorflow(tmp_path):
    for number, (method, options) in enumerate(VARIANTS):
        model = fit(make_rejector(method, 0.05, options), clusters([8, 8, 8]))
        (tmp_path / str(number)).write_bytes(to_bytes(model))
    script = """
import pathlib, sys
from oddwell.rejection.storage import from_bytes
for path in pathlib.Path(sys.argv[1]).iterdir():
    from_bytes(path.read_bytes()).decide([[0.0] * 16])
assert not {"tensorflow", "keras"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)


def test_training_a_network_prints_nothing():
    script = """
import numpy as np
from oddwell.rejection.methods import make_rejector
for method in ("cnn-max", "dont-know"):
    make_rejector(method, 0.05).fit(np.eye(12), list("ab") * 6)
"""
    plain = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=plain)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
