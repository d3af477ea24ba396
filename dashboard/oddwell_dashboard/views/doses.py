"""One compound: its call at each dose, and its dose-response curve."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
import streamlit as st

from oddwell.analysis.curves import Curve
from oddwell.analysis.treatments import dose_text
from oddwell.results.runs import RunView
from oddwell.wording import counted, percent
from oddwell_dashboard import markup, shell
from oddwell_dashboard.colours import ACCENT, GREY
from oddwell_dashboard.text import plain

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
    curves: list[Curve],
    wells: pd.DataFrame,
    colours: dict[str, str],
) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(plain(compound), anchor=False)
        if summary.empty:
            st.caption("None of its wells was imaged.")
            return
        times = sorted(map(int, summary.timepoint.unique()))
        time = times[-1]
        if len(times) > 1:
            time = shell.choose("Time point", times, "time", default=time, width=110)
        most_novel = wells[wells.timepoint == time].sort_values("novelty", ascending=False).iloc[0]
        if most_novel.well:
            place = {"plate": most_novel.plate, "well": most_novel.well, "time": time}
            shell.page_link("plates", "See its strangest well", run=run.name, **place)
    left, right = st.columns([6, 5], gap="large")
    with left:
        _show_table(
            summary[summary.timepoint == time], colours, "Wells" if most_novel.well else "Images"
        )
    with right:
        for curve in (own := [curve for curve in curves if curve.timepoint == time]):
            st.markdown(f"**{plain(curve.text)}**")
            st.vega_lite_chart(spec=_chart(curve), alt="The dose-response curve")
        if not own:
            st.caption("There is no curve: no usable well has a dose above zero.")


def _show_table(summary: pd.DataFrame, colours: dict[str, str], replicates: str) -> None:
    rows = [
        (
            name(row),
            markup.chip(row["call"], {row["call"]: fill(row, colours)}),
            f"{row['replicates']:,}"
            + markup.muted(f" + {row['failed_wells']} failed" if row["failed_wells"] else ""),
            percent(row["agreement"]),
            markup.bar(votes(row, colours), colours),
        )
        for row in summary[:MOST_DOSES].to_dict("records")
    ]
    st.html(
        markup.table(("Dose", "Call", replicates, "Agreement", "Shares"), rows, numeric=(0, 2, 3))
    )
    if len(summary) > MOST_DOSES:
        st.caption(f"The download has {counted(len(summary) - MOST_DOSES, 'more dose')}.")


def _chart(curve: Curve) -> dict[str, Any]:
    def layer(mark: dict[str, Any], **columns: Any) -> dict[str, Any]:
        values = pd.DataFrame(columns).to_dict("records")
        return {"data": {"values": values}, "mark": {"color": ACCENT} | mark}

    x = {
        "field": "dose",
        "type": "quantitative",
        "title": f"Dose ({curve.dose_unit})" if curve.dose_unit else "Dose",
        "scale": {"type": "log", "nice": False, "padding": 16},
        "axis": {"values": curve.doses.tolist(), "format": ".3~g", "labelOverlap": True},
    }
    y = {
        "field": "response",
        "type": "quantitative",
        "title": curve.response_name,
        "scale": {"domain": [0, 1]},
        "axis": {"format": "%", "tickCount": 5},
    }
    tooltip = [{"field": "dose"}, {"field": "response", "format": ".0%"}, {"field": "wells"}]
    doses, responses = curve.line
    points = {"dose": curve.doses, "response": curve.responses, "wells": curve.replicates}
    layers = [
        layer({"type": "line"}, dose=doses, response=responses),
        layer({"type": "circle", "size": 90, "opacity": 1}, **points)
        | {"encoding": {"tooltip": tooltip}},
    ]
    if curve.ec50:
        rule = {"type": "rule", "strokeDash": [4, 4], "color": GREY}
        halfway = (curve.bottom + curve.top) / 2
        layers.append(
            layer(rule, dose=[curve.ec50], response=[halfway]) | {"encoding": {"y2": {"datum": 0}}}
        )
    return {"height": 320, "encoding": {"x": x, "y": y}, "layer": layers}
