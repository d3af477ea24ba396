"""Simulated plates that were taken through another objective, with no pixel size to say so."""

import cv2
import numpy as np

from oddwell.results.campaign import Campaign
from oddwell.results.exclusions import notes_on
from oddwell.results.runs import run_view
from oddwell.review.exclusions import accept
from tests.support.lab import NEW, compounds, drain, screen
from tests.support.plates import KNOWN, SOLVENT, USUAL, drawn, plate


def half_magnification(field):
    mosaic = np.pad(field, [(0, side) for side in field.shape], "symmetric")
    return cv2.resize(mosaic, field.shape, interpolation=cv2.INTER_AREA)


def notes(ledger, run):
    return " ".join(notes_on(Campaign([run_view(ledger, run)])))


def test_another_objective_gives_actives_but_no_modes_or_hits(anchored, tmp_path):
    more = USUAL | {"known": [drawn(KNOWN)] * 4, "new": [drawn(NEW)] * 4}
    run = screen(anchored, **plate(tmp_path / "p", more, half_magnification))
    found = compounds(anchored, run).set_index("compound")
    assert found.active[["inert", "known", "new"]].tolist() == [False, True, True]
    assert found["mode"].isna().all() and found.hit_rank.isna().all()
    verdict = run_view(anchored, run).plates()[0].verdict
    assert verdict["status"] == "warn" and "another objective" in verdict["summary"]
    assert "No modes or hits come from 1 plate" in notes(anchored, run)

    usual = screen(anchored, **plate(tmp_path / "q", USUAL, seed=1))
    pooled = compounds(anchored, run, usual).set_index("compound")
    assert pooled["mode"][["known", "new"]].tolist() == [KNOWN, "novel"]
    assert pooled.hit_rank.dropna().to_dict() == {"new": 1}

    accept(anchored, run, "p", "Ada", "I know better")
    drain(anchored)
    assert compounds(anchored, run).hit_rank.notna().any() and not notes(anchored, run)


def test_without_solvent_a_library_that_is_all_novel_gives_no_hits(anchored, tmp_path):
    library = {f"inert {number}": [drawn(SOLVENT)] for number in range(7)} | {"new": [drawn(NEW)]}
    usual = screen(anchored, **plate(tmp_path / "p", library))
    assert "new" in compounds(anchored, usual).dropna(subset="hit_rank").compound.tolist()
    run = screen(anchored, **plate(tmp_path / "q", library, half_magnification))
    found = compounds(anchored, run)
    assert set(found.call) == {"novel"} and found.hit_rank.isna().all()
    assert "No modes or hits" in notes(anchored, run)
