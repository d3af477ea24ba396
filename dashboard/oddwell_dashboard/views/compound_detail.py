"""One compound: what it may be doing, what each run said, its doses, curves and pictures."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import streamlit as st
from markupsafe import Markup

from oddwell.analysis.similarity import ALIKE
from oddwell.results import findings
from oddwell.results.campaign import Campaign
from oddwell.results.pictures import dose_strip
from oddwell.results.series import Match, RunResult, Series, most_telling
from oddwell.terms import END_POINT, Role
from oddwell.wording import counted, time_text
from oddwell_dashboard import markup, shell
from oddwell_dashboard.text import plain
from oddwell_dashboard.viewer.component import opener, show_image
from oddwell_dashboard.views import curve, doses
from oddwell_dashboard.views.series import by_setting, growth, q_value, retest, verdict

MOST_DOSES = 12
VERDICTS = {True: "active", False: "not active", None: "not judged"}


def show(
    campaign: Campaign,
    series: Sequence[Series],
    wells: pd.DataFrame,
    summary: pd.DataFrame,
    colours: dict[str, str],
) -> Series:
    """Gives the one of the compound's `series` that is open. The tables may hold others' rows."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.subheader(plain(series[0].compound), anchor=False)
        opened = _choose(series)
        own_wells, own_doses = (findings.doses_of(opened, table) for table in (wells, summary))
        _link_to_well(own_wells)
    if differences := findings.differences(series):
        st.html(Markup('<div class="finding">{}</div>').format(markup.lines(*differences)))
    left, right = st.columns([6, 5], gap="large")
    with left:
        st.html(markup.facts(_hypothesis(opened, own_doses, colours).items()))
        if opened.phenotypes or opened.references or opened.look_alikes:
            st.caption(f"Numbers are similarities, up to 1. From {ALIKE} it is a close likeness.")
        if len(campaign.runs) > 1:
            st.markdown("**Each run by itself**")
            st.html(markup.facts(map(_run_fact, opened.runs)))
    with right:
        curve.show(opened, series)
    _show_pictures(campaign, own_wells[own_wells.role != Role.NEGATIVE])
    doses.show(campaign, own_doses, colours)
    return opened


def _choose(series: Sequence[Series]) -> Series:
    settings, lead = by_setting(series), most_telling(series)
    assert lead
    own = settings[shell.choose_if_several("Conditions", list(settings), "under", width=260)]
    time = lead.timepoint if lead.timepoint in own else max(own)
    return own[
        shell.choose_if_several(
            "Time point", sorted(own), "at", default=time, width=150, format_func=time_text
        )
    ]


def _link_to_well(wells: pd.DataFrame) -> None:
    order = ["counts", "activity", "novelty"]
    wells = wells[wells.well.notna()].assign(counts=lambda own: own.excluded.isna())
    for well in wells.sort_values(order, ascending=False)[:1].to_dict("records"):
        which = "first" if pd.isna([well["activity"], well["novelty"]]).all() else "most changed"
        place = {name: well[name] for name in ("run", "plate", "well")}
        shell.page_link(
            "plates", f"See its {which} well", time=well["timepoint"] % END_POINT, **place
        )


def _hypothesis(
    series: Series, summary: pd.DataFrame, colours: dict[str, str]
) -> dict[str, object]:
    unexplained, alike = series.unexplained, None
    if series.family:
        family = markup.muted(f" (family {series.family})")
        alike = (_matches(series.look_alikes) or "no other active compound") + family
    return {
        "Verdict": Markup("{} {}").format(verdict(series), markup.muted(q_value(series))),
        "Retest": retest(series) if len(series.runs) > 1 else None,
        "Mode": series.mode and markup.chip(series.mode, colours),
        "Growth": growth(series),
        "Unexplained": None if unexplained is None else f"{unexplained:.0%} of its effect",
        "By dose": findings.look_by_dose(summary),
        "Nearest phenotypes": _matches(series.phenotypes),
        "Nearest references": _matches(series.references),
        "Looks like": alike,
    }


def _matches(matches: Sequence[Match]) -> Markup:
    def text(match: Match) -> Markup:
        mode = f" ({match.mode})" if match.mode not in (None, match.name) else ""
        return Markup("{}{} <b>{:z.2f}</b>").format(
            match.name, markup.muted(mode), match.similarity
        )

    return markup.joined(map(text, matches), ", ")


def _run_fact(result: RunResult) -> tuple[str, Markup]:
    said = [VERDICTS[result.active], *([result.mode, result.potency] if result.active else [])]
    extent = counted(result.wells, result.replicate)
    if result.excluded_wells:
        extent += f", and {result.excluded_wells:,} left out"
    if result.active is not None and not result.is_counted:
        extent += ". Not counted: it repeats another run's images, or its doses were too low."
    lines = Markup("{}<br>{}").format(", ".join(filter(None, said)), markup.muted(extent))
    return result.run, lines


def _show_pictures(campaign: Campaign, wells: pd.DataFrame) -> None:
    if pictures := dose_strip(campaign, wells, MOST_DOSES):
        figure = Markup("<figure>{}<figcaption>{}</figcaption></figure>")
        figures = (
            figure.format(opener(id_, jpeg, f"{title}, {place}"), title)
            for id_, title, place, jpeg in pictures
        )
        st.html(Path(__file__).with_name("plates.css"))
        st.html(Markup('<div class="dose-strip">{}</div>').format(markup.joined(figures)))
        show_image(pictures[-1].image_id)
