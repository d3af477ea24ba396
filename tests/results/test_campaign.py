"""Several runs of simulated plates, taken together."""

import re
import shutil

import pandas as pd
import pytest
from markupsafe import Markup
from sqlalchemy import event

from oddwell import Client
from oddwell.errors import InputError
from oddwell.intake.submit import Request, submit
from oddwell.ledger.database import Ledger
from oddwell.results import doses, looks
from oddwell.results.campaign import campaign_of
from oddwell.results.exclusions import notes_on
from oddwell.results.findings import by_potency, families_of
from oddwell.settings import Settings
from oddwell.training.train import FitSettings, train
from tests.support.api import api_of
from tests.support.lab import ASSAY, NEW, drain, oddwell, read_table, screen, write_table
from tests.support.plates import KNOWN, SOLVENT, USUAL, drawn, next_week, plate

MARKUP = "<script>alert(1)</script> $x$"
ASPIRIN = "CC(=O)Oc1ccccc1C(=O)O"


def columns(unit, factor=1):
    def of(compound, number):
        dose = f"{factor * 3**number} {'mg/L' if compound == 'known' else unit}"
        smiles = {"new": ASPIRIN, "known": "no molecule"}.get(compound, "")
        return {
            "dose": dose * (compound != "DMSO"),
            "SMILES": smiles,
            "MoA": "arrest" * (compound == "known"),
        }

    return of


@pytest.fixture(scope="module")
def home(anchored_home, tmp_path_factory):
    """`fluke` is active in the first week alone. The second spells things in its own way."""
    folder = tmp_path_factory.mktemp("campaign")
    ledger = Ledger(Settings(shutil.copytree(anchored_home, folder / "home")))
    first = USUAL | {"fluke": [drawn(NEW)] * 3, MARKUP: [drawn(NEW)] * 3}
    screen(ledger, **plate(folder / "week1", first, columns=columns("uM")))
    second = {"DMSO": USUAL["DMSO"], "NEW": USUAL["new"], "fluke": [drawn(SOLVENT)] * 3}
    screen(ledger, **plate(folder / "week2", second, next_week, 1, columns("nM", 1000)))
    ledger.engine.dispose()
    return ledger.settings.home


@pytest.fixture
def lab(home, tmp_path):
    ledger = Ledger(Settings(shutil.copytree(home, tmp_path / "home")))
    yield ledger
    ledger.engine.dispose()


def table_of(lab, *runs):
    return Client(lab.settings.home).campaign(ASSAY, runs).set_index("compound")


def test_more_runs_take_no_more_queries(lab):
    def queries(*runs):
        campaign, asked = campaign_of(lab, ASSAY, runs), []
        event.listen(lab.engine, "before_cursor_execute", lambda *_: asked.append(1))
        wells = doses.wells_of(campaign, campaign.series(["new"], with_looks=False))
        assert notes_on(campaign) == [] and [*wells.run.unique()] == [*runs]
        return len(asked)

    assert queries("week1") == queries("week1", "week2") > 0


def test_runs_are_pooled_whatever_their_spelling_and_a_retest_decides(lab):
    table = table_of(lab)
    assert table.loc["NEW", ["dose", "replicates"]].to_numpy().tolist() == [[3, 2], [9, 2], [27, 2]]
    first = table[~table.index.duplicated()]
    assert first.retest.dropna().drop("half").to_dict() == {
        MARKUP: "not retested",
        "fluke": "not confirmed",
        "known": "not retested",
        "NEW": "confirmed",
    }
    assert first.hit_rank.dropna().to_dict() == {"NEW": 1, MARKUP: 2}
    assert not first.active["fluke"] and table_of(lab, "week1").active["fluke"].all()
    assert set(table.run) == {"week1; week2"} and set(table.model_version) == {1}
    with pytest.raises(InputError, match="no screening run 'week3'"):
        table_of(lab, "week3")


def test_the_table_is_the_same_in_small_pages(lab, monkeypatch):
    whole = table_of(lab)
    for module in ("oddwell.results.campaign", doses.__name__):
        monkeypatch.setattr(f"{module}.NAMES_AT_ONCE", 2)
    pd.testing.assert_frame_equal(table_of(lab), whole)


def test_the_same_images_count_once(lab, home, tmp_path):
    before, week = table_of(lab).drop(columns="run"), home.with_name("week1")
    copy = shutil.copytree(week, tmp_path / "week1")
    screen(lab, copy, name="again", platemap=week.with_suffix(".csv"))
    for file in copy.glob("*_[BCD]0?_*"):
        file.unlink()
    screen(lab, copy, name="part", platemap=week.with_suffix(".csv"))
    submit(lab, Request(week, ASSAY, "tester", name="waiting"))
    after, columns = table_of(lab).rename(index={"new": "NEW"}), ["replicates", "retest", "active"]
    pd.testing.assert_frame_equal(
        after.loc[before.index.unique(), columns], before[columns], check_index_type=False
    )
    assert campaign_of(lab, ASSAY).left_out == [
        "Run 'week1' is left out: later runs hold the same plates.",
        "Run 'waiting' is left out: it has not finished (running).",
    ]


