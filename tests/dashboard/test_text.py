"""People's text stays text, and each phenotype keeps its colour."""

import csv
import re
import shutil

import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from oddwell.ledger.labels import ensure_phenotype
from oddwell.ledger.lookup import find_assay
from oddwell.results.assays import assay_view
from oddwell.review.exclusions import Target, exclude
from oddwell.review.phenotypes import merge_phenotypes, rename_phenotype
from oddwell_dashboard.colours import OUTCOMES, PHENOTYPES, call_colours
from oddwell_dashboard.text import WORD_JOINER, plain
from tests.support.browser import settle
from tests.support.lab import ASSAY, TRAINED, drain, read_table, screen, write_table

HOSTILE = (
    "=1+1 \"'><img src=x> ![i](y) [l](z) **b** :red[c] :smile: :material/home: $x$ `k` "
    "www.lab.test a@lab.test http://lab.test -> -- >= {0} &amp;"
)
FILE = "=<img src=x> ![i](y) **b**.tif"
MARKUP = 'img[src="x"], img[src="y"], a[href="z"], a[href*="lab.test"]:not([href*="?"]), .katex'


@given(st.text())
def test_plain_text_leaves_no_punctuation_for_markdown(text):
    escaped = plain(text)
    assert not re.search(r"[!-/:-@\[-`{-~\n]", re.sub(r"\\.", "", escaped))
    shown = re.sub(r"\\(.)", r"\1", escaped)
    assert shown.replace(WORD_JOINER, "") == " ".join(text.split()).replace(WORD_JOINER, "")


def test_hostile_names_show_as_typed_on_every_page(ledger, pictures, dashboard, page, tmp_path):
    kinds = ("run", "plate", "compound", "phenotype", "strain", "author", "reason")
    names = {what: f"{HOSTILE} {what}" for what in kinds}
    rename_phenotype(ledger, ASSAY, TRAINED[0], names["phenotype"])
    rows = read_table(pictures.labels)[:6]
    rows[0]["file"] = shutil.copy(pictures.plate / "plate1_D01_s1.tif", tmp_path / FILE)
    named = [
        {key: row[key] for key in ("file", "well", "site")}
        | {"plate": names["plate"], "compound": names["compound"]}
        for row in rows
    ]
    platemap = [
        {"well": well, "compound": names["compound"], "strain": names["strain"]}
        for well in ("A01", "A02", "A03")
    ]
    request = {"name": names["run"], "platemap": write_table(tmp_path / "map.csv", platemap)}
    run = screen(ledger, write_table(tmp_path / "images.csv", named), **request)
    exclude(ledger, run, Target(wells=["A02"]), names["author"], names["reason"])
    drain(ledger)
    url, requests = dashboard(ledger.settings), []
    page.on("request", lambda request: requests.append(request.url))

    for address, shown in {
        "runs": (names["run"], names["phenotype"]),
        "plates?well=A01": (names["compound"], names["phenotype"], FILE),
        "plates?well=A02": (names["strain"], names["author"], names["reason"]),
        "phenotypes?by=compound": (names["strain"], names["plate"]),
        "compounds?view=controls": (names["plate"], names["run"], names["author"], names["reason"]),
        "phenotypes?by=plate": (names["plate"], names["phenotype"]),
        "models": (names["phenotype"],),
        "compounds?show=all": (names["compound"], names["strain"], names["plate"]),
    }.items():
        page.goto(f"{url}/{address}")
        for name in shown:
            expect(page.get_by_test_id("stMain")).to_contain_text(name)
        settle(page)
        assert page.locator(MARKUP).count() == 0
    heading = page.get_by_role("heading", level=3).inner_text()
    assert heading.replace(WORD_JOINER, "") == names["compound"]
    assert all(request.startswith((url, "data:", "blob:")) for request in requests)

    page.get_by_role("button", name="Download").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    assert re.fullmatch(r"[\w-]+\.csv", download.value.suggested_filename)
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        assert {row["compound"] for row in csv.DictReader(file)} == {f"'{names['compound']}"}


def test_a_phenotype_keeps_its_colour_when_others_come_and_go(ledger):
    def colours():
        return call_colours(assay_view(ledger, ASSAY))

    before = colours()
    with ledger.write() as session:
        ensure_phenotype(session, find_assay(session, ASSAY).id, "a first in the alphabet")
    merge_phenotypes(ledger, ASSAY, TRAINED[0], TRAINED[1])
    rename_phenotype(ledger, ASSAY, TRAINED[2], "renamed")
    after = colours()
    assert (after[TRAINED[1]], after["renamed"]) == (before[TRAINED[1]], before[TRAINED[2]])
    assert len(set(after.values())) == len(after) == len(before)


def test_the_colours_stay_apart_for_colour_blind_eyes():
    """By the matrices of Machado, Oliveira and Fernandes (2009), and distances in CIELAB."""
    eyes = np.array(
        [
            np.eye(3),
            [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
            [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
            [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
        ]
    )
    outcomes = [colour for outcome, colour in OUTCOMES.items() if outcome != "unscored"]
    rgb = np.array([list(bytes.fromhex(colour[1:])) for colour in (*outcomes, *PHENOTYPES)]) / 255
    linear = np.where(rgb < 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    seen = np.clip(linear @ eyes.transpose(0, 2, 1), 0, 1).astype(np.float32)
    lab = cv2.cvtColor(seen, cv2.COLOR_LRGB2Lab)
    distances = np.linalg.norm(lab[:, :, None] - lab[:, None], axis=-1).min(0)
    assert distances[np.triu_indices(len(rgb), 1)].min() > 10
