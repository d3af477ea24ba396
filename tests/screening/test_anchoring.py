"""Whole runs of simulated plates that have solvent wells."""

import shutil

import numpy as np
import pandas as pd
import pytest

from oddwell import Client
from oddwell.errors import InputError
from oddwell.intake.assays import Imaging
from oddwell.intake.platemaps import attach_platemap
from oddwell.ledger.database import Ledger
from oddwell.results.decisions import Results
from oddwell.results.runs import run_view
from oddwell.settings import Settings
from oddwell.training.train import FitSettings, train
from tests.support.lab import (
    ASSAY,
    NEW,
    decisions,
    drain,
    oddwell,
    read_table,
    screen,
    write_table,
)
from tests.support.lab import compounds as compound_table
from tests.support.plates import (
    KNOWN,
    OTHER,
    SOLVENT,
    USUAL,
    as_it_is,
    cleared,
    dark,
    dimmed,
    drawn,
    next_week,
    plate,
)
from tests.support.review import Screened


def answers(ledger, run):
    doses = compound_table(ledger, run).set_index("compound")
    return Results(run_view(ledger, run)).wells().set_index("compound"), doses


def novelty(ledger, run):
    return decisions(ledger, run).novelty.tolist()


def verdict(ledger, run):
    return run_view(ledger, run).plates()[0].verdict


@pytest.fixture
def lab(anchored):
    return anchored


@pytest.fixture
def labels(solvent_labels):
    return solvent_labels


def assert_usual_answers(ledger, run):
    wells, compounds = answers(ledger, run)
    treated = compounds.loc[["inert", "known", "half", "new"]]
    assert treated.active.tolist() == [False, True, True, True]
    assert treated["mode"].drop("half").fillna("").tolist() == ["", KNOWN, "novel"]
    assert treated["mode"]["half"] in (KNOWN, OTHER)  # half the spores grow: much like short tubes
    assert compounds.hit_rank.dropna().to_dict() == {"new": 1}
    assert (wells.phenotype["DMSO"] == SOLVENT).mean() > 0.8
    assert set(wells.outcome["new"]) == {"novel"} and set(wells.phenotype["known"]) == {KNOWN}
    assert wells[f"fraction_{KNOWN}"]["new"].max() == 0
    assert wells[f"fraction_{KNOWN}"]["known"].min() > 0.8
    assert 0.25 < wells[f"fraction_{SOLVENT}"]["half"].mean() < 0.85


@pytest.mark.parametrize("optics", [as_it_is, next_week])
def test_active_like_what_and_new_hold_next_week(lab, tmp_path, optics):
    run = screen(lab, **plate(tmp_path / "p", USUAL, optics))
    assert_usual_answers(lab, run)
    assert (decisions(lab, run).query("compound == 'DMSO'").phenotype == SOLVENT).mean() > 0.8
    assert verdict(lab, run)["status"] != "fail"


def test_it_works_on_postgresql(postgres, labels, tmp_path):
    ledger = Ledger(Settings(tmp_path, postgres.new_database()))
    train(ledger, labels, ASSAY, "tester")
    drain(ledger)
    assert_usual_answers(ledger, screen(ledger, **plate(tmp_path / "p", USUAL, next_week)))
    ledger.engine.dispose()


def test_a_map_attached_late_corrects_the_run(lab, tmp_path):
    given = plate(tmp_path / "p", USUAL, next_week)
    late, timely = screen(lab, given["path"]), screen(lab, name="timely", **given)
    assert novelty(lab, late) != pytest.approx(novelty(lab, timely), rel=1e-4)
    attach_platemap(lab, late, given["platemap"])
    drain(lab)
    assert novelty(lab, late) == pytest.approx(novelty(lab, timely), rel=1e-4)
    pd.testing.assert_frame_equal(answers(lab, late)[1], answers(lab, timely)[1])


