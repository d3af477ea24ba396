"""What can be done with a run: cancel, resume, retry, rescore, and correct its plate map."""

from tempfile import TemporaryDirectory

import streamlit as st

from oddwell.intake.platemaps import attach_platemap
from oddwell.plates.comparisons import Comparisons, plan_comparisons
from oddwell.plates.conditions import still_chosen
from oddwell.plates.platemap import PlateMap, read_platemap
from oddwell.results.assays import VersionView
from oddwell.results.calls import changes
from oddwell.results.runs import RunView
from oddwell.results.wells import chosen_conditions
from oddwell.screening import runs
from oddwell.terms import Purpose, RunState
from oddwell.wording import counted
from oddwell_dashboard import shell
from oddwell_dashboard.colours import call_colours
from oddwell_dashboard.markup import chip, table
from oddwell_dashboard.views import conditions, downloads
from oddwell_dashboard.views.paths import ask_for_platemap

CHANGES_SHOWN_UP_TO = 100_000  # images; for a larger run they are counted only on request


def offer(run: RunView) -> None:
    ledger, assay = run.ledger, run.assay
    screening, stopped = run.purpose == Purpose.SCREENING, run.state != RunState.RUNNING
    if screening and stopped and assay.active and assay.active != run.version:
        st.info(
            f"Version {assay.active.number} is the active model. Rescore to see this run by it."
        )
    elif screening and run.state == RunState.FINISHED and not assay.versions:
        st.info("The images are read. Name their groups under Review, then train under Models.")
    buttons = st.container(horizontal=True, vertical_alignment="center")
    with shell.explained(), buttons:
        if not stopped and st.button("Cancel", icon=":material/stop_circle:"):
            runs.cancel(ledger, run.name)
            shell.announce("The run is cancelled. What was decided is kept.")
        if run.state in (RunState.CANCELLED, RunState.FAILED) and st.button(
            "Resume", type="primary"
        ):
            runs.resume(ledger, run.name)
            shell.announce("The run goes on.")
        if stopped and run.can_retry() and st.button("Retry errors", icon=":material/refresh:"):
            again = runs.retry_errors(ledger, run.name)
            shell.announce(f"{counted(again, 'image')} will be read again.")
        others = [version for version in assay.versions.values() if version != run.version]
        if screening and stopped and others:
            _offer_rescore(run, others)
        if run.has_wells:
            _offer_platemap(run)
        downloads.of_run(run)
        if screening:
            st.space("stretch")
            shell.page_link("plates", "See plates" if run.has_wells else "See images", run=run.name)
            shell.page_link("compounds", "See compounds", run=run.name)
    if run.state == RunState.FINISHED and (earlier := run.other_versions()):
        _show_changes(run, earlier)


def _offer_rescore(run: RunView, versions: list[VersionView]) -> None:
    ordered = sorted(versions, key=lambda version: version != run.assay.active)
    labels = {
        v.number: f"Version {v.number}" + " (active)" * (v == run.assay.active) for v in ordered
    }
    with st.popover("Rescore", icon=":material/replay:", key="rescore"), shell.explained():
        number = st.selectbox("With", list(labels), format_func=labels.__getitem__)
        st.caption("The images are not read again, and the earlier decisions are kept.")
        if st.button("Rescore now", type="primary"):
            runs.rescore(shell.ledger(), run.name, number)
            shell.announce(f"Rescoring with version {number}.")


def _offer_platemap(run: RunView) -> None:
    with st.popover("Plate map", icon=":material/table_view:", key="platemap"), shell.explained():
        st.caption("It replaces the map of the plates that it covers. The calls stay as they are.")
        given = ask_for_platemap(f"attach-{run.id}")
        if given is None:
            st.button("Attach", type="primary", disabled=True)
            return
        with TemporaryDirectory() as folder:
            platemap = read_platemap(given.file(folder))
        key = f"attach-{run.id}-conditions-{hash(given)}"
        chosen = conditions.chosen(key)
        conditions.offer(_plan(run, platemap, chosen), key)
        if st.button("Attach", f"{key}-attach", type="primary"):
            notes = attach_platemap(shell.ledger(), run.name, platemap, chosen)
            shell.announce(" ".join(["The plate map is attached.", *notes]))


def _plan(run: RunView, platemap: PlateMap, chosen: list[str] | None) -> Comparisons:
    """A choice that was made for the run's last map holds for this one."""
    treatments = [one for plate in run.plates() for one in platemap.wells(plate.name).values()]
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
