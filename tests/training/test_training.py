import shutil

import numpy as np
import pytest
import tifffile

from oddwell.errors import ConflictError, InputError
from oddwell.intake.assays import Imaging
from oddwell.ledger.lookup import find_assay, find_run, list_versions
from oddwell.results.fits import training_fit
from oddwell.training.examples import usable_labels
from oddwell.training.train import FitSettings, train
from tests.support.lab import (
    ASSAY,
    SIZE,
    TRAINED,
    decisions,
    drain,
    read_table,
    screen,
    write_table,
)


def trained(ledger, labels, settings=None, assay=ASSAY):
    """The outcome of training, and the assay's newest version."""
    run = train(ledger, labels, assay, "tester", settings)
    drain(ledger)
    with ledger.read() as session:
        outcome = training_fit(ledger, run)
        return outcome, list_versions(session, find_assay(session, assay).id)[0]


def counts(version):
    return {phenotype["name"]: phenotype["images"] for phenotype in version.phenotypes}


def test_the_same_labels_make_no_new_version(ledger, pictures):
    outcome, version = trained(ledger, pictures.labels)
    assert (outcome.outcome, version.number) == ("unchanged", 1)
    assert counts(version) == dict.fromkeys(TRAINED, 16)
    assert 0 <= version.figures["false_reject"] <= 1 and version.figures["images"] == 48


@pytest.mark.parametrize("method", ["gmm", "chow"])
def test_another_method_is_stored_and_screens(ledger, pictures, method):
    outcome, version = trained(ledger, pictures.labels, FitSettings(method))
    assert (outcome.outcome, version.fit_settings["method"]) == ("promoted", method)
    assert set(decisions(ledger, screen(ledger, pictures.plate)).nearest) == set(TRAINED)


def test_an_edited_table_replaces_itself_and_another_adds(ledger, pictures, tmp_path):
    rows, table = read_table(pictures.labels), tmp_path / "labels.csv"
    trained(ledger, write_table(table, rows[:32]), assay="edited")
    outcome, version = trained(ledger, write_table(table, rows[4:32]), assay="edited")
    assert counts(version) == {TRAINED[0]: 12, TRAINED[1]: 16} and "withdrawn" in outcome.reason
    _, version = trained(ledger, write_table(tmp_path / "more.csv", rows[32:]), assay="edited")
    assert counts(version) == {TRAINED[0]: 12, TRAINED[1]: 16, TRAINED[2]: 16}


def test_another_spelling_in_a_later_table_is_the_same_phenotype(ledger, pictures, tmp_path):
    files = sorted(pictures.plate.iterdir())[:4]
    rows = [{"file": file, "label": TRAINED[0].upper().replace(" ", "\xa0")} for file in files]
    _, version = trained(ledger, write_table(tmp_path / "more.csv", rows))
    assert counts(version) == dict.fromkeys(TRAINED, 16) | {TRAINED[0]: 20}


def test_doubtful_images_stay_out_of_training(ledger, pictures, tmp_path):
    rows = [{"file": row["file"], "label": row["label"]} for row in read_table(pictures.labels)]
    tifffile.imwrite(tmp_path / "blank.tif", np.zeros((SIZE, SIZE), np.uint16))
    shutil.copy(rows[0]["file"], tmp_path / "twin.tif")
    rows += [{"file": file, "label": TRAINED[1]} for file in ("blank.tif", "twin.tif", "gone.tif")]
    rows += [{"file": str(file), "label": "rare"} for file in sorted(pictures.plate.iterdir())[-2:]]
    outcome, version = trained(ledger, write_table(tmp_path / "labels.csv", rows), assay="messy")
    assert counts(version) == {TRAINED[0]: 15, TRAINED[1]: 16, TRAINED[2]: 16}
    assert "twin.tif" in outcome.reason and "'rare' is left out: it needs 1 more" in outcome.reason
    assert any("unusable: 1" in caution for caution in version.cautions)


def test_compounds_are_held_out_whole_but_the_solvent_by_well(ledger, pictures, tmp_path):
    def compound(row):
        return {"A": "DMSO", "B": f"drug {int(row['well'][1:]) % 2}", "C": "lone"}[row["well"][0]]

    rows = [row | {"compound": compound(row)} for row in read_table(pictures.labels)]
    _, version = trained(ledger, write_table(tmp_path / "labels.csv", rows))
    with ledger.read() as session:
        table = usable_labels(session, version.assay_id, version.network_id).table
    assert table.groupby("label").holdout.nunique()[list(TRAINED)].tolist() == [8, 2, 8]
    assert any(f"Only one compound shows {TRAINED[2]}," in text for text in version.cautions)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (FitSettings(method="magic"), "no method 'magic'"),
        (FitSettings(false_reject=5), "between 0 and 1"),
        (FitSettings(control="absent"), "no such label"),
    ],
)
def test_a_bad_recipe_leaves_nothing_behind(empty_ledger, pictures, settings, message):
    with pytest.raises(InputError, match=message):
        train(empty_ledger, pictures.labels, ASSAY, "tester", settings)
    with empty_ledger.read() as session, pytest.raises(LookupError):
        find_assay(session, ASSAY)


def test_an_assays_tiling_cannot_change(ledger, pictures):
    with pytest.raises(ConflictError, match="--grid"):
        train(ledger, pictures.labels, ASSAY, "tester", imaging=Imaging(grid=3))


def test_a_misspelt_control_is_refused_when_training_again(ledger, pictures, tmp_path):
    more = write_table(tmp_path / "more.csv", read_table(pictures.labels)[32:])
    with pytest.raises(InputError, match="no such label"):
        train(ledger, more, ASSAY, "tester", FitSettings(control="absent"))
    _, version = trained(ledger, more, FitSettings(control=TRAINED[0]))
    assert version.solvent_phenotype_id is not None


def test_a_weights_folder_that_failed_is_not_kept(empty_ledger, pictures, tmp_path):
    failed = train(empty_ledger, pictures.labels, ASSAY, "tester", None, Imaging(weights=tmp_path))
    drain(empty_ledger)
    train(empty_ledger, pictures.labels, ASSAY, "tester")
    with empty_ledger.read() as session:
        assert find_run(session, failed).state == "failed"
        assert find_assay(session, ASSAY).weights_folder is None
