"""Fitting a model version from stored features, and measuring it."""

from dataclasses import dataclass
from importlib.metadata import version as installed_version
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sqlalchemy.orm import Session

from oddwell.analysis.correction import ControlReference
from oddwell.evaluation.comparison import Comparison, compare
from oddwell.evaluation.held_out import Examples, held_out_figures
from oddwell.ledger import features
from oddwell.ledger.database import Ledger
from oddwell.ledger.labels import find_phenotype
from oddwell.ledger.tables import Assay, ModelVersion
from oddwell.rejection.drift import NO_DRIFT
from oddwell.rejection.methods import make_rejector
from oddwell.rejection.model import ScreeningModel
from oddwell.training.drift_sample import assay_drift
from oddwell.training.examples import Labelled, labels_of_version

WEAK_REJECTION = 0.5


@dataclass(frozen=True)
class Candidate:
    version: ModelVersion  # not yet numbered or stored
    comparison: Comparison | None


def fit_candidate(
    ledger: Ledger,
    assay: Assay,
    network_id: int,
    labelled: Labelled,
    settings: dict[str, Any],
    rival: ModelVersion | None,
) -> Candidate:
    table, cautions = labelled.table, list(labelled.cautions)
    rejector = make_rejector(settings["method"], settings["false_reject"], settings["options"])
    load = features.load_tiles if rejector.reads_tiles else features.load_vectors
    with ledger.read() as session:
        X = load(session, table.features_id.tolist())
        solvent_id = _solvent_phenotype(session, assay, table, settings["control"])
        earlier = labels_of_version(session, rival, network_id) if rival else table[:0]
        earlier_X = load(session, earlier.features_id.tolist()) if rival else X[:0]
    reference = None
    if settings["correct_plates"] and not rejector.reads_tiles:
        reference, offsets = _plate_effects(X, table)
        for plate, offset in offsets.items():
            X[table.plate == plate] -= offset
            earlier_X[earlier.plate == plate] -= offset
    if settings["correct_plates"] and reference is None:
        cautions.append(
            "Plates are not corrected. That needs a training plate with three solvent wells, "
            "and a method that does not read tiles."
        )
    X_of = dict(zip([*earlier.features_id, *table.features_id], [*earlier_X, *X], strict=True))
    drift = assay_drift(ledger, assay.id, network_id, table, X_of)
    if drift is NO_DRIFT:
        cautions.append("The labelled files were out of reach, so drift could not be allowed for.")
    examples = Examples(X, table.label, table.holdout)
    wells = table.well.to_numpy(str)
    model = ScreeningModel.fit(clone(rejector), X, examples.labels, examples.groups, wells, drift)
    figures = held_out_figures(rejector, examples, drift)
    if (rejection := figures["left_out_rejection"]) is not None and rejection < WEAK_REJECTION:
        cautions.append(
            "This model may miss new phenotypes: it accepted most images of one that was left "
            "out. Label more wells and compounds, or send more to review with --false-reject."
        )
    counts = table.groupby(["label", "phenotype_id"]).size()
    version = ModelVersion(
        assay_id=assay.id,
        network_id=network_id,
        fit_settings=settings,
        phenotypes=[
            {"id": int(id_), "name": name, "images": int(count)}
            for (name, id_), count in counts.items()
        ],
        solvent_phenotype_id=solvent_id,
        quality_limits=labelled.limits.to_json(),
        figures=figures,
        cautions=[*model.cautions, *cautions],
        software=installed_version("oddwell"),
        control_reference=reference.to_bytes() if reference else None,
        content=model.to_bytes(),
    )
    if rival is None:
        return Candidate(version, None)
    before = Examples(earlier_X, earlier.label, earlier.holdout)
    return Candidate(version, compare(rejector, before, rejector, examples, drift))


def _solvent_phenotype(
    session: Session, assay: Assay, table: pd.DataFrame, named: str | None
) -> int | None:
    """The phenotype that the user names as untreated, else the usual label of solvent wells."""
    if named and (phenotype := find_phenotype(session, assay.id, named)):
        return phenotype.id
    seen = table.phenotype_id[table.solvent]
    return int(seen.mode().iloc[0]) if len(seen) else None


def _plate_effects(
    X: np.ndarray, table: pd.DataFrame
) -> tuple[ControlReference | None, dict[str, np.ndarray]]:
    solvent = table[table.solvent]
    if solvent.empty:
        return None, {}
    plates, wells = solvent.plate.to_numpy(str), solvent.well.to_numpy(str)
    treated = table[table.label != solvent.label.mode().iloc[0]].groupby("label")
    phenotypes = [X[images.index].mean(axis=0) for _, images in treated]
    reference = ControlReference.fit(X[solvent.index], plates, wells, phenotypes)
    if reference is None:
        return None, {}
    offsets = {
        plate: reference.offset(X[solvent.index[plates == plate]], wells[plates == plate])
        for plate in np.unique(plates)
    }
    return reference, {plate: offset for plate, offset in offsets.items() if offset is not None}
