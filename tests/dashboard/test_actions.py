"""What the buttons do."""

import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from oddwell.intake.submit import Request, submit
from oddwell.ledger.lookup import find_assay
from oddwell.results.decisions import Results
from oddwell.results.fits import find_fit
from oddwell.results.runs import list_runs, run_view
from oddwell.results.status import run_status
from oddwell.review.labelling import label_images
from oddwell.screening import runs
from oddwell.training.refit import request_refit
from oddwell.training.train import FitSettings, train
from oddwell.training.versions import history
from tests.support.browser import press, settle, words
from tests.support.lab import ASSAY, decisions, drain, read_table, screen, write_table


def field(app, label):
    (found,) = (one for one in (*app.text_input, *app.selectbox) if one.label == label)
    return found


def fill_in(app, images, platemap=""):
    """The test runner can neither open an expander nor type into a select box."""
    app.session_state["submission-0"] = True
    app.session_state["submission-0-images"] = str(images)
    app.session_state["submission-0-map-path"] = str(platemap)
    assert not app.run().exception
    return app


def test_a_lab_without_labels_gets_to_its_first_model(empty_ledger, pictures, view):
    settings = replace(empty_ledger.settings, image_roots=(pictures.plate.parent,))
    app = fill_in(view(settings, "runs"), pictures.plate, f'"{pictures.platemap}"')
    assert "48 images found" in words(app)
    field(app, "Name of the new assay").set_value("fresh")
    field(app, "Your name").set_value("Ada").run()
    assert "Submitted by Ada" in words(press(app, "Submit"))
    drain(empty_ledger)

    table = decisions(empty_ledger, "plate1")
    for compound in ("DMSO", "007"):
        images = table.image_id[table.compound == compound].tolist()
        label_images(empty_ledger, "fresh", images, "Ada", "phenotype", f"like {compound}")
    models = press(view(settings, "models"), "Train the first model")
    assert "Last fit queued" in words(models)
    drain(empty_ledger)
    assert "Version 1 is active" in words(models.run())

    press(app.run(), "Rescore now")
    drain(empty_ledger)
    assert "like 007" in set(decisions(empty_ledger, "plate1").phenotype)


def test_the_runs_page_shows_what_a_rescore_changed(ledger, pictures, view):
    run = screen(ledger, pictures.plate)
    train(ledger, pictures.labels, ASSAY, "tester", FitSettings(false_reject=0.5))
    drain(ledger)
    runs.rescore(ledger, run)
    drain(ledger)
    page = view(ledger.settings, "runs", run=run)
    assert not page.exception and "images another call" in words(page)


@pytest.mark.parametrize("route", ["direct", "dots", "link", "table", "plate map"])
def test_paths_outside_the_image_folders_are_refused(ledger, pictures, view, tmp_path, route):
    root, outside = tmp_path / "images", shutil.copytree(pictures.plate, tmp_path / "outside")
    inside = shutil.copytree(pictures.plate, root / "inside")
    (root / "link").symlink_to(outside)
    table = write_table(root / "table.csv", [{"file": str(next(outside.iterdir()))}])
    paths = {"direct": outside, "dots": root / "../outside", "link": root / "link", "table": table}
    app = view(replace(ledger.settings, image_roots=(root,)), "runs")
    fill_in(app, paths.get(route, inside), pictures.platemap if route == "plate map" else "")
    assert "outside the image folders" in words(app)
    assert "Submit" not in [button.label for button in app.button]
    assert [run.purpose for run in list_runs(ledger)] == ["training"]


def test_cancel_resume_and_retry(ledger, pictures, corner, view):
    damaged = corner / "plate1_B02_s1.tif"
    damaged.write_bytes(b"no picture")
    run = submit(ledger, Request(corner, ASSAY, "tester")).run
    app = press(view(ledger.settings, "runs"), "Cancel")
    assert run_status(ledger, run).state == "cancelled"
    press(app, "Resume")
    drain(ledger)

    app.session_state[f"errors-{run_view(ledger, run).id}"] = True
    assert f"{damaged} {decisions(ledger, run).reason[damaged.name]}" in words(app.run())
    shutil.copy(pictures.plate / damaged.name, damaged)
    assert "1 image will be read again" in words(press(app, "Retry errors"))
    drain(ledger)
    assert "error" not in run_status(ledger, run).outcomes


