import pytest

from oddwell.errors import InputError
from oddwell.intake.platemaps import attach_platemap
from oddwell.results.runs import run_view
from tests.support.lab import decisions, drain, read_table, screen, write_table


def verdict(ledger, run):
    [plate] = run_view(ledger, run).plates()
    return plate.verdict["status"]


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_map_can_be_attached_and_corrected_after_the_run(ledger, pictures, tmp_path):
    run = screen(ledger, pictures.plate)
    before = decisions(ledger, run)
    assert verdict(ledger, run) == "no controls"

    attach_platemap(ledger, run, pictures.platemap)
    drain(ledger)
    assert set(decisions(ledger, run).compound) == {"DMSO", "007", "NA", "newcide"}
    assert verdict(ledger, run) != "no controls"

    rows = [row | {"compound": "renamed"} for row in read_table(pictures.platemap)[6:]]
    notes = attach_platemap(ledger, run, write_table(tmp_path / "corrected.csv", rows))
    drain(ledger)
    after = decisions(ledger, run)
    assert notes == [
        "plate1: 6 wells imaged but not in the plate map: A01, A02, A03, A04, A05, A06."
    ]
    assert set(after.compound) == {None, "renamed"} and set(after.role) == {"sample"}
    assert after.novelty.equals(before.novelty)


def test_the_map_of_another_plate_is_refused(ledger, pictures, tmp_path):
    rows = [row | {"plate": "other"} for row in read_table(pictures.platemap)]
    with pytest.raises(InputError, match="for plate 'other', but the images are of plate 'plate1'"):
        screen(ledger, pictures.plate, platemap=write_table(tmp_path / "map.csv", rows))
