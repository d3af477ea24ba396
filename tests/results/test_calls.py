"""The status, the tables and the dashboard's reads name and count images alike."""

from collections import Counter

import pytest

from oddwell.intake.assays import Imaging
from oddwell.intake.submit import Request, submit
from oddwell.results import calls, census
from oddwell.results.campaign import Campaign
from oddwell.results.compounds import Compounds
from oddwell.results.doses import dose_pages
from oddwell.results.report.writing import write_report
from oddwell.results.runs import run_view
from oddwell.results.status import run_status
from oddwell.results.wells import called_images, called_wells
from oddwell.review.exclusions import Target, exclude
from tests.support.lab import compounds, decisions, drain, screen, write_table
from tests.support.mixed import mixed_table

pytestmark = pytest.mark.parametrize("database", ["sqlite", "postgresql"])


def calls_of(ledger, name):
    """Counted from the image table, after checking the gallery against it."""
    run, table = run_view(ledger, name), decisions(ledger, name)
    [plate] = run.plates()
    wells = called_wells(run, [plate.id], 0)
    shown = {i.id: i.call for well in wells for i in called_images(run, (well.id, 0), 10, 0)}
    assert shown == dict(zip(table.image_id, table.phenotype.fillna(table.outcome), strict=True))
    return Counter(shown.values())


def shares_of(run):
    """What counts and what is left out, after checking that plates and compounds agree on it."""
    plates = census.by_plate(run, calls.by_plate(run), 0)
    named = census.by_compound(run, [*Compounds(run).names(), ""], 0)
    assert census.together(plates.values()) == census.together(named.values())
    return census.together(plates.values())


def test_an_image_is_pending_until_it_is_read_without_a_model(empty_ledger, corner):
    (corner / "plate1_B02_s1.tif").write_bytes(b"no picture")
    run = submit(empty_ledger, Request(corner, "new", "tester", new_assay=Imaging())).run
    assert calls_of(empty_ledger, run) == {"pending": 8}
    drain(empty_ledger)
    outcomes = run_status(empty_ledger, run).outcomes
    assert calls_of(empty_ledger, run) == outcomes == {"unscored": 7, "error": 1}


def test_every_count_agrees_and_is_plain_text(ledger, pictures, corner):
    (corner / "plate1_B02_s1.tif").write_bytes(b"no picture")
    name = screen(ledger, corner, platemap=pictures.platemap)
    run, status, expected = run_view(ledger, name), run_status(ledger, name), calls_of(ledger, name)
    assert shares_of(run) == (expected, {})
    assert calls.by_plate_at(run, 0) == calls.by_plate(run)
    assert not calls.by_plate_at(run, 1)
    by_well = calls.by_well(run, run.plates()[0].id, 0)
    assert status.calls == calls.overall(run) == expected
    assert sum(by_well.values(), Counter()) == expected
    [doses] = dose_pages(Campaign([run]))
    words = [*status.outcomes, *doses.outcome, *doses.call, *doses.role, *doses.columns]
    assert {type(word) for word in words} == {str}


def test_images_are_the_replicates_when_only_the_map_names_wells(ledger, pictures, tmp_path):
    files = sorted(pictures.plate.glob("*_D01_*"))
    copies = [tmp_path / f"photo {letter}.tif" for letter in "ab"]
    for file, copy in zip(files, copies, strict=True):
        copy.write_bytes(file.read_bytes())
    rows = [{"file": str(copy), "plate": "plate1", "compound": "own"} for copy in copies]
    table = write_table(tmp_path / "photos.csv", rows)
    run = run_view(ledger, screen(ledger, table, platemap=pictures.platemap, confirm=True))
    [doses] = dose_pages(Campaign([run]))
    assert Compounds(run).names() == doses.compound.tolist() == ["own"]
    assert census.by_compound(run, ["own"], 0)["own", None].counted.total() == 2


def test_images_without_a_well_count_beside_wells(ledger, pictures, tmp_path):
    name = screen(ledger, mixed_table(pictures, tmp_path), platemap=pictures.platemap)
    run = run_view(ledger, name)
    campaign, doses = Campaign([run]), compounds(ledger, name).set_index("compound")
    assert shares_of(run).counted.total() == run.images == 18
    assert calls.without_plate(run).total() == 10
    assert Compounds(run).without_wells == ["Édifenphos"]
    assert doses.replicates.to_dict() == {
        "007": 1,
        "DMSO": 1,
        "NA": 1,
        "newcide": 1,
        "Édifenphos": 6,
    }
    assert doses.call["Édifenphos"] == "novel"
    assert "édifenphos" in campaign.hits
    lone, in_well = campaign.series(["Édifenphos", "newcide"])
    assert lone.hit_evidence.endswith("of 6 images novel")
    assert (lone.runs[0].replicate, in_well.runs[0].replicate) == ("image", "well")
    write_report(campaign, report := tmp_path / "report.html")
    assert "<b>Édifenphos</b>" in report.read_text(encoding="utf-8")
    assert "Left out: 4 images without a well" in report.read_text(encoding="utf-8")


def test_excluded_images_are_marked_and_leave_their_compound(ledger, pictures, corner):
    run = run_view(ledger, screen(ledger, corner, platemap=pictures.platemap))
    exclude(ledger, run.name, Target(wells=["D02"], images=["plate1_B02_s1.tif"]), "Ada", "dust")
    drain(ledger)

    shares = census.by_compound(run, ["007", "NA", "newcide"], 0)
    totals = {name: [tally.total() for tally in share] for (name, _), share in shares.items()}
    assert totals == {"007": [1, 1], "NA": [2, 0], "newcide": [0, 2]}
    twin = run_view(ledger, screen(ledger, corner, name="twin"))
    for one in (run, twin):
        table = decisions(ledger, one.name)
        called, is_out = table.phenotype.fillna(table.outcome), table.excluded.notna()
        assert shares_of(one) == (Counter(called[~is_out]), Counter(called[is_out]))
    wells = {well.name: well for well in called_wells(run, [run.plates()[0].id], 0)}
    assert (wells["D02"].excluded, wells["D02"].excluded_images) == ("Excluded by Ada: dust", 2)
    assert (wells["B02"].excluded, wells["B02"].excluded_images) == (None, 1)
    images = called_images(run, (wells["B02"].id, 0), 10, 0)
    assert [image.excluded for image in images] == ["Excluded by Ada: dust", None]