def test_a_plate_map_is_attached_afterwards_from_the_image_folders_only(
    ledger, pictures, corner, view
):
    run = screen(ledger, corner)
    for roots in ((), (pictures.platemap.parent,)):
        app = view(replace(ledger.settings, image_roots=roots), "runs")
        field(app, "Or the plate map's path").set_value(str(pictures.platemap)).run()
        assert ("outside the image folders" in words(app)) == (not roots)
        assert ("Attach" in [button.label for button in app.button]) == bool(roots)
    assert decisions(ledger, run).compound.isna().all()
    assert "is attached" in words(press(app, "Attach"))
    assert decisions(ledger, run).compound.notna().all()


def test_conditions_are_shown_and_chosen_at_submission_and_afterwards(
    ledger, pictures, corner, view, tmp_path
):
    rows = [
        row | {"strain": "mutant" if row["well"] == "D02" else "wild", "lot": "7"}
        for row in read_table(pictures.platemap)
    ]
    platemap = write_table(tmp_path / "strains.csv", rows)
    app = view(replace(ledger.settings, image_roots=(tmp_path,)), "runs")
    fill_in(app, corner, platemap)

    def conditions():
        drain(ledger)
        return {*Results(run_view(ledger, "plate1")).wells().conditions}

    assert (app.multiselect[0].value, app.multiselect[0].options) == (["strain"], ["lot", "strain"])
    assert "strain: wild, mutant." in words(app)
    assert "No solvent well has strain 'mutant'" in words(app)
    app.multiselect[0].set_value([])
    assert "No solvent well has" not in words(fill_in(app, corner, platemap))
    app.session_state["submission-0"] = True
    press(app, "Submit")
    assert conditions() == {""}

    field(app.run(), "Or the plate map's path").set_value(str(platemap)).run()
    assert app.multiselect[0].value == []  # the run's own choice stands
    app.multiselect[0].set_value(["lot"]).run()
    press(app, "Attach")
    assert conditions() == {'{"lot": "7"}'}


def test_versions_are_compared_pinned_rolled_back_and_promoted(ledger, pictures, view):
    train(ledger, pictures.labels, ASSAY, "tester", FitSettings(false_reject=0.2))
    drain(ledger)
    app = view(ledger.settings, "models")
    assert all(f"False rejects set at {rate}" in words(app) for rate in ("5%", "20%"))
    assert "Version 1 is active" in words(press(app, "Roll back"))
    assert "no earlier version" in words(press(app, "Roll back"))
    assert "active, pinned" in words(press(app, "Pin"))
    press(press(app, "Promote"), "Unpin")
    with ledger.read() as session:
        actions = [event.action for event in history(session, find_assay(session, ASSAY).id)]
    assert actions == ["promote", "promote", "roll back", "pin", "promote", "unpin"]


def test_a_waiting_refit_is_cancelled_in_a_browser(ledger, dashboard, page):
    refit_id = request_refit(ledger, ASSAY, "tester")
    page.goto(f"{dashboard(ledger.settings)}/models")
    refit, cancel = (page.get_by_role("button", name=n) for n in ("Refit now", "Cancel the refit"))
    expect(refit).to_be_disabled()
    settle(page)
    cancel.click()
    expect(page.get_by_text("Cancelled 1 refit.")).to_be_visible()
    expect(refit).to_be_enabled()
    expect(cancel).to_have_count(0)
    drain(ledger)
    fit = find_fit(ledger, refit_id)
    assert (fit.outcome, fit.reason) == ("cancelled", "Cancelled by dashboard.")


def test_the_schedule_is_set_in_a_time_zone(ledger, view):
    app = view(ledger.settings, "models")
    field(app, "When").set_value("at night")
    assert "is not a schedule" in words(press(app, "Save"))
    field(app, "When").set_value("3:30")
    field(app, "Time zone").set_value("Asia/Tokyo")
    assert "03:30, Asia/Tokyo" in words(press(app, "Save"))
