"""From labels to a model: how far each phenotype is, the refit, and the work that is awaited."""

import streamlit as st

from oddwell.results.assays import VersionView
from oddwell.results.fits import latest_fit
from oddwell.results.health import check_health
from oddwell.review.phenotypes import FEWEST_FOR_A_NEW_PHENOTYPE, PhenotypeProgress
from oddwell.review.regroup import grouping_state, regroup
from oddwell.screening import runs
from oddwell.terms import RefitOutcome, RunState
from oddwell.training.refit import request_refit
from oddwell.training.versions import promote
from oddwell.wording import counted
from oddwell_dashboard import shell
from oddwell_dashboard.review import markup
from oddwell_dashboard.review.state import Review
from oddwell_dashboard.text import moment, plain
from oddwell_dashboard.views.parts import POLL_SECONDS


def show_progress(review: Review) -> None:
    refit = latest_fit(shell.ledger(), review.assay.id)
    is_fitting = refit is not None and refit.outcome == RefitOutcome.QUEUED
    with st.container(border=True, gap="xsmall"):
        st.markdown("**Teach the model**")
        if review.phenotypes:
            markup.legend(
                (review.colours[one.name], one.name, _remark(one)) for one in review.phenotypes
            )
        else:
            st.caption(
                f"Open a group and name it. A phenotype needs {FEWEST_FOR_A_NEW_PHENOTYPE} labels."
            )
        ready = [one for one in review.phenotypes if not one.missing]
        with st.container(horizontal=True):
            if st.button(
                "Refit now" if review.has_model else "Train the first model",
                key="review-refit",
                type="primary" if any(not one.learnt_from for one in ready) else "secondary",
                disabled=is_fitting or not ready,
            ):
                request_refit(shell.ledger(), review.assay.name, shell.author())
                st.rerun()
            if refit and refit.outcome == RefitOutcome.WAITING:
                _offer_promotion(review, review.assay.versions.get(refit.version or 0))
            _offer_rescoring(review)
        if is_fitting:
            _await(review.assay.id, "Fitting a new version")
        elif refit and not refit.run:
            when = moment(refit.created_at, review.assay.timezone)
            markup.line(small=f"Last refit, {when}: {refit.outcome}. {refit.reason}")
            if refit.outcome == RefitOutcome.WAITING:
                st.caption(f"[Compare the versions on the Models page]({shell.link('models')})")
        if shell.author() == shell.ANONYMOUS:
            markup.line(small="Give your name in the sidebar, and it is recorded with your labels.")


def show_grouping_state(review: Review) -> None:
    is_grouping, failure = grouping_state(shell.ledger(), review.assay.id)
    if is_grouping:
        _await(review.assay.id, "Grouping the images")
        return
    if failure:
        st.error(plain(f"Grouping failed. {failure}"))
    if failure or review.overview.novel:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.caption(
                "Each group is a candidate phenotype. Looks that repeat across wells, doses, "
                "compounds and plates come first."
            )
            if st.button("Regroup", type="tertiary", help="Group afresh what is still unlabelled."):
                regroup(shell.ledger(), review.assay.name)
                st.rerun()


def _remark(phenotype: PhenotypeProgress) -> str:
    labels = counted(phenotype.labels, "label")
    if phenotype.missing:
        return f"{labels}, needs {phenotype.missing} more"
    return labels if phenotype.learnt_from else f"{labels}, ready to learn"


def _offer_promotion(review: Review, version: VersionView | None) -> None:
    if version is None or version == review.assay.active:
        return
    if st.button(f"Use version {version.number} anyway", key=f"review-promote-{version.id}"):
        promote(shell.ledger(), review.assay.name, version.number, shell.author())
        shell.announce(f"Version {version.number} is now active.")


def _offer_rescoring(review: Review) -> None:
    active = review.assay.active
    behind = [
        run
        for run in review.runs
        if run.state == RunState.FINISHED
        and (run.version_id or 0) < (active.id if active else 0)
        and review.queue.run_id in (None, run.id)
    ]
    if active and behind:
        hint = f"Decide again with version {active.number}. Earlier decisions are kept."
        if st.button(f"Rescore {counted(len(behind), 'run')}", key="review-rescore", help=hint):
            for run in behind:
                runs.rescore(shell.ledger(), run.name)
            shell.announce(f"Rescoring {counted(len(behind), 'run')} with version {active.number}.")


def _open_work(assay_id: int) -> tuple[bool, bool]:
    """Whether a grouping, and whether a refit, waits or runs."""
    is_grouping, _ = grouping_state(shell.ledger(), assay_id)
    refit = latest_fit(shell.ledger(), assay_id)
    return is_grouping, refit is not None and refit.outcome == RefitOutcome.QUEUED


def _await(assay_id: int, what: str) -> None:
    """Only the list of groups redraws itself: nothing moves while someone is labelling."""
    awaited = _open_work(assay_id)

    @st.fragment(run_every=POLL_SECONDS)
    def poll() -> None:
        with shell.explained():
            if not any(awaited) or _open_work(assay_id) != awaited:
                st.rerun()
            if check_health(shell.ledger()).workers:
                st.info(f"{what}…", icon="spinner")
            else:
                st.warning(f"{what} needs a worker, and none is running. `oddwell up` starts one.")

    poll()
