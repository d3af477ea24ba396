"""Making a run's solvent wells and reference compounds an assay's first phenotypes."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd
from sqlalchemy import select

from oddwell.errors import InputError
from oddwell.ledger.database import Ledger
from oddwell.ledger.exclusions import why_excluded
from oddwell.ledger.lookup import read_rows
from oddwell.ledger.tables import Image
from oddwell.results.answers import await_answers
from oddwell.results.campaign import Campaign
from oddwell.results.decisions import Results
from oddwell.results.fits import Fit
from oddwell.results.runs import RunView, run_view
from oddwell.review.labelling import label_images
from oddwell.screening.runs import rescore
from oddwell.terms import LabelKind, RefitOutcome, Role, RunState
from oddwell.training.refit import request_refit, wait_for_refit
from oddwell.wording import compound_gist, some

FULL_EFFECT = 0.8  # of a compound's strongest dose, for another to show the same phenotype


def learn(ledger: Ledger, run_name: str, author: str, named: Mapping[str, str]) -> Fit:
    """Label a run's references, fit on them, and start to rescore the run if that fit is active."""
    notes = label_references(ledger, run_name, author, named)
    assay = run_view(ledger, run_name).assay.name
    fit = wait_for_refit(ledger, request_refit(ledger, assay, author))
    if fit.outcome == RefitOutcome.PROMOTED:
        rescore(ledger, run_name)
    return replace(fit, cautions=[*notes, *fit.cautions])


def label_references(
    ledger: Ledger, run_name: str, author: str, named: Mapping[str, str]
) -> list[str]:
    """Label the images of a run's controls, and of the compounds `named` with their phenotypes.

    A control's phenotype is what the map expects of it, else its compound. Only the last time
    point counts. Says what was left out.
    """
    run = run_view(ledger, run_name)
    if run.state != RunState.FINISHED:
        raise InputError(f"Run {run.name!r} has not finished. Wait for it, or resume it.")
    await_answers(run)
    wells = _references(run, named)
    series = Campaign([run]).series(wells.compound.dropna().tolist(), with_looks=False)
    inactive = set(wells.compound.dropna()) - {one.compound for one in series if one.active}
    if not (is_solvent := wells.role == Role.NEGATIVE).any():
        raise InputError(f"Run {run.name!r} has no solvent wells. Mark them in its plate map.")
    notes = [
        f"{compound} is left out: it does not differ from the solvent."
        for compound in sorted(inactive & set(wells.compound[~is_solvent]))
    ]
    treated = wells[~is_solvent & ~wells.compound.isin(inactive)]
    if treated.empty:
        raise InputError(
            f"Run {run.name!r} needs a positive control, or a --compound, that differs from its "
            f"solvent. {' '.join(notes)}".strip()
        )
    alike = treated.groupby(["compound", "conditions", "dose"], dropna=False)
    strength = alike.activity.transform("mean")
    strongest = strength.groupby(treated.compound, dropna=False).transform("max")
    chosen = pd.concat([wells[is_solvent], treated[strength >= FULL_EFFECT * strongest]])
    query = select(Image.id, Image.well_id).where(Image.digest.is_not(None))
    query = query.where(why_excluded(run.assay.id).is_(None))
    images = read_rows(ledger, query.filter_by(run_id=run.id, timepoint=int(wells.timepoint.max())))
    for label, own in chosen.groupby("label"):
        ids = [image.id for image in images if image.well_id in own.index]
        label_images(ledger, run.assay.name, ids, author, LabelKind.PHENOTYPE, label)
    return notes


def _references(run: RunView, named: Mapping[str, str]) -> pd.DataFrame:
    """The wells to learn from, each with its `label`."""
    wells = Results(run).wells()
    wells = wells[(wells.timepoint == wells.timepoint.max()) & wells.excluded.isna()]
    compounds = {compound_gist(name): name for name in wells.compound.dropna()}
    if absent := [name for name in named if compound_gist(name) not in compounds]:
        listed = some(sorted(compounds.values()), len(compounds))
        raise InputError(f"Run {run.name!r} has no compound {absent[0]!r}. It has {listed}.")
    asked = wells.compound.map(
        {compounds[compound_gist(name)]: label for name, label in named.items()}
    )
    given = zip(asked, wells.expected, wells.compound, strict=True)
    labels = pd.Series(
        [next(filter(pd.notna, names), None) for names in given], wells.index, object
    )
    solvent = wells.role == Role.NEGATIVE
    labels[solvent] = next(iter(labels[solvent].mode()), "solvent")
    labels[labels.isna()] = "positive control"
    return wells.assign(label=labels)[
        asked.notna() | wells.expected.notna() | (wells.role != Role.SAMPLE)
    ]
