"""From labels to a model: how far each phenotype is, the refit, and the work that is awaited."""

import streamlit as st
from sqlalchemy.orm import Session

from oddwell.jobs.heartbeats import count_alive
from oddwell.ledger.labels import FEWEST_FOR_A_NEW_PHENOTYPE
from oddwell.ledger.tables import ModelVersion
from oddwell.review.phenotypes import PhenotypeProgress
from oddwell.review.queue import screening_runs
from oddwell.review.regroup import newest_grouping_job, regroup
from oddwell.screening import runs
from oddwell.terms import Service
from oddwell.training.refit import list_refits, request_refit
from oddwell.training.versions import promote
from oddwell.wording import counted
from oddwell_dashboard import shell
from oddwell_dashboard.review import markup
from oddwell_dashboard.review.desk import Desk
from oddwell_dashboard.text import moment, plain

POLL_SECONDS = 2


def show_progress(desk: Desk) -> None:
    refit = next(iter(list_refits(desk.session, desk.assay.id, 1)), None)
    is_fitting = refit is not None and refit.outcome == "queued"
    with st.container(border=True, gap="xsmall"):
        st.markdown("**Teach the model**")
        if desk.phenotypes:
            markup.legend(
                (desk.colours[one.name], one.name, _remark(one)) for one in desk.phenotypes
            )
        else:
            st.caption(
                f"Open a group and name it. A phenotype needs {FEWEST_FOR_A_NEW_PHENOTYPE} labels."
            )
        ready = [one for one in desk.phenotypes if not one.missing]
        with st.container(horizontal=True):
            if st.button(
                "Refit now" if desk.has_model else "Train the first model",
                key="review-refit",
                type="primary" if any(not one.learnt_from for one in ready) else "secondary",
                disabled=is_fitting or not ready,
            ):
                request_refit(shell.ledger(), desk.assay.name, shell.author())
                st.rerun()
            if refit and refit.outcome == "waiting":
                _offer_promotion(desk, desk.session.get_one(ModelVersion, refit.version_id))
            _offer_rescoring(desk)
        if is_fitting:
            _await(desk.assay.id, "Fitting a new version")
        elif refit and not refit.run_id:
            when = moment(refit.created_at, desk.assay.timezone)
            markup.line(small=f"Last refit, {when}: {refit.outcome}. {refit.reason}")
            if refit.outcome == "waiting":
                st.caption(f"[Compare the versions on the Models page]({shell.link('models')})")
        if shell.author() == shell.ANONYMOUS:
            markup.line(small="Give your name in the sidebar, and it is recorded with your labels.")


def show_grouping_state(desk: Desk) -> None:
    job = newest_grouping_job(desk.session, desk.assay.id)
    if job and job.state != "failed":
        _await(desk.assay.id, "Grouping the images")
        return
    if job:
        st.error(plain(f"Grouping failed. {job.note}"))
    if job or desk.overview.novel:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.caption(
                "Each group is a candidate phenotype. Looks that repeat across wells, doses, "
                "compounds and plates come first."
            )
            if st.button("Regroup", type="tertiary", help="Group afresh what is still unlabelled."):
                regroup(shell.ledger(), desk.assay.name)
                st.rerun()


def _remark(phenotype: PhenotypeProgress) -> str:
    labels = counted(phenotype.labels, "label")
    if phenotype.missing:
        return f"{labels}, needs {phenotype.missing} more"
    return labels if phenotype.learnt_from else f"{labels}, ready to learn"


def _offer_promotion(desk: Desk, version: ModelVersion) -> None:
    label, key = f"Use version {version.number} anyway", f"review-promote-{version.id}"
    if version.id != desk.assay.active_version_id and st.button(label, key=key):
        promote(shell.ledger(), desk.assay.name, version.number, shell.author())
        shell.announce(f"Version {version.number} is now active.")


def _offer_rescoring(desk: Desk) -> None:
    behind = [
        run
        for run in screening_runs(desk.session, desk.assay.id)
        if run.state == "finished"
        and (run.version_id or 0) < (desk.assay.active_version_id or 0)
        and desk.queue.run_id in (None, run.id)
    ]
    if behind:
        number = desk.session.get_one(ModelVersion, desk.assay.active_version_id).number
        hint = f"Decide again with version {number}. Earlier decisions are kept."
        if st.button(f"Rescore {counted(len(behind), 'run')}", key="review-rescore", help=hint):
            for run in behind:
                runs.rescore(shell.ledger(), run.name)
            shell.announce(f"Rescoring {counted(len(behind), 'run')} with version {number}.")


def _open_work(session: Session, assay_id: int) -> tuple[bool, bool]:
    job, refits = newest_grouping_job(session, assay_id), list_refits(session, assay_id, 1)
    return bool(job and job.state != "failed"), any(one.outcome == "queued" for one in refits)


def _await(assay_id: int, what: str) -> None:
    """Only the list of groups redraws itself: nothing moves while someone is labelling."""
    with shell.ledger().read() as session:
        awaited = _open_work(session, assay_id)

    @st.fragment(run_every=POLL_SECONDS)
    def poll() -> None:
        with shell.explained(), shell.ledger().read() as session:
            if not any(awaited) or _open_work(session, assay_id) != awaited:
                st.rerun()
            if count_alive(session, Service.WORKER):
                st.info(f"{what}…", icon="spinner")
            else:
                st.warning(f"{what} needs a worker, and none is running. `oddwell up` starts one.")

    poll()
