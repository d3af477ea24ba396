from collections import Counter

import numpy as np
import pandas as pd
import pytest
import tifffile

from oddwell.errors import InputError
from oddwell.imaging.quality import QualityLimits, measure_quality
from oddwell.simulation.demo import COMPOUNDS, PARTLY, write_demo
from oddwell.simulation.fields import draw_field


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return write_demo(tmp_path_factory.mktemp("demo"), small=True, weeks=1)


def test_a_seed_gives_one_field_of_twelve_bits():
    first, again, other = (
        draw_field("curled hyphae", np.random.default_rng(seed), size=200) for seed in (0, 0, 1)
    )
    assert (first.shape, first.dtype) == ((200, 200), np.uint16)
    assert 255 < first.max() < 4096
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_an_unknown_phenotype_is_refused():
    with pytest.raises(InputError, match="normal growth"):
        draw_field("spirals", np.random.default_rng(0), size=200)


def test_training_never_sees_the_unseen_phenotypes_and_the_screen_has_plenty_of_each(demo):
    assert set(pd.read_csv(demo.labels)["label"]) == set(demo.known)
    counts = Counter(demo.truth.values())
    assert {truth.removeprefix(PARTLY) for truth in counts} == {
        *demo.known,
        *demo.unseen,
        "unusable",
    }
    assert min(counts[phenotype] for phenotype in demo.unseen) >= 16


def test_the_truth_and_the_plate_map_cover_every_file(demo):
    files = list(demo.weeks[0].plates.rglob("*.tif"))
    assert {str(file) for file in files} == set(demo.truth)
    platemap = pd.read_csv(demo.weeks[0].platemap)
    assert {file.stem.split("_")[1] for file in files} == set(platemap["well"])
    assert set(platemap.query("role == 'sample'")["compound"]) == set(COMPOUNDS)


def test_exactly_the_planted_faults_are_unusable(demo):
    def measure(files):
        return [measure_quality(tifffile.imread(file)[None]) for file in files]

    labels = pd.read_csv(demo.labels)
    training = measure(demo.labels.parent / file for file in labels["file"])
    reasons = QualityLimits.fit(training, labels["label"]).judge(measure(demo.truth))
    assert [bool(reason) for reason in reasons] == [t == "unusable" for t in demo.truth.values()]
