"""The Phenotypes page: how calls are distributed, and whether rejections are drifting."""

from collections import Counter
from typing import NamedTuple

import streamlit as st
from markupsafe import Markup

from oddwell.results import calls, wells
from oddwell.results.compounds import Compounds
from oddwell.results.exclusions import left_out, plate_quality
from oddwell.results.runs import RunView
from oddwell.results.series import read_conditions
from oddwell.terms import Outcome
from oddwell.wording import percent
from oddwell_dashboard import markup, shell
from oddwell_dashboard.colours import call_colours
from oddwell_dashboard.text import conditions_text
from oddwell_dashboard.views import downloads, parts, rejections

ROWS_A_PAGE = 12
UNITS = {"run": "Run", "plate": "Plate", "compound": "Compound"}


class Row(NamedTuple):
    name: str
    about: str  # its conditions, its time point, or that it does not count
    tally: Counter[str]
    left_out: int = 0


def render() -> None:
    st.title("Phenotypes")
    runs = parts.require_runs()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        unit = shell.switch("Calls by", UNITS, "by", default="run" if len(runs) > 1 else "plate")
        run = parts.choose_run(runs, "Run to download" if unit == "run" else "Run")
        time_box = st.container(width="content")
        search = st.text_input("Find a compound", width=190) if unit == "compound" else ""
        st.space("stretch")
        downloads.of_run(run)
    if unit != "run":
        parts.note_if_incomplete(run)
    body = st.container()
    listed = parts.page_of(runs, ROWS_A_PAGE, "by-run", runs.index(run)) if unit == "run" else [run]
    times = sorted({time for one in listed for time in _timepoints(one)})
    time = times[-1]
    if len(times) > 1:
        with time_box:
            time = shell.choose("Time point", times, "time", default=time, width=110)
    if unit == "run":
        rows = [_of_run(one, time, len(times) > 1) for one in listed]
    elif unit == "plate":
        rows = _by_plate(run, time)
    else:
        rows = _by_compound(run, search.strip(), time)
    with body:
        if unit == "compound":
            parts.show_notes(left_out(run))
        else:
            st.caption("Every image is counted here, even if it is excluded or its plate failed.")
        _show(unit, rows, call_colours(run.assay))
    rejections.show(runs)


@st.cache_data(
    show_spinner=False,
    max_entries=1000,
    hash_funcs={RunView: lambda run: (run.id, run.name, run.created_at)},
)
def _timepoints(run: RunView) -> list[int]:
    """They are fixed at submission, and finding them visits every image."""
    return wells.timepoints(run)


def _tallies(run: RunView, time: int, plate_ids: list[int] | None = None) -> calls.Tallies:
    if len(_timepoints(run)) == 1:
        return calls.by_plate(run, plate_ids)
    return calls.by_plate_at(run, time, plate_ids)


def _of_run(run: RunView, time: int, has_times: bool) -> Row:
    """A run that lacks the time point shows its last."""
    time = time if time in _timepoints(run) else _timepoints(run)[-1]
    tally = sum(_tallies(run, time).values(), Counter[str]())
    return Row(run.name, f"time point {time}" * has_times, tally)


def _by_plate(run: RunView, time: int) -> list[Row]:
    plates = run.plates()
    if not plates:
        return [_of_run(run, time, False)._replace(name="Images without a well")]
    page = parts.page_of(plates, ROWS_A_PAGE, f"by-plate-{run.id}")
    tallies = _tallies(run, time, [plate.id for plate in page])
    counts = {plate.plate: plate.counts for plate in plate_quality(run)}
    return [
        Row(name or "Unnamed plate", "" if counts[name] else "does not count", tallies[id_])
        for id_, name, *_ in page
    ]


def _by_compound(run: RunView, search: str, time: int) -> list[Row]:
    page = parts.page_of_compounds(Compounds(run), search, ROWS_A_PAGE)
    tallies, omitted = calls.by_compound(run, page, time)
    rows = []
    for name in page:
        for key in sorted(key for key in {*tallies, *omitted} if key[0] == name) or [(name, "")]:
            conditions = conditions_text(read_conditions(key[1]))
            rows.append(Row(name, conditions, tallies[key], omitted[key]))
    return rows


def _show(unit: str, rows: list[Row], colours: dict[str, str]) -> None:
    if not rows:
        return
    cells = []
    for name, about, tally, omitted in rows:
        title = Markup("{} {}").format(name, markup.muted(about))
        images = f"{tally.total():,}" + markup.muted(f" + {omitted:,} left out" * bool(omitted))
        novel = percent(tally[Outcome.NOVEL] / tally.total() if tally else None)
        cells.append((title, images, novel, markup.bar(tally, colours)))
    headers = (UNITS[unit], "Images decided", "Novel", "Share of images")
    st.html(markup.counted_legend(sum((row.tally for row in rows), Counter()), colours))
    table = markup.table(headers, cells, numeric=(1, 2))
    st.html(Markup('<div class="shares">{}</div>').format(table))
