"""The Runs page: what was submitted, how it is getting on, and what can be done with it."""

from collections import Counter

import streamlit as st
from markupsafe import Markup

from oddwell.ledger.lookup import find_run, list_versions
from oddwell.ledger.tables import Assay, Run
from oddwell.results import calls
from oddwell.results.health import check_health
from oddwell.results.runs import run_names, runs_named
from oddwell.results.status import RunStatus, list_errors, run_status
from oddwell.wording import counted
from oddwell_dashboard import markup, shell
from oddwell_dashboard.colours import call_colours
from oddwell_dashboard.text import duration, message, moment, percent, plain
from oddwell_dashboard.views import run_actions, submission
from oddwell_dashboard.views.parts import POLL_SECONDS, page_offset

RUNS_A_PAGE = 6
MOST_ERRORS = 200
TONES = {"running": "busy", "finished": "good", "cancelled": "quiet", "failed": "bad"}


def render() -> None:
    assay = shell.assay_or_none()
    names = _names(assay)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title("Runs", width="stretch")
        with st.container(width="content"):
            _keep_watch(assay, names)
    if assay is None:
        st.info(
            "There is no assay yet. Submit a folder of images to start one, or bring labelled "
            "images with `oddwell train`. `oddwell demo` makes simulated plates to try."
        )
    submission.form(assay, opened=not names)
    if assay is None or not names:
        return
    name = shell.recall("run", names)
    listing = st.container()
    offset = page_offset(len(names), RUNS_A_PAGE, f"runs-{assay.id}", names.index(name))
    with shell.ledger().read() as session:
        run = find_run(session, name)
        page = runs_named(session, names[offset : offset + RUNS_A_PAGE])
    states = {each.name: each.state for each in [*page, run]}
    poll = POLL_SECONDS if "running" in states.values() else None
    with listing:
        st.fragment(_list, run_every=poll)(assay, [each.name for each in page], name, states)
    with st.container(border=True):
        st.fragment(_progress, run_every=poll)(assay, run)
        run_actions.offer(assay, run)


def _names(assay: Assay | None) -> list[str]:
    with shell.ledger().read() as session:
        return run_names(session, assay.id, "screening", "training") if assay else []


@st.fragment(run_every=5 * POLL_SECONDS)
def _keep_watch(assay: Assay | None, names: list[str]) -> None:
    """Show whether workers are alive, and notice runs that were submitted elsewhere."""
    with shell.explained():
        if _names(assay) != names:
            st.rerun()
        health = check_health(shell.ledger())
        if health.broker == "down":
            badge = markup.badge("The broker does not answer", "bad")
        elif health.workers:
            badge = markup.badge(f"{counted(health.workers, 'worker')} alive", "good")
        else:
            badge = markup.badge("No worker is alive", "warn")
        st.html(badge, width="content")


def _list(assay: Assay, names: list[str], picked: str, states: dict[str, str]) -> None:
    with shell.explained(), shell.ledger().read() as session:
        now = {run.name: run.state for run in runs_named(session, list(states))}
        if now != states or st.query_params.get("run") != picked:
            st.rerun()  # the whole page depends on these
        runs, colours = runs_named(session, names), call_colours(session, assay.id)
        numbers = {version.id: version.number for version in list_versions(session, assay.id)}
        tallies = calls.by_run(session, runs)
        rows = [
            (
                Markup("<b>{}</b>").format(run.name),
                markup.badge(run.state, TONES[run.state]),
                moment(run.created_at, assay.timezone),
                numbers.get(run.version_id or 0, "–"),
                f"{run.images:,}",
                f"{tallies[run.id]['novel']:,}" if run.version_id else "–",
                _calls(run, tallies[run.id], colours),
            )
            for run in runs
        ]
        headers = ("Run", "State", "Submitted", "Version", "Images", "Novel", "Calls")
        listing = markup.table(headers, rows, numeric=(3, 4, 5), picks=names, picked=picked)
        markup.picker(listing, "run")


def _calls(run: Run, tally: Counter[str], colours: dict[str, str]) -> Markup:
    if run.version_id is None:
        return markup.muted("training images" if run.purpose == "training" else "not scored")
    return markup.bar({**tally, "pending": run.images - tally.total()}, colours)


def _progress(assay: Assay, run: Run) -> None:
    with shell.explained():
        status = run_status(shell.ledger(), run.name)
        st.subheader(plain(run.name), anchor=False)
        st.caption(plain(_story(assay, run, status)))
        if status.state == "running":
            st.progress(status.done / status.images, _pace(status))
        if status.hold_up:
            (st.error if status.state == "failed" else st.warning)(message(status.hold_up))
        with shell.ledger().read() as session:
            colours = call_colours(session, assay.id)
        if status.model_version and status.done:
            _show_outcomes(status)
            st.html(markup.counted_legend(status.phenotypes | status.outcomes, colours))
        if errors := status.outcomes.get("error"):
            _show_errors(run, errors)
        if status.notes:
            with st.expander(f"{counted(len(status.notes), 'note')} from the submission"):
                st.text("\n".join(status.notes))


def _story(assay: Assay, run: Run, status: RunStatus) -> str:
    story = (
        f"Submitted by {run.author} on {moment(run.created_at, assay.timezone)}, from {run.path}"
    )
    if status.state == "finished":
        return f"Finished: {counted(status.images, 'image')}. {story}"
    progress = f"{status.done:,} of {counted(status.images, 'image')}"
    return f"{status.state.capitalize()}: {progress}. {story}"


def _pace(status: RunStatus) -> str:
    parts = [(status.activity or "waiting").capitalize()]
    if status.images_per_second and status.seconds_left is not None:
        parts.append(f"{status.images_per_second:,.1f} images a second")
        parts.append(f"about {duration(status.seconds_left)} left")
    return " · ".join(parts)


def _show_outcomes(status: RunStatus) -> None:
    meanings = {
        "known": "Called as one of the model's phenotypes.",
        "novel": "Like none of the model's phenotypes.",
        "ambiguous": "Between known phenotypes.",
        "unusable": "A failed acquisition: blank, saturated or blurred.",
        "error": "The file could not be read.",
    }
    for column, (outcome, meaning) in zip(st.columns(len(meanings)), meanings.items(), strict=True):
        images = status.outcomes.get(outcome, 0)
        share = percent(images / status.done) if status.done else None
        column.metric(outcome.capitalize(), f"{images:,}", help=meaning, delta_description=share)


def _show_errors(run: Run, errors: int) -> None:
    label = f"{counted(errors, 'image')} could not be read"
    details = st.expander(label, key=f"errors-{run.id}", icon=":material/error:", on_change="rerun")
    if details.open:
        with shell.ledger().read() as session:
            details.html(markup.table(("File", "Cause"), list_errors(session, run.id, MOST_ERRORS)))
        if errors > MOST_ERRORS:
            details.caption(f"These are the first {MOST_ERRORS}. The image download has them all.")
