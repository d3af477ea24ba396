"""The Models page: versions, which of them is in use, and the refits that make them."""

from zoneinfo import available_timezones

import streamlit as st
from markupsafe import Markup

from oddwell.jobs.cron import next_due, schedule_text
from oddwell.ledger.columns import utc_now
from oddwell.ledger.lookup import list_versions
from oddwell.ledger.tables import Assay, ModelVersion
from oddwell.results.health import Health, check_health
from oddwell.review.phenotypes import phenotype_progress
from oddwell.training import versions
from oddwell.training.refit import list_refits, request_refit
from oddwell.training.schedule import set_schedule
from oddwell_dashboard import markup, shell
from oddwell_dashboard.colours import call_colours
from oddwell_dashboard.text import moment, percent, plain
from oddwell_dashboard.views import version_cards
from oddwell_dashboard.views.parts import POLL_SECONDS, page_offset

ROWS_A_PAGE = 6
MOST_REFITS = 400
TONES = {"queued": "busy", "promoted": "good", "waiting": "warn", "failed": "bad"}


def render() -> None:
    st.title("Models")
    assay, health = shell.current_assay(), check_health(shell.ledger())
    with shell.ledger().read() as session:
        found, colours = list_versions(session, assay.id), call_colours(session, assay.id)
        labels = {
            one.name: one.labels for one in phenotype_progress(session, assay.id) if one.labels
        }
        latest = list_refits(session, assay.id, 1)
    active = next((version for version in found if version.id == assay.active_version_id), None)
    queued = bool(latest) and latest[0].outcome == "queued"
    left, right = st.columns([3, 2], border=True)
    with left:
        st.subheader(
            f"Version {active.number} is active" if active else "No model yet", anchor=False
        )
        if labels:
            st.caption("Labelled images, from which the next fit learns:")
            st.html(markup.counted_legend(labels, colours))
        else:
            st.caption("Nothing is labelled yet. Name the groups of images, then train here.")
            shell.page_link("review", "Review the images")
        _offer_actions(assay, active, can_fit=bool(labels) and not queued)
        st.fragment(_show_latest, run_every=POLL_SECONDS if queued else None)(assay, queued)
    with right:
        _offer_schedule(assay, health)
    if found:
        _show_versions(assay, found, colours)
    _show_history(assay, {version.id: version.number for version in found})


def _offer_actions(assay: Assay, active: ModelVersion | None, can_fit: bool) -> None:
    ledger, author = shell.ledger(), shell.author()
    buttons = st.container(horizontal=True)
    with shell.explained(), buttons:
        fit = "Refit now" if active else "Train the first model"
        if st.button(fit, type="primary", disabled=not can_fit):
            request_refit(ledger, assay.name, author)
            st.rerun()
        if active is None:
            return
        about = "While the assay is pinned, new versions wait for you to promote them."
        if st.button("Unpin" if assay.pinned else "Pin", icon=":material/keep:", help=about):
            versions.set_pinned(ledger, assay.name, not assay.pinned, author)
            st.rerun()
        about = "Go back to the version that was active before."
        if st.button("Roll back", icon=":material/undo:", help=about):
            shell.announce(f"Version {versions.roll_back(ledger, assay.name, author)} is active.")


def _show_latest(assay: Assay, was_queued: bool) -> None:
    with shell.explained(), shell.ledger().read() as session:
        for refit in list_refits(session, assay.id, 1):
            if was_queued != (refit.outcome == "queued"):
                st.rerun()
            reason = refit.reason or "A worker will fit it. This page shows the outcome."
            badge = markup.badge(refit.outcome, TONES.get(refit.outcome, "quiet"))
            st.html(Markup('<p class="verdict">Last fit {} {}</p>').format(badge, reason))
        if not check_health(shell.ledger()).workers:
            st.warning("No worker is alive, so nothing is fitted. Start `oddwell up`.")


def _offer_schedule(assay: Assay, health: Health) -> None:
    st.subheader("Schedule", anchor=False)
    due = next_due(assay, utc_now())
    if due is None:
        st.caption("Scheduled refits are off.")
    elif assay.active_version_id is None:
        st.caption("Scheduled refits begin once you have trained the first model.")
    else:
        st.caption(f"The next refit is on {moment(due, assay.timezone)}, {plain(assay.timezone)}.")
    zones = _timezones()
    with st.form(f"schedule-{assay.id}", border=False), shell.explained():
        with st.container(horizontal=True, vertical_alignment="bottom"):
            about = "A time of day such as 02:00, a cron expression, or off."
            when = st.text_input("When", schedule_text(assay), help=about, width=110)
            zone = st.selectbox("Time zone", zones, zones.index(assay.timezone))
            saved = st.form_submit_button("Save")
        if saved:
            set_schedule(shell.ledger(), assay.name, when, zone)
            shell.announce("The schedule is saved.")
    if due and not health.schedulers:
        st.warning("No scheduler is alive, so no refit will start. Start `oddwell up`.")


@st.cache_resource(show_spinner=False)
def _timezones() -> list[str]:
    return sorted(available_timezones())


def _show_versions(assay: Assay, found: list[ModelVersion], colours: dict[str, str]) -> None:
    by_number = {version.number: version for version in found}
    number = shell.recall("version", list(by_number))
    st.subheader("Versions", anchor=False)
    listing = st.container()
    offset = page_offset(len(found), ROWS_A_PAGE, "versions", list(by_number).index(number))
    page = found[offset : offset + ROWS_A_PAGE]
    rows = [
        (
            Markup("<b>{}</b> {}").format(version.number, version_cards.state(assay, version)),
            moment(version.created_at, assay.timezone),
            version.fit_settings["method"],
            len(version.phenotypes),
            f"{sum(phenotype['images'] for phenotype in version.phenotypes):,}",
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
    version_cards.compare(assay, by_number, number, colours)


def _show_history(assay: Assay, numbers: dict[int, int]) -> None:
    with shell.ledger().read() as session:
        refits, promotions = (
            list_refits(session, assay.id, MOST_REFITS),
            versions.history(session, assay.id),
        )
    events = [
        (
            refit.created_at,
            refit.author,
            markup.badge(f"fit: {refit.outcome}", TONES.get(refit.outcome, "quiet")),
            numbers.get(refit.version_id or 0, ""),
            refit.reason,
        )
        for refit in refits
    ] + [
        (
            event.created_at,
            event.author,
            markup.badge(event.action, "quiet"),
            numbers[event.version_id],
            "",
        )
        for event in promotions
    ]
    if not events:
        return
    events.sort(key=lambda event: event[0], reverse=True)
    st.subheader("History", anchor=False)
    listing, size = st.container(), 2 * ROWS_A_PAGE
    offset = page_offset(len(events), size, "history")
    rows = [(moment(when, assay.timezone), *rest) for when, *rest in events[offset : offset + size]]
    listing.html(markup.table(("When", "Who", "What", "Version", "Why"), rows))
