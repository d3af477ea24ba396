"""The Runs page: what was submitted, how it is getting on, and what can be done with it."""

from collections.abc import Sequence

import streamlit as st
from markupsafe import Markup

from oddwell.results import calls
from oddwell.results.assays import AssayView
from oddwell.results.health import check_health
from oddwell.results.runs import RunView, list_runs
from oddwell.results.status import RunStatus, run_status
from oddwell.terms import Outcome, Purpose, RunState
from oddwell.wording import counted, percent
from oddwell_dashboard import markup, shell
from oddwell_dashboard.colours import call_colours
from oddwell_dashboard.text import duration, message, moment, plain
from oddwell_dashboard.views import run_actions, submission
from oddwell_dashboard.views.parts import POLL_SECONDS, page_of

RUNS_A_PAGE = 6
MOST_ERRORS = 200


def render() -> None:
    assay = shell.assay_or_none()
    runs = _runs(assay)
    names = [run.name for run in runs]
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title("Runs", width="stretch")
        with st.container(width="content"):
            _show_workers(assay, names)
    if assay is None:
        st.info(
            "There is no assay yet. Submit a folder of images to start one, or bring labelled "
            "images with `oddwell train`. `oddwell demo` makes simulated plates to try."
        )
    submission.form(assay, opened=not names)
    if assay is None or not names:
        return
    at, listing = names.index(shell.recall("run", names)), st.container()
    run, page = runs[at], page_of(runs, RUNS_A_PAGE, f"runs-{assay.id}", at)
    poll = POLL_SECONDS if RunState.RUNNING in {each.state for each in [*page, run]} else None
    with listing:
        st.fragment(_list, run_every=poll)(page, run)
    with st.container(border=True):
        st.fragment(_progress, run_every=poll)(run)
        run_actions.offer(run)


def _runs(assay: AssayView | None) -> list[RunView]:
    return list_runs(shell.ledger(), assay.id) if assay else []


@st.fragment(run_every=5 * POLL_SECONDS)
def _show_workers(assay: AssayView | None, names: list[str]) -> None:
    """Show whether workers are alive, and notice runs that were submitted elsewhere."""
    with shell.explained():
        if [run.name for run in _runs(assay)] != names:
            st.rerun()
        health = check_health(shell.ledger())
        if health.broker == "down":
            badge = markup.badge("The broker does not answer", "bad")
        elif health.workers:
            badge = markup.badge(f"{counted(health.workers, 'worker')} alive", "good")
        else:
            badge = markup.badge("No worker is alive", "warn")
        st.html(badge, width="content")


def _list(page: Sequence[RunView], picked: RunView) -> None:
    with shell.explained():
        now = {run.name: (run.state, run.version_id) for run in _runs(picked.assay)}
        changed = any(now.get(run.name) != (run.state, run.version_id) for run in [*page, picked])
        if changed or st.query_params.get("run") != picked.name:
            st.rerun()  # the whole page depends on these
        names, rows = [run.name for run in page], map(_row, page)
        headers = ("Run", "State", "Submitted", "Version", "Images", "Novel", "Calls")
        listing = markup.table(headers, rows, numeric=(3, 4, 5), picks=names, picked=picked.name)
        markup.picker(listing, "run")


def _row(run: RunView) -> tuple[object, ...]:
    tally = calls.overall(run)
    bar = markup.muted("training images" if run.purpose == Purpose.TRAINING else "not scored")
    if run.version:
        pending = {Outcome.PENDING.value: run.images - tally.total()}
        bar = markup.bar({**tally, **pending}, call_colours(run.assay))
    return (
        Markup("<b>{}</b>").format(run.name),
        markup.state_badge(run.state),
        moment(run.created_at, run.assay.timezone),
        run.version.number if run.version else "–",
        f"{run.images:,}",
        f"{tally[Outcome.NOVEL]:,}" if run.version else "–",
        bar,
    )


def _progress(run: RunView) -> None:
    with shell.explained():
        status = run_status(shell.ledger(), run.name)
        st.subheader(plain(run.name), anchor=False)
        st.caption(plain(_summary(run, status)))
        if status.state == RunState.RUNNING:
            st.progress(status.done / status.images, _pace(status))
        if status.hold_up:
            (st.error if status.state == RunState.FAILED else st.warning)(message(status.hold_up))
        if status.model_version and status.done:
            _show_outcomes(status)
            st.html(markup.counted_legend(status.calls, call_colours(run.assay)))
        if errors := status.outcomes.get(Outcome.ERROR):
            _show_errors(run, errors)
        if status.notes:
            with st.expander(f"{counted(len(status.notes), 'note')} from the submission"):
                st.text("\n".join(status.notes))


def _summary(run: RunView, status: RunStatus) -> str:
    extent = counted(run.images, "image") if status.state == RunState.FINISHED else status.progress
    origin = f"{run.author} on {moment(run.created_at, run.assay.timezone)}, from {run.path}"
    return f"{status.state.capitalize()}: {extent}. Submitted by {origin}"


def _pace(status: RunStatus) -> str:
    parts = [(status.activity or "waiting").capitalize()]
    if status.images_per_second and status.seconds_left is not None:
        parts.append(f"{status.images_per_second:,.1f} images a second")
        parts.append(f"about {duration(status.seconds_left)} left")
    return " · ".join(parts)


def _show_outcomes(status: RunStatus) -> None:
    meanings = {
        Outcome.KNOWN: "Called as one of the model's phenotypes.",
        Outcome.NOVEL: "Like none of the model's phenotypes.",
        Outcome.AMBIGUOUS: "Between known phenotypes.",
        Outcome.UNUSABLE: "A failed acquisition: blank, saturated or blurred.",
        Outcome.ERROR: "The file could not be read.",
    }
    for column, (outcome, meaning) in zip(st.columns(len(meanings)), meanings.items(), strict=True):
        images = status.outcomes.get(outcome, 0)
        share = percent(images / status.done)
        column.metric(outcome.capitalize(), f"{images:,}", help=meaning, delta_description=share)


def _show_errors(run: RunView, errors: int) -> None:
    label = f"{counted(errors, 'image')} could not be read"
    details = st.expander(label, key=f"errors-{run.id}", icon=":material/error:", on_change="rerun")
    if details.open:
        details.html(markup.table(("File", "Cause"), run.errors(MOST_ERRORS)))
        if errors > MOST_ERRORS:
            details.caption(f"These are the first {MOST_ERRORS}. The image download has them all.")
        details.caption(
            "Mend a damaged file, then retry. If an image lacked a file, such as one channel's, "
            "add it and submit the folder again."
        )
