import shutil

import pytest
from sqlalchemy import select

from oddwell.errors import ConflictError
from oddwell.intake.submit import Request, submit
from oddwell.ledger.labels import ensure_phenotype
from oddwell.ledger.lookup import find_assay, list_versions, version_or_none
from oddwell.ledger.tables import Image, Label, Refit, TrainingImage, WellDecision
from oddwell.results.calls import changes
from oddwell.results.runs import run_view
from oddwell.review.phenotypes import merge_phenotypes
from oddwell.screening import runs
from oddwell.training import versions
from oddwell.training.refit import request_refit
from oddwell.training.train import FitSettings, train
from tests.support.lab import ASSAY, NEW, TRAINED, decisions, drain, read_table, screen, write_table


def label(ledger, images, name):
    with ledger.write() as session:
        assay_id = find_assay(session, ASSAY).id
        said = {"assay_id": assay_id, "phenotype_id": ensure_phenotype(session, assay_id, name).id}
        said |= {"kind": "phenotype", "origin": "review", "action": name, "author": "tester"}
        for image in images.itertuples():
            session.add(
                Label(
                    image_id=image.image_id,
                    digest=session.get_one(Image, image.image_id).digest,
                    **said,
                )
            )


def refit(ledger):
    refit_id = request_refit(ledger, ASSAY, "tester")
    drain(ledger)
    with ledger.read() as session:
        return session.get_one(Refit, refit_id)


def active(ledger):
    with ledger.read() as session:
        return version_or_none(session, find_assay(session, ASSAY).active_version_id)


@pytest.fixture
def screened(ledger, pictures, tmp_path):
    """A run whose files are gone, so whatever follows can use only what is stored."""
    plate = shutil.copytree(pictures.plate, tmp_path / "plate1")
    run = screen(ledger, plate)
    shutil.rmtree(plate)
    images = decisions(ledger, run)
    return run, images, images[images.well.str.startswith("D")]


def test_a_models_own_calls_are_no_labels(ledger, screened):
    assert refit(ledger).outcome == "unchanged"
    assert active(ledger).number == 1


def test_a_new_phenotype_says_how_many_more_labels_it_needs(ledger, screened):
    label(ledger, screened[2][:5], NEW)
    outcome = refit(ledger)
    assert outcome.outcome == "unchanged" and "needs 3 more labels" in outcome.reason


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_named_phenotype_is_learnt_and_an_old_run_rescored(ledger, screened):
    run, before, new = screened
    label(ledger, new[:8], NEW)
    outcome = refit(ledger)
    assert outcome.outcome == "promoted", outcome.reason
    assert decisions(ledger, run).equals(before)

    runs.rescore(ledger, run)
    drain(ledger)
    after = decisions(ledger, run)
    assert after.trained_on.sum() == 8
    assert (after.phenotype[new.index[8:]] == NEW).sum() >= 2
    assert decisions(ledger, run, version=1).equals(before)
    moved = changes(run_view(ledger, run), run_view(ledger, run, 1).version_id)
    assert sum(images for _, now, images in moved if now == NEW) == (after.phenotype == NEW).sum()


def test_wrong_labels_wait_with_a_reason_and_only_once(ledger, screened):
    _, images, _ = screened
    label(ledger, images[images.well.str.startswith("A")], TRAINED[1])
    label(ledger, images[images.well.str.startswith("B")], TRAINED[0])
    outcome = refit(ledger)
    assert (outcome.outcome, active(ledger).number) == ("waiting", 1) and outcome.reason
    assert refit(ledger).outcome == "unchanged"
    with ledger.read() as session:
        assert len(list_versions(session, outcome.assay_id)) == 2
        trained = select(TrainingImage).where(TrainingImage.version_id == outcome.version_id)
        assert len(session.scalars(trained).all()) == 48 + 24


def test_pinning_promoting_and_rolling_back(ledger, screened, pictures):
    versions.set_pinned(ledger, ASSAY, True, "ada")
    label(ledger, screened[2], NEW)
    assert (refit(ledger).outcome, active(ledger).number) == ("waiting", 1)

    queued = submit(ledger, Request(pictures.plate, ASSAY, "tester", name="queued")).run
    versions.promote(ledger, ASSAY, 2, "ada")
    drain(ledger)
    assert run_view(ledger, queued).version.number == 1

    assert versions.roll_back(ledger, ASSAY, "ada") == active(ledger).number == 1
    with pytest.raises(ConflictError, match="no earlier version"):
        versions.roll_back(ledger, ASSAY, "ada")
    with ledger.read() as session:
        actions = [event.action for event in versions.history(session, active(ledger).assay_id)]
    assert actions == ["promote", "pin", "promote", "roll back"]


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_mended_image_is_no_error_to_an_earlier_version(ledger, pictures, tmp_path):
    plate, name = shutil.copytree(pictures.plate, tmp_path / "plate1"), "plate1_A01_s1.tif"
    (plate / name).write_bytes(b"no image")
    run = screen(ledger, plate)
    train(ledger, pictures.labels, ASSAY, "tester", FitSettings(false_reject=0.1))
    drain(ledger)
    runs.rescore(ledger, run)
    drain(ledger)
    shutil.copy(pictures.plate / name, plate)
    runs.retry_errors(ledger, run)
    drain(ledger)
    runs.rescore(ledger, run, 1)
    drain(ledger)
    assert "error" not in set(decisions(ledger, run).outcome)
    with ledger.read() as session:
        assert set(session.scalars(select(WellDecision.images))) == {2}


def test_a_phenotype_stays_known_when_merged_into_a_new_name(ledger, pictures, screened, tmp_path):
    rows = read_table(pictures.labels)
    for kept in (rows, rows[12:]):
        train(ledger, write_table(tmp_path / "labels.csv", kept), ASSAY, "tester")
        drain(ledger)
    label(ledger, screened[1][:1], "healthy")
    merge_phenotypes(ledger, ASSAY, TRAINED[0], "healthy")
    assert "is left out" not in refit(ledger).reason
