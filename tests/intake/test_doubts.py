"""No door takes a doubtful reading until it is confirmed, or mended with a pattern."""

import shlex
import shutil
from dataclasses import replace

import pytest
import tifffile
from typer.testing import CliRunner

from oddwell import Client
from oddwell.cli import app
from oddwell.errors import DoubtError
from oddwell.intake.platemaps import attach_platemap
from oddwell.intake.submit import Request, submit
from oddwell.results.assays import assay_names
from oddwell.results.runs import list_runs, run_view
from oddwell.training.train import train
from tests.support.api import api_of
from tests.support.doubts import doubtful_map, time_lapse
from tests.support.lab import ASSAY, decisions, write_table


@pytest.fixture
def lapse(pictures, tmp_path):
    return time_lapse(pictures, tmp_path / "lapse")


def shape(ledger, run):
    table = decisions(ledger, run)
    return table.plate.nunique(), table.timepoint.nunique()


def test_the_command_line_stores_nothing_and_offers_a_pattern_that_works(ledger, lapse):
    def command(*more):
        arguments = ["submit", str(lapse), "--assay", "new", "--new-assay", *more]
        return CliRunner().invoke(app, arguments, env=ledger.settings.to_environment()).exception

    refusal = command()
    assert isinstance(refusal, DoubtError) and assay_names(ledger) == [ASSAY]
    assert command("--name", "mended", *shlex.split(str(refusal).rpartition("names: ")[2])) is None
    assert command("--name", "confirmed", "--confirm") is None
    assert (shape(ledger, "mended"), shape(ledger, "confirmed")) == ((1, 2), (2, 1))


def test_python_is_asked_once(ledger, lapse):
    lab = Client(ledger.settings.home)
    with pytest.raises(DoubtError, match="time points") as refusal:
        lab.submit(lapse, ASSAY)
    assert shape(ledger, lab.submit(lapse, ASSAY, pattern=refusal.value.suggested_pattern)) == (
        1,
        2,
    )
    assert lab.submit(lapse, ASSAY, confirm=True) == lab.submit(lapse, ASSAY)


def test_http_gives_the_doubts_and_the_pattern_as_fields(ledger, lapse):
    ledger.settings = replace(ledger.settings, image_roots=(lapse,))
    api = api_of(ledger)
    body = {"path": str(lapse), "assay": ASSAY}
    refusal = api.post("/runs", json=body)
    assert refusal.status_code == 400 and "time points" in refusal.json()["doubts"][0]
    for more in ({"pattern": refusal.json()["suggested_pattern"]}, {"confirm": True}):
        assert api.post("/runs", json=body | more).status_code == 201


def test_a_doubtful_map_is_held_back_wherever_it_is_given(ledger, pictures, corner, tmp_path):
    platemap = doubtful_map(tmp_path / "map.csv")
    request = Request(corner, ASSAY, "tester", platemap=platemap)
    run = submit(ledger, replace(request, platemap=None)).run
    doors = (
        lambda **confirm: submit(ledger, replace(request, **confirm)),
        lambda **confirm: submit(ledger, replace(request, name="second", **confirm)),
        lambda **confirm: attach_platemap(ledger, run, platemap, **confirm),
        lambda **confirm: train(ledger, pictures.labels, "new", "me", platemap=platemap, **confirm),
    )
    for door in doors:
        with pytest.raises(DoubtError, match=r"misread the plate map.*'buffer only'"):
            door()
    assert len(list_runs(ledger)) == 2 and decisions(ledger, run).compound.isna().all()
    for door in doors:
        door(confirm=True)
    assert len(list_runs(ledger)) == 4 and "first" in set(decisions(ledger, run).compound)


def test_doubtful_labels_are_not_trained_on(empty_ledger, pictures, tmp_path):
    for label, row in (("round", "A"), ("long", "B")):
        (folder := tmp_path / "labels" / label).mkdir(parents=True)
        for number in range(1, 5):
            for site, stain in ((1, "DAPI"), (2, "GFP")):
                source = pictures.plate / f"plate1_{row}0{number}_s{site}.tif"
                shutil.copy(source, folder / f"leaf {number} {stain}.tif")
    with pytest.raises(DoubtError, match="look like channels") as refusal:
        train(empty_ledger, tmp_path / "labels", ASSAY, "tester")
    pattern = refusal.value.suggested_pattern
    train(empty_ledger, tmp_path / "labels", ASSAY, "tester", pattern=pattern)
    assert [run.images for run in list_runs(empty_ledger)] == [8]


@pytest.mark.parametrize("answer", [{"confirm": True}, {"conditions": ["bug"]}])
def test_a_column_that_changes_between_runs_is_asked_about_once(ledger, corner, tmp_path, answer):
    def week(name, bug, header="Bug"):
        about = {header: bug, "Operator": name, "Sown": f"2026-03-0{len(name)}"}
        rows = [{"well": "A01", "compound": "DMSO"}, {"well": "A02", "compound": "captan"}]
        platemap = write_table(tmp_path / f"{name}.csv", [row | about for row in rows])
        return Request(corner, ASSAY, "tester", name=name, platemap=platemap)

    submit(ledger, week("a", "wt"))
    submit(ledger, week("bb", "WT"))
    changed = week("ccc", "R5", "bug")
    with pytest.raises(DoubtError, match="'bug' is 'R5', but was 'WT' in run 'bb'") as refusal:
        submit(ledger, changed)
    assert len(refusal.value.doubts) == 1
    with pytest.raises(DoubtError, match="was 'wt' in run 'a'"):
        attach_platemap(ledger, "bb", changed.platemap)
    submit(ledger, replace(changed, **answer))
    later = submit(ledger, week("dddd", "R6")).run
    assert run_view(ledger, later).conditions == ["Bug"] * ("conditions" in answer)


def test_an_assay_of_fields_asks_before_it_takes_crops(ledger, pictures, tmp_path):
    def cut(name, sizes):
        (folder := tmp_path / name / "normal").mkdir(parents=True)
        for file, (height, width) in zip(sorted(pictures.plate.glob("*.tif")), sizes, strict=False):
            tifffile.imwrite(folder / file.name, tifffile.imread(file)[:height, :width])
        return Request(folder, ASSAY, "tester")

    varied = cut("varied", [(40, 60), (70, 50), (55, 80), (64, 45)])
    for request in (varied, cut("alike", [(100, 100)] * 4)):
        with pytest.raises(DoubtError, match="look like crops"):
            submit(ledger, request)
    with pytest.raises(DoubtError, match="look like crops"):
        train(ledger, varied.path.parent, ASSAY, "tester")
    assert submit(ledger, replace(varied, confirm=True)).is_new
    assert submit(ledger, cut("binned", [(56, 56)] * 4)).is_new
