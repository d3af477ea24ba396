"""The Phenotypes page: how calls are distributed, and whether rejections are drifting."""

from collections import Counter
from collections.abc import Sequence

import streamlit as st
from markupsafe import Markup
from sqlalchemy.orm import Session

from oddwell.ledger.tables import Run
from oddwell.results import calls
from oddwell.results.compounds import Compounds
from oddwell.results.runs import plates_of, runs_named
from oddwell_dashboard import markup, shell
from oddwell_dashboard.colours import call_colours
from oddwell_dashboard.text import percent
from oddwell_dashboard.views import parts, rejections

ROWS_A_PAGE = 12

Rows = dict[str, Counter[str]]


def render() -> None:
    st.title("Phenotypes")
    with shell.ledger().read() as session:
        names = parts.screening_runs(session)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            unit = shell.choose(
                "Calls by",
                ("run", "plate", "compound"),
                "by",
                default="run" if len(names) > 1 else "plate",
                widget=st.segmented_control,
                format_func=str.capitalize,
                required=True,
            )
            run = parts.choose_run(session, names, "Run to download" if unit == "run" else "Run")
            compounds = Compounds.of(session, run)
            search = st.text_input("Find a compound", width=220) if unit == "compound" else ""
            st.space("stretch")
            parts.downloads(run, ("image", "well") if compounds.in_wells else ("image",))
        if unit != "run":
            parts.note_if_incomplete(run)
        body = st.container()
        if unit == "run":
            rows = _by_run(session, names, names.index(run.name))
        elif unit == "plate":
            rows = _by_plate(session, run)
        else:
            rows = _by_compound(session, compounds, search.strip())
        with body:
            _show(unit, rows, call_colours(session, run.assay_id))
        rejections.show(session, names)


def _by_run(session: Session, names: Sequence[str], showing: int) -> Rows:
    offset = parts.page_offset(len(names), ROWS_A_PAGE, "by-run", showing)
    runs = runs_named(session, list(names[offset : offset + ROWS_A_PAGE]))
    tallies = calls.by_run(session, runs)
    return {run.name: tallies[run.id] for run in runs}


def _by_plate(session: Session, run: Run) -> Rows:
    plates = list(plates_of(session, run).items())
    if not plates:
        return {"Images without a well": calls.by_run(session, [run])[run.id]}
    offset = parts.page_offset(len(plates), ROWS_A_PAGE, f"by-plate-{run.id}")
    page = {name: plate.id for name, plate in plates[offset : offset + ROWS_A_PAGE]}
    tallies = calls.by_plate(session, run, list(page.values()))
    return {name or "Unnamed plate": tallies[id_] for name, id_ in page.items()}


def _by_compound(session: Session, compounds: Compounds, search: str) -> Rows:
    page = parts.page_of_compounds(session, compounds, search, ROWS_A_PAGE)
    tallies = calls.by_compound(session, compounds.run, page, compounds.in_wells)
    return {name: tallies[name] for name in page}


def _show(unit: str, rows: Rows, colours: dict[str, str]) -> None:
    if not rows:
        return
    cells = [
        (
            name,
            f"{tally.total():,}",
            percent(tally["novel"] / tally.total() if tally else None),
            markup.bar(tally, colours),
        )
        for name, tally in rows.items()
    ]
    headers = (unit.capitalize(), "Images decided", "Novel", "Share of images")
    st.html(markup.counted_legend(sum(rows.values(), Counter()), colours))
    st.html(
        Markup('<div class="shares">{}</div>').format(markup.table(headers, cells, numeric=(1, 2)))
    )
