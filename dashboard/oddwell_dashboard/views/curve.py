"""A dose-response curve, with its EC50 and the figures of its fit."""

from typing import Any

import pandas as pd
import streamlit as st

from oddwell.analysis.curves import Curve
from oddwell_dashboard import markup
from oddwell_dashboard.colours import ACCENT, GREY
from oddwell_dashboard.text import figure, plain

LEAST_SPAN = (-3, 6)  # in solvent deviations, so that noise is not stretched to fill the chart


def show(curve: Curve, has_solvent: bool) -> None:
    """Without a solvent to measure from, the responses have neither a zero nor a unit."""
    st.markdown(f"**{plain(curve.text)}**")
    if len(curve.doses) < 2:
        return
    if curve.ec50:
        top = f"{figure(curve.top)} solvent deviations" if has_solvent else None
        st.html(markup.facts([("Top effect", top), ("Hill slope", f"{curve.slope:.1f}")]))
    st.vega_lite_chart(spec=_chart(curve, has_solvent), alt="The dose-response curve")
    notes = ["Points are means of replicates."]
    if curve.ec50:
        notes.append("The band is the EC50's 95% interval.")
    if has_solvent:
        notes.append("Effect is along this compound's own direction, so it differs from activity.")
    st.caption(" ".join(notes))


def _chart(curve: Curve, has_solvent: bool) -> dict[str, Any]:
    x = {
        "field": "dose",
        "type": "quantitative",
        "title": f"Dose ({curve.unit})" if curve.unit else "Dose",
        "scale": {"type": "log", "nice": False, "padding": 16},
        "axis": {"values": curve.doses, "format": ".3~g", "labelOverlap": True},
    }
    span = {"domain": {"unionWith": LEAST_SPAN}} if has_solvent else {"zero": False}
    y = {
        "field": "effect",
        "type": "quantitative",
        "title": "Effect (solvent deviations)" if has_solvent else "Effect (arbitrary units)",
        "scale": {"nice": False, "padding": 12} | span,
        "axis": {"tickCount": 5},
    }
    layers = []
    if curve.ec50:
        (low, high), band = curve.interval, {"x": x, "x2": {"field": "to"}}
        layers += [
            _layer({"type": "rect", "opacity": 0.12}, band, dose=[low], to=[high]),
            _layer({"type": "rule", "strokeDash": [4, 4]}, {"x": x}, dose=[curve.ec50]),
        ]
    if has_solvent:
        layers.append(_layer({"type": "rule", "color": GREY}, {"y": y}, effect=[0]))
    tooltip = [{"field": "dose"}, {"field": "effect", "format": ".3~g"}, {"field": "wells"}]
    points = {"dose": curve.doses, "effect": curve.responses, "wells": curve.replicates}
    doses, effects = curve.line
    place = {"x": x, "y": y}
    layers += [
        _layer({"type": "line"}, place, dose=doses, effect=effects),
        _layer(
            {"type": "circle", "size": 90, "opacity": 1}, place | {"tooltip": tooltip}, **points
        ),
    ]
    return {"height": 300, "layer": layers}


def _layer(mark: dict[str, Any], encoding: dict[str, Any], **columns: Any) -> dict[str, Any]:
    values = pd.DataFrame(columns).to_dict("records")
    return {"data": {"values": values}, "mark": {"color": ACCENT} | mark, "encoding": encoding}
