import numpy as np
import pytest

from oddwell.errors import InputError
from oddwell.rejection.drift import Drift
from oddwell.rejection.geometry import Prototypes
from oddwell.rejection.prototype import PrototypeRejector

WIDTH = 40
MEANS = 8 * np.eye(WIDTH)


def sample(sizes, seed=0, sites=1, group_spread=0.0, means=MEANS):
    """Gaussian phenotypes, with `sizes` groups of `sites` images each."""
    random = np.random.default_rng(seed)
    codes = np.repeat(np.arange(len(sizes)), sizes)
    groups = np.arange(len(codes)).repeat(sites)
    centres = means[codes] + group_spread * random.normal(size=(len(codes), means.shape[1]))
    X = centres[groups] + random.normal(size=(len(groups), means.shape[1]))
    return X.astype(np.float32), np.char.add("p", codes[groups].astype(str)), groups


def rejected(model, X):
    return np.mean(model.decide(X).outcome != "known")


@pytest.mark.parametrize("images", [5, 60], ids=["fewer rows than features", "more"])
def test_positions_match_the_plain_formulas(images):
    X, y, _ = sample([images] * 3)
    codes = np.unique(y, return_inverse=True)[1]
    prototypes = Prototypes.fit(X, codes, X[:0])
    residuals = (X - prototypes.centre) / prototypes.scale - prototypes.means[codes]
    sizes = np.linalg.norm(residuals, axis=1)
    weighted = residuals.T * sizes / np.median(sizes)
    covariance = weighted @ residuals / (len(X) - 3) + prototypes.ridge * np.eye(WIDTH)
    whiten = np.linalg.cholesky(np.linalg.inv(covariance))
    new = sample([4] * 5, seed=1)[0]
    points, means = (new - prototypes.centre) / prototypes.scale @ whiten, prototypes.means @ whiten
    positions = prototypes.locate(new)
    np.testing.assert_allclose(positions.squares, ((points[:, None] - means) ** 2).sum(2), 1e-3)
    lengths = np.outer(np.linalg.norm(points, axis=1), np.linalg.norm(means, axis=1))
    np.testing.assert_allclose(positions.cosines, points @ means.T / lengths, atol=1e-3)


@pytest.mark.parametrize("rate", [0.05, 0.2])
@pytest.mark.parametrize(
    ("sizes", "sites", "spread", "means"),
    [
        ([100] * 3, 1, 0, MEANS),
        ([20] * 3, 6, 0.8, MEANS),
        ([100] * 3, 1, 0, MEANS / 4),
        ([200], 1, 0, MEANS),
        ([15] * 20, 1, 0, MEANS),
        ([300, 40, 5], 1, 0, MEANS),
    ],
    ids=["plain", "grouped", "overlapping", "one phenotype", "twenty", "unbalanced"],
)
def test_the_false_reject_share_is_kept_and_used(rate, sizes, sites, spread, means):
    new = sample(np.multiply(sizes, 10), 99, sites, spread, means)[0]
    models = [
        PrototypeRejector(rate).fit(*sample(sizes, n, sites, spread, means)) for n in range(4)
    ]
    assert 0.6 * rate < np.mean([rejected(model, new) for model in models]) < 1.35 * rate


def test_known_between_and_new_images_are_told_apart():
    model = PrototypeRejector().fit(*sample([80] * 3))
    decisions = model.decide([MEANS[0], 0.55 * MEANS[1] + 0.45 * MEANS[2], MEANS[7]])
    assert decisions.calls.tolist() == ["p0", "ambiguous", "novel"]
    assert (decisions.nearest[1], decisions.runner_up[1]) == ("p1", "p2")
    assert decisions.p_value[2] < 0.01 < 0.5 < decisions.p_value[0]
    assert model.cautions_ == []


def test_a_phenotype_between_two_others_is_not_singled_out():
    means = np.outer([-1.5, 0, 1.5], MEANS[0])
    model = PrototypeRejector().fit(*sample([100] * 3, means=means))
    X, y, _ = sample([300] * 3, seed=1, means=means)
    assert max(rejected(model, X[y == name]) for name in model.classes_) < 0.12


