import numpy as np
import pandas as pd
import pytest

from oddwell.analysis.compounds import rank_hits, summarise_doses

OUTCOMES = {"N": "novel", "a": "ambiguous", "u": "unusable", "e": "error", "p": "pending"}
PHENOTYPES = {"h": "healthy", "d": "dead"}


def series(compound, calls, *, doses=(1, 3, 10, 30), **columns):
    """`calls` has a word for each dose, and in it a letter for each replicate."""
    return pd.DataFrame(
        {"compound": compound, "dose": dose, "dose_unit": "µM", "timepoint": 0, "role": "sample"}
        | {"outcome": OUTCOMES.get(letter, "known"), "phenotype": PHENOTYPES.get(letter)}
        | {"novelty": None if letter in "uep" else 1.0, "activity": 0.0}
        | {"conditions": "", "growth": np.nan, "excluded": None, "well": "A01"}
        | columns
        for dose, word in zip(doses, calls.split(), strict=False)
        for letter in word
    )


def test_a_dose_takes_the_call_of_most_of_its_usable_replicates():
    table = summarise_doses(series("007", "hhh hhdu NNh hd"))
    assert table["call"].tolist() == ["healthy", "healthy", "novel", "mixed"]
    assert table["outcome"].tolist() == ["known", "known", "novel", "ambiguous"]
    assert table["phenotype"].tolist() == ["healthy", "healthy", None, None]
    assert table["replicates"].tolist() == [3, 3, 3, 2]
    assert table["failed_wells"].tolist() == [0, 1, 0, 0]
    assert table["agreement"].tolist() == pytest.approx([1, 2 / 3, 2 / 3, 1 / 2])
    assert table["share_dead"].tolist() == pytest.approx([0, 1 / 3, 0, 1 / 2])
    assert table.filter(like="share_").sum(axis=1).tolist() == pytest.approx([1] * 4)


def test_a_dose_with_no_usable_well_says_why_and_one_well_agrees_with_nothing():
    table = summarise_doses(series("NA", "ue e up h"))
    assert table["call"].tolist() == ["unusable", "error", "pending", "healthy"]
    assert table["agreement"].isna().all()


def test_doses_in_different_units_meet_but_mass_never_becomes_molar():
    wells = pd.concat(
        [
            series("mixed", "h", doses=[300], dose_unit="nM"),
            series("mixed", "h", doses=[0.3]),
            series("mixed", "h", doses=[0.3], dose_unit="ppm"),
            series("plain", "h", doses=[300], dose_unit="nM"),
        ]
    )
    table = summarise_doses(wells)[["dose", "dose_unit", "replicates"]]
    assert table.to_numpy().tolist() == [[0.3, "mg/L", 1], [0.3, "µM", 2], [300, "nM", 1]]


def test_missing_doses_are_kept_and_wells_without_a_compound_are_not():
    wells = pd.concat(
        [series(name, "NN", dose=np.nan, dose_unit=None) for name in ("NA", None, "")]
    )
    assert summarise_doses(wells)["compound"].tolist() == ["NA"]
    assert rank_hits(wells)["evidence"].tolist() == ["2 of 2 wells novel"]
    assert rank_hits(wells.assign(well=None))["evidence"].tolist() == ["2 of 2 images novel"]
    lone = rank_hits(series("a", "N", well=None))["evidence"].tolist()
    assert lone == ["One novel image, not replicated, at 1 µM"]


def test_time_points_are_not_replicates():
    wells = pd.concat([series("A", "N", timepoint=time) for time in range(3)])
    assert summarise_doses(wells)["replicates"].tolist() == [1, 1, 1]
    assert rank_hits(wells)["reproducible"].tolist() == [False] * 3


def test_hits_are_ranked_by_their_evidence_before_their_novelty():
    wells = pd.concat(
        [
            series("one well", "N", novelty=99.0),
            series("two doses", "h N u N", novelty=2.0),
            series("replicates", "hhh NNN"),
            series("both", "hh NN NN dd"),
            series("two of three", "NNh"),
        ]
    )
    hits = rank_hits(wells)
    order = ["both", "replicates", "two doses", "two of three", "one well"]
    assert hits["compound"].tolist() == order
    assert hits["rank"].tolist() == [1, 2, 3, 4, 5]
    assert hits["reproducible"].tolist() == [True, True, True, True, False]
    assert hits["evidence"][0] == "4 of 4 wells novel, over 2 consecutive doses from 3 to 10 µM"


@pytest.mark.parametrize("calls", ["Nh", "Nhh hhh", "h N h", "N h N h", "aa aa", "dd dd", "uu"])
def test_a_contradicted_well_is_no_hit(calls):
    assert rank_hits(series("A", calls, novelty=99.0)).empty


@pytest.mark.parametrize("role", ["negative", "positive"])
def test_a_control_is_no_hit(role):
    assert rank_hits(series("A", "NN", role=role)).empty


@pytest.mark.parametrize("analyse", [summarise_doses, rank_hits])
def test_neither_the_order_of_wells_nor_their_absence_changes_the_form(analyse):
    wells = pd.concat([series("A", "hh Nh NN NN"), series("B", "NN dd")])
    before = wells.copy()
    pd.testing.assert_frame_equal(analyse(wells), analyse(wells.sample(frac=1, random_state=0)))
    pd.testing.assert_frame_equal(wells, before)
    assert analyse(wells[:0]).empty
    assert "compound" in analyse(wells[:0])
