import json
from dataclasses import replace

import numpy as np
import pytest

from oddwell.analysis.controls import WellCall, judge_plate, z_prime

NOVEL = {"outcome": "novel", "phenotype": None}
UNUSABLE = {"outcome": "unusable", "phenotype": None, "novelty": None, "vector": None}


def plate(seed=0, effect=1.0, controls=True):
    """Solvent controls in the first column, positive controls in the last."""
    rng = np.random.default_rng(seed)
    wells = []
    for row, column in np.ndindex(8, 12):
        role = {0: "negative", 11: "positive"}.get(column, "sample") if controls else "sample"
        call = "dead" if role == "positive" else "healthy"
        vector = rng.normal(size=300) + effect * (role == "positive")
        wells.append(WellCall(row, column, role, None, "known", call, rng.normal(), vector))
    return wells


def change(wells, where, **changes):
    return [replace(well, **changes) if where(well) else well for well in wells]


def test_a_good_plate_passes():
    verdict = json.loads(json.dumps(judge_plate(plate(), "healthy").to_json(), allow_nan=False))
    assert verdict["status"] == "pass"
    assert verdict["z_prime"] > 0.5
    assert "Solvent controls: 8 of 8 called as expected." in verdict["summary"]


@pytest.mark.parametrize("wells", [[], plate(controls=False)])
def test_a_plate_without_controls_says_so(wells):
    verdict = judge_plate(wells, "healthy")
    assert (verdict.status, verdict.z_prime) == ("no controls", None)


@pytest.mark.parametrize(("wrong", "status"), [(1, "pass"), (2, "warn"), (4, "fail")])
def test_miscalled_solvent_wells_warn_and_then_fail(wrong, status):
    wells = change(plate(), lambda well: well.column == 0 and well.row < wrong, **NOVEL)
    verdict = judge_plate(wells, "healthy")
    assert verdict.status == status
    assert f"{wrong} called novel" in verdict.summary


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({"phenotype": "healthy"}, "fail"),
        ({"expected": "swollen"}, "fail"),
        ({"expected": "Dead"}, "pass"),
        (NOVEL, "pass"),
        (NOVEL | {"expected": "dead"}, "fail"),
        (UNUSABLE, "warn"),
    ],
)
def test_positive_controls_must_show_their_phenotype_or_at_least_a_change(changes, status):
    wells = change(plate(), lambda well: well.role == "positive", **changes)
    assert judge_plate(wells, "healthy").status == status


def test_without_a_solvent_phenotype_the_solvent_wells_must_agree_on_a_known_one():
    assert judge_plate(plate(), None).status == "pass"
    wells = change(plate(), lambda well: well.role == "negative", **NOVEL)
    assert judge_plate(wells, None).status == "fail"


@pytest.mark.parametrize("wells", [3, 8, 32])
def test_z_prime_finds_no_window_in_noise_however_many_features_there_are(wells):
    rng = np.random.default_rng(0)
    assert max(z_prime(*rng.normal(size=(2, wells, 1000))) for _ in range(20)) < 0


def test_z_prime_of_one_feature_is_the_textbook_one():
    rng = np.random.default_rng(0)
    low, high = rng.normal(0, 1, 200), rng.normal(20, 2, 200)
    textbook = 1 - 3 * (low.std(ddof=1) + high.std(ddof=1)) / (high.mean() - low.mean())
    assert z_prime(low[:, None], high[:, None]) == pytest.approx(textbook, abs=0.01)


def test_controls_with_the_same_features_warn():
    verdict = judge_plate(change(plate(), lambda _: True, vector=np.ones(5)), "healthy")
    assert (verdict.status, verdict.z_prime) == ("warn", None)


def test_z_prime_needs_three_wells_of_each_kind():
    wells = [well for well in plate() if well.role != "positive" or well.row < 2]
    assert judge_plate(wells, "healthy").z_prime is None


def test_a_strange_outer_ring_is_an_edge_effect_also_on_a_plate_imaged_from_b02():
    wells = change(plate(), lambda well: well.row in (0, 7) or well.column in (0, 11), novelty=3)
    inset = [replace(well, row=well.row + 1, column=well.column + 1) for well in wells]
    for verdict in (judge_plate(wells, "healthy"), judge_plate(inset, "healthy")):
        assert (verdict.status, verdict.edge_effect) == ("warn", True)


def test_neither_chance_nor_a_row_of_top_doses_is_an_edge_effect():
    assert not any(judge_plate(plate(seed), "healthy").edge_effect for seed in range(30))
    wells = change(plate(), lambda well: well.row == 0 and well.role == "sample", **NOVEL)
    assert not judge_plate(wells, "healthy").edge_effect


def test_positive_controls_cannot_pass_with_nothing_to_differ_from():
    wells = [well for well in plate(effect=0) if well.role != "negative"]
    verdict = judge_plate(change(wells, lambda well: True, phenotype="healthy"), None)
    assert verdict.status == "warn" and "cannot be judged" in verdict.summary


@pytest.mark.parametrize(("effect", "status"), [(1, "pass"), (0.7, "warn"), (0, "fail")])
def test_z_prime_has_the_usual_bands_with_no_model_too(effect, status):
    wells = change(plate(effect=effect), lambda _: True, outcome="unscored", phenotype=None)
    verdict = judge_plate(wells, None)
    assert verdict.status == status
    assert (effect == 0.7) == (0 < (verdict.z_prime or -1) < 0.5)


def test_a_faint_control_that_works_does_not_fail_its_plate():
    verdict = judge_plate(plate(effect=0.2), "healthy")
    assert verdict.z_prime < 0 and verdict.status == "warn"


def test_a_strain_that_resists_the_positive_control_does_not_fail_the_plate():
    wells = change(plate(), lambda well: well.row >= 4, baseline=1)
    resisted = change(wells, lambda well: well.row >= 4 and well.column == 11, phenotype="healthy")
    assert judge_plate(resisted, "healthy").status == "warn"


def test_a_positive_control_is_judged_at_its_top_dose():
    wells = change(plate(), lambda well: well.row < 4, dose=10)
    weak = change(wells, lambda well: well.row >= 4 and well.column == 11, phenotype="healthy")
    assert judge_plate(weak, "healthy").status == "pass"
