import numpy as np
import pytest

from oddwell import npz
from oddwell.analysis.correction import ControlReference

FEATURES = 200
SHIFT, STRONG_EFFECT, WEAK_EFFECT = np.random.default_rng(1).normal(size=(3, FEATURES))
STRONG_EFFECT = 6 * STRONG_EFFECT


def images(wells, centre, seed=2):
    """Two images of each well, and the wells' names."""
    vectors = centre + np.random.default_rng(seed).normal(size=(2 * wells, FEATURES))
    return vectors, np.repeat(np.arange(wells), 2).astype(str)


@pytest.fixture(scope="module")
def reference():
    """As a version would have stored it, for wells of two images with noise of deviation 1."""
    stored = {"centre": np.zeros(FEATURES), "scale": np.full(FEATURES, 0.7)}
    stored |= {"largest_scatter": 2.5, "largest_shift": 3.4, "effects": WEAK_EFFECT[None] / 0.7}
    return ControlReference.from_bytes(npz.pack(**stored))


def error(found, wanted):
    return np.sqrt(np.mean((found - wanted) ** 2))


def test_the_offset_is_the_shift_of_the_solvent_wells(reference):
    assert error(reference.offset(*images(8, SHIFT)), SHIFT) < 0.35


def test_a_plate_of_mostly_active_wells_stays_active(reference):
    active, _ = images(90, SHIFT + WEAK_EFFECT, seed=3)
    corrected = active - reference.offset(*images(6, SHIFT))
    assert error(corrected.mean(0), WEAK_EFFECT) < 0.4 * error(corrected.mean(0), 0)


def test_contaminated_wells_are_left_out(reference):
    vectors, wells = images(8, SHIFT)
    vectors[:4] += STRONG_EFFECT
    assert error(reference.offset(vectors, wells), SHIFT) < 0.4


def test_controls_that_disagree_are_not_trusted(reference):
    vectors, wells = images(8, SHIFT)
    vectors[:8] += STRONG_EFFECT
    assert reference.offset(vectors, wells) is None


@pytest.mark.parametrize("effect", [STRONG_EFFECT, WEAK_EFFECT], ids=["unseen", "known"])
def test_treated_wells_marked_as_solvent_are_not_trusted(reference, effect):
    assert reference.offset(*images(8, effect)) is None


@pytest.mark.parametrize("count", [0, 2])
def test_too_few_wells_give_nothing(reference, count):
    vectors, wells = images(count, 0)
    assert reference.offset(vectors, wells) is None
