import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddwell.analysis.curves import fit_curve
from oddwell.analysis.retests import Trial, conclude, pool_curves

DOSES = np.repeat(30 / 3.0 ** np.arange(8), 2)


def trials(verdicts, **last):
    """A letter a run: active, inactive or unjudged. `last` changes the last run's."""
    made = [
        Trial(run, run, {"a": True, "i": False, "u": None}[letter], None, 4, 10, 1, None)
        for run, letter in enumerate(verdicts)
    ]
    return [*made[:-1], made[-1]._replace(**last)]


def curve(ec50, doses=DOSES, height=30, seed=0):
    noise = np.random.default_rng(seed).normal(size=len(doses))
    return fit_curve(doses, height / (1 + (ec50 / doses) ** 1.5) + noise, "µM", True)


@pytest.mark.parametrize(
    ("runs", "active", "retest"),
    [
        (trials("a"), True, "not retested"),
        (trials("au"), True, "not retested"),
        (trials("aa"), True, "confirmed"),
        (trials("aia"), True, "confirmed"),
        (trials("ai"), False, "not confirmed"),
        (trials("ia"), False, "not confirmed"),
        (trials("ai", wells=1), True, "not confirmed"),
        (trials("ai", top_dose=0.1), True, "not retested"),
        (trials("aa", repeats=[0]), True, "not retested"),
        (trials("ii"), False, None),
        (trials("uu"), None, None),
    ],
)
def test_runs_confirm_or_contradict_each_other(runs, active, retest):
    concluded = conclude(runs)
    assert (concluded.lead.active, concluded.retest) == (active, retest)


def test_a_retest_with_another_mode_says_so():
    first, second = trials("aa", mode="novel")
    assert conclude([first._replace(mode="swollen"), second]).retest.endswith("another mode")


@given(st.text("aiu", min_size=1, max_size=6), st.randoms())
def test_neither_the_order_of_runs_nor_a_copy_of_one_changes_the_verdict(verdicts, random):
    runs = trials(verdicts)
    copy = runs[0]._replace(id=-1, run_id=-1, repeats=[0])
    one, other = conclude(runs), conclude(random.sample([*runs, copy], len(runs) + 1))
    assert (one.lead, one.retest) == (other.lead, other.retest)


def test_ec50s_are_averaged_as_logarithms_and_disagreement_widens_the_interval():
    agreeing = pool_curves([curve(1), curve(1, height=60, seed=1)], True)
    differing = pool_curves([curve(0.33), curve(3, seed=1)], True)
    assert [agreeing.ec50, differing.ec50] == pytest.approx([1, 1], rel=0.2)
    assert np.ptp(agreeing.interval) < np.ptp(curve(1).interval) < np.ptp(differing.interval)
    assert agreeing.replicates == [4] * 8
    assert agreeing.responses[-1] == pytest.approx(30, rel=0.1)


def test_runs_with_too_few_doses_each_give_an_ec50_together():
    parts = [curve(1, DOSES[start : start + 4], seed=start) for start in range(0, 16, 4)]
    assert not any(part.ec50 for part in parts)
    assert pool_curves(parts, True).ec50 == pytest.approx(1, rel=0.3)
