"""How pure the review groups are, and how much reviewing it takes to learn two new phenotypes.

ODDWELL_TEST_DATA=folder python benchmarks/discovery.py [PAIRS]

BBBC021's wells are dealt into thirds. A model is trained on the first, less two modes of action.
The second is screened and reviewed. The third, which no reviewer sees, judges the result.
"""

import os
import sys
import tempfile
from collections import Counter
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from oddwell.intake.assays import Imaging
from oddwell.intake.submit import Request, submit
from oddwell.jobs.worker import Worker
from oddwell.ledger.database import Ledger
from oddwell.results.assays import assay_view
from oddwell.results.decisions import Results
from oddwell.results.fits import find_fit
from oddwell.results.runs import run_view
from oddwell.review.labelling import label_images
from oddwell.review.phenotypes import FEWEST_FOR_A_NEW_PHENOTYPE
from oddwell.review.queue import Queue
from oddwell.screening import runs
from oddwell.settings import Settings
from oddwell.training.refit import request_refit
from oddwell.training.train import train

AUTHOR = "simulated reviewer"


class Lab:
    """One assay, driven through the functions that the dashboard uses."""

    def __init__(self, ledger: Ledger, assay: str, truth: pd.Series) -> None:
        self.ledger, self.assay, self.truth = ledger, assay, truth

    def train(self, fields: pd.DataFrame) -> None:
        train(self.ledger, self._table(fields, "training"), self.assay, AUTHOR)
        self._work()

    def screen(self, fields: pd.DataFrame, name: str) -> str:
        table = self._table(fields.drop(columns="label"), name)
        run = submit(self.ledger, Request(table, self.assay, AUTHOR, new_assay=Imaging())).run
        self._work()
        return run

    def images(self, run: str, version: int | None = None) -> pd.DataFrame:
        if version:
            runs.rescore(self.ledger, run, version)
            self._work()
        table = pd.concat(Results(run_view(self.ledger, run)).image_pages())
        return table.assign(truth=table.file.map(self.truth))

    def groups(self) -> list[list[int]]:
        queue = Queue(self.ledger, assay_view(self.ledger, self.assay).id)
        return [queue.members(one.number) for one in queue.overview().groups]

    def lone_images(self) -> list[int]:
        """The rest of the queue, in the order of the page: novel, then ambiguous."""
        grouped = sum(map(len, self.groups()))
        queue = Queue(self.ledger, assay_view(self.ledger, self.assay).id)
        overview = queue.overview()
        novel = queue.page(overview, "novel", grouped, overview.novel)
        return novel + queue.page(overview, "ambiguous", 0, overview.ambiguous)

    def refit(self) -> tuple[int, str]:
        """The newest version's number, and what came of the refit."""
        refit_id = request_refit(self.ledger, self.assay, AUTHOR)
        self._work()
        newest = max(assay_view(self.ledger, self.assay).versions)
        return newest, find_fit(self.ledger, refit_id).outcome

    def _table(self, fields: pd.DataFrame, name: str) -> Path:
        path = self.ledger.settings.home / f"{self.assay}-{name}.csv"
        fields.to_csv(path, index=False)
        return path

    def _work(self) -> None:
        worker = Worker(self.ledger)
        while worker.take_job():
            pass


def deal_wells(fields: pd.DataFrame, seed: int) -> list[pd.DataFrame]:
    wells = fields.drop_duplicates(["plate", "well"]).sample(frac=1, random_state=seed)
    wells = wells.assign(third=wells.groupby("label").cumcount() % 3)
    third = fields.merge(wells[["plate", "well", "third"]], how="left").third
    return [fields[third == number] for number in range(3)]


def purity(groups: list[list[int]], truth: pd.Series) -> float:
    """The share of grouped images that show their group's commonest mode of action."""
    commonest = sum(truth[group].value_counts().max() for group in groups)
    return commonest / sum(map(len, groups)) if groups else np.nan


def is_enough(given: Counter[str], withheld: tuple[str, ...]) -> bool:
    return all(given[name] >= FEWEST_FOR_A_NEW_PHENOTYPE for name in withheld)


