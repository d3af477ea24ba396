"""Parts that several pages have."""

import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import streamlit as st
from markupsafe import Markup
from sqlalchemy.orm import Session

from oddwell.ledger.lookup import find_run
from oddwell.ledger.tables import Run
from oddwell.results.compounds import Compounds
from oddwell.results.export import export
from oddwell.results.runs import run_names
from oddwell.results.writers import XLSX_ROWS
from oddwell_dashboard import markup, shell

POLL_SECONDS = 2
MOST_LISTED = 20_000
FORMATS = {"CSV": ".csv", "Excel": ".xlsx", "Parquet": ".parquet"}
VERDICT_TONES = {"pass": "good", "warn": "warn", "fail": "bad"}


def screening_runs(session: Session) -> list[str]:
    """With none, the page says what to do and ends."""
    names = run_names(session, shell.current_assay().id, "screening")
    if not names:
        st.info("Nothing has been screened in this assay yet.", icon=":material/info:")
        shell.page_link("runs", "Submit a plate")
        st.stop()
    return names


def choose_run(session: Session, names: list[str], label: str = "Run") -> Run:
    resets = ("plate", "time", "well", "call", "compound")
    return find_run(session, shell.choose(label, names, "run", resets=resets, width=240))


def note_if_incomplete(run: Run) -> None:
    if run.version_id is None:
        st.info(
            "This run has no calls, because its assay had no model. Name its groups of images "
            "under Review, train a model under Models, then rescore it under Runs.",
            icon=":material/info:",
        )
    elif run.state != "finished":
        state = "is still running" if run.state == "running" else f"is unfinished ({run.state})"
        st.info(f"This run {state}. These are its results so far.", icon=":material/info:")


def verdict_badge(verdict: dict | None) -> Markup:
    status = verdict["status"] if verdict else "not judged"
    return markup.badge(status, VERDICT_TONES.get(status, "quiet"))


def page_offset(items: int, size: int, key: str, showing: int = 0) -> int:
    """Where the chosen page starts: at first, the page that holds item `showing`."""
    if items <= size:
        return 0
    pages = -(-items // size)
    return size * (st.pagination(pages, default=showing // size + 1, key=f"{key}-{pages}") - 1)


def downloads(run: Run, levels: Sequence[str]) -> None:
    """A menu of exports, none of which is made until it is clicked."""
    with st.popover("Download", icon=":material/download:", key="downloads"):
        level = st.radio("A row for each", levels, horizontal=True, key="download-level")
        ledger, name = shell.ledger(), run.name
        stem = re.sub(r"[^\w-]+", "_", name, flags=re.ASCII).strip("_-")[:80] or "run"
        for label, suffix in FORMATS.items():

            def content(suffix: str = suffix) -> bytes:
                with TemporaryDirectory() as folder:
                    export(ledger, name, level, file := Path(folder, f"export{suffix}"))
                    return file.read_bytes()

            st.download_button(
                label,
                content,
                f"{stem}-{level}s{suffix}",
                on_click="ignore",
                disabled=suffix == ".xlsx" and level == "image" and run.images > XLSX_ROWS,
                width="stretch",
            )


def page_of_compounds(session: Session, compounds: Compounds, search: str, size: int) -> list[str]:
    total = compounds.count(session, search, MOST_LISTED)
    if not total and search:
        st.info("No compound's name holds that text.", icon=":material/search_off:")
    elif not total:
        st.info("This run names no compounds. Give it a plate map.", icon=":material/info:")
        shell.page_link("runs", "Attach a plate map", run=compounds.run.name)
    offset = page_offset(total, size, f"compounds-{compounds.run.id}-{search}")
    if total == MOST_LISTED:
        st.caption(f"Only the first {MOST_LISTED:,} compounds are listed. Search for the others.")
    return compounds.page(session, search, size, offset)
