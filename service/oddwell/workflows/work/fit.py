"""The job behind `train` and `refit`: make a model version, and decide whether it takes over."""

import hashlib
import json
from typing import Any

import pandas as pd
from sqlalchemy.orm import Session

from oddwell.errors import InputError
from oddwell.ledger import jobs
from oddwell.ledger.database import Ledger, insert_rows
from oddwell.ledger.labels import FEWEST_FOR_A_NEW_PHENOTYPE
from oddwell.ledger.lookup import list_versions, lock_assay, version_or_none
from oddwell.ledger.tables import Assay, ModelVersion, Refit, Run, TrainingImage
from oddwell.wording import counted
from oddwell.workflows.examples import Labelled, labels_digest, usable_labels
from oddwell.workflows.review.phenotypes import standings
from oddwell.workflows.table_labels import import_labels
from oddwell.workflows.train import FEWEST_LABELS, Recipe, complete_recipe
from oddwell.workflows.versions import activate
from oddwell.workflows.work.candidate import Candidate, fit_candidate


def fit_version(ledger: Ledger, job: jobs.Claim) -> None:
    notes: list[str] = []
    with ledger.write() as session:
        assay = session.get_one(Assay, job.assay_id)
        run = session.get_one(Run, job.run_id) if job.run_id else None
        if run:
            notes += import_labels(session, run)
    with ledger.read() as session:
        recipe = run.recipe if run and run.recipe else complete_recipe(session, assay, Recipe())
        active = version_or_none(session, assay.active_version_id)
        established = {one.id for one in standings(session, assay.id) if one.learnt_from}
        labelled, shortfalls = _with_enough(
            usable_labels(session, assay.id), established, bool(run)
        )
        notes += shortfalls
        if labelled.table.empty:
            raise InputError(" ".join(["There are too few usable labels to fit a model.", *notes]))
        digest = _digest(labelled.table, recipe)
        is_needed = _fitted_already(session, assay, digest) is None
    # A person who trains asks for this very model; a refit must earn its place.
    rival = None if run else active
    candidate = fit_candidate(ledger, assay, labelled, recipe, rival) if is_needed else None
    with ledger.write() as session:
        compared_with, assay = assay.active_version_id, lock_assay(session, assay.id)
        jobs.finish(session, job)
        if run:
            refit = Refit(assay_id=assay.id, run_id=run.id, author=run.author)
            session.add(refit)
        else:
            refit = session.get_one(Refit, job.payload["refit"])
        version = _fitted_already(session, assay, digest)
        if version and (not run or version.id == assay.active_version_id):
            outcome, reason = "unchanged", f"Nothing has changed since version {version.number}."
        elif version or candidate:
            if candidate and not version:
                version = _store(session, assay, candidate, labelled.table, digest)
            assert version is not None
            outcome, reason = _judge(
                assay, candidate, bool(run) or compared_with == assay.active_version_id
            )
            refit.version_id = version.id
            if outcome == "promoted":
                activate(session, assay, version.id, refit.author)
        else:
            outcome, reason = "unchanged", "Another version took over while this refit waited."
        refit.outcome, refit.reason = outcome, " ".join([reason, *notes])


def _with_enough(
    labelled: Labelled, established: set[int], is_training: bool
) -> tuple[Labelled, list[str]]:
    """Leave out the phenotypes with too few labels, and say how many more each needs."""
    table, shortfalls = labelled.table, []
    for (id_, name), count in table.groupby(["phenotype_id", "label"]).size().items():
        fewest = FEWEST_LABELS if is_training or id_ in established else FEWEST_FOR_A_NEW_PHENOTYPE
        if count < fewest:
            table = table[table.phenotype_id != id_]
            more = counted(fewest - count, "more label")
            shortfalls.append(f"{name!r} is left out: it needs {more}.")
    return Labelled(table.reset_index(drop=True), labelled.limits, labelled.cautions), shortfalls


def _digest(table: pd.DataFrame, recipe: dict[str, Any]) -> str:
    text = labels_digest(table) + json.dumps(recipe, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def _fitted_already(session: Session, assay: Assay, digest: str) -> ModelVersion | None:
    """The newest counts as well as the active one, or a waiting version would return nightly."""
    active = version_or_none(session, assay.active_version_id)
    versions = [active, *list_versions(session, assay.id)[:1]]
    return next((v for v in versions if v and v.labels_digest == digest), None)


def _judge(assay: Assay, candidate: Candidate | None, is_current: bool) -> tuple[str, str]:
    comparison = candidate.comparison if candidate else None
    if comparison and not comparison.no_worse:
        return "waiting", comparison.reason
    if assay.pinned:
        return "waiting", "The assay is pinned to its version."
    if not is_current:
        return "waiting", "The active version changed during the comparison."
    if comparison:
        return "promoted", comparison.reason
    return "promoted", "Trained on request." if assay.active_version_id else "The first version."


def _store(
    session: Session, assay: Assay, candidate: Candidate, table: pd.DataFrame, digest: str
) -> ModelVersion:
    version = candidate.version
    version.number = max((v.number for v in list_versions(session, assay.id)), default=0) + 1
    version.labels_digest = digest
    session.add(version)
    session.flush()
    rows = table[["features_id", "image_id", "phenotype_id"]].assign(version_id=version.id)
    insert_rows(session, TrainingImage, rows.to_dict("records"))
    return version
