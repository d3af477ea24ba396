import pytest
from playwright.sync_api import expect

from oddwell.intake.assays import Imaging
from oddwell.review.regroup import regroup
from oddwell.training.versions import set_pinned
from tests.support.browser import settle
from tests.support.lab import ASSAY, NEW, TRAINED, drain, draw_plate, screen
from tests.support.review import Screened
from tests.support.servers import eventually

HOSTILE = "<img src=x> **b** [l](y) :red[c]"


def html(app):
    return "".join(element.proto.body for element in app.get("html"))


def press(app, label):
    next(button for button in app.button if button.label == label).click()
    assert not app.run().exception


def test_reviewing_in_a_browser(screened, dashboard, page, tmp_path):
    ledger, members = screened.ledger, screened.groups()[0]
    url = dashboard(ledger.settings)
    page.goto(f"{url}/review")
    page.get_by_role("button", name="Open group 1").click()
    images = page.get_by_role("listbox", name="Images").get_by_role("option")
    expect(images).to_have_count(len(members))

    images.nth(0).click()
    images.nth(1).click(modifiers=["Shift"])
    page.keyboard.type("xuu")  # faster than the server answers
    expected = ["artefact", "artefact", "unsure", "unsure", None]
    eventually(lambda: screened.labels(members[:5]) == expected)
    expect(page.get_by_role("button", name="Undo")).to_be_enabled()
    page.keyboard.press("z")
    expect(images).to_have_count(len(members) - 3)
    assert screened.labels(members[:4]) == [*expected[:3], None]

    # The group grows, and a colleague labels one of it, behind this reviewer's back.
    settle(page)
    draw_plate(tmp_path / "later", [NEW], columns=2, seed=5)
    screen(ledger, tmp_path / "later")
    unseen = [image for image in screened.groups()[0] if image not in members]
    screened.label(members[-1:], "artefact", author="Ben")
    page.get_by_role("button", name=f"the whole group ({len(members) - 3})").click()
    page.keyboard.type(f"n{HOSTILE}\n")
    expect(page.get_by_text("Left as Ben labelled them")).to_be_visible()
    expect(page.get_by_text("Teach the model")).to_be_visible()
    assert screened.labels(members[3:]) == [*[HOSTILE] * (len(members) - 4), "artefact"]
    assert set(screened.labels(unseen)) == {None}

    page.goto(f"{url}/review?assay={ASSAY}&image={screened.row('A')[0]}")
    page.get_by_role("button", name=HOSTILE).click()
    expect(page.get_by_text(f"Labelled {HOSTILE}", exact=True)).to_be_visible()
    assert page.locator('img[src="x"], a[href="y"]').count() == 0


def test_every_view_and_link(screened, view):
    settings, members = screened.ledger.settings, screened.groups()[0]
    assert "From newcide" in html(view(settings, "review", run=screened.run))
    assert "It is closest to" in html(view(settings, "review", list="novel"))
    assert "by tester" in html(view(settings, "review", list="labelled"))
    assert "Group 1" in html(view(settings, "review", group=str(members[-1])))
    for image in ("999", "abc", "9" * 30, "-1"):
        assert "has no image" in view(settings, "review", image=image).error[0].value

    screened.label(screened.waiting(), "curly")
    regroup(screened.ledger, ASSAY)
    assert "needs a worker" in view(settings, "review").warning[0].value
    drain(screened.ledger)
    app = view(settings, "review", group=str(members[0]))
    assert "No image of that group" in app.info[0].value
    assert "Labelled curly" in html(app)


def test_renaming_refitting_and_rescoring(screened, view):
    def rename(name):
        next(box for box in app.selectbox if box.label == "Rename").select("curly")
        app.main.text_input[0].input(name)
        press(app, "Rename")

    screened.label(screened.row("D")[:5], "curly")
    app = view(screened.ledger.settings, "review", list="phenotypes")
    assert "5 labels, needs 3 more" in html(app)
    rename(TRAINED[0])
    assert "Merge the two" in app.error[0].value
    rename("coiled")
    assert "5 images labelled coiled" in html(app)

    screened.label(screened.row("D")[5:], "coiled")
    set_pinned(screened.ledger, ASSAY, True, "ada")
    press(app, "Refit now")
    drain(screened.ledger)
    press(app.run(), "Use version 2 anyway")
    press(app, "Rescore 1 run")
    drain(screened.ledger)
    app = view(screened.ledger.settings, "review", image=str(screened.row("D")[0]))
    assert "Called coiled" in html(app)


def test_an_assay_without_a_model_is_led_to_its_first(screened, pictures, view):
    ledger = screened.ledger
    new = Screened(ledger, screen(ledger, pictures.plate, assay="new", new_assay=Imaging()), "new")
    app = view(ledger.settings, "review", assay="new")
    assert app.button("review-refit").disabled
    press(app, "Open group 1")
    assert "No model has decided" in html(app)
    new.label(new.row("A"), "healthy")
    press(app, "All groups")
    press(app, "Train the first model")
    assert "Fitting a new version" in app.warning[0].value


@pytest.mark.parametrize("shown", ["groups", "novel", "ambiguous"])
def test_an_empty_queue_says_what_comes_next(ledger, view, shown):
    [message] = view(ledger.settings, "review", list=shown).info
    assert "Submit a plate" in message.value or "when a run finishes" in message.value
