"""The Compounds page: which are active, what they are like, which are new, and how potent."""

import shlex

import streamlit as st
from markupsafe import Markup

from oddwell.analysis.activity import FALSE_DISCOVERY_RATE
from oddwell.results.answers import owed
from oddwell.results.campaign import Campaign, campaign_of
from oddwell.results.compounds import Compounds
from oddwell.results.exclusions import notes_on
from oddwell.results.runs import RunView, list_runs
from oddwell.screening.runs import rescore_outdated
from oddwell.terms import Purpose, RunState
from oddwell.wording import counted, percent, some
from oddwell_dashboard import shell
from oddwell_dashboard.text import plain
from oddwell_dashboard.views import compound_list, controls, downloads, families, parts

TITLES = {"list": "Compounds", "families": "Families", "controls": "Controls"}
VIEWS = {"list": compound_list.show, "families": families.show, "controls": controls.show}
NEXT_STEP = Markup(
    '<p class="muted">With no model, families group the compounds that look alike, but none has '
    "a mode or can be new. Next, <code>oddwell learn {}</code> makes the plate map's reference "
    "compounds the first phenotypes. Or name groups of images under Review.</p>"
)


def render() -> None:
    st.title("Compounds")
    runs = parts.require_runs()
    choices = st.container(horizontal=True, vertical_alignment="bottom")
    with choices:
        names = shell.choose_many(
            "Runs",
            [run.name for run in runs],
            "run",
            resets=("show", *compound_list.PICK),
            placeholder="All finished runs",
            width=360,
        )
    asked = [run for run in runs if not names or run.name in names]
    if any(run.state == RunState.FINISHED for run in asked):
        campaign = campaign_of(shell.ledger(), runs[0].assay.name, names)
        with choices:
            view = shell.switch("View", TITLES, "view")
            st.space("stretch")
            if campaign.overview.compounds:
                downloads.of_campaign(campaign)
        with st.container():
            _show_answer(campaign)
        VIEWS[view](campaign)
    else:
        _show_unfinished(asked[0])
    if (progress := _progress(asked)) != ([], []):
        st.fragment(_await_change, run_every=parts.POLL_SECONDS)(asked, progress)


def _show_unfinished(run: RunView) -> None:
    state = "is still running" if run.state == RunState.RUNNING else f"is unfinished ({run.state})"
    note = f"Run {run.name!r} {state}. Its actives, hits and curves come when it finishes."
    st.info(plain(note), icon=":material/hourglass_top:")
    shell.page_link("plates", "See its plates so far", run=run.name)


def _progress(runs: list[RunView]) -> tuple[list[int], list[int]]:
    """The ids of those that are running, and of those that wait for new answers."""
    running = [run.id for run in runs if run.state == RunState.RUNNING]
    return running, [run.id for run in owed(*runs)]


def _await_change(runs: list[RunView], progress: tuple[list[int], list[int]]) -> None:
    with shell.explained():
        ids = {run.id for run in runs}
        now = list_runs(shell.ledger(), runs[0].assay.id, Purpose.SCREENING)
        if _progress([run for run in now if run.id in ids]) != progress:
            st.rerun()


def _show_answer(campaign: Campaign) -> None:
    if campaign.overview.compounds:
        st.html(Markup('<p class="answer">{}</p>').format(_answer(campaign)))
    parts.note_if_owed(*campaign.runs)
    parts.show_notes(notes_on(campaign))
    if campaign.outdated:
        _offer_level(campaign)
    elif not campaign.has_model and campaign.overview.judged:
        st.html(NEXT_STEP.format(shlex.quote(campaign.runs[-1].name)))
    elif not campaign.has_model:
        st.caption("With no model, nothing can be new. Name groups of images under Review.")


def _answer(campaign: Campaign) -> Markup:
    counts, runs = campaign.overview, len(campaign.runs)
    compounds = counted(counts.compounds, "compound") + f" in {runs:,} runs" * (runs > 1)
    new = Markup("<b>{:,} new</b>").format(counts.hits)
    if not counts.judged:
        has_solvent = any(Compounds(run).has_solvent() for run in campaign.runs)
        return Markup("{}{}. Activity cannot be judged: {}.").format(
            compounds,
            Markup(": {} by their calls").format(new) if campaign.has_model else "",
            "too few solvent wells count" if has_solvent else "there are no solvent wells",
        )
    answer = Markup("{}: <b>{:,} active</b> at a {} false-discovery rate{}.").format(
        compounds,
        counts.active,
        percent(FALSE_DISCOVERY_RATE),
        ", " + new if campaign.has_model else "",
    )
    if runs > 1 and counts.active:
        answer += f" A retest confirmed {counts.confirmed:,}."
    unjudged = counts.compounds - counts.judged
    return answer + (f" {unjudged:,} cannot be judged." if unjudged else "")


def _offer_level(campaign: Campaign) -> None:
    active, outdated = campaign.assay.active, campaign.outdated
    assert active
    label = f"Rescore {counted(len(outdated), 'run')} with version {active.number}"
    names = some((run.name for run in outdated), len(outdated))
    with shell.explained(), st.container(horizontal=True, vertical_alignment="center"):
        # With other runs or another version it is another button, which nobody has clicked.
        is_asked = st.button(label, f"level-{active.id}-{[run.id for run in outdated]}")
        st.caption(plain(f"It is the active model, and has not decided {names}."))
        if is_asked:
            shell.announce(f"Rescoring {counted(len(rescore_outdated(campaign)), 'run')}.")