@pytest.mark.parametrize("one_group", [False, True], ids=["many groups", "one solvent"])
def test_a_varied_phenotype_does_not_take_all_the_false_rejects(one_group):
    def images(count, seed):
        X, y, groups = sample([count] * 4, seed)
        X[y == "p0"] = MEANS[0] + 1.5 * (X[y == "p0"] - MEANS[0])
        return X, y, np.where(one_group & (y == "p0"), -1, groups)

    model = PrototypeRejector().fit(*images(150, 0))
    X, y, _ = images(1000, 1)
    assert rejected(model, X[y == "p0"]) < 0.15  # all of them would be 0.2


def test_one_phenotype_has_no_runner_up_and_no_ambiguity():
    decisions = PrototypeRejector().fit(*sample([50])).decide(MEANS[:2])
    assert decisions.calls.tolist() == ["p0", "novel"]
    assert decisions.runner_up.tolist() == ["", ""]


@pytest.mark.parametrize("sizes", [[3, 3], [3, 3, 3], [3], [20, 1]])
def test_a_handful_of_images_gives_a_model_and_says_so(sizes):
    means = np.random.default_rng(5).normal(0, 3, (10, WIDTH))
    model = PrototypeRejector().fit(*sample(sizes, means=means))
    assert model.predict(means[[0, 9]]).tolist() == ["p0", "novel"]
    assert any("too few images" in caution for caution in model.cautions_)


def test_few_groups_and_confused_phenotypes_are_pointed_out():
    cautions = " ".join(PrototypeRejector().fit(*sample([3, 1], sites=20)).cautions_)
    assert "only 4 groups" in cautions
    assert "All images of p1" in cautions
    twins = PrototypeRejector().fit(*sample([40, 40], means=0 * MEANS))
    assert "were not called p0" in " ".join(twins.cautions_)


def test_phenotypes_may_share_their_groups():
    X, y, _ = sample([30, 30])
    model = PrototypeRejector().fit(X, y, np.arange(60) % 3)
    assert model.predict(MEANS[[0, 1, 5]]).tolist() == ["p0", "p1", "novel"]


def test_constant_features_do_no_harm():
    X, y, _ = sample([30, 30])
    X[:, 10:] = 7
    assert np.mean(PrototypeRejector().fit(X, y).predict(X + 1e-4) == y) > 0.9
    flat = PrototypeRejector().fit(np.ones_like(X), y)
    assert np.isfinite(flat.decide(X).novelty).all()
    assert set(flat.predict(X)) == {"novel"}


def test_drift_is_forgiven_only_along_its_own_directions():
    drift = Drift.of(np.outer(np.linspace(0.5, 1.5, 20), MEANS[9]), MEANS[:1])
    new = sample([100] * 2, seed=1)[0]
    model = PrototypeRejector().fit(*sample([80] * 2), drift=drift)
    assert rejected(model, new + MEANS[9]) < 0.1 < 0.9 < rejected(model, new + MEANS[8])


def test_shifts_measured_on_the_training_images_do_not_flatter_the_calibration():
    means = np.pad(MEANS, [(0, 0), (0, 400)])
    random = np.random.default_rng(0)
    peculiar = random.normal(size=(100, 440)) / 6  # more kinds of variation than images

    def images(count, seed):
        X, y, _ = sample([count] * 2, seed, means=means)
        return X + random.normal(size=(len(X), 100)) @ peculiar, y

    X, y = images(24, 0)
    model = PrototypeRejector().fit(X, y, drift=Drift.of(np.vstack([-0.1 * X, -0.3 * X]), [*X, *X]))
    assert rejected(model, images(200, 1)[0]) < 0.12


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        (np.ones((2, 3)), ["a", "b"], "three images"),
        (np.ones((2, 3)), ["a"], "1 labels"),
        (np.ones((2, 3)), ["novel", "novel"], "cannot be called"),
        (np.full((2, 3), np.nan), ["a", "a"], "NaN"),
    ],
)
def test_bad_training_sets_are_refused(X, y, cause):
    with pytest.raises(InputError, match=cause):
        PrototypeRejector().fit(X, y)