def test_mixed_versions_are_named_and_one_command_brings_them_level(lab, solvent_labels, tmp_path):
    train(lab, solvent_labels, ASSAY, "tester", FitSettings(false_reject=0.1))
    drain(lab)
    oddwell(lab.settings, "rescore", "week2")
    said = oddwell(lab.settings, "export", "--assay", ASSAY, "-o", tmp_path / "out.xlsx").stderr
    assert "week1 by version 1; week2 by version 2" in said and "rescore --assay" in said
    assert "different models" in pd.read_excel(tmp_path / "out.xlsx", "notes").note[0]
    assert "Rescored 1 run." in oddwell(lab.settings, "rescore", "--assay", ASSAY).stdout
    assert campaign_of(lab, ASSAY).mixed_versions is None


@pytest.mark.parametrize("most", [100, 3])
def test_every_active_has_a_hypothesis(lab, monkeypatch, most):
    monkeypatch.setattr(looks, "MOST_COMPARED", most)
    campaign = campaign_of(lab, ASSAY)
    series = {one.compound.casefold(): one for one in campaign.series(campaign.actives)}
    new, half = series["new"], series["half"]
    assert [match.name for match in new.look_alikes] == [MARKUP]
    assert (half.references[0].name, half.references[0].mode) == ("known", "arrest")
    assert series["known"].phenotypes[0].name == KNOWN
    assert series["known"].phenotypes[0].similarity > 0.9 > new.phenotypes[0].similarity
    unmatched = [one.compounds for one in families_of([*series.values()]) if not one.like]
    assert [sorted(map(str.casefold, names)) for names in unmatched] == [[MARKUP, "new"]]
    ranked = by_potency([*series.values()])
    assert [one.compound for one in ranked["mg/L"]] == ["known"] and len(ranked["µM"]) == 3


def test_the_workbook_has_a_row_a_compound_and_then_the_doses(lab, tmp_path):
    oddwell(
        lab.settings, "export", "--assay", ASSAY, "--level", "compound", "-o", tmp_path / "o.xlsx"
    )
    first, second = pd.read_excel(tmp_path / "o.xlsx", None).values()
    assert first.compound.is_unique and first.compound[:2].tolist() == ["NEW", MARKUP]
    assert set(first.compound) == set(second.compound) and len(second) == len(table_of(lab))
    assert first.loc[0, ["replicates", "smiles"]].tolist() == [6, ASPIRIN]


def test_the_report_is_one_file_in_which_names_stay_text(lab, tmp_path, page):
    oddwell(lab.settings, "report", "--assay", ASSAY, "--output", tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text()
    assert "<script" not in html and not re.search(r'(src|href)="(?!data:)', html)
    page.goto((tmp_path / "report.html").as_uri())
    assert "4 are active, and 2 look like nothing known" in page.locator(".answer").inner_text()
    assert page.locator("h3").all_inner_texts()[:2] == ["Hit 1 · NEW", f"Hit 2 · {MARKUP}"]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.get_by_alt_text("The structure of").count() == 1
    assert page.locator(".card").first.locator(".strip img").count() == 4
    words = Markup(html).striptags()
    assert "Doses by mass" in words and "week1: active (3 wells); week2: not active" in words


def test_a_run_with_no_wells_and_one_with_no_map_get_reports(lab, home, tmp_path):
    files = sorted(home.with_name("week1").glob("*_[AE]0[1-3]_*"))
    rows = [{"file": file, "compound": file.name[6]} for file in files]
    for at, row in enumerate(rows):
        row["file"] = shutil.copy(row["file"], tmp_path / f"{'x' * (at + 1)}.tif")
    screen(lab, write_table(tmp_path / "loose.csv", rows))
    screen(lab, home.with_name("week2"), name="bare")
    for run, words in {"loose": "Hit 1 · E", "bare": "there is no plate map"}.items():
        oddwell(lab.settings, "report", run, "-o", tmp_path / "report.html")
        assert words in Markup((tmp_path / "report.html").read_text()).striptags()
    assert len(read_table(tmp_path / "loose.csv")) == table_of(lab, "loose").replicates.sum()


def test_the_api_pages_the_campaign_and_takes_exclusions(lab):
    api = api_of(lab)
    url, rows, query = f"/assays/{ASSAY}/compounds", [], {"limit": 2}
    while query:
        page = api.get(url, params=query).raise_for_status().json()
        rows += page["rows"]
        query = page["next_cursor"] and {"limit": 2, "cursor": page["next_cursor"]}
    assert rows == api.get(url).json()["rows"] and page["runs"] == {"week1": 1, "week2": 1}
    [new] = (row for row in rows if row["hit_rank"] == 1)
    assert [run["active"] for run in new["runs"]] == [True, True]

    body = {"plate": "week2", "reason": "dropped", "author": "Ada"}
    assert api.post("/runs/week2/exclusions", json=body).json()["rows"][0]["author"] == "Ada"
    assert "confirmed" not in {row["retest"] for row in api.get(url).json()["rows"]}
    assert "dropped" in api.get(f"/assays/{ASSAY}/report").text
    assert api.post(f"/assays/{ASSAY}/rescore").json() == {"runs": []}
    assert api.get(url, params={"run": "absent"}).status_code == 400
    assert api.get("/assays/absent/compounds").status_code == 404
