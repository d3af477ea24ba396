import json

import numpy as np
import pytest

from oddwell.evaluation import held_out
from oddwell.evaluation.held_out import Examples, held_out_figures
from oddwell.rejection.chow import ChowRejector
from oddwell.rejection.drift import NO_DRIFT, Drift, fingerprints
from tests.support.clusters import clusters


def test_separate_phenotypes_score_well_and_the_figures_are_json():
    figures = json.loads(json.dumps(held_out_figures(ChowRejector(), clusters([60] * 3), NO_DRIFT)))
    assert figures["images"] == 180
    assert figures["known"] + figures["false_reject"] == 1
    assert min(figures["known"], figures["left_out_rejection"], figures["auroc"]) > 0.9
    assert sum(figures["confusion"]["b"].values()) == 60


def test_siblings_in_a_group_cannot_flatter_the_figures():
    wells = clusters([8] * 2, width=60, gap=0)
    fields = np.repeat(np.arange(16), 6)
    X = wells.X[fields] + np.random.default_rng(1).normal(0, 0.05, (96, 60))
    grouped = Examples(X, wells.labels[fields], fields)
    ungrouped = Examples(X, wells.labels[fields], np.arange(96))
    assert held_out_figures(ChowRejector(), ungrouped, NO_DRIFT)["known"] > 0.85
    assert held_out_figures(ChowRejector(), grouped, NO_DRIFT)["known"] < 0.65


def test_what_cannot_be_measured_is_none():
    alone = held_out_figures(ChowRejector(), clusters([40]), NO_DRIFT)
    assert alone["known"] > 0.8
    assert alone["left_out_rejection"] is alone["auroc"] is None
    assert held_out_figures(ChowRejector(), clusters([2, 2]), NO_DRIFT)["known"] is None


def test_a_phenotype_with_one_group_is_called_optimistic():
    examples = clusters([30, 30])
    groups = np.where(examples.labels == "b", "one", examples.groups)
    figures = held_out_figures(
        ChowRejector(), Examples(examples.X, examples.labels, groups), NO_DRIFT
    )
    assert figures["images"] == 60
    assert "optimistic for b" in figures["method"]


def test_a_large_set_is_thinned_but_keeps_its_rare_phenotype(monkeypatch):
    monkeypatch.setattr(held_out, "MAX_IMAGES", 200)
    figures = held_out_figures(ChowRejector(), clusters([1000, 20]), NO_DRIFT)
    assert sum(figures["confusion"]["b"].values()) == 20
    assert figures["images"] < 200
    assert "a sample of" in figures["method"]


def test_many_phenotypes_are_left_out_in_few_turns():
    figures = held_out_figures(ChowRejector(), clusters([20] * 9), NO_DRIFT)
    assert figures["left_out_rejection"] > 0.8
    assert "in one of 6 turns" in figures["method"]


@pytest.mark.parametrize("sizes", [[40] * 3, [2000] * 2], ids=["whole", "thinned"])
def test_a_refit_gets_the_drift_of_its_own_and_of_unlabelled_images_only(monkeypatch, sizes):
    examples, fit, checked = clusters(sizes), ChowRejector.fit, []
    unlabelled = examples.X[:1] + 1
    origins = np.vstack([examples.X[::5], unlabelled])

    def watched_fit(self, X, y, groups, drift):
        own = origins[np.isin(fingerprints(origins), fingerprints(X))]
        checked.append(np.array_equal(drift.shifts, np.vstack([own, unlabelled])))
        return fit(self, X, y, groups, drift)

    monkeypatch.setattr(ChowRejector, "fit", watched_fit)
    held_out_figures(ChowRejector(), examples, Drift.of(origins, origins))
    assert checked == [True] * (3 + len(sizes))
