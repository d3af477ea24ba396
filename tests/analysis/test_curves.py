import numpy as np
import pytest

from oddwell.analysis.curves import fit_curve, responses

DOSES = np.repeat(30 / 3.0 ** np.arange(8), 2)


def hill(ec50, slope=1.5, top=20):
    return top / (1 + (ec50 / DOSES) ** slope)


def fitted(truth, seed=0, active=True):
    return fit_curve(DOSES, truth + np.random.default_rng(seed).normal(size=16), "µM", active)


@pytest.mark.parametrize("slope", [1, 2.5, -1.5])
@pytest.mark.parametrize("ec50", [0.15, 1, 3])
def test_the_midpoint_top_and_slope_are_recovered_rising_or_falling(ec50, slope):
    curve = fitted(hill(ec50, slope, top=40))
    assert curve.ec50 == pytest.approx(ec50, rel=0.25)
    assert curve.top == pytest.approx(40, rel=0.1)
    assert curve.slope == pytest.approx(slope, rel=0.35)
    assert ("falling" in curve.text) == (slope < 0)


@pytest.mark.parametrize("top", [6, 20])
def test_the_interval_holds_the_truth_as_often_as_it_says(top):
    truths = 10 ** np.random.default_rng(0).uniform(-1, 0.5, 150)
    curves = [fitted(hill(ec50, top=top), seed) for seed, ec50 in enumerate(truths)]
    held = [c.interval[0] <= ec50 <= c.interval[1] for c, ec50 in zip(curves, truths, strict=True)]
    assert np.mean(held) >= 0.9


@pytest.mark.parametrize("seed", range(5))
def test_nothing_is_extrapolated(seed):
    unreached = fitted(hill(100, top=100), seed)
    assert unreached.text == "EC50 not reached: no plateau by the top dose (30 µM)"
    assert fitted(hill(0.001), seed).text == "EC50 below the lowest dose (0.01372 µM)"


def test_there_is_none_without_activity_or_doses():
    assert fitted(hill(1), active=False).text == "No EC50: not active"
    assert fit_curve(DOSES[:4], hill(1)[:4], "µM", True).text == "No EC50: too few doses"
    assert not len(fitted(hill(1), active=False).line[0])


def test_without_solvent_a_trend_is_found_and_noise_is_not():
    random, found = np.random.default_rng(0), {0: [], 1: []}
    for strength in (0, 1) * 40:
        effects = random.normal(size=(16, 200)) + strength * hill(1, top=2)[:, None] + 50
        found[strength].append(fit_curve(DOSES, responses(effects, DOSES, None), "", None).ec50)
    assert sum(ec50 is not None for ec50 in found[0]) <= 2
    assert found[1] == pytest.approx([1] * 40, rel=0.4)


def test_noise_does_not_pass_for_a_response():
    effects, noise = np.random.default_rng(0).normal(size=(2, 16, 1000))
    assert abs(responses(effects, DOSES, noise).mean()) < 1.5
    assert np.linalg.norm(effects, axis=1).mean() > 30


def test_a_faint_shift_at_every_dose_is_no_proof_of_potency():
    doses = 30 / 3.0 ** np.arange(8)
    faint = np.array([2.2, 1.1, 2.4, 1.5, 2.2, 0.3, 1.2, 1.0])
    assert fit_curve(doses, faint, "µM", True).text == "No EC50: no steady change with dose"
    assert fit_curve(doses, faint + 10, "µM", True).text.startswith("EC50 below the lowest dose")
