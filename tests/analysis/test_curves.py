import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddwell.analysis.curves import fit_curves

DOSES = np.array([0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30])


def series(responses, doses=DOSES, **columns):
    return pd.DataFrame(
        {"compound": "007", "dose": doses[: len(responses)], "dose_unit": "µM", "timepoint": 0}
        | {"role": "sample", "outcome": "known", "novelty": 1.0, "images": 1000}
        | {"changed_images": np.round(1000 * np.array(responses)).astype(int)}
        | columns
    )


def hill(ec50, slope=2.0, bottom=0.0, top=1.0):
    return bottom + (top - bottom) / (1 + (ec50 / DOSES) ** slope)


@settings(max_examples=25)
@given(st.floats(0.1, 3), st.floats(1, 3), st.floats(0, 0.15), st.floats(0.7, 1))
def test_the_ec50_of_a_hill_curve_is_recovered(ec50, slope, bottom, top):
    (curve,) = fit_curves(series(hill(ec50, slope, bottom, top)), "healthy")
    assert 1 / 1.5 < curve.ec50 / ec50 < 1.5
    doses, responses = curve.line
    assert np.interp(DOSES, doses, responses) == pytest.approx(curve.responses, abs=0.1)


@pytest.mark.parametrize(
    ("responses", "text"),
    [
        ([0, 0, 0, 0, 1, 1, 1, 1], "EC50 0.55 µM"),
        ([0] * 8, "EC50 above the top dose (30 µM)"),
        ([0.25, 0, 0, 0.25, 0, 0, 0, 0.25], "EC50 above the top dose (30 µM)"),
        (hill(45), "EC50 above the top dose (30 µM)"),
        ([1] * 8, "EC50 below the lowest dose (0.01 µM)"),
        (hill(0.005), "EC50 below the lowest dose (0.01 µM)"),
        ([0, 1], "No EC50: too few doses (2; a curve needs 3)"),
        ([1, 1, 1, 1, 0, 0, 0, 0], "No EC50: no steady rise with dose"),
        ([0, 1, 0, 1, 0, 1, 0, 1], "No EC50: no steady rise with dose"),
    ],
)
def test_an_ec50_is_given_only_where_the_doses_show_one(responses, text):
    (curve,) = fit_curves(series(responses), "healthy")
    assert curve.text == text
    assert (curve.ec50 is not None) == (curve.status == "fitted")


@pytest.mark.parametrize("level", [0.1, 0.3, 0.4, 0.5, 0.7])
def test_a_flat_response_has_no_ec50(level):
    assert fit_curves(series([level] * 8), "healthy")[0].ec50 is None


def test_a_curve_is_the_same_alone_as_among_others():
    wells = pd.concat([series(hill(0.2)[:5], compound="A"), series(hill(2), compound="B")])
    together = fit_curves(wells, "healthy")
    alone = [fit_curves(own, "healthy")[0] for _, own in wells.groupby("compound")]
    assert [curve.ec50 for curve in together] == pytest.approx([curve.ec50 for curve in alone])


def test_units_are_converted_and_time_points_kept_apart():
    responses = hill(0.5)
    early = [series(responses[:4], 1000 * DOSES, dose_unit="nM"), series(responses[4:], DOSES[4:])]
    curves = fit_curves(pd.concat([*early, series(hill(3), timepoint=1)]), "healthy")
    assert [(curve.timepoint, curve.dose_unit) for curve in curves] == [(0, "µM"), (1, "µM")]
    assert [curve.ec50 for curve in curves] == pytest.approx([0.5, 3], rel=0.05)


def test_failed_wells_and_doses_of_zero_or_none_are_not_points():
    doses, outcomes = [0, np.nan, 1, 3], ["known", "known", "known", "unusable"]
    wells = series([0, 0, 1, 0], doses, outcome=outcomes)
    assert fit_curves(wells, "healthy")[0].doses.tolist() == [1]
    assert fit_curves(wells[:2], "healthy") == []


def test_without_a_solvent_phenotype_the_response_is_novelty():
    (curve,) = fit_curves(series([0] * 8, outcome=["known"] * 4 + ["novel"] * 4), None)
    assert (curve.response_name, curve.text) == ("Share of wells called novel", "EC50 0.55 µM")
