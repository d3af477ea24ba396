"""The Models page: versions, which of them is in use, and the refits that make them."""

from pathlib import Path
from tempfile import TemporaryDirectory
from zoneinfo import available_timezones

import streamlit as st
from markupsafe import Markup

from oddwell.results.assays import AssayView
from oddwell.results.fits import Fit, history, latest_fit
from oddwell.results.health import check_health
from oddwell.results.standing import Standing, standing
from oddwell.review.phenotypes import phenotype_progress
from oddwell.terms import RefitOutcome
from oddwell.training.exchange import export_model
from oddwell.training.schedule import set_schedule
from oddwell.wording import percent
from oddwell_dashboard import markup, once, shell
from oddwell_dashboard.colours import call_colours
from oddwell_dashboard.text import moment, plain
from oddwell_dashboard.views import model_actions, version_cards
from oddwell_dashboard.views.parts import POLL_SECONDS, page_of

ROWS_A_PAGE = 6
MOST_REFITS = 400


def render() -> None:
    st.html(Path(__file__).with_name("models.css"))
    st.title("Models")
    ledger, assay = shell.ledger(), shell.current_assay()
    labels = {one.name: one.labels for one in phenotype_progress(ledger, assay.id) if one.labels}
    latest, now = latest_fit(ledger, assay.id), standing(ledger, assay)
    queued = latest is not None and latest.outcome == RefitOutcome.QUEUED
    left, right = st.columns([3, 2], border=True)
    with left:
        title = f"Version {assay.active.number} is active" if assay.active else "No model yet"
        st.subheader(title, anchor=False)
        if labels:
            st.caption("Labelled images, from which the next fit learns:")
            st.html(markup.counted_legend(labels, call_colours(assay)))
        else:
            st.caption("Nothing is labelled yet. Name the groups of images, then train here.")
            shell.page_link("review", "Review the images")
        _offer_actions(assay, now, latest, bool(labels))
        st.fragment(_show_latest, run_every=POLL_SECONDS if queued else None)(assay, queued)
    with right:
        _offer_schedule(assay)
    _show_waiting(assay, now)
    if assay.versions:
        _show_versions(assay, now)
    _show_history(assay)


def _offer_actions(assay: AssayView, now: Standing, latest: Fit | None, has_labels: bool) -> None:
    queued = latest if latest and latest.outcome == RefitOutcome.QUEUED else None
    with st.container(horizontal=True):
        is_idle = has_labels and not queued
        model_actions.offer_refit(assay, latest, type="primary", disabled=not is_idle)
        if queued:
            model_actions.offer_cancelling(assay, queued)
        if assay.active:
            model_actions.offer_pin(assay, now)
            model_actions.offer_roll_back(assay, now)
            _offer_file(assay, assay.active.number)


def _offer_file(assay: AssayView, number: int) -> None:
    ledger = shell.ledger()

    def content() -> bytes:
        with TemporaryDirectory() as folder:
            export_model(ledger, assay.name, file := Path(folder, "model"), number)
            return file.read_bytes()

    about = "One file, which another lab takes in with `oddwell import-model`."
    st.download_button("Export", content, f"model-{number}.oddwell", help=about, on_click="ignore")


def _show_waiting(assay: AssayView, now: Standing) -> None:
    if now.waiting:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.html(version_cards.why_held_back(now, now.waiting))
            model_actions.offer_waiting(assay, now)


def _show_latest(assay: AssayView, was_queued: bool) -> None:
    with shell.explained():
        if refit := latest_fit(shell.ledger(), assay.id):
            if was_queued != (refit.outcome == RefitOutcome.QUEUED):
                st.rerun()
            reason = refit.reason or "A worker will fit it. This page shows the outcome."
            badge = markup.state_badge(refit.outcome)
            st.html(Markup('<p class="verdict">Last fit {} {}</p>').format(badge, reason))
        if not check_health(shell.ledger()).workers:
            st.warning("No worker is alive, so nothing is fitted. Start `oddwell up`.")


def _offer_schedule(assay: AssayView) -> None:
    st.subheader("Schedule", anchor=False)
    due = assay.next_refit
    if due is None:
        st.caption("Scheduled refits are off.")
    elif assay.active is None:
        st.caption("Scheduled refits begin once you have trained the first model.")
    else:
        st.caption(f"The next refit is on {moment(due, assay.timezone)}, {plain(assay.timezone)}.")
    _schedule_form(assay)
    if due and not check_health(shell.ledger()).schedulers:
        st.warning("No scheduler is alive, so no refit will start. Start `oddwell up`.")


def _schedule_form(assay: AssayView) -> None:
    seen, zones = (assay.schedule, assay.timezone), _timezones()
    form = f"schedule-{assay.id}-{seen}"

    def save() -> str:
        when, zone = st.session_state[f"{form}-when"], st.session_state[f"{form}-zone"]
        set_schedule(shell.ledger(), assay.name, when, zone, seen=seen)
        return f"The schedule of {assay.name} is saved: {when}, {zone}."

    with st.form(form, border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        about = "A time of day such as 02:00, a cron expression, or off."
        st.text_input("When", assay.schedule, key=f"{form}-when", help=about, width=110)
        st.selectbox("Time zone", zones, zones.index(assay.timezone), key=f"{form}-zone")
        once.button("Save", form, save, widget=st.form_submit_button)


@st.cache_resource(show_spinner=False)
def _timezones() -> list[str]:
    return sorted(available_timezones())


def _show_versions(assay: AssayView, now: Standing) -> None:
    number = shell.recall("version", numbers := list(assay.versions))
    st.subheader("Versions", anchor=False)
    listing = st.container()
    page = page_of(list(assay.versions.values()), ROWS_A_PAGE, "versions", numbers.index(number))
    rows = [
        (
            Markup("<b>{}</b> {}").format(version.number, version_cards.state(now, version.number)),
            moment(version.created_at, assay.timezone),
            version.method,
            len(version.phenotypes),
            f"{version.images:,}",
            *(percent(version.figures[name]) for name in version_cards.FIGURES),
        )
        for version in page
    ]
    figures = (label for label, _ in version_cards.FIGURES.values())
    headers = ("Version", "Fitted", "Method", "Phenotypes", "Images", *figures)
    picks = [str(version.number) for version in page]
    with listing:
        table = markup.table(headers, rows, numeric=range(3, 8), picks=picks, picked=str(number))
        markup.picker(Markup('<div class="models versions">{}</div>').format(table), "version")
    version_cards.compare(assay, now, number)


def _show_history(assay: AssayView) -> None:
    events = history(shell.ledger(), assay.id, MOST_REFITS)
    if not events:
        return
    st.subheader("History", anchor=False)
    listing, page, rows = st.container(), page_of(events, 2 * ROWS_A_PAGE, "history"), []
    for when, who, action, outcome, reason, version in page:
        what = markup.state_badge(outcome, f"{action}: ") if outcome else markup.state_badge(action)
        rows.append((moment(when, assay.timezone), who, what, version or "", reason))
    listing.html(markup.table(("When", "Who", "What", "Version", "Why"), rows))
