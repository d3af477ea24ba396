"""From a plate to a newly named phenotype, in Chromium, with real workers."""

import re
from contextlib import suppress

from playwright.sync_api import TimeoutError as PlaywrightTimeoutError
from playwright.sync_api import expect

from oddwell.jobs.local import local_workers
from oddwell.jobs.supervisor import Supervisor
from oddwell.results.status import run_status
from oddwell.simulation.demo import PARTLY, write_demo
from oddwell.training.train import train
from tests.support.browser import settle
from tests.support.lab import decisions
from tests.support.servers import eventually

NAME, RUN, LABELLED = "corkscrews", "first screen", 12


def go_to(page, name):
    settle(page)
    page.get_by_test_id("stSidebarNav").get_by_role("link", name=name).click()
    expect(page.get_by_role("heading", name=name, exact=True)).to_be_visible()
    settle(page)


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")
    settle(page)


def pick(page, label, option):
    """A list closes if the page is drawn again while it is open, as after an upload."""

    def is_picked():
        settle(page)
        page.get_by_role("combobox", name=label).fill("")
        page.get_by_role("combobox", name=label).fill(option)
        with suppress(PlaywrightTimeoutError):
            page.get_by_role("option", name=option, exact=True).click(timeout=5000)
            return True
        return False

    eventually(is_picked)


def test_a_new_phenotype_is_found_named_and_learnt(empty_ledger, dashboard, page):
    ledger = empty_ledger
    demo = write_demo(ledger.settings.demo_folder, small=True, weeks=1)
    [week] = demo.weeks
    training = train(ledger, demo.labels, "fungus", "tester")
    with Supervisor(ledger, local_workers(2)):
        page.goto(dashboard(ledger.settings))
        eventually(lambda: run_status(ledger, training).state == "finished", 600)
        settle(page)

        enter(page, "Your name", "Ada")
        page.get_by_text("Submit images").click()
        enter(page, "Run name", RUN)
        page.locator("input[type=file]").set_input_files(week.platemap)
        expect(page.get_by_label("Or the plate map's path")).to_be_disabled()
        pick(page, "Folder or table of images", str(week.plates))
        expect(page.get_by_text("the plate map covers 96 of 96 wells")).to_be_visible()
        page.get_by_role("button", name="Submit", exact=True).click()
        expect(page.get_by_text("Finished: 192 images. Submitted by Ada")).to_be_visible()

        page.get_by_role("link", name="See plates").click()
        page.get_by_role("button", name="A03 · novel · SIM-002 · 30 µM").click()
        expect(page.get_by_role("heading", name="Well A03")).to_be_visible()
        page.keyboard.press("ArrowDown")
        expect(page.get_by_role("heading", name="Well B03")).to_be_visible()
        settle(page)
        page.go_back()
        expect(page.get_by_role("img", name="simulated-plate-1_A03_s1.tif")).to_be_visible()
        settle(page)
        page.get_by_test_id("stMain").get_by_role("link", name="Review").first.click()
        expect(page.get_by_role("listbox", name="Images").get_by_role("option")).to_have_count(1)

        page.get_by_role("button", name="The queue").click()
        page.get_by_role("button", name="Open group 1").click()
        images = page.get_by_role("listbox", name="Images").get_by_role("option")
        images.nth(LABELLED - 1).wait_for()
        images.first.click()
        images.nth(LABELLED - 1).click(modifiers=["Shift"])
        page.keyboard.type(f"n{NAME}\n")
        expect(page.get_by_role("button", name="Undo")).to_be_enabled()

        go_to(page, "Models")
        page.get_by_role("button", name="Refit now").click()
        expect(page.get_by_role("heading", name="Version 2 is active")).to_be_visible()

        go_to(page, "Runs")
        page.get_by_role("button", name="Rescore").click()
        page.get_by_role("button", name="Rescore now").click()
        expect(page.get_by_role("row", name=re.compile(f"^novel {NAME}"))).to_be_visible()
        page.reload()
        expect(page.get_by_role("textbox", name="Your name")).to_have_value("Ada")

    table = decisions(ledger, RUN)
    truth = table.file.map(demo.truth)
    table["truth"], is_mixture = truth.str.removeprefix(PARTLY), truth.str.startswith(PARTLY)
    labelled, unlabelled = table[table.trained_on], table[~table.trained_on & ~is_mixture]
    (phenotype,) = set(labelled.truth)
    assert len(labelled) == LABELLED
    assert phenotype in demo.unseen
    is_new = unlabelled.truth == phenotype
    assert is_new.sum() >= 3
    assert (unlabelled.phenotype[is_new] == NAME).mean() >= 0.5
    assert (unlabelled.phenotype[~is_new] == NAME).mean() < 0.05
