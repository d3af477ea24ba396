"""The Models page, and the same buttons on the Review page."""

import pytest
from playwright.sync_api import expect

from oddwell.ledger.lookup import find_assay
from oddwell.results.assays import assay_view
from oddwell.results.fits import find_fit
from oddwell.results.runs import run_view
from oddwell.review.phenotypes import rename_phenotype
from oddwell.screening.runs import rescore
from oddwell.training import versions
from oddwell.training.refit import cancel_refits, request_refit
from oddwell.training.schedule import set_schedule
from oddwell.training.train import FitSettings, train
from tests.support.browser import press, settle, words
from tests.support.lab import ASSAY, TRAINED, drain, screen

LONG_NAMES = (
    "Hyperbranched mycelium with subapical swellings",
    "Multinucleate ungerminated macroconidia",
    "Appressorium-like melanised terminations",
)
BROKEN_WORDS = """tables => tables.flatMap(table => {
  const texts = document.createTreeWalker(table, NodeFilter.SHOW_TEXT), broken = [];
  while (texts.nextNode()) {
    for (const word of texts.currentNode.data.matchAll(/\\w+/g)) {
      const range = new Range();
      range.setStart(texts.currentNode, word.index);
      range.setEnd(texts.currentNode, word.index + word[0].length);
      if (range.getClientRects().length > 1) broken.push(word[0]);
    }
  }
  return table.scrollWidth > table.clientWidth ? [...broken, "(too wide)"] : broken;
})"""


def add_version(ledger, pictures, false_reject):
    train(ledger, pictures.labels, ASSAY, "tester", FitSettings(false_reject=false_reject))
    drain(ledger)


def actions(ledger):
    with ledger.read() as session:
        return [event.action for event in versions.history(session, find_assay(session, ASSAY).id)]


def schedule(ledger):
    assay = assay_view(ledger, ASSAY)
    return assay.schedule, assay.timezone


def test_versions_are_compared_pinned_rolled_back_and_promoted(ledger, pictures, view):
    add_version(ledger, pictures, 0.2)
    app = view(ledger.settings, "models")
    assert all(f"False rejects set at {rate}" in words(app) for rate in ("5%", "20%"))
    said = words(press(app, "Roll back to version 1"))
    assert "Version 1 is active" in said and "2 rolled back" in said
    assert not [button for button in app.button if button.label.startswith("Roll back")]
    assert "active, pinned" in words(press(app, "Pin"))
    press(press(app, "Promote"), "Unpin")
    assert actions(ledger) == ["promote", "promote", "roll back", "pin", "promote", "unpin"]


def test_a_held_back_version_stays_in_sight_until_it_is_used(ledger, pictures, corner, view):
    run = screen(ledger, corner)
    versions.set_pinned(ledger, ASSAY, True, "ada")
    add_version(ledger, pictures, 0.2)
    request_refit(ledger, ASSAY, "ada")
    drain(ledger)
    models, review = (view(ledger.settings, path) for path in ("models", "review"))
    for app in (models, review):
        assert "Use version 2 anyway" in [button.label for button in app.button]
        assert "Version 2 is held back. The assay is pinned" in words(app)
    assert "held back" not in words(press(models, "Unpin and use version 2"))
    assert "anyway” did nothing" in words(press(review, "Use version 2 anyway"))

    versions.roll_back(ledger, ASSAY, "bob")
    assert "run” did nothing" in words(press(review, "Rescore 1 run"))
    assert run_view(ledger, run).state == "finished"
    versions.promote(ledger, ASSAY, 2, "bob")
    review.run()
    rescore(ledger, run, 1)
    assert "run” did nothing" in words(press(review, "Rescore 1 run"))


@pytest.mark.parametrize(
    ("when", "said", "saved"),
    [
        ("at night", "is not a schedule", ("02:00", "UTC")),
        ("3:30", "03:30, Asia/Tokyo", ("03:30", "Asia/Tokyo")),
    ],
)
def test_the_schedule_is_set_in_a_time_zone(ledger, view, when, said, saved):
    app = view(ledger.settings, "models")
    app.main.text_input[0].set_value(when)
    app.main.selectbox[0].set_value("Asia/Tokyo")
    assert said in words(press(app, "Save"))
    assert schedule(ledger) == saved


def test_each_click_acts_once_and_on_what_was_shown(ledger, pictures, dashboard, page):
    def button(name):
        return page.get_by_role("button", name=name).filter(visible=True)

    def click(name, then):
        settle(page)
        button(name).click()
        expect(page.get_by_text(then).first).to_be_visible()

    for rate in (0.1, 0.2):
        add_version(ledger, pictures, rate)
    for old, new in zip(TRAINED, LONG_NAMES, strict=True):
        rename_phenotype(ledger, ASSAY, old, new)
    page.set_viewport_size({"width": 1280, "height": 900})
    page.goto(f"{dashboard(ledger.settings)}/models")
    expect(page.locator(".models .list")).to_have_count(3)
    settle(page)
    assert page.locator(".models .list").evaluate_all(BROKEN_WORDS) == []

    button("Roll back to version 2").dblclick()
    expect(button("Roll back to version 1")).to_be_visible()
    click("Pin", then="Unpin")
    settle(page)
    # The second half of a double click, so slow that the page was redrawn before it.
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.get_by_label("When", exact=True).fill("04:00")
    set_schedule(ledger, ASSAY, "05:00")
    click("Save", then="“Save” did nothing")
    settle(page)
    expect(page.get_by_label("When", exact=True)).to_have_value("05:00")
    assert actions(ledger)[3:] == ["roll back", "pin"]
    page.get_by_label("When", exact=True).fill("04:00")
    click("Save", then="is saved: 04:00, UTC")
    assert schedule(ledger) == ("04:00", "UTC")

    versions.promote(ledger, ASSAY, 3, "bob")
    click("Roll back to version 1", then="“Roll back to version 1” did nothing")
    expect(button("Roll back to version 2")).to_be_visible()
    versions.roll_back(ledger, ASSAY, "bob")
    click("Unpin", then="“Unpin” did nothing")
    expect(button("Roll back to version 1")).to_be_visible()
    versions.set_pinned(ledger, ASSAY, False, "bob")
    click("Promote", then="“Promote” did nothing")
    assert actions(ledger)[5:] == ["promote", "roll back", "unpin"]

    refit_id = request_refit(ledger, ASSAY, "bob")
    click("Refit now", then="“Refit now” did nothing")
    expect(button("Refit now")).to_be_disabled()
    click("Cancel the refit", then="Cancelled 1 refit.")
    expect(button("Refit now")).to_be_enabled()
    expect(button("Cancel the refit")).to_have_count(0)
    fit = find_fit(ledger, refit_id)
    assert (fit.outcome, fit.reason) == ("cancelled", "Cancelled by dashboard.")
    settle(page)
    button("Refit now").dblclick()
    expect(button("Cancel the refit")).to_be_visible()
    assert cancel_refits(ledger, ASSAY, "bob") == 1
