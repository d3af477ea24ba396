"""Made-up profiles, where the truth is known and hundreds of screens are quick."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import nnls

from oddwell.analysis.activity import FALSE_DISCOVERY_RATE
from oddwell.analysis.anchors import Anchors
from oddwell.analysis.answers import SOLVENT, answer_series, answer_wells
from oddwell.analysis.blends import Blends
from oddwell.analysis.disk_rows import DiskRows, RowFile
from oddwell.analysis.screen import Screen
from oddwell.analysis.similarity import LookSpace, cluster
from oddwell.analysis.whitening import Whitener, contrasts

WIDTH = 150
FIRST, SECOND, NEW, DRIFT = 2 * np.random.default_rng(0).normal(size=(4, WIDTH))
SPREADS = np.geomspace(3, 0.5, WIDTH)  # noise is never the same in all directions
DOSES = 30 / 3.0 ** np.arange(6)


def screen(effects, *, seed=0, solvent=8, plates=2, doses=DOSES, blends=None, drift=0):
    """Each plate has a series of each effect, with an EC50 of 1. A well has two fields."""
    random, wells, means = np.random.default_rng(seed), [], []
    for plate in range(plates):
        shift = drift * DRIFT + random.normal(size=WIDTH) * SPREADS
        wells += [(plate, "negative", -1, -1, np.nan)] * solvent
        means += [shift] * solvent
        for series, effect in enumerate(effects):
            for step, dose in enumerate(doses):
                wells.append((plate, "sample", series, series * len(doses) + step, dose))
                means.append(shift + effect / (1 + dose**-1.5))
    table = pd.DataFrame(wells, columns=["plate", "role", "series", "treatment", "dose"])
    fields = np.array(means) + random.normal(size=(2, len(table), WIDTH)) * SPREADS
    differences = ((fields[0] - fields[1]) / 2)[table.role == "negative"]
    return Screen(table.assign(images=2, dose_unit="µM"), fields.mean(0), differences, 0, blends)


def find_families(series):
    """Of the active ones."""
    best = [(one.screen, one.rows[one.evidence.rows]) for one in series if one.active]
    if not best:
        return []
    screened = best[0][0]
    space = LookSpace.fit(screened.differences(400, ["treatment", "series"]), screened.signals)
    effects = np.array([screened.effects(rows).mean(axis=0) for _, rows in best])
    errors = np.array([screened.errors(rows).mean() for _, rows in best])
    return cluster(space.looks(effects, errors))[0].tolist()


@pytest.fixture(scope="module")
def blends():
    codes = np.repeat([0, 1, 2], 40)
    noise = np.random.default_rng(1).normal(size=(len(codes), WIDTH)) * SPREADS
    profiles, no_drift = np.array([0 * FIRST, FIRST, SECOND])[codes] + noise, np.empty((0, WIDTH))
    fitted = Blends.fit(profiles, codes, 0, no_drift)
    holdouts = (np.arange(len(codes)) // 2).astype(str)
    return Blends.from_bytes(fitted.calibrated(profiles, codes, holdouts, no_drift).to_bytes())


@pytest.mark.parametrize(
    "design",
    [
        {},
        {"solvent": 2},
        {"solvent": 1},
        {"plates": 1},
        {"plates": 1, "doses": [30], "solvent": 16},
    ],
    ids=["usual", "two controls", "one control", "no replicates", "single wells"],
)
def test_the_false_discovery_rate_holds(design):
    false_shares, found = [], []
    for seed in range(25):
        answers = answer_series([screen([FIRST] * 2 + [0 * FIRST] * 12, seed=seed, **design)])
        active = [answer.active for answer in answers]
        false_shares.append(sum(active[2:]) / max(sum(active), 1))
        found += active[:2]
    assert np.mean(false_shares) <= 1.5 * FALSE_DISCOVERY_RATE  # 25 screens measure it roughly
    assert np.mean(found) > 0.9


@pytest.mark.parametrize("doses", [DOSES, [10]])
def test_one_spoilt_well_makes_no_active(doses):
    found = []
    for seed in range(20):
        spoilt = screen([0 * FIRST] * 3, doses=doses, seed=seed)
        spoilt.profiles[8] += 30 * NEW
        found.append(answer_series([spoilt])[0].active)
    assert sum(found) <= 1


def test_without_solvent_activity_is_not_judged_but_potency_is():
    [answer] = answer_series([screen([3 * FIRST], solvent=0, plates=1)])
    assert answer.active is None
    assert answer.curve.ec50 == pytest.approx(1, rel=0.4)


@pytest.mark.parametrize("drift", [0, 1])
def test_blends_and_parts_of_known_effects_are_not_new(blends, drift):
    effects = [FIRST, SECOND / 2, (FIRST + SECOND) / 2, NEW, NEW / 3, 0 * NEW]
    screened = screen(effects, blends=blends, drift=drift)
    *actives, inactive = series = answer_series([screened])
    assert [one.likeness.is_new for one in actives] == [False, False, False, True, True]
    assert [one.likeness.nearest for one in actives[:2]] == [0, 1]
    assert (inactive.active, inactive.likeness) == (False, None)
    assert [one.curve.ec50 for one in actives] == pytest.approx([1] * 5, rel=0.5)

    wells = answer_wells(screened, series, 0.05)
    shares = [wells[row].shares[0] for row in actives[0].rows]
    assert shares == pytest.approx(1 / (1 + actives[0].doses ** -1.5), abs=0.15)
    solvent = [wells[row] for row in np.flatnonzero(screened.wells.role == "negative")]
    assert np.mean([well.nearest == SOLVENT and not well.is_new for well in solvent]) > 0.85
    assert abs(np.mean([well.activity for well in solvent])) < 1


def test_compounds_that_look_alike_share_a_family_whatever_their_strength():
    series = answer_series([screen([FIRST, NEW, FIRST / 3, 0 * NEW, FIRST])])
    assert find_families(series) == [1, 2, 1, 1]


def test_answers_do_not_depend_on_what_is_worked_on_together(blends, monkeypatch):
    def figures():
        screened = screen([FIRST, SECOND / 2, NEW, 0 * NEW], blends=blends, drift=1)
        series = answer_series([screened])
        wells = answer_wells(screened, series, 0.05)
        return np.concatenate(
            [[*one.evidence[1:], *one.curve.responses, one.is_new] for one in series]
            + [[*one.likeness.shares, one.likeness.surprise] for one in series[:3]]
            + [[*well.shares, well.activity, well.p_value, well.nearest] for well in wells]
        )

    together = figures()
    monkeypatch.setattr("oddwell.analysis.answers.WELLS_AT_ONCE", 2)
    assert figures() == pytest.approx(together, rel=1e-3, abs=1e-4)


def test_each_image_is_anchored_by_as_much_as_it_was_moved(blends):
    random = np.random.default_rng(0)
    offsets, which = np.array([DRIFT, -NEW, 0 * NEW]), random.integers(3, size=20)
    profiles = random.normal(size=(20, WIDTH)) + np.outer(random.random(20), FIRST)
    profiles += offsets[which] * random.uniform(0, 2, (20, 1))
    for profile, offset, anchored in zip(
        profiles, offsets[which], blends.anchor(profiles, offsets, which), strict=True
    ):
        effect, shift = blends.whiten(np.array([profile - offset - blends.centre, offset]))
        shares = nnls(blends.directions.T, effect)[0]
        further = (effect - shares @ blends.directions) @ shift / max(shift @ shift, 1e-9)
        moved = 1 + np.clip(further, -min(shares.sum(), 1), min(shares.sum(), 1))
        assert anchored == pytest.approx(profile - moved * offset, abs=1e-4)


def test_rows_on_disk_are_indexed_as_an_array_is():
    rows, file = np.arange(24, dtype=np.float32).reshape(6, 4), RowFile()
    first, _ = file.append(rows[:2]), file.append(-rows)
    assert file.read(first).tolist() == rows[:2].tolist()
    stored = DiskRows(file, np.concatenate([first, file.append(rows[2:])]))
    for index in (np.array([[5, 0], [2, 2]]), np.empty(0, int), np.s_[1:4]):
        np.testing.assert_array_equal(stored[index], rows[index], strict=True)


class TestAnchors:
    def test_no_solvent_well_is_part_of_its_own_centre(self):
        profiles = np.random.default_rng(0).normal(size=(4, WIDTH))
        anchors = Anchors(profiles, np.zeros(4, int), np.ones(4))
        assert anchors.centre_for(0) == pytest.approx(profiles[1:].mean(axis=0))
        assert np.isnan(Anchors(profiles[:1], np.zeros(1, int), np.ones(1)).centre_for(0)).all()

    def test_a_stray_control_and_all_samples_are_left_out(self):
        profiles = np.random.default_rng(0).normal(size=(30, WIDTH))
        profiles[5:] += 5 * NEW
        anchors = Anchors(profiles, np.zeros(30, int), np.arange(30) < 6)
        assert anchors.centre(0) == pytest.approx(profiles[:5].mean(axis=0))

    def test_a_plate_without_controls_borrows_all_but_the_exposure(self):
        profiles = np.random.default_rng(0).normal(size=(8, WIDTH))
        anchors = Anchors(profiles, np.arange(8) // 4, np.arange(8) < 4, signals=3)
        assert np.flatnonzero(np.isnan(anchors.centre(1))).tolist() == [WIDTH - 3, WIDTH - 2]
        assert anchors.centre(1)[:-3] == pytest.approx(anchors.centre(0)[:-3])

    def test_controls_that_show_a_known_phenotype_anchor_nothing(self, blends):
        assert blends.is_treated(FIRST)
        assert not blends.is_treated(DRIFT)


def test_whitening_knows_how_far_new_noise_reaches():
    noise = np.random.default_rng(0).normal(size=(1040, WIDTH)) * SPREADS
    noise[:, :-1] += noise[:, 1:]
    whiten = Whitener.fit(contrasts(noise[:40]), signals=0)
    assert whiten.energy == pytest.approx(np.square(whiten(noise[40:])).sum(1).mean(), rel=0.15)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(60))
def test_any_layout_gives_finite_answers(seed):
    """Few wells, odd roles and doses, copies of one image, and as few as one phenotype."""
    random, width = np.random.default_rng(seed), 12
    count, signals = random.integers(1, 25), random.choice([0, 3])
    looks = random.normal(size=(random.choice([1, 3, 100]), width)).astype(np.float32)
    codes = np.repeat(np.arange(random.integers(1, 4)), 3)
    taught, none = (
        looks[random.integers(len(looks), size=len(codes))],
        np.empty((0, width - signals)),
    )
    blends = Blends.fit(taught, codes, signals, none).calibrated(
        taught, codes, codes.astype(str), none
    )
    wells = pd.DataFrame(
        {
            "plate": random.integers(3, size=count),
            "role": random.choice(["negative", "sample", "sample", "positive"], count),
            "series": random.integers(-1, 2, count),
            "dose": random.choice([np.nan, 0, 1e-9, 1, 3, 10, 1e6], count),
            "images": random.integers(1, 4, count),
            "dose_unit": "",
        }
    )
    wells["treatment"] = wells.groupby(["series", "dose"], dropna=False).ngroup()
    profiles, fields = (
        looks[random.integers(len(looks), size=n)] for n in (count, 10 * (seed % 2))
    )
    screened = Screen(wells, profiles, fields - fields[::-1], signals, blends if seed % 3 else None)
    series = answer_series([screened])
    answers = answer_wells(screened, series, 0.05)
    numbers = [(well.activity, well.p_value) for well in answers]
    numbers += [well.shares.tolist() for well in answers if well.shares is not None]
    numbers += [(one.q_value, one.curve and vars(one.curve)) for one in series]
    assert json.dumps([numbers, find_families(series)], allow_nan=False)
    assert len(answers) == count


def test_a_killers_potency_is_read_from_what_is_left_and_not_from_its_empty_wells():
    plain = screen([0 * NEW], doses=30 / 3.0 ** np.arange(8))
    left = 1 / (1 + np.nan_to_num(plain.wells.dose.to_numpy()) ** 1.5)
    coverage = np.log(left + 0.01) + np.random.default_rng(0).normal(0, 0.1, len(left))
    profiles = np.c_[plain.profiles + np.outer(left < 0.05, 10 * NEW), 0 * left, 0 * left, coverage]
    wells, fields = (
        plain.wells.assign(is_cleared=left < 0.05),
        np.pad(plain.fields, ((0, 0), (0, 3))),
    )
    [killer] = answer_series([Screen(wells, profiles, fields, 3, None)])
    assert (killer.curve.readout, killer.curve.ec50) == ("coverage", pytest.approx(1, rel=0.4))


@pytest.mark.parametrize("solvent", [2, 4, 7])
def test_a_varied_effect_on_many_wells_does_not_pass_for_noise(solvent):
    random, count = np.random.default_rng(0), solvent + 50
    treated = np.arange(count) >= solvent
    noise = random.normal(size=(count, WIDTH)) * SPREADS * np.where(treated, 3, 1)[:, None]
    wells = pd.DataFrame({"role": np.where(treated, "sample", "negative"), "series": treated - 1})
    wells = wells.assign(treatment=wells.series, plate=0, images=1, dose=np.nan)
    [answer] = answer_series(
        [Screen(wells, noise + np.outer(treated, 2 * NEW), noise[:0], 0, None)]
    )
    assert answer.active
