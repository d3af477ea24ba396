"""Setting images, wells and plates aside on the Plates page, and what the other pages then say."""

import pytest
from playwright.sync_api import expect

from oddwell.intake.assays import Imaging
from oddwell.results.exclusions import exclusions_of
from oddwell.results.runs import run_view
from oddwell.review.exclusions import Target, accept, exclude
from oddwell.review.labelling import label_images
from tests.support.browser import drawn_wells, fact, press, settle, words
from tests.support.lab import ASSAY, decisions, drain, read_table, screen, write_table


@pytest.fixture
def spoilt(pictures, tmp_path):
    """A map that takes half the solvent wells for positive controls, which then fail."""
    rows = [
        row | {"compound": "lost", "role": "poscon"} if "A04" <= row["well"] < "B" else row
        for row in read_table(pictures.platemap)
    ]
    return write_table(tmp_path / "spoilt.csv", rows)


def give_reason(app, action, reason):
    """Fill in the form of the popover that is called `action`, and give its button."""
    (field,) = (one for one in app.text_input if str(one.key).startswith(f"reason-{action}"))
    field.set_value(reason)
    return app.button(field.key.replace("reason", "submit", 1))


def test_a_well_and_an_image_are_excluded_and_taken_back(ledger, pictures, dashboard, page):
    run = run_view(ledger, screen(ledger, pictures.plate, platemap=pictures.platemap))
    page.goto(f"{dashboard(ledger.settings)}/plates?well=D03")
    main = page.get_by_test_id("stMain")

    def set_aside(noun, reason):
        settle(page)
        page.get_by_role("button", name=f"Exclude {noun}").first.click()
        page.get_by_role("textbox", name="Reason").fill(reason)
        page.get_by_role("button", name="Exclude", exact=True).click()
        expect(main).to_contain_text(f"Excluded by Ada: {reason}")
        settle(page)

    page.get_by_role("textbox", name="Your name").fill("Ada")
    page.keyboard.press("Enter")
    expect(fact(page, "Growth")).to_contain_text("% of the solvent wells' coverage")
    set_aside("well", "a **hair**")
    expect(page.get_by_role("button", name="D03 · excluded")).to_be_visible()
    expect(fact(page, "Activity")).to_have_count(0)
    page.get_by_role("button", name="Take back").click()
    expect(page.get_by_role("button", name="D03 · novel")).to_be_visible()
    expect(fact(page, "Activity")).to_be_visible()

    set_aside("image", "a bubble")
    expect(fact(page, "Call")).to_contain_text("from 1 image, with 1 left out")
    assert [one.file[-10:] for one in exclusions_of(run)] == ["D03_s1.tif"]
    page.get_by_role("button", name="Take back").click()
    expect(fact(page, "Call")).to_contain_text("from 2 images")
    assert not exclusions_of(run)


@pytest.mark.parametrize("has_model", [True, False])
def test_a_failed_plate_counts_only_while_it_is_accepted(ledger, pictures, spoilt, view, has_model):
    assay = ASSAY if has_model else "new"
    screen(ledger, pictures.plate, platemap=spoilt, assay=assay, new_assay=Imaging())

    def said(page, **query):
        return words(view(ledger.settings, page, assay=assay, **query))

    app = view(ledger.settings, "plates", assay=assay)
    assert "does not count**, because its controls failed" in words(app)
    assert "Left out: 1 plate whose controls failed" in said("compounds")
    assert "Activity cannot be judged" in said("compounds")
    assert ("newcide 0 + 12 left out" in said("phenotypes", by="compound")) == has_model
    assert "plate1 does not count" in said("phenotypes", by="plate")

    assert "Give a reason" in words(give_reason(app, "Accept plate", " ").click().run())
    give_reason(app, "Accept plate", "a wrong map").click().run()
    assert "Accepted by dashboard: a wrong map" in words(app)
    assert "does not count" not in words(app)
    assert "Left out" not in said("compounds")
    assert "Accepted plate plate1 dashboard a wrong map" in said("compounds", view="controls")
    assert "does not count" in words(press(app, "Take back"))


def test_an_excluded_plate_says_that_it_does_not_count(ledger, pictures, corner, view):
    screen(ledger, corner, platemap=pictures.platemap)
    app = give_reason(view(ledger.settings, "plates"), "Exclude plate", "dropped").click().run()
    assert "does not count**, because it is excluded" in words(app)
    assert "excluded" in drawn_wells(app)[0]["D02"][0]
    assert "by exclusion, plate plate1" in words(view(ledger.settings, "compounds"))
    assert "does not count" not in words(press(app, "Take back"))


def test_a_click_acts_on_what_was_shown(ledger, pictures, corner, view):
    run = run_view(ledger, screen(ledger, corner, platemap=pictures.platemap))
    app = view(ledger.settings, "plates", well="B02")
    button = give_reason(app, "Exclude well", "dust")
    app.query_params["well"] = "C02"
    button.click().run()
    assert [one.well for one in exclusions_of(run)] == ["B02"]

    exclude(ledger, run.name, Target("plate1"), "Ada", "dropped")
    app.run()
    accept(ledger, run.name, "plate1", "Ben", "it was another")
    assert "nothing was taken back" in words(press(app, "Take back"))
    assert exclusions_of(run)[-1].author == "Ben"


def test_an_artefact_is_shown_as_left_out(ledger, pictures, corner, view):
    table = decisions(ledger, screen(ledger, corner, platemap=pictures.platemap))
    label_images(ledger, ASSAY, table.image_id[table.well == "D02"].tolist(), "Ada", "artefact")
    drain(ledger)
    assert "Left out Labelled Artefact" in words(view(ledger.settings, "plates", well="D02"))
    said = words(view(ledger.settings, "phenotypes", by="compound"))
    assert "Left out: 2 images labelled Artefact." in said
    assert "newcide 0 + 2 left out" in said
