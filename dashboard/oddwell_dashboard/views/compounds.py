"""The Compounds page: which are active, what they are like, which are new, and how potent."""

import shlex

import streamlit as st
from markupsafe import Markup
from streamlit.delta_generator import DeltaGenerator

from oddwell.analysis.activity import FALSE_DISCOVERY_RATE
from oddwell.analysis.compounds import summarise_doses
from oddwell.results.answers import Overview, best_first, is_owed, overview, series_of
from oddwell.results.compounds import Compounds, most_active
from oddwell.results.decisions import Results
from oddwell.results.runs import RunView
from oddwell.terms import RunState
from oddwell.wording import counted, percent
from oddwell_dashboard import markup, shell
from oddwell_dashboard.colours import call_colours
from oddwell_dashboard.views import compound_list, doses, parts

ROWS_A_PAGE = 10
LISTS = {"hits": "Hits", "actives": "Actives", "all": "All"}
NEXT_STEP = Markup(
    '<p class="muted">With no model, families group the compounds that look alike, but none has '
    "a mode or can be new. Next, <code>oddwell learn {}</code> makes the plate map's reference "
    "compounds the first phenotypes. Or name groups of images under Review.</p>"
)


def render() -> None:
    st.title("Compounds")
    runs = parts.require_runs()
    controls = st.container(horizontal=True, vertical_alignment="bottom")
    with controls:
        run = parts.choose_run(runs)
    counts = overview(run)
    _show_answer(run, counts)
    with controls:
        usual = "hits" if counts.hits else "actives" if counts.active else "all"
        listing = shell.switch("Show", LISTS, "show", default=usual, resets=("compound",))
        search = st.text_input("Find a compound", width=220).strip()
    body = st.container()  # for the list, above its page numbers
    if listing == "all" or search:
        page = parts.page_of_compounds(Compounds(run, with_solvent=False), search, ROWS_A_PAGE)
    else:
        page = _page_of_ranked(run, counts, listing)
    if page:
        with controls:
            st.space("stretch")
            parts.downloads(run, "compound")
        _show(run, page, None if search else st.query_params.get("compound"), body)


def _show_answer(run: RunView, counts: Overview) -> None:
    if counts.compounds:
        st.html(Markup('<p class="answer">{}</p>').format(_answer(run, counts)))
    if run.version_id is None and counts.judged and not run.assay.active:
        parts.note_if_unfinished(run)
        st.html(NEXT_STEP.format(shlex.quote(run.name)))
    else:
        parts.note_if_incomplete(run)
    if not counts.compounds and run.state != RunState.FINISHED:
        st.caption("Actives, hits and curves come when the run has finished.")


def _answer(run: RunView, counts: Overview) -> Markup:
    compounds = counted(counts.compounds, "compound")
    new = Markup("<b>{:,} new</b>").format(counts.hits)
    if not counts.judged:
        lack = "too few usable" if Compounds(run).has_solvent() else "no"
        return Markup("{}{}. Activity cannot be judged: the run has {} solvent wells.").format(
            compounds, Markup(": {} by their calls").format(new) if run.version_id else "", lack
        )
    answer = Markup("{}: <b>{:,} active</b> at a {} false-discovery rate{}.").format(
        compounds,
        counts.active,
        percent(FALSE_DISCOVERY_RATE),
        ", " + new if run.version_id else "",
    )
    unjudged = counts.compounds - counts.judged
    return answer + (f" {unjudged:,} cannot be judged." if unjudged else "")


def _page_of_ranked(run: RunView, counts: Overview, listing: str) -> list[str]:
    total = counts.hits if listing == "hits" else counts.active
    if not total:
        st.info(_why_empty(run, counts, listing), icon=":material/info:")
        return []
    offset = parts.page_offset(total, ROWS_A_PAGE, f"{listing}-{run.id}")
    if listing == "hits":
        return best_first(run, ROWS_A_PAGE, offset, only_hits=True)
    return most_active(run, ROWS_A_PAGE, offset)


def _why_empty(run: RunView, counts: Overview, listing: str) -> str:
    if not counts.compounds:
        waits = run.state != RunState.FINISHED or is_owed(run)
        return "This list is not ready yet." if waits else "This run has no compounds to judge."
    if listing == "hits":
        return "No compound of this run is new." if run.version_id else "Hits need a model."
    return "No compound of this run is active." if counts.judged else "Actives need solvent wells."


def _show(run: RunView, page: list[str], asked: str | None, body: DeltaGenerator) -> None:
    wanted = (*page, asked) if asked else tuple(page)  # a link may name one of another page
    wells, series = Results(run, wanted).replicates(), series_of(run, wanted)
    summary, colours = summarise_doses(wells), call_colours(run.assay)
    picked = shell.recall("compound", list(dict.fromkeys([*page, *summary.compound])))
    with body:
        markup.picker(compound_list.table(run, page, picked, series, summary, colours), "compound")
    with st.container(border=True):
        own = [one for one in series if one.compound == picked]
        its_doses, its_wells = summary[summary.compound == picked], wells[wells.compound == picked]
        doses.show(run, picked, its_doses, own, its_wells, colours)
