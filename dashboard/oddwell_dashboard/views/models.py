"""The Models page: versions, which of them is in use, and the refits that make them."""

from zoneinfo import available_timezones

import streamlit as st
from markupsafe import Markup

from oddwell.results.assays import AssayView
from oddwell.results.fits import history, latest_fit
from oddwell.results.health import check_health
from oddwell.review.phenotypes import phenotype_progress
from oddwell.terms import RefitOutcome
from oddwell.training import versions
from oddwell.training.refit import cancel_refits, request_refit
from oddwell.training.schedule import set_schedule
from oddwell.wording import counted, percent
from oddwell_dashboard import markup, shell
from oddwell_dashboard.colours import call_colours
from oddwell_dashboard.text import moment, plain
from oddwell_dashboard.views import version_cards
from oddwell_dashboard.views.parts import POLL_SECONDS, page_of

ROWS_A_PAGE = 6
MOST_REFITS = 400


def render() -> None:
    st.title("Models")
    ledger, assay = shell.ledger(), shell.current_assay()
    labels = {one.name: one.labels for one in phenotype_progress(ledger, assay.id) if one.labels}
    latest = latest_fit(ledger, assay.id)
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
        _offer_actions(assay, bool(labels), queued)
        st.fragment(_show_latest, run_every=POLL_SECONDS if queued else None)(assay, queued)
    with right:
        _offer_schedule(assay)
    if assay.versions:
        _show_versions(assay)
    _show_history(assay)


def _offer_actions(assay: AssayView, has_labels: bool, queued: bool) -> None:
    ledger, author = shell.ledger(), shell.author()
    buttons = st.container(horizontal=True)
    with shell.explained(), buttons:
        fit = "Refit now" if assay.active else "Train the first model"
        if st.button(fit, type="primary", disabled=queued or not has_labels):
            request_refit(ledger, assay.name, author)
            st.rerun()
        if queued and st.button("Cancel the refit", icon=":material/stop_circle:"):
            shell.announce(
                f"Cancelled {counted(cancel_refits(ledger, assay.name, author), 'refit')}."
            )
        if assay.active is None:
            return
        about = "While the assay is pinned, new versions wait for you to promote them."
        if st.button("Unpin" if assay.pinned else "Pin", icon=":material/keep:", help=about):
            versions.set_pinned(ledger, assay.name, not assay.pinned, author)
            st.rerun()
        about = "Go back to the version that was active before."
        if st.button("Roll back", icon=":material/undo:", help=about):
            shell.announce(f"Version {versions.roll_back(ledger, assay.name, author)} is active.")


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
    zones = _timezones()
    with st.form(f"schedule-{assay.id}", border=False), shell.explained():
        with st.container(horizontal=True, vertical_alignment="bottom"):
            about = "A time of day such as 02:00, a cron expression, or off."
            when = st.text_input("When", assay.schedule, help=about, width=110)
            zone = st.selectbox("Time zone", zones, zones.index(assay.timezone))
            saved = st.form_submit_button("Save")
        if saved:
            set_schedule(shell.ledger(), assay.name, when, zone)
            shell.announce("The schedule is saved.")
    if due and not check_health(shell.ledger()).schedulers:
        st.warning("No scheduler is alive, so no refit will start. Start `oddwell up`.")


@st.cache_resource(show_spinner=False)
def _timezones() -> list[str]:
    return sorted(available_timezones())


def _show_versions(assay: AssayView) -> None:
    number = shell.recall("version", numbers := list(assay.versions))
    st.subheader("Versions", anchor=False)
    listing = st.container()
    page = page_of(list(assay.versions.values()), ROWS_A_PAGE, "versions", numbers.index(number))
    rows = [
        (
            Markup("<b>{}</b> {}").format(version.number, version_cards.state(assay, version)),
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
        markup.picker(table, "version")
    version_cards.compare(assay, number)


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
