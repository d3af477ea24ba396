"""Nothing spoilt counts: failed plates, artefacts and what people set aside."""

import pandas as pd
import pytest

from oddwell import Client
from oddwell.errors import InputError, NotFoundError
from oddwell.intake.assays import Imaging
from oddwell.ledger.database import Ledger
from oddwell.results.campaign import campaign_of
from oddwell.results.exclusions import notes_on
from oddwell.results.runs import run_view
from oddwell.review.labelling import undo
from oddwell.settings import Settings
from oddwell.training.train import train
from tests.support.lab import ASSAY, NEW, compounds, drain, oddwell, read_table, screen, write_table
from tests.support.plates import KNOWN, SOLVENT, USUAL, drawn, plate
from tests.support.review import Screened


def two_plates(folder):
    """On the second the positive control did nothing, and all else looks new."""
    sound = {"DMSO": USUAL["DMSO"], "positive control": [drawn(KNOWN)] * 4, "inert": USUAL["inert"]}
    spoilt = sound | {"positive control": [drawn(SOLVENT)] * 4, "inert": [drawn(NEW)] * 6}
    given = [
        plate(folder / "sound", sound),
        plate(folder / "spoilt", spoilt | {"lone": [drawn(NEW)] * 3}, seed=1),
    ]
    rows = [
        row | {"plate": one["path"].name} for one in given for row in read_table(one["platemap"])
    ]
    for one in given:
        one["platemap"].unlink()
    return {"path": folder, "platemap": write_table(folder.with_suffix(".csv"), rows)}


def by_compound(ledger, run):
    return compounds(ledger, run).set_index("compound")


@pytest.mark.parametrize("has_model", [True, False])
def test_a_failed_plate_gives_nothing_until_it_is_accepted(anchored, tmp_path, has_model):
    assay = {} if has_model else {"assay": "new", "new_assay": Imaging()}
    run = screen(anchored, **two_plates(tmp_path / "run"), **assay)
    before = by_compound(anchored, run)
    assert [plate.is_left_out for plate in run_view(anchored, run).plates()] == [False, True]
    assert not before.active["inert"] and pd.isna(before.active["lone"])
    assert before.hit_rank.isna().all()
    assert before.loc["inert", ["replicates", "excluded_wells"]].tolist() == [3, 6]
    assert before.loc["lone", ["call", "excluded"]].tolist() == [
        "excluded",
        "Its plate failed its controls",
    ]

    said = oddwell(
        anchored.settings, "exclude", run, "--plate", "spoilt", "--accept", "--reason", "known"
    ).stdout
    assert "accepted" in said and by_compound(anchored, run).active["lone"]
    Client(anchored.settings.home).exclude(run, plate="SPOILT", undo=True)
    pd.testing.assert_frame_equal(by_compound(anchored, run), before)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_images_wells_and_plates_are_set_aside_and_taken_back(
    request, tmp_path, solvent_labels, database
):
    url = request.getfixturevalue("postgres").new_database() if database != "sqlite" else None
    ledger, client = (
        Ledger(Settings(tmp_path, url)),
        Client(tmp_path, database_url=url, author="Ada"),
    )
    train(ledger, solvent_labels, ASSAY, "tester")
    drain(ledger)
    run = screen(ledger, **plate(tmp_path / "p", USUAL))
    before = [client.decisions(run, level) for level in ("image", "well", "compound")]

    client.exclude(run, "a hair", images=["p_C01_s1.tif"])
    client.exclude(run, "dried out", wells=["e1", "E02", "E3"])
    wells = client.decisions(run, "well").set_index("well")
    assert wells.loc["C01", ["images", "excluded_images"]].tolist() == [1, 1]
    assert wells.loc["E01", ["outcome", "excluded"]].tolist() == [
        "unusable",
        "Excluded by Ada: dried out",
    ]
    assert client.decisions(run).excluded.notna().sum() == 7
    assert client.decisions(run, "compound").hit_rank.isna().all()

    client.exclude(run, "wrong medium", plate="p")
    assert client.decisions(run, "compound").active.isna().all()
    client.report(ASSAY, tmp_path / "report.html")
    assert "wrong medium" in (tmp_path / "report.html").read_text()

    client.exclude(run, plate="p", undo=True)
    client.exclude(run, images=["p_C01_s1.tif"], wells=["E01", "E02", "E03"], undo=True)
    for level, table in zip(("image", "well", "compound"), before, strict=True):
        pd.testing.assert_frame_equal(client.decisions(run, level), table)
    ledger.engine.dispose()


def test_an_artefact_leaves_its_well_and_the_hit_list_until_the_label_is_undone(anchored, tmp_path):
    run = Screened(anchored, screen(anchored, **plate(tmp_path / "p", USUAL)))
    finished, client = run_view(anchored, run.run).finished_at, Client(anchored.settings.home)
    action = run.label(run.row("E"), "artefact").action_id
    table = by_compound(anchored, run.run)
    assert table.hit_rank.isna().all() and table.excluded["new"] == "Labelled Artefact"
    assert "novel" not in set(client.decisions(run.run, "well").query("compound == 'new'").outcome)
    assert run_view(anchored, run.run).finished_at == finished  # so the queue is not regrouped

    again = screen(anchored, name="again", path=tmp_path / "p", platemap=tmp_path / "p.csv")
    assert by_compound(anchored, again).hit_rank.isna().all()
    undo(anchored, action, "ada")
    assert [by_compound(anchored, name).hit_rank["new"] for name in (run.run, again)] == [1, 1]


def test_a_mistaken_exclusion_is_refused_whole(anchored, tmp_path):
    run, client = screen(anchored, **two_plates(tmp_path / "run")), Client(anchored.settings.home)
    for error, words, reason, target in (
        (InputError, "Give a reason", " ", {"plate": "sound"}),
        (InputError, "Name a plate", "why", {}),
        (NotFoundError, "'sound', 'spoilt'", "why", {"wells": ["A01"]}),
        (NotFoundError, "'H12' is no well", "why", {"plate": "sound", "wells": ["A01", "H12"]}),
        (NotFoundError, "no image", "why", {"images": ["%.tif"]}),
        (NotFoundError, "neither excluded", "", {"plate": "sound", "undo": True}),
    ):
        with pytest.raises(error, match=words):
            client.exclude(run, reason, **target)
    assert client.decisions(run).excluded.isna().all()


def test_an_exclusion_follows_its_images_into_another_run(anchored, tmp_path):
    given, client = plate(tmp_path / "p", USUAL), Client(anchored.settings.home, author="Ada")
    earlier, run = screen(anchored, name="earlier", **given), screen(anchored, name="p", **given)
    client.exclude(run, "fibres", wells=["E01", "E02", "E03"])
    later = screen(anchored, name="later", **given)
    for other in (earlier, later):
        table = by_compound(anchored, other)
        assert table.excluded["new"] == "Excluded in run p by Ada: fibres"
        assert table.hit_rank.isna().all()
    assert "6 images excluded in another run" in notes_on(campaign_of(anchored, ASSAY))[-1]
    client.exclude(run, wells=["E01", "E02", "E03"], undo=True)
    assert by_compound(anchored, later).hit_rank["new"] == 1
