"""From labels to a model: how far each phenotype is, the refit, and the work that is awaited."""

import streamlit as st

from oddwell.results.fits import latest_fit
from oddwell.results.health import check_health
from oddwell.results.standing import Standing, standing
from oddwell.review.phenotypes import FEWEST_FOR_A_NEW_PHENOTYPE, PhenotypeProgress
from oddwell.review.regroup import grouping_state, regroup
from oddwell.terms import RefitOutcome, RunState
from oddwell.training.versions import rescore_runs
from oddwell.wording import counted
from oddwell_dashboard import once, shell
from oddwell_dashboard.review import markup
from oddwell_dashboard.review.state import Review
from oddwell_dashboard.text import moment, plain
from oddwell_dashboard.views import model_actions
from oddwell_dashboard.views.parts import POLL_SECONDS


def show_progress(review: Review) -> None:
    refit, now = latest_fit(shell.ledger(), review.assay.id), standing(shell.ledger(), review.assay)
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
            model_actions.offer_refit(
                review.assay,
                refit,
                type="primary" if any(not one.learnt_from for one in ready) else "secondary",
                disabled=is_fitting or not ready,
            )
            model_actions.offer_waiting(review.assay, now)
            _offer_rescoring(review, now)
        if is_fitting:
            _await(review.assay.id, "Fitting a new version")
        elif refit and not refit.run and not (now.waiting and refit.version == now.waiting):
            when = moment(refit.created_at, review.assay.timezone)
            markup.line(small=f"Last refit, {when}: {refit.outcome}. {refit.reason}")
        if now.waiting:
            markup.line(f"Version {now.waiting} is held back.", small=now.held_back[now.waiting])
            shell.page_link("models", "Compare the versions", version=now.waiting)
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


def _offer_rescoring(review: Review, seen: Standing) -> None:
    active = review.assay.active
    behind = [
        run
        for run in review.runs
        if run.state == RunState.FINISHED
        and (run.version_id or 0) < (active.id if active else 0)
        and review.queue.run_id in (None, run.id)
    ]

    def rescore() -> str:
        rescore_runs(shell.ledger(), review.assay.name, behind, seen)
        return f"Rescoring {counted(len(behind), 'run')} with version {seen.active}."

    if behind:
        hint = f"Decide again with version {seen.active}. Earlier decisions are kept."
        shown = seen, tuple((run.id, run.version_id) for run in behind)
        once.button(f"Rescore {counted(len(behind), 'run')}", shown, rescore, help=hint)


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
