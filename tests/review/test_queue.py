import shutil
from collections import Counter

import numpy as np
import pytest
import tifffile
from sqlalchemy import delete, update

from oddwell.intake.assays import Imaging
from oddwell.jobs import queue as jobs
from oddwell.ledger.review_tables import Grouping, ReviewEntry, ReviewGroup
from oddwell.results.decisions import Results
from oddwell.results.runs import run_view
from oddwell.review import grouping as group
from oddwell.review import rejected
from oddwell.review.evidence import evidence_for
from oddwell.review.phenotypes import phenotype_progress
from oddwell.review.regroup import regroup, request_grouping
from oddwell.review.wells import stands_for_its_well
from oddwell.screening import runs
from oddwell.simulation.fields import draw_blank
from oddwell.training.refit import request_refit
from oddwell.training.versions import promote
from tests.support.lab import ASSAY, NEW, SIZE, decisions, drain, draw_plate, screen
from tests.support.review import Screened

on_sqlite = pytest.mark.parametrize("database", ["sqlite"])


def novel_by_well(screened):
    """The images of the novel wells that have no novel image."""
    images = decisions(screened.ledger, screened.run)
    wells = Results(run_view(screened.ledger, screened.run)).wells()
    only = set(wells.well[wells.outcome == "novel"]) - set(images.well[images.outcome == "novel"])
    return set(images.image_id[images.well.isin(only)])


def test_from_a_group_to_a_named_phenotype(screened, pictures):
    ledger, new = screened.ledger, sorted(screened.groups()[0])
    table = decisions(ledger, screened.run)
    wells = table.well[table.image_id.isin(new)].nunique()
    waiting = screened.waiting()
    by_well, queue = novel_by_well(screened), screened.queue()
    assert sorted(waiting) == sorted([*table.image_id[table.outcome == "novel"], *by_well])
    assert by_well, "this plate should have a well that only its pooled images show as novel"
    assert {one for one in waiting if stands_for_its_well(ledger, queue.assay_id, one)} == by_well
    assert screened.waiting(offset=5, limit=8) == waiting[5:13]
    assert set(new) <= set(screened.row("D"))
    number = queue.group_of(new[0])
    [support] = queue.support(number)
    assert support == ("newcide", False, len(new), wells, wells, 1)
    assert queue.plates(number, limit=3) == [(screened.run, "plate1", 3)]
    assert len(queue.map_points(len(waiting), 100)) == len(waiting)
    evidence = evidence_for(ledger, new[0])
    assert evidence.control.compound == "DMSO"
    assert list(evidence.neighbours) == [evidence.decision.nearest_id]
    assert evidence.tiles.max() > 1

    screen(ledger, pictures.plate, name="again")
    assert len(screened.waiting()) == len(screened.waiting(run=screened.run)) == len(waiting)
    screened.label(new[:5], "curly")
    assert len(screened.waiting(run="again")) == len(waiting) - 5
    again, curly = screened.queue("again"), phenotype_progress(ledger, queue.assay_id)[-1]
    assert again.labelled(curly.id, limit=2) == (5, new[4:2:-1])


@on_sqlite
def test_what_a_new_version_knows_leaves_the_queue(screened):
    ledger, new = screened.ledger, screened.row("D")
    unlabelled = screened.groups()[0][:2]
    screened.label([image for image in new if image not in unlabelled], "curly")
    request_refit(ledger, ASSAY, "ada")
    drain(ledger)
    promote(ledger, ASSAY, 2, "ada")
    drain(ledger)
    before_rescoring = screened.waiting()
    assert not set(unlabelled) & set(before_rescoring)
    by_well = novel_by_well(screened)
    assert by_well <= set(before_rescoring)  # the new phenotype does not explain them

    runs.rescore(ledger, screened.run)
    drain(ledger)
    table = decisions(ledger, screened.run)
    assert set(before_rescoring) & set(table.image_id[table.outcome == "known"]) <= by_well
    runs.rescore(ledger, screened.run, version=1)
    drain(ledger)
    assert screened.waiting() == before_rescoring


