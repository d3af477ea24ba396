"""The status, the tables and the dashboard's reads name and count images alike."""

from collections import Counter

import pytest

from oddwell.intake.assays import Imaging
from oddwell.intake.submit import Request, submit
from oddwell.results import calls
from oddwell.results.compounds import Compounds
from oddwell.results.decisions import Results
from oddwell.results.runs import run_view
from oddwell.results.status import run_status
from oddwell.results.wells import called_images, called_wells
from tests.support.lab import decisions, drain, screen, write_table

pytestmark = pytest.mark.parametrize("database", ["sqlite", "postgresql"])


def calls_of(ledger, name):
    """Counted from the image table, after checking the gallery against it."""
    run, table = run_view(ledger, name), decisions(ledger, name)
    [plate] = run.plates()
    wells = called_wells(run, plate.id, 0)
    shown = {i.id: i.call for well in wells for i in called_images(run, (well.id, 0), 10, 0)}
    assert shown == dict(zip(table.image_id, table.phenotype.fillna(table.outcome), strict=True))
    return Counter(shown.values())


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
    by_compound = calls.by_compound(run, Compounds(run).page("", 10, 0))
    by_well = calls.by_well(run, run.plates()[0].id, 0)
    assert status.calls == calls.overall(run) == expected
    assert sum(by_compound.values(), Counter()) == sum(by_well.values(), Counter()) == expected
    doses = Results(run).compounds()
    words = [*status.outcomes, *doses.outcome, *doses.call, *doses.role, *doses.columns]
    assert {type(word) for word in words} == {str}


def test_images_are_the_replicates_when_only_the_map_names_wells(ledger, pictures, tmp_path):
    files = sorted(pictures.plate.glob("*_D01_*"))
    copies = [tmp_path / f"photo {letter}.tif" for letter in "ab"]
    for file, copy in zip(files, copies, strict=True):
        copy.write_bytes(file.read_bytes())
    rows = [{"file": str(copy), "plate": "plate1", "compound": "own"} for copy in copies]
    table = write_table(tmp_path / "photos.csv", rows)
    run = run_view(ledger, screen(ledger, table, platemap=pictures.platemap))
    assert Compounds(run).page("", 10, 0) == Results(run).compounds().compound.tolist() == ["own"]
