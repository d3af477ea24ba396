"""One compound: its answers, what it did at each dose, and its curve."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
import streamlit as st
from markupsafe import Markup

from oddwell.results.answers import Series
from oddwell.results.compounds import look_alikes
from oddwell.results.runs import RunView
from oddwell.wording import EXAMPLES, counted, dose_text, percent, some
from oddwell_dashboard import markup, shell
from oddwell_dashboard.text import deviations, plain
from oddwell_dashboard.views import curve
from oddwell_dashboard.views.series import most_telling, q_value, verdict

MOST_DOSES = 50


Dose = Mapping[Any, Any]  # a row of `summarise_doses`


def name(row: Dose) -> str:
    return "no dose" if pd.isna(row["dose"]) else dose_text(row["dose"], row["dose_unit"])


def votes(row: Dose, calls: Iterable[str]) -> dict[str, int]:
    """How many replicates got each call."""
    shares = {call: row.get(f"share_{call}", 0) for call in calls}
    return {call: round(share * row["replicates"]) for call, share in shares.items() if share > 0}


def fill(row: Dose, colours: dict[str, str]) -> str:
    """The colour of its call. Where replicates tie, it is split between theirs."""
    if row["call"] in colours:
        return colours[row["call"]]
    counts = votes(row, colours)
    tied = [colours[call] for call in counts if counts[call] == max(counts.values())]
    stops = (f"{colour} 0 {(place + 1) / len(tied):.0%}" for place, colour in enumerate(tied))
    return f"linear-gradient(135deg, {', '.join(stops)})"


def show(
    run: RunView,
    compound: str,
    summary: pd.DataFrame,
    series: list[Series],
    wells: pd.DataFrame,
    colours: dict[str, str],
) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(plain(compound), anchor=False)
        if summary.empty:
            st.caption("None of its wells was imaged.")
            return
        times, told = sorted(map(int, summary.timepoint.unique())), most_telling(series)
        time = told.timepoint if told and told.timepoint in times else times[-1]
        if len(times) > 1:
            time = shell.choose("Time point", times, "time", default=time, width=110)
        order = ["activity", "novelty"]
        strongest = wells[wells.timepoint == time].sort_values(order, ascending=False).iloc[0]
        if strongest.well:
            place = {"plate": strongest.plate, "well": strongest.well, "time": time}
            which = "most changed" if strongest[order].notna().any() else "first"
            shell.page_link("plates", f"See its {which} well", run=run.name, **place)
    own = [one for one in series if one.timepoint == time]
    left, right = st.columns([6, 5], gap="large")
    with left:
        for one in own:
            st.html(_facts(run, one, len(own) > 1, colours))
        _show_table(run, summary[summary.timepoint == time], colours)
    with right:
        for one in own:
            if one.curve:
                curve.show(one.curve, has_solvent=one.active is not None)
        if own and not any(one.curve for one in own):
            st.caption("There is no curve: no usable well has a dose above zero.")


def _facts(run: RunView, series: Series, is_one_of_many: bool, colours: dict[str, str]) -> Markup:
    unit = series.dose_unit
    doses = "none" if unit is None else f"in {unit}" if unit else "with no unit"
    alike = None
    if series.family:
        names, count = look_alikes(run, series, EXAMPLES)
        alike = some(names, count) if names else "no other active compound"
    unexplained = series.unexplained
    return markup.facts(
        {
            "Doses": doses if is_one_of_many else None,
            "Verdict": Markup("{} {}").format(verdict(series), markup.muted(q_value(series))),
            "Mode": series.mode and markup.chip(series.mode, colours),
            "Unexplained": None if unexplained is None else f"{unexplained:.0%} of its effect",
            "Looks like": alike,
        }.items()
    )


def _show_table(run: RunView, summary: pd.DataFrame, colours: dict[str, str]) -> None:
    rows = summary[:MOST_DOSES].to_dict("records")
    columns: dict[str, list[Any]] = {
        "Dose": [name(row) for row in rows],
        "Wells" if run.has_wells else "Images": [_replicates(row) for row in rows],
    }
    if summary.activity.notna().any():
        columns["Mean activity"] = [deviations(row["activity"]) for row in rows]
    numeric = range(len(columns))
    if run.version_id:
        columns["Call"] = [_call(row, colours) for row in rows]
        columns["Shares"] = [markup.bar(votes(row, colours), colours) for row in rows]
    table = markup.table(list(columns), zip(*columns.values(), strict=True), numeric=numeric)
    st.html(Markup('<div class="doses">{}</div>').format(table))
    if len(summary) > MOST_DOSES:
        st.caption(f"The download has {counted(len(summary) - MOST_DOSES, 'more dose')}.")


def _replicates(row: Dose) -> Markup:
    failed = f" + {row['failed_wells']} failed" if row["failed_wells"] else ""
    return f"{row['replicates']:,}" + markup.muted(failed)


def _call(row: Dose, colours: dict[str, str]) -> Markup:
    """With the replicates' agreement, unless it is complete."""
    agreement = f" {percent(row['agreement'])} agree" if row["agreement"] < 1 else ""
    return markup.chip(row["call"], {row["call"]: fill(row, colours)}) + markup.muted(agreement)
