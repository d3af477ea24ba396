"""What can be done with a run: cancel, resume, retry, rescore, and correct its plate map."""

from tempfile import TemporaryDirectory

import streamlit as st

from oddwell.intake.platemaps import attach_platemap
from oddwell.ledger.lookup import list_versions
from oddwell.ledger.tables import Assay, ModelVersion, Run
from oddwell.results.compounds import Compounds
from oddwell.results.decisions import changes
from oddwell.results.runs import can_retry, versions_that_scored
from oddwell.screening import runs
from oddwell.wording import counted
from oddwell_dashboard import markup, shell
from oddwell_dashboard.colours import call_colours
from oddwell_dashboard.views.parts import downloads
from oddwell_dashboard.views.paths import ask_for_platemap

CHANGES_SHOWN_UP_TO = 100_000  # images; for a larger run they are counted only on request


def offer(assay: Assay, run: Run) -> None:
    ledger, screening = shell.ledger(), run.purpose == "screening"
    with ledger.read() as session:
        versions, scored = list_versions(session, assay.id), versions_that_scored(session, run)
        has_wells, has_errors = Compounds.of(session, run).in_wells, can_retry(session, run.id)
    stopped = run.state != "running"
    if screening and stopped and assay.active_version_id not in (None, run.version_id):
        active = next(version for version in versions if version.id == assay.active_version_id)
        st.info(f"Version {active.number} is the active model. Rescore to see this run by it.")
    elif screening and run.state == "finished" and not versions:
        st.info("The images are read. Name their groups under Review, then train under Models.")
    buttons = st.container(horizontal=True, vertical_alignment="center")
    with shell.explained(), buttons:
        if not stopped and st.button("Cancel", icon=":material/stop_circle:"):
            runs.cancel(ledger, run.name)
            shell.announce("The run is cancelled. What was decided is kept.")
        if run.state in ("cancelled", "failed") and st.button("Resume", type="primary"):
            runs.resume(ledger, run.name)
            shell.announce("The run goes on.")
        if stopped and has_errors and st.button("Retry errors", icon=":material/refresh:"):
            again = runs.retry_errors(ledger, run.name)
            shell.announce(f"{counted(again, 'image')} will be read again.")
        if screening and stopped and (others := [v for v in versions if v.id != run.version_id]):
            _offer_rescore(assay, run, others)
        if has_wells:
            _offer_platemap(run)
        downloads(run, ("image", "well") if has_wells else ("image",))
        if screening:
            st.space("stretch")
            shell.page_link("plates", "See plates" if has_wells else "See images", run=run.name)
            shell.page_link("compounds", "See compounds", run=run.name)
    if run.state == "finished" and (earlier := [v for v in scored if v.id != run.version_id]):
        _show_changes(run, earlier)


def _offer_rescore(assay: Assay, run: Run, versions: list[ModelVersion]) -> None:
    ordered = sorted(versions, key=lambda version: version.id != assay.active_version_id)
    labels = {
        v.number: f"Version {v.number}" + " (active)" * (v.id == assay.active_version_id)
        for v in ordered
    }
    with st.popover("Rescore", icon=":material/replay:", key="rescore"), shell.explained():
        number = st.selectbox("With", list(labels), format_func=labels.__getitem__)
        st.caption("The images are not read again, and the earlier decisions are kept.")
        if st.button("Rescore now", type="primary"):
            runs.rescore(shell.ledger(), run.name, number)
            shell.announce(f"Rescoring with version {number}.")


def _offer_platemap(run: Run) -> None:
    with st.popover("Plate map", icon=":material/table_view:", key="platemap"), shell.explained():
        st.caption("It replaces the map of the plates that it covers. The calls stay as they are.")
        platemap = ask_for_platemap(f"attach-{run.id}")
        if st.button("Attach", type="primary", disabled=platemap is None) and platemap:
            with TemporaryDirectory() as folder:
                notes = attach_platemap(shell.ledger(), run.name, platemap.file(folder))
            shell.announce(" ".join(["The plate map is attached.", *notes]))


def _show_changes(run: Run, earlier: list[ModelVersion]) -> None:
    opened, key = run.images <= CHANGES_SHOWN_UP_TO, f"changes-{run.id}"
    details = st.expander("What rescoring changed", opened, key=key, on_change="rerun")
    if not details.open or run.version_id is None:
        return
    with details, shell.ledger().read() as session:
        labels = {version.id: f"Version {version.number}" for version in earlier}
        before = earlier[0].id
        if len(earlier) > 1:
            before = st.selectbox("Since", list(labels), format_func=labels.__getitem__, width=200)
        moves = changes(session, run.id, before, run.version_id)
        colours = call_colours(session, run.assay_id)
        st.caption(f"{labels[before]} gave {counted(moves.images.sum(), 'image')} another call.")
        rows = [
            (markup.chip(was, colours), markup.chip(now, colours), f"{images:,}")
            for was, now, images in moves.itertuples(index=False)
        ]
        if rows:
            st.html(markup.table(("Was", "Is now", "Images"), rows, numeric=(2,)), width=640)