def one_by_one(images: pd.DataFrame, withheld: tuple[str, ...]) -> float:
    """The actions needed without groups: labelling the rejected images, the most novel first."""
    rejected = images[images.outcome.isin(("novel", "ambiguous"))]
    truths = rejected.sort_values("novelty", ascending=False).truth.tolist()
    enough = (n for n in range(len(truths) + 1) if is_enough(Counter(truths[:n]), withheld))
    return next(enough, np.nan)


def discover(lab: Lab, thirds: list[pd.DataFrame], withheld: tuple[str, ...]) -> dict[str, object]:
    """The reviewer goes down the queue, gives a group its commonest label, and removes no stray."""
    lab.train(thirds[0][~thirds[0].label.isin(withheld)])
    images, groups = lab.images(lab.screen(thirds[1], "reviewed")), lab.groups()
    given: Counter[str] = Counter()
    units, actions = [*groups, *([image] for image in lab.lone_images())], 0
    while actions < len(units) and not is_enough(given, withheld):
        name = images.truth[units[actions]].mode()[0]
        label_images(lab.ledger, lab.assay, units[actions], AUTHOR, "phenotype", name)
        given[name] += len(units[actions])
        actions += 1
    version, outcome = lab.refit()
    unseen = lab.screen(thirds[2], "unseen")
    before, after = lab.images(unseen, 1), lab.images(unseen, version)
    is_new = after.truth.isin(withheld)
    return {
        "queue": images.outcome.isin(("novel", "ambiguous")).sum(),
        "new rejected %": 100 * (images.outcome != "known")[images.truth.isin(withheld)].mean(),
        "groups": len(groups),
        "grouped": sum(map(len, groups)),
        "purity %": 100 * purity(groups, images.truth),
        "actions": actions if is_enough(given, withheld) else np.nan,
        "labels": given.total(),
        "one by one": one_by_one(images, withheld),
        "new right %": 100 * (after.phenotype == after.truth)[is_new].mean(),
        "known before %": 100 * (before.phenotype == before.truth)[~is_new].mean(),
        "known after %": 100 * (after.phenotype == after.truth)[~is_new].mean(),
        "refit": outcome,
    }


def start_without_labels(lab: Lab, thirds: list[pd.DataFrame]) -> str:
    images, groups = lab.images(lab.screen(pd.concat(thirds[:2]), "reviewed")), lab.groups()
    for group in groups:
        name = images.truth[group].mode()[0]
        label_images(lab.ledger, lab.assay, group, AUTHOR, "phenotype", name)
    lab.refit()
    unseen = lab.images(lab.screen(thirds[2], "unseen"))
    return (
        f"With no labels: {len(images)} images, {len(groups)} groups, "
        f"{purity(groups, images.truth):.0%} pure. After one action a group, the first model calls "
        f"{(unseen.phenotype == unseen.truth).mean():.0%} of unseen images right."
    )


def main(count: int) -> None:
    folder = Path(os.environ["ODDWELL_TEST_DATA"]).resolve() / "bbbc021"
    fields = pd.read_csv(folder / "labels.csv")
    fields["file"] = [str(folder / file) for file in fields.file]
    truth = fields.set_index("file").label
    pairs = list(combinations(sorted(set(fields.label)), 2))
    rows = {}
    with tempfile.TemporaryDirectory() as home:
        ledger = Ledger(Settings(Path(home), timezone="UTC"))
        for seed in np.random.default_rng(0).permutation(len(pairs))[:count]:
            lab, withheld = Lab(ledger, f"pair-{seed}", truth), pairs[seed]
            rows[" + ".join(withheld)] = discover(lab, deal_wells(fields, seed), withheld)
        table = pd.DataFrame.from_dict(rows, orient="index")
        learnt = table[table.actions.notna()]
        table.loc["Mean"] = table.mean(numeric_only=True)
        table.loc[f"Mean of the {len(learnt)} learnt"] = learnt.mean(numeric_only=True)
        print(table.round(1).to_string())
        print(start_without_labels(Lab(ledger, "unlabelled", truth), deal_wells(fields, 0)))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 15)
