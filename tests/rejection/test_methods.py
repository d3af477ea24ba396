import pytest

from oddwell.errors import InputError
from oddwell.rejection.methods import make_rejector


def test_options_reach_the_method():
    options = {"features": "pca", "dimension": 30, "ridge": 1, "components": None}
    assert options.items() <= make_rejector("gmm", 0.05, options).get_params().items()
    assert make_rejector("cnn-ro", 0.05, {"normalised-cost": 3}).normalised_cost == 3
    assert make_rejector("chow", 0.1).false_reject == 0.1


@pytest.mark.parametrize(
    ("method", "false_reject", "options", "message"),
    [
        ("svm", 0.05, {}, "no method 'svm'. Choose from prototype, gmm"),
        ("chow", 5, {}, "between 0 and 1"),
        ("chow", float("nan"), {}, "between 0 and 1"),
        ("gmm", 0.05, {"colour": 1}, "no option 'colour'. Choose from features, "),
        ("gmm", 0.05, {"covariance": "diag"}, "'spherical', 'diagonal' or 'full'"),
        ("gmm", 0.05, {"components": 0}, "greater than or equal to 1"),
        ("gmm", 0.05, {"components": True}, "a valid integer"),
        ("gmm", 0.05, {"ridge": float("nan")}, "Option ridge"),
        ("cnn-a", 0.05, {"min_phenotypes": 1}, "Choose from seed."),
        ("dont-know", 0.05, {"outside_points": 10**9}, "less than or equal to 100000"),
    ],
)
def test_a_wrong_choice_is_explained(method, false_reject, options, message):
    with pytest.raises(InputError, match=message):
        make_rejector(method, false_reject, options)
