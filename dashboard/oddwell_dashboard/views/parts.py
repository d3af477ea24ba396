"""Parts that several pages have."""

import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import streamlit as st

from oddwell.results.answers import is_owed
from oddwell.results.compounds import Compounds
from oddwell.results.export import export
from oddwell.results.runs import RunView, list_runs
from oddwell.results.writers import XLSX_ROWS
from oddwell.terms import Purpose, RunState
from oddwell_dashboard import shell

T = TypeVar("T")

POLL_SECONDS = 2
MOST_LISTED = 20_000
FORMATS = {"CSV": ".csv", "Excel": ".xlsx", "Parquet": ".parquet"}


def require_runs() -> list[RunView]:
    """The assay's screening runs. With none, the page says what to do and ends."""
    runs = list_runs(shell.ledger(), shell.current_assay().id, Purpose.SCREENING)
    if not runs:
        st.info("Nothing has been screened in this assay yet.", icon=":material/info:")
        shell.page_link("runs", "Submit a plate")
        st.stop()
    return runs


def choose_run(runs: list[RunView], label: str = "Run") -> RunView:
    by_name = {run.name: run for run in runs}
    resets = ("plate", "time", "well", "call", "compound", "show")
    return by_name[shell.choose(label, list(by_name), "run", resets=resets, width=240)]


def note_if_incomplete(run: RunView) -> None:
    note_if_unfinished(run)
    if run.version_id is None:
        steps = "Name its groups of images under Review, train a model under Models, then rescore"
        st.info(
            "This run has no calls, because its assay had no model. "
            f"{'Rescore' if run.assay.active else steps} it under Runs.",
            icon=":material/info:",
        )


def note_if_unfinished(run: RunView) -> None:
    if is_owed(run):
        st.info(
            "This run is from before an upgrade. Its activity, hits and curves wait for a worker, "
            "which `oddwell up` starts.",
            icon=":material/hourglass_top:",
        )
    if run.state != RunState.FINISHED:
        running = run.state == RunState.RUNNING
        state = "is still running" if running else f"is unfinished ({run.state})"
        st.info(f"This run {state}. These are its results so far.", icon=":material/info:")


def page_offset(items: int, size: int, key: str, showing: int = 0) -> int:
    """Where the chosen page starts: at first, the page that holds item `showing`."""
    if items <= size:
        return 0
    pages = -(-items // size)
    return size * (st.pagination(pages, default=showing // size + 1, key=f"{key}-{pages}") - 1)


def page_of(items: Sequence[T], size: int, key: str, showing: int = 0) -> Sequence[T]:
    offset = page_offset(len(items), size, key, showing)
    return items[offset : offset + size]


def downloads(run: RunView, *levels: str) -> None:
    """A menu of exports, none of which is made until it is clicked."""
    levels = levels or (("image", "well") if run.has_wells else ("image",))
    with st.popover("Download", icon=":material/download:", key="downloads"):
        level = st.radio("A row for each", levels, horizontal=True, key="download-level")
        stem = re.sub(r"[^\w-]+", "_", run.name, flags=re.ASCII).strip("_-")[:80] or "run"
        for label, suffix in FORMATS.items():

            def content(suffix: str = suffix) -> bytes:
                with TemporaryDirectory() as folder:
                    export(run.ledger, run.name, level, file := Path(folder, f"export{suffix}"))
                    return file.read_bytes()

            st.download_button(
                label,
                content,
                f"{stem}-{level}s{suffix}",
                on_click="ignore",
                disabled=suffix == ".xlsx" and level == "image" and run.images > XLSX_ROWS,
                width="stretch",
            )


def page_of_compounds(compounds: Compounds, search: str, size: int) -> list[str]:
    total = compounds.count(search, MOST_LISTED)
    if not total and search:
        st.info("No compound's name holds that text.", icon=":material/search_off:")
    elif not total:
        st.info("This run names no compounds. Give it a plate map.", icon=":material/info:")
        shell.page_link("runs", "Attach a plate map", run=compounds.run.name)
    offset = page_offset(total, size, f"compounds-{compounds.run.id}-{search}")
    if total == MOST_LISTED:
        st.caption(f"Only the first {MOST_LISTED:,} compounds are listed. Search for the others.")
    return compounds.page(search, size, offset)
