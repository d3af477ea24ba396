import itertools
import json
from collections import Counter

import numpy as np
import pytest

from oddwell.errors import InputError
from oddwell.evaluation.protocol import evaluate, rotation
from oddwell.evaluation.report import write_report
from oddwell.rejection.chow import ChowRejector
from oddwell.rejection.drift import Drift
from oddwell.rejection.methods import METHODS
from tests.support.clusters import clusters, tiled

EXAMPLES = clusters([30] * 4, width=10)


def run(examples=EXAMPLES, labels=None, **options):
    labels = examples.labels if labels is None else labels
    options = {"rounds": 2, "methods": ["chow"]} | options
    return evaluate(examples.X, tiled(examples.X), labels, examples.groups, **options)


@pytest.fixture(scope="module")
def whole():
    steps = []
    labels = np.where(EXAMPLES.labels == "a", "<script>µ</script>", EXAMPLES.labels)
    return run(labels=labels, methods=None, progress=lambda *step: steps.append(step)), steps


def test_every_method_and_all_16_settings_are_scored(whole):
    figures = whole[0].to_json()
    assert list(figures["methods"]) == list(METHODS)
    assert len({tuple(cell.values())[:4] for cell in figures["settings"]}) == 16
    for result in [*figures["methods"].values(), *figures["settings"]]:
        assert result["rounds"] == 2
        assert result["auroc"]["mean"] > 0.8
    assert figures["methods"]["cnn-max"]["rejection"]["by_round"] == [0, 0]


def test_the_figures_agree_with_the_confusion_counts(whole):
    result = whole[0].to_json()["methods"]["gmm"]
    known, unknown = result["confusion"]["known"], result["confusion"]["unknown"]
    assert sum(sum(calls.values()) for calls in known.values()) == 2 * 3 * 6
    assert result["known"]["mean"] == pytest.approx(sum(known[k].get(k, 0) for k in known) / 36)
    rejected = sum(calls.get("novel", 0) for calls in unknown.values())
    assert result["rejection"]["mean"] == pytest.approx(rejected / 60)


def test_progress_counts_up_to_its_total(whole):
    assert whole[1] == [(done, 24) for done in range(25)]


def test_the_summary_has_a_row_a_method(whole):
    summary = whole[0].summary().set_index("Method")
    assert summary.loc["cnn-max"].to_dict() == {
        "Known %": "100 ± 0",
        "Rejection %": "0 ± 0",
        "False rejects %": "0 ± 0",
        "AUROC %": summary.loc["cnn-a", "AUROC %"],
        "Rounds": 2,
    }


def test_the_report_stands_alone_and_keeps_labels_as_text(whole, tmp_path):
    page = write_report(whole[0], tmp_path / "new" / "folder")
    html = page.read_text(encoding="utf-8")
    assert "&lt;script&gt;µ" in html
    assert not any(sign in html for sign in ("<script", "http", "src=", "href="))
    assert html.count("<polyline") == len(METHODS)
    assert html.count("dim. ") == 16
    assert json.loads(page.with_name("figures.json").read_bytes()) == whole[0].to_json()


def test_a_report_that_cannot_be_written_is_explained(whole, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=r"cannot be written to .*file"):
        write_report(whole[0], tmp_path / "file")


def test_a_fit_sees_no_unknown_image_and_no_tested_group_or_its_drift(monkeypatch):
    seen, fit, decide = [], ChowRejector.fit, ChowRejector.decide

    def rows(X):
        return set(np.flatnonzero(np.isin(EXAMPLES.X[:, 0], X[:, 0])))

    def watched_fit(self, X, y, groups, drift):
        seen.extend([rows(X), rows(drift.shifts)])
        return fit(self, X, y, groups, drift)

    monkeypatch.setattr(ChowRejector, "fit", watched_fit)
    monkeypatch.setattr(ChowRejector, "decide", lambda m, X: seen.append(rows(X)) or decide(m, X))
    run(unknown=["b"], drift=Drift.of(EXAMPLES.X[::3], EXAMPLES.X[::3]))
    for trained, drifted, tested in (seen[:3], seen[3:]):
        assert (len(trained), len(tested)) == (72, 18 + 30)
        assert "b" not in EXAMPLES.labels[list(trained)]
        assert not set(EXAMPLES.groups[list(trained)]) & set(EXAMPLES.groups[list(tested)])
        assert drifted == {row for row in trained if row % 3 == 0}
    assert seen[0] != seen[3]


def test_the_seed_decides_the_figures():
    assert run().to_json() == run().to_json() != run(seed=1).to_json() | {"seed": 0}


@pytest.mark.parametrize(("count", "hidden"), [(2, 1), (5, 1), (6, 2), (20, 6)])
def test_phenotypes_take_equal_turns_as_the_unknown(count, hidden):
    names = [str(number) for number in range(count)]
    rounds = list(itertools.islice(rotation(names, np.random.default_rng(0)), count))
    assert {len(unknown) for unknown in rounds} == {hidden}
    assert Counter(itertools.chain(*rounds)) == dict.fromkeys(names, hidden)


def test_a_method_that_cannot_run_says_why_and_spoils_no_other(tmp_path):
    evaluation = run(clusters([30, 30, 3]), methods=["chow", "gmm"], rounds=1)
    assert evaluation.summary()["Rounds"].tolist() == [1, 0]
    html = write_report(evaluation, tmp_path).read_text(encoding="utf-8")
    assert "Not run. This method needs at least 2 phenotypes" in html
    assert "c has fewer than 8 images and was left out" in html
    assert "Too few rounds for" in html


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"unknown": ["z"]}, "No image is labelled 'z'. The labels are a, b, c, d"),
        ({"unknown": list("abcd")}, "one to be known"),
        ({"labels": ["a"] * 120}, "one phenotype to treat as unknown"),
        ({"labels": ["a", "b"]}, "Every image needs"),
        ({"rounds": 0}, "from 1 to 1000"),
        ({"methods": ["svm"]}, "no method 'svm'"),
        ({"unknown": list("ab"), "methods": ["cnn-a"]}, "No method could be evaluated. cnn-a: "),
    ],
)
def test_an_impossible_evaluation_is_explained(options, message):
    with pytest.raises(InputError, match=message):
        run(**options)