def test_a_dim_stain_a_cleared_well_and_a_dark_frame_are_told_apart(lab, tmp_path):
    looks = {"dim": [dimmed] * 2, "clear": [cleared] * 2, "dark": [dark] * 2}
    wells, compounds = answers(lab, screen(lab, **plate(tmp_path / "p", USUAL | looks)))
    assert compounds.active[["dim", "clear"]].all() and pd.isna(compounds.active["dark"])
    assert pd.notna(compounds.hit_rank["dim"]) and pd.isna(compounds.hit_rank["clear"])
    assert compounds.growth_effect[["dim", "clear", "dark"]].fillna("").tolist() == [
        "",
        "cleared",
        "",
    ]
    assert compounds.call[["clear", "dark"]].tolist() == ["no growth", "unusable"]
    assert compounds["mode"]["clear"] == "no growth"
    assert set(wells.outcome["dim"]) == {"novel"} and set(wells.outcome["dark"]) == {"unusable"}
    assert wells.reason["clear"].str.startswith("Cleared").all()
    assert wells.objects["clear"].tolist() == [0, 0]
    assert wells.coverage["clear"].max() < 0.01 < wells.coverage["known"].min()


def test_a_compound_that_kills_at_its_top_dose_is_named_by_the_shape_below_it(lab, tmp_path):
    wells = {look: [drawn(look)] * 4 + [cleared] * 2 for look in (NEW, SOLVENT)}

    def dose(compound, number):
        return {"dose": "" if compound == "DMSO" else 3 ** ((number - 1) // 2)}

    given = plate(tmp_path / "p", {"DMSO": USUAL["DMSO"]} | wells, columns=dose)
    run = Screened(lab, screen(lab, **given))
    top = answers(lab, run.run)[1].query("dose == 9")
    assert top["mode"].to_dict() == {NEW: "novel", SOLVENT: "no growth"}
    assert set(top.growth_effect) == {"cleared"} and top.hit_rank.dropna().to_dict() == {NEW: 1}
    run.label(run.row("B")[:8], NEW)
    Client(lab.settings.home).refit(ASSAY)
    later = screen(
        lab, **plate(tmp_path / "q", {"DMSO": USUAL["DMSO"]} | wells, seed=1, columns=dose)
    )
    assert set(answers(lab, later)[1]["mode"][NEW]) == {NEW}


@pytest.mark.parametrize("controls", [0, 1, 8])
def test_one_plates_exposure_changes_nothing(lab, tmp_path, controls):
    second, found = USUAL | {"DMSO": USUAL["DMSO"][:controls]}, []
    for gain in (1, 4):
        folder = tmp_path / f"gain{gain}"
        given = [
            plate(folder / "p1", USUAL),
            plate(folder / "p2", second, lambda field, gain=gain: gain * np.floor(field), seed=7),
        ]
        rows = [r | {"plate": g["path"].name} for g in given for r in read_table(g["platemap"])]
        for one in given:
            one["platemap"].unlink()
        run = screen(lab, folder, platemap=write_table(tmp_path / "map.csv", rows))
        found.append(answers(lab, run)[0])
    assert found[0].outcome.equals(found[1].outcome)
    assert found[1].activity.tolist() == pytest.approx(found[0].activity.tolist(), abs=0.05)


def test_one_solvent_well_anchors_a_plate_of_actives_and_is_not_judged_by_itself(lab, tmp_path):
    actives = {"DMSO": [drawn(SOLVENT)], "known": [drawn(KNOWN)] * 6, "new": [drawn(NEW)] * 6}
    given = plate(tmp_path / "p", actives, next_week)
    run, plain = screen(lab, **given), screen(lab, given["path"], name="plain")
    wells, compounds = answers(lab, run)
    assert compounds["mode"][["known", "new"]].tolist() == [KNOWN, "novel"]
    assert pd.isna(wells.activity["DMSO"])
    assert novelty(lab, run)[:2] == pytest.approx(novelty(lab, plain)[:2], rel=1e-4)


@pytest.mark.parametrize(("look", "status"), [(KNOWN, "fail"), (NEW, "warn")])
def test_treated_wells_marked_as_solvent_do_not_pass(lab, tmp_path, look, status):
    run = screen(lab, **plate(tmp_path / "p", USUAL | {"DMSO": [drawn(look)] * 8}))
    assert verdict(lab, run)["status"] == status


def test_controls_that_the_model_learnt_from_are_not_graded(lab, labels):
    found = verdict(lab, screen(lab, labels))
    assert found["status"] == "warn" and "was trained on these solvent" in found["summary"]


def test_labels_given_in_review_are_corrected_by_their_plate(lab, tmp_path):
    taught = USUAL | {"new": [drawn(NEW)] * 6}
    first = Screened(lab, screen(lab, **plate(tmp_path / "first", taught, next_week)))
    first.label(first.row("E"), NEW)
    assert Client(lab.settings.home).refit(ASSAY).outcome == "promoted"
    run = screen(lab, **plate(tmp_path / "second", USUAL, seed=5))
    assert answers(lab, run)[1]["mode"]["new"] == NEW
    assert (decisions(lab, run).query("compound == 'new'").phenotype == NEW).mean() > 0.6


def test_no_correct_plates_leaves_the_calls_as_they_are(lab, labels, tmp_path):
    train(lab, labels, ASSAY, "tester", FitSettings(anchor_plates=False))
    drain(lab)
    given = plate(tmp_path / "p", USUAL, next_week)
    mapped, plain = screen(lab, **given), screen(lab, given["path"], name="plain")
    assert novelty(lab, mapped) == pytest.approx(novelty(lab, plain), rel=1e-4)
    assert answers(lab, mapped)[1].active["known"]


def test_a_first_day_needs_no_labels_and_one_step_names_its_references(empty_ledger, tmp_path):
    ledger, looks = empty_ledger, {"twin": [drawn(NEW)] * 3, "ref": [drawn(KNOWN)] * 5}
    run = screen(ledger, new_assay=Imaging(), **plate(tmp_path / "p", USUAL | looks))
    wells, compounds = answers(ledger, run)
    assert compounds.active[["inert", "known", "new"]].tolist() == [False, True, True]
    assert compounds.family["new"] == compounds.family["twin"] != compounds.family["known"]
    assert compounds.hit_rank.isna().all() and wells.coverage.notna().all()
    with pytest.raises(InputError, match="inert is left out"):
        Client(ledger.settings.home).learn(run, {"inert": "nothing"})

    said = oddwell(ledger.settings, "learn", run, "--compound", "REF=spores").stdout
    assert "Version 1 of fungus is now active" in said
    modes = answers(ledger, run)[1]["mode"]
    assert modes[["known", "half", "new"]].tolist() == ["spores", "spores", "novel"]
    oddwell(ledger.settings, "export", run, "--level", "compound", "-o", tmp_path / "out.csv")
    assert {row["active"] for row in read_table(tmp_path / "out.csv")} == {"true", "false", ""}


def test_new_solvent_wells_beside_those_of_training_are_not_new(lab, pictures, tmp_path):
    given = plate(tmp_path / "p", {"DMSO": [drawn(SOLVENT)] * 16})
    for file in pictures.labels.with_name("training").glob("*_A0?_*"):
        shutil.copy(file, given["path"] / file.name.replace("training", "p"))
    assert (answers(lab, screen(lab, **given))[0].outcome == "known").mean() > 0.85


def test_wells_like_the_solvent_that_was_learnt_from_are_not_new(empty_ledger, tmp_path):
    wells = {
        "DMSO": [drawn(SOLVENT)] * 6,
        "ref": [drawn(KNOWN)] * 5,
        "inert": [drawn(SOLVENT)] * 12,
    }
    run = screen(empty_ledger, new_assay=Imaging(), **plate(tmp_path / "p", wells))
    Client(empty_ledger.settings.home).learn(run, {"ref": "spores"})
    assert (answers(empty_ledger, run)[0].phenotype["inert"] == "DMSO").mean() > 0.8
    assert verdict(empty_ledger, run)["z_prime"] is None
