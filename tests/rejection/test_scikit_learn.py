"""The methods as scikit-learn estimators."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from oddwell.errors import InputError
from oddwell.rejection.methods import METHODS, make_rejector
from oddwell.rejection.prototype import PrototypeRejector
from oddwell.rejection.storage import from_bytes, to_bytes
from tests.support.clusters import clusters, fit

TRAINING = clusters([40, 40, 40])
CENTRES = 8 * np.eye(16)[:3]
PROBES = np.vstack([CENTRES, 30 * np.eye(16)[9], CENTRES[:2].mean(axis=0)])
OPTIONS = {
    "gmm": {"features": "pca", "components": 1},
    # At the default cost it rejects too many overlapping blobs for the checks' accuracy of 83%.
    "cnn-ro": {"normalised_cost": 1},
}
TWO_CLASS_CHECKS = (
    "check_classifier_data_not_an_array",
    "check_classifiers_classes",
    "check_classifiers_train",
    "check_estimators_dtypes",
    "check_estimators_nan_inf",
    "check_estimators_pickle",
    "check_fit2d_1feature",
    "check_fit_check_is_fitted",
    "check_fit_idempotent",
    "check_n_features_in",
    "check_pipeline_consistency",
)


def inapplicable_checks(rejector):
    """The checks whose data are too few to learn thresholds from, with the refusal of each."""
    if rejector.min_phenotypes > 2:
        return dict.fromkeys(TWO_CLASS_CHECKS, "needs at least 3 phenotypes")
    if rejector.min_images > 3:  # that check has a class of three samples
        return {"check_fit2d_1feature": "needs 4 images of each phenotype"}
    return {}


@pytest.mark.parametrize("method", METHODS)
def test_every_check_passes_unless_its_data_are_too_few(method, monkeypatch):
    monkeypatch.setattr("oddwell.rejection.dont_know.STEPS", 60)
    rejector = make_rejector(method, 0.05, OPTIONS.get(method, {}))
    reasons = inapplicable_checks(rejector)
    results = check_estimator(rejector, expected_failed_checks=reasons, on_skip=None)
    refused = [result for result in results if result["status"] == "xfail"]
    assert {result["check_name"] for result in refused} == reasons.keys()
    for result in refused:
        assert reasons[result["check_name"]] in str(result["exception"])


@pytest.mark.parametrize(
    ("classes", "rejections"),
    [
        (["a", "b", "c"], ["novel", "ambiguous"]),
        ([0, 2, 10], [-1, -2]),
        (np.array([1, 2, 3], np.uint8), [-1, -2]),
        ([-1, 0, 1], [-2, -3]),
    ],
)
def test_labels_keep_their_type_and_rejections_take_none_of_them(classes, rejections):
    model = PrototypeRejector().fit(TRAINING.X, np.repeat(classes, 40))
    for each in (model, from_bytes(to_bytes(model))):
        assert each.classes_.dtype == np.asarray(classes).dtype
        assert each.predict(PROBES).tolist() == [*classes, *rejections]


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_pandas_labels_are_names(dtype):
    model = PrototypeRejector().fit(
        pd.DataFrame(TRAINING.X), pd.Series(TRAINING.labels, dtype=dtype)
    )
    assert model.predict(PROBES).tolist() == ["a", "b", "c", "novel", "ambiguous"]


def test_a_method_can_be_tuned_in_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), PrototypeRejector())
    search = GridSearchCV(pipeline, {"prototyperejector__false_reject": [0.5, 0.05]}, cv=3)
    search.fit(TRAINING.X, np.repeat([0, 1, 2], 40))
    assert search.best_estimator_[-1].false_reject == 0.05
    assert search.best_score_ > 0.85


def test_a_measurement_is_not_a_label():
    with pytest.raises(InputError, match="continuous"):
        PrototypeRejector().fit(TRAINING.X, TRAINING.X[:, 0])


def test_the_width_of_the_features_is_recorded_and_checked():
    model = fit(PrototypeRejector(), TRAINING)
    assert model.n_features_in_ == 16
    with pytest.raises(InputError, match=r"has 15 features.*expecting 16"):
        model.predict(PROBES[:, 1:])
