"""The Phenotypes page: how calls are distributed, and whether rejections are drifting."""

from collections import Counter

import streamlit as st
from markupsafe import Markup

from oddwell.results import calls
from oddwell.results.compounds import Compounds
from oddwell.results.runs import RunView
from oddwell.terms import Outcome
from oddwell.wording import percent
from oddwell_dashboard import markup, shell
from oddwell_dashboard.colours import call_colours
from oddwell_dashboard.views import parts, rejections

ROWS_A_PAGE = 12
UNITS = {"run": "Run", "plate": "Plate", "compound": "Compound"}

Rows = dict[str, Counter[str]]


def render() -> None:
    st.title("Phenotypes")
    runs = parts.require_runs()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        unit = shell.switch("Calls by", UNITS, "by", default="run" if len(runs) > 1 else "plate")
        run = parts.choose_run(runs, "Run to download" if unit == "run" else "Run")
        search = st.text_input("Find a compound", width=220) if unit == "compound" else ""
        st.space("stretch")
        parts.downloads(run)
    if unit != "run":
        parts.note_if_incomplete(run)
    body = st.container()
    if unit == "run":
        listed = parts.page_of(runs, ROWS_A_PAGE, "by-run", runs.index(run))
        rows = {one.name: calls.overall(one) for one in listed}
    elif unit == "plate":
        rows = _by_plate(run)
    else:
        page = parts.page_of_compounds(Compounds(run), search.strip(), ROWS_A_PAGE)
        tallies = calls.by_compound(run, page)
        rows = {name: tallies[name] for name in page}
    with body:
        _show(unit, rows, call_colours(run.assay))
    rejections.show(runs)


def _by_plate(run: RunView) -> Rows:
    plates = run.plates()
    if not plates:
        return {"Images without a well": calls.overall(run)}
    page = parts.page_of(plates, ROWS_A_PAGE, f"by-plate-{run.id}")
    tallies = calls.by_plate(run, [plate.id for plate in page])
    return {plate.name or "Unnamed plate": tallies[plate.id] for plate in page}


def _show(unit: str, rows: Rows, colours: dict[str, str]) -> None:
    if not rows:
        return
    cells = []
    for name, tally in rows.items():
        novel = percent(tally[Outcome.NOVEL] / tally.total() if tally else None)
        cells.append((name, f"{tally.total():,}", novel, markup.bar(tally, colours)))
    headers = (UNITS[unit], "Images decided", "Novel", "Share of images")
    st.html(markup.counted_legend(sum(rows.values(), Counter()), colours))
    table = markup.table(headers, cells, numeric=(1, 2))
    st.html(Markup('<div class="shares">{}</div>').format(table))
