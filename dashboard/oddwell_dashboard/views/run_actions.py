"""What can be done with a run: cancel, resume, retry, rescore, and correct its plate map."""

from tempfile import TemporaryDirectory
from typing import NamedTuple

import streamlit as st

from oddwell.intake.fingerprints import map_fingerprint
from oddwell.intake.map_changes import MapChange, Remap
from oddwell.intake.platemaps import (
    attach_platemap,
    describe_change,
    platemap_doubts,
    preview_platemap,
)
from oddwell.plates.maps.comparisons import Comparisons, plan_comparisons
from oddwell.plates.maps.conditions import still_chosen
from oddwell.plates.maps.platemap import PlateMap, Treatment, read_platemap
from oddwell.results.assays import VersionView
from oddwell.results.calls import changes
from oddwell.results.runs import RunView
from oddwell.results.wells import chosen_conditions
from oddwell.screening import runs
from oddwell.terms import Purpose, RunState
from oddwell.wording import counted, storable
from oddwell_dashboard import once, shell
from oddwell_dashboard.colours import call_colours
from oddwell_dashboard.markup import chip, table
from oddwell_dashboard.text import plain
from oddwell_dashboard.views import cautions, conditions, downloads, run_data
from oddwell_dashboard.views.paths import GivenMap, ask_for_platemap

CHANGES_SHOWN_UP_TO = 100_000  # images; for a larger run they are counted only on request


class Attachment(NamedTuple):
    platemap: PlateMap
    conditions: list[str] | None
    remap: Remap
    change: MapChange


def offer(run: RunView) -> None:
    assay = run.assay
    screening, stopped = run.purpose == Purpose.SCREENING, run.state != RunState.RUNNING
    if screening and stopped and assay.active and assay.active != run.version:
        st.info(
            f"Version {assay.active.number} is the active model. Rescore to see this run by it."
        )
    elif screening and run.state == RunState.FINISHED and not assay.versions:
        st.info("The images are read. Name their groups under Review, then train under Models.")
    buttons = st.container(horizontal=True, vertical_alignment="center")
    with buttons:
        with shell.explained():
            _offer_to_stop_or_go_on(run)
        others = [version for version in assay.versions.values() if version != run.version]
        if screening and stopped and others:
            _offer_rescore(run, others)
        if run.has_wells:
            _offer_platemap(run)
        downloads.of_run(run)
        run_data.offer(run)
        if screening:
            st.space("stretch")
            shell.page_link("plates", "See plates" if run.has_wells else "See images", run=run.name)
            shell.page_link("compounds", "See compounds", run=run.name)
    if run.state == RunState.FINISHED and (earlier := run.other_versions()):
        _show_changes(run, earlier)


def _offer_to_stop_or_go_on(run: RunView) -> None:
    ledger, shown, stopped = run.ledger, runs.standing(run), run.state != RunState.RUNNING
    if not stopped and once.clicked("Cancel", shown, icon=":material/stop_circle:"):
        runs.cancel(ledger, run.name, seen=run)
        shell.announce("The run is cancelled. What was decided is kept.")
    can_resume = run.state in (RunState.CANCELLED, RunState.FAILED)
    if can_resume and once.clicked("Resume", shown, type="primary"):
        runs.resume(ledger, run.name, seen=run)
        shell.announce("The run goes on.")
    if (
        stopped
        and run.can_retry()
        and once.clicked("Retry errors", shown, icon=":material/refresh:")
    ):
        again = counted(runs.retry_errors(ledger, run.name, seen=run), "image")
        when = " when the run is resumed" * (run.state == RunState.CANCELLED)
        shell.announce(f"{again} will be read again{when}.")


def _offer_rescore(run: RunView, versions: list[VersionView]) -> None:
    ordered = sorted(versions, key=lambda version: version != run.assay.active)
    labels = {
        v.number: f"Version {v.number}" + " (active)" * (v == run.assay.active) for v in ordered
    }
    with st.popover("Rescore", icon=":material/replay:", key="rescore"), shell.explained():
        number = st.selectbox("With", list(labels), format_func=labels.__getitem__)
        st.caption("The images are not read again, and the earlier decisions are kept.")
        if run.state == RunState.CANCELLED:
            st.caption("This run is cancelled. Rescoring resumes it, and screens the rest too.")
        if once.clicked("Rescore now", (runs.standing(run), number), type="primary"):
            runs.rescore(run.ledger, run.name, number, seen=run)
            shell.announce(f"Rescoring with version {number}.")


def _offer_platemap(run: RunView) -> None:
    with st.popover("Plate map", icon=":material/table_view:", key="platemap"):
        st.caption("Attach a map, or correct the run's. What would change is shown first.")
        given, attachment = ask_for_platemap(f"attach-{run.id}"), None
        with st.container(), shell.explained():
            attachment = _preview_platemap(run, given) if given else None
        shown = attachment and (attachment.change, tuple(attachment.conditions or ()))
        if once.clicked("Attach", shown, type="primary", disabled=not attachment) and attachment:
            with shell.explained():
                _attach(run, attachment)


def _preview_platemap(run: RunView, given: GivenMap) -> Attachment | None:
    """None while its doubts are not confirmed."""
    with TemporaryDirectory() as folder:
        platemap = read_platemap(given.file(folder))
    key = f"attach-{run.id}-{map_fingerprint(platemap)}"
    chosen, remap = conditions.chosen(key), cautions.remap(key)
    change = preview_platemap(run.ledger, run.name, platemap, remap)
    cautions.show_change(change, key)
    for note in platemap.notes:
        st.caption(plain(storable(note)))
    conditions.offer(_plan(run, change.treatments, chosen), key)
    doubts = platemap_doubts(run.ledger, run.name, platemap, chosen)
    cautions.show_doubts(doubts)
    if doubts and not cautions.confirmed(doubts, key):
        return None
    return Attachment(platemap, chosen, remap, change)


def _attach(run: RunView, attachment: Attachment) -> None:
    platemap, chosen, remap, change = attachment
    notes = attach_platemap(
        run.ledger, run.name, platemap, chosen, remap=remap, confirm=True, seen=change
    )
    rest = (note for note in notes if note not in describe_change(change))
    shell.announce(" ".join([f"The plate map is attached: {change.summary}", *rest]))


def _plan(run: RunView, treatments: list[Treatment], chosen: list[str] | None) -> Comparisons:
    """A choice that was made for the run's last map holds for this one."""
    if chosen is None and (earlier := chosen_conditions(run)) is not None:
        chosen = still_chosen(earlier, treatments)
    return plan_comparisons(treatments, chosen)


def _show_changes(run: RunView, earlier: list[VersionView]) -> None:
    opened, key = run.images <= CHANGES_SHOWN_UP_TO, f"changes-{run.id}"
    details = st.expander("What rescoring changed", opened, key=key, on_change="rerun")
    if not details.open:
        return
    with details:
        labels = {version.id: f"Version {version.number}" for version in earlier}
        before = earlier[0].id
        if len(earlier) > 1:
            before = st.selectbox("Since", list(labels), format_func=labels.__getitem__, width=200)
        moves, colours = changes(run, before), call_colours(run.assay)
        moved = counted(sum(images for *_, images in moves), "image")
        st.caption(f"{labels[before]} gave {moved} another call.")
        rows = [(chip(was, colours), chip(now, colours), f"{n:,}") for was, now, n in moves]
        if rows:
            st.html(table(("Was", "Is now", "Images"), rows, numeric=(2,)), width=640)