def test_a_small_run_is_added_to_a_large_queue(screened, tmp_path, monkeypatch):
    monkeypatch.setattr(group, "LARGE_QUEUE", 5)
    monkeypatch.setattr(group, "GROWTH", 1)
    ledger = screened.ledger
    regroup(ledger, ASSAY)
    drain(ledger)

    def space():
        with ledger.read() as session:
            return session.get_one(Grouping, screened.queue().assay_id).space

    before, members = space(), screened.groups()[0]
    draw_plate(tmp_path / "small", [NEW], columns=2, seed=5)
    repeat = decisions(ledger, screened.run).set_index("image_id").file[members[0]]
    shutil.copy(repeat, tmp_path / "small" / "small_B01_s1.tif")
    small = Screened(ledger, screen(ledger, tmp_path / "small"))
    assert space() == before
    added = set(screened.waiting(run=small.run)) - {members[0]}
    assert added and added <= set(small.row("A"))
    assert set(screened.groups()[0]) == {*members, *added}

    regroup(ledger, ASSAY)
    drain(ledger)
    assert space() != before


def test_after_many_runs_only_the_next_is_read_and_strays_may_join_it(
    screened, tmp_path, monkeypatch
):
    monkeypatch.setattr(group, "MANY_RUNS", 0)
    ledger, members, read = screened.ledger, screened.groups()[0], []
    regroup(ledger, ASSAY)
    drain(ledger)
    with ledger.write() as session:
        session.execute(update(ReviewEntry).values(group_number=None))
        session.execute(delete(ReviewGroup))

    def pages(ledger, run, network_id, real=rejected._pages):
        read.append(run.name)
        return real(ledger, run, network_id)

    monkeypatch.setattr(rejected, "_pages", pages)
    draw_plate(tmp_path / "small", [NEW], columns=1, seed=5)  # too few to be a group by themselves
    small = Screened(ledger, screen(ledger, tmp_path / "small"))
    added = set(screened.waiting(run="small"))
    assert read == ["small"] and added and added <= set(small.row("A"))
    assert set(screened.groups()[0]) >= {*members, *added}

    runs.rescore(ledger, screened.run)
    drain(ledger)
    assert read[1:] == ["small", screened.run]

    regroup(ledger, ASSAY)  # the next run's job must not take the place of this one
    with ledger.write() as session:
        request_grouping(session, screened.queue().assay_id, run_view(ledger, "small").id)
    drain(ledger)
    assert read[3:] == ["small", screened.run]


def test_a_run_read_in_many_pages_gives_the_same_groups(screened, monkeypatch):
    before = screened.groups()
    monkeypatch.setattr(rejected, "AT_ONCE", 5)
    regroup(screened.ledger, ASSAY)
    drain(screened.ledger)
    assert before and screened.groups() == before


@on_sqlite
def test_a_grouping_that_is_overtaken_is_done_again(screened, monkeypatch):
    ledger, before, gather = screened.ledger, screened.groups(), group.rejected_images

    def overtaken(*arguments):
        monkeypatch.undo()
        regroup(ledger, ASSAY)
        drain(ledger)
        return gather(*arguments)[:0]

    monkeypatch.setattr(group, "rejected_images", overtaken)
    regroup(ledger, ASSAY)
    with ledger.write() as session:
        job = jobs.claim(session, "slow worker", 600)
    group.group_for_review(ledger, job)
    assert screened.groups() == before
    with ledger.read() as session:
        assert jobs.count_queued(session, 5) == 1


@on_sqlite
def test_a_lab_without_labels_names_groups_and_trains(screened, pictures, tmp_path):
    ledger, plate = screened.ledger, shutil.copytree(pictures.plate, tmp_path / "plate1")
    tifffile.imwrite(plate / "plate1_E01_s1.tif", draw_blank(np.random.default_rng(0), size=SIZE))
    screened = Screened(ledger, screen(ledger, plate, assay="new", new_assay=Imaging()), "new")
    row_of = {image: letter for letter in "ABCD" for image in screened.row(letter)}
    assert sorted(screened.waiting()) == sorted(row_of)

    groups = [Counter(row_of[image] for image in members) for members in screened.groups()]
    assert sum(max(rows.values()) for rows in groups) >= 0.7 * len(row_of)
    for letter in "ABC":
        screened.label(screened.row(letter), letter)
    screened.label(screened.row("D")[:3], "D")
    found = phenotype_progress(ledger, screened.queue().assay_id)
    assert {one.name: one.missing for one in found} == {"A": 0, "B": 0, "C": 0, "D": 5}

    request_refit(ledger, "new", "ada")
    drain(ledger)
    runs.rescore(ledger, screened.run)
    drain(ledger)
    assert set(decisions(ledger, screened.run).phenotype.dropna()) == {"A", "B", "C"}
    assert screened.waiting() and not set(screened.row("E")) & set(screened.waiting())
