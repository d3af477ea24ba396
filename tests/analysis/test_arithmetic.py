"""What is written out so that screening need not import it, against SciPy."""

import numpy as np
import pytest
from scipy.optimize import nnls
from scipy.stats import false_discovery_control

from oddwell.analysis.activity import q_values
from oddwell.analysis.nonnegative import nonnegative_shares


@pytest.mark.parametrize("count", [1, 3, 12, 30])
@pytest.mark.parametrize("kind", ["apart", "alike", "repeated", "crowded"])
def test_shares_leave_as_little_as_scipys(count, kind):
    random = np.random.default_rng(count)
    directions = random.normal(size=(count, 5 if kind == "crowded" else 40))
    if kind == "alike":
        directions += 5 * directions[0]
    if kind == "repeated":
        directions = np.vstack([directions, directions[:1], 2 * directions[:1], 0 * directions[:1]])
    targets = random.normal(0.5, size=(100, len(directions))) @ directions
    targets += random.normal(size=targets.shape)
    targets[0], targets[1] = 0, directions[0]
    shares = nonnegative_shares(directions, targets @ directions.T)
    expected = np.array([nnls(directions.T, target)[0] for target in targets])
    assert shares.min() >= 0
    assert shares @ directions == pytest.approx(expected @ directions, abs=1e-4)


def test_q_values_are_benjamini_and_hochbergs():
    p_values = np.random.default_rng(0).random(50).round(1) ** 3
    adjusted = q_values(np.insert(p_values, 7, np.nan))
    assert np.isnan(adjusted[7])
    assert np.delete(adjusted, 7) == pytest.approx(false_discovery_control(p_values))
    assert np.isnan(q_values(np.array([np.nan]))).all()
