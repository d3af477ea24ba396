"""Nothing unlike is pooled: strains, combinations and time points, on simulated plates."""

import numpy as np
import pytest
import tifffile

from oddwell.errors import InputError
from oddwell.intake.platemaps import attach_platemap
from oddwell.results.campaign import Campaign, campaign_of
from oddwell.results.charts import time_chart
from oddwell.results.runs import run_view
from oddwell.results.series import most_telling
from oddwell.simulation.fields import draw_field
from tests.support.lab import ASSAY, NEW, SIZE, compounds, decisions, drain, screen, write_table
from tests.support.plates import KNOWN, OTHER, SOLVENT, USUAL, drawn, plate


def two_strains(folder, mutant=OTHER):
    """The mutant has a look of its own, which the drug does not change."""
    wells = {
        "DMSO/wild": [drawn(SOLVENT)] * 8,
        "DMSO/mutant": [drawn(mutant)] * 8,
        "drug/wild": [drawn(KNOWN)] * 3,
        "DRUG/Wild": [drawn(KNOWN)] * 2,
        "drug/mutant": [drawn(mutant)] * 3,
        "drug/third": [drawn(NEW)] * 3,
    }

    def columns(name, number):
        return dict(zip(("compound", "Strain"), name.split("/"), strict=True)) | {"note": number}

    return plate(folder, wells, columns=columns)


@pytest.mark.parametrize("mutant", [OTHER, NEW])
def test_each_strain_is_judged_by_its_own_solvent_wells(anchored, tmp_path, mutant):
    run = screen(anchored, **two_strains(tmp_path / "p", mutant))
    table = compounds(anchored, run).query("role == 'sample'").set_index("Strain")
    assert set(table.compound) == {"drug"} and "note" not in table
    assert table.replicates.to_dict() == {"mutant": 3, "third": 3, "wild": 5}
    assert table.active.dropna().to_dict() == {"mutant": False, "wild": True}
    assert table["mode"]["wild"] == KNOWN
    assert run_view(anchored, run).plates()[0].verdict["status"] != "fail"
    assert any("No solvent well has Strain 'third'" in n for n in run_view(anchored, run).notes)
    images = decisions(anchored, run)
    assert (images[images.well.str.startswith("E")].phenotype == SOLVENT).mean() > 0.5


def test_the_user_can_choose_the_conditions_and_the_choice_lasts(anchored, tmp_path):
    given = two_strains(tmp_path / "p", SOLVENT)
    run = screen(anchored, conditions=["none"], **given)
    for _ in range(2):
        assert compounds(anchored, run).replicates.tolist() == [16, 11]
        attach_platemap(anchored, run, given["platemap"])
        drain(anchored)
    with pytest.raises(InputError, match="Strain"):
        attach_platemap(anchored, run, given["platemap"], ["medium"])


def test_a_combination_is_a_treatment_of_its_own(anchored, tmp_path):
    wells = {"DMSO": [drawn(SOLVENT)] * 8, "a": [drawn(SOLVENT)] * 3 + [drawn(NEW)] * 3}

    def columns(name, number):
        partner = ("b", "10 uM") if name == "a" and number > 3 else ("", "")
        return {"dose": "1 uM" * (name == "a"), "compound_2": partner[0], "dose_2": partner[1]}

    table = compounds(anchored, screen(anchored, **plate(tmp_path / "p", wells, columns=columns)))
    assert table.set_index("compound").active.dropna().to_dict() == {
        "a": False,
        "a + b 10 µM": True,
    }


def test_a_well_is_judged_by_the_solvent_of_its_time_point(anchored, tmp_path):
    """Everything grows. One compound does nothing, and the other keeps the spores as they were."""
    random, rows = np.random.default_rng(0), []
    for time, untreated in enumerate((KNOWN, OTHER, SOLVENT), 1):
        for number, compound in enumerate(["DMSO"] * 6 + ["inert"] * 3 + ["stopper"] * 3, 1):
            for site in (1, 2):
                file = tmp_path / f"{time}-{number}-{site}.tif"
                look = KNOWN if compound == "stopper" else untreated
                tifffile.imwrite(file, draw_field(look, random, size=SIZE))
                place = {"well": f"A{number}", "site": site, "timepoint": time}
                rows.append({"file": file, "compound": compound} | place)
    run = screen(anchored, write_table(tmp_path / "images.csv", rows))
    table = compounds(anchored, run).set_index("compound")
    assert table.active["inert"].tolist() == [False] * 3
    assert table.active["stopper"].tolist() == [False, True, True]
    assert table.replicates["stopper"].tolist() == [3] * 3
    course = time_chart(Campaign([run_view(anchored, run)]).series(["stopper"]))
    assert [point["time"] for point in course["data"]["values"]] == [1, 2, 3]

    end_point = screen(
        anchored, **plate(tmp_path / "p", {"DMSO": USUAL["DMSO"], "stopper": USUAL["known"]})
    )
    series = Campaign([run_view(anchored, one) for one in (run, end_point)]).series(["stopper"])
    assert most_telling(series).runs[0].run == end_point and time_chart(series) == course
    assert compounds(anchored, run, end_point).query(
        "compound == 'stopper'"
    ).timepoint.tolist() == [1, 2, 3, 0]


def test_a_condition_of_earlier_runs_stays_one_where_it_has_one_value(anchored, tmp_path):
    def week(name, bugs, spelling):
        wells = {f"{one}/{bug}": [drawn(SOLVENT)] * 3 for one in ("DMSO", spelling) for bug in bugs}

        def columns(well, _):
            return dict(zip(("compound", "Bug"), well.split("/"), strict=True))

        return screen(anchored, **plate(tmp_path / name, wells, seed=len(name), columns=columns))

    runs = [week("a", ["WT"], "AB-1"), week("bb", ["WT", "R"], "AB 1"), week("ccc", ["WT"], "ab1")]
    table = compounds(anchored, *runs).query("role == 'sample'")
    assert dict(zip(table.Bug.fillna(""), table.replicates, strict=True)) == {
        "": 3,
        "R": 3,
        "WT": 6,
    }
    assert campaign_of(anchored, ASSAY).mixed_conditions.startswith("Bug is no condition of a,")
