"""The Compounds page: the hit list, and what each compound did at each dose."""

from itertools import accumulate

import pandas as pd
import streamlit as st
from markupsafe import Markup

from oddwell.analysis.compounds import rank_hits, summarise_doses
from oddwell.analysis.curves import Curve, fit_curves
from oddwell.results.compounds import Compounds
from oddwell.results.decisions import Results
from oddwell.results.runs import RunView
from oddwell.terms import RunState
from oddwell.wording import counted
from oddwell_dashboard import markup, shell
from oddwell_dashboard.colours import call_colours
from oddwell_dashboard.views import doses, parts

ROWS_A_PAGE = 10
NOVEL_WELLS_RANKED = 2500  # compounds are taken, most often novel first, until they hold this many
LISTS = {"hits": "Novel hits", "all": "All compounds"}


def render() -> None:
    st.title("Compounds")
    runs = parts.require_runs()
    controls = st.container(horizontal=True, vertical_alignment="bottom")
    with controls:
        run = parts.choose_run(runs)
    parts.note_if_incomplete(run)
    if run.version_id is None:
        return
    compounds = Compounds(run, with_solvent=False)
    hits = _hits(compounds)
    with controls:
        usual = "hits" if len(hits) else "all"
        listing = shell.switch("Show", LISTS, "show", default=usual, resets=("compound",))
        search = st.text_input("Find a compound", width=220).strip()
    body = st.container()
    if listing == "hits" and not search:
        page = _page_of_hits(hits, run.id)
    else:
        page = parts.page_of_compounds(compounds, search, ROWS_A_PAGE)
    if page:
        with controls:
            st.space("stretch")
            parts.downloads(run, "compound")
        with body:
            _show(run, page, hits, None if search else st.query_params.get("compound"))


def _hits(compounds: Compounds) -> pd.DataFrame:
    """By compound. A finished run's are cached by its finishing time, which any change renews."""
    run = compounds.run
    if run.state != RunState.FINISHED:
        return _rank(compounds)
    return _cached_rank(compounds, (run.id, run.finished_at))


@st.cache_resource(max_entries=8, show_spinner=False)
def _cached_rank(_compounds: Compounds, identity: tuple) -> pd.DataFrame:
    return _rank(_compounds)


def _rank(compounds: Compounds) -> pd.DataFrame:
    novel = compounds.most_novel(NOVEL_WELLS_RANKED + 1)
    fitting = sum(held <= NOVEL_WELLS_RANKED for held in accumulate(novel.values()))
    names = list(novel)[: max(fitting, ROWS_A_PAGE)]
    hits = rank_hits(Results(compounds.run, names).replicates()).set_index("compound")
    hits.attrs["cut_at"] = len(names) if len(names) < len(novel) else None
    return hits


def _overview(hits: pd.DataFrame) -> str:
    if cut_at := hits.attrs["cut_at"]:
        return f"Only the {cut_at:,} most often novel are ranked here. The download ranks all."
    return f"{counted(len(hits), 'novel hit')}, {hits.reproducible.sum():,} of them reproduced."


def _page_of_hits(hits: pd.DataFrame, run_id: int) -> list[str]:
    if hits.empty:
        st.info("No compound of this run gives a novel phenotype.", icon=":material/info:")
    return list(parts.page_of(hits.index.tolist(), ROWS_A_PAGE, f"hits-{run_id}"))


def _show(run: RunView, page: list[str], hits: pd.DataFrame, asked: str | None) -> None:
    wanted = (*page, asked) if asked else tuple(page)  # a link may name one of another page
    results = Results(run, wanted)
    wells = results.replicates()
    summary, curves = summarise_doses(wells), fit_curves(wells, results.solvent)
    picked = shell.recall("compound", list(dict.fromkeys([*page, *summary.compound])))
    colours = call_colours(run.assay)
    latest = {curve.compound: curve for curve in curves}
    rows = [
        (
            hits["rank"].get(name, ""),
            Markup("<b>{}</b>").format(name),
            _strip(summary[summary.compound == name], colours),
            hits.evidence.get(name, ""),
            _potency(latest.get(name)),
        )
        for name in page
    ]
    st.caption(f"{_overview(hits)} Click a row to see its doses.")
    headers = ("Hit", "Compound", "Call by rising dose", "Evidence of novelty", "Potency")
    seen = {
        call
        for row in summary.to_dict("records")
        for call in (row["call"], *doses.votes(row, colours))
    }
    legend = markup.legend(markup.chip(call, colours) for call in colours if call in seen)
    markup.picker(markup.table(headers, rows, picks=page, picked=picked) + legend, "compound")
    with st.container(border=True):
        own = [curve for curve in curves if curve.compound == picked]
        its_doses, its_wells = summary[summary.compound == picked], wells[wells.compound == picked]
        doses.show(run, picked, its_doses, own, its_wells, colours)


def _strip(summary: pd.DataFrame, colours: dict[str, str]) -> Markup:
    """At the last time point."""
    last = summary[summary.timepoint == summary.timepoint.max()]
    swatches = (
        markup.swatch(doses.fill(row, colours), f"{doses.name(row)}: {row['call']}")
        for row in last[: doses.MOST_DOSES].to_dict("records")
    )
    return Markup('<span class="strip">{}</span>').format(markup.joined(swatches))


def _potency(curve: Curve | None) -> object:
    if curve is None:
        return ""
    return markup.muted(curve.text) if curve.ec50 is None else curve.text
