"""Vega-Lite charts of a campaign's answers, for the dashboard and the report alike."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from oddwell.analysis.controls import FAIL, GOOD_Z_PRIME, PASS, WARN
from oddwell.analysis.curves import ABOVE, Curve
from oddwell.results.exclusions import PlateQuality
from oddwell.results.series import Series
from oddwell.terms import END_POINT

ACCENT, GREY = "#0B6477", "#5B6670"
LINES = (ACCENT, "#D55E00", "#7B52AB", "#009E73", "#CC79A7", "#8C6D1F", "#56B4E9", "#22262B")
VERDICTS = {PASS: "#2E7D4F", WARN: "#C98A00", FAIL: "#C62828"}
LEAST_SPAN = (-3, 6)  # in solvent deviations, so that noise is not stretched to fill the chart
LOWEST_Z_PRIME = -1

Spec = dict[str, Any]


def curve_chart(series: Sequence[Series]) -> Spec | None:
    """One compound's curves in one unit and at one time point, a colour for each set of conditions.

    Without a solvent to measure from, the responses have neither a zero nor a unit.
    """
    curves = {one.under: one.curve for one in series if one.curve and len(one.curve.doses) > 1}
    if not curves:
        return None
    has_solvent, unit = (
        any(one.active is not None for one in series),
        next(iter(curves.values())).unit,
    )
    doses = sorted({dose for curve in curves.values() for dose in curve.doses})
    x = _axis("dose", f"Dose ({unit})" if unit else "Dose", type="log", nice=False, padding=16)
    x["axis"] = {"values": doses, "format": ".3~g", "labelOverlap": "greedy", "labelSeparation": 6}
    span = {"domain": {"unionWith": LEAST_SPAN}} if has_solvent else {"zero": False}
    title = "Effect (solvent deviations)" if has_solvent else "Effect (arbitrary units)"
    if len(curves) > 1 and has_solvent and (scaled := _in_percent(curves)):
        curves, title, span = scaled, "Effect (% of its own plateau)", {}
    y = _axis("effect", title, nice=False, padding=12, **span) | {"axis": {"tickCount": 5}}
    layers = [_layer("rule", {"y": y}, {"color": GREY}, effect=[0])] if has_solvent else []
    tooltip = [{"field": "dose"}, {"field": "effect", "format": ".3~g"}, {"field": "wells"}]
    for under, curve in curves.items():
        along = {"x": x} | _colour(list(curves))
        if curve.ec50:
            (low, high), band = curve.interval, along | {"x2": {"field": "to"}}
            layers.append(_layer("rect", band, {"opacity": 0.12}, dose=[low], to=high, under=under))
            dashed = {"strokeDash": [4, 4]}
            layers.append(_layer("rule", along, dashed, dose=[curve.ec50], under=under))
        line_doses, effects = curve.line
        layers.append(
            _layer("line", along | {"y": y}, {}, dose=line_doses, effect=effects, under=under)
        )
        points = {"dose": curve.doses, "effect": curve.responses, "wells": curve.replicates}
        place = along | {"y": y, "tooltip": tooltip}
        layers.append(_layer("circle", place, {"size": 70, "opacity": 1}, under=under, **points))
    return {"height": 260, "layer": layers}


def time_chart(series: Sequence[Series]) -> Spec | None:
    """One compound's activity over time, each point against solvent wells of that time."""
    judged = [one for one in series if one.activity is not None and one.timepoint != END_POINT]
    if len({one.timepoint for one in judged}) < 2:
        return None
    names = [" ".join(filter(None, (one.under, one.dose_unit))) for one in judged]
    place = {
        "x": _axis("time", "Time point", zero=False, padding=12) | {"axis": {"tickMinStep": 1}},
        "y": _axis("activity", "Activity (solvent deviations)", domain={"unionWith": LEAST_SPAN}),
    } | _colour(list(dict.fromkeys(names)))
    times, activities = [one.timepoint for one in judged], [one.activity for one in judged]
    line = _layer("line", place, {"point": True}, time=times, activity=activities, under=names)
    return {"height": 200} | line


def similarity_chart(series: Sequence[Series], similarities: np.ndarray, side: int) -> Spec:
    """From `Looks.matrix`: each against each, with a frame round every family."""
    count, has_several = len(series), len({one.under for one in series}) > 1
    names = [
        one.compound + f" ({', '.join(one.conditions.values())})" * bool(has_several and one.under)
        for one in series
    ]
    scale = {"domain": [0, count], "nice": False}
    x = {"field": "x", "type": "quantitative", "scale": scale, "axis": None}
    box = {"x": x, "y": x | {"field": "y", "scale": scale | {"reverse": True}}}
    box |= {"x2": {"field": "x2"}, "y2": {"field": "y2"}}
    tints = {"domain": [0, 1], "range": ["#FFFFFF", ACCENT], "clamp": True, "interpolate": "rgb"}
    shade = {"field": "similarity", "type": "quantitative", "title": "Similarity", "scale": tints}
    tooltip = [{"field": "pair"}, {"field": "similarity", "format": ".2f"}]
    rows, columns = np.indices((count, count)).reshape(2, -1)
    cells = _layer(
        "rect",
        box | {"color": shade, "tooltip": tooltip},
        {},
        x=columns,
        x2=columns + 1,
        y=rows,
        y2=rows + 1,
        similarity=similarities.ravel().astype(float).round(2),
        pair=[f"{names[row]} and {names[at]}" for row, at in zip(rows, columns, strict=True)],
    )
    places = pd.Series(range(count)).groupby([one.family or np.nan for one in series])
    first, last = places.min().to_numpy(), places.max().to_numpy() + 1
    outline = {"filled": False, "color": "#1C2630", "strokeWidth": 1.5}
    frames = _layer("rect", box, outline, x=first, x2=last, y=first, y2=last)
    text = {"x": x, "y": box["y"], "text": {"field": "text"}}
    font = {"color": "#1C2630", "fontSize": min(11, side // count), "limit": 200}
    left, right = font | {"align": "right", "dx": -4}, font | {"align": "left", "dx": 4}
    labels = _layer("text", text, left, x=0, y=np.arange(count) + 0.5, text=names)
    numbers = [f"Family {number:.0f}" for number in places.min().index]
    families = _layer("text", text, right, x=count, y=(first + last) / 2, text=numbers)
    layers = [cells, frames, labels, families]
    return {
        "width": side,
        "height": side,
        "layer": layers,
        "padding": {"left": 24, "right": 24, "top": 8},
        "config": {"legend": {"offset": 80}},
    }


def control_charts(plates: Sequence[PlateQuality]) -> list[Spec]:
    """A chart for each figure that the plates have, in the order in which they were submitted."""
    figures = {
        "Z′": [p.z_prime and max(p.z_prime, LOWEST_Z_PRIME) for p in plates],
        "Solvent coverage": [plate.solvent_coverage for plate in plates],
        "Solvent drift": [plate.shift for plate in plates],
    }
    for at, plate in enumerate(plates):  # controls that cannot be told apart have no Z′
        if plate.z_prime is None and plate.status == FAIL and any(figures["Z′"]):
            figures["Z′"][at] = LOWEST_Z_PRIME
    runs = [f"{plate.run}\n{plate.submitted:%Y-%m-%d}" for plate in plates]
    x = {"field": "run", "type": "ordinal", "sort": None, "title": None}
    labels = {"labelAngle": 0, "labelOverlap": True, "labelExpr": "split(datum.label, '\\n')"}
    scale = {"domain": list(VERDICTS), "range": list(VERDICTS.values())}
    place = {
        "x": x | {"axis": labels},
        "xOffset": {"field": "place", "type": "quantitative", "scale": {"domain": [-1, 2]}},
        "color": {"field": "verdict", "type": "nominal", "scale": scale, "legend": None},
        "tooltip": [{"field": "plate"}, {"field": "verdict"}, {"field": "value", "format": ".2f"}],
    }
    within = pd.Series(runs).groupby(runs)
    places = (within.cumcount() + 0.5) / within.transform("size")
    columns = {"run": runs, "place": places, "plate": [plate.plate for plate in plates]}
    columns["verdict"] = [plate.status for plate in plates]
    charts = []
    for title, values in figures.items():
        if any(value is not None for value in values):
            y = _axis("value", title, padding=8) | {"axis": {"tickCount": 4}}
            table = columns | {"value": pd.Series(values, dtype=object)}
            layers = [_layer("circle", place | {"y": y}, {"size": 60, "opacity": 0.9}, **table)]
            if title == "Z′":
                dashed = {"color": GREY, "strokeDash": [4, 4]}
                layers.insert(0, _layer("rule", {"y": y}, dashed, value=[0, GOOD_Z_PRIME]))
            charts.append({"height": 140, "layer": layers})
    return charts


def _in_percent(curves: dict[str, Curve]) -> dict[str, Curve]:
    """Each has the noise of its own solvent wells as its unit, so their heights do not compare.

    One that rises to nothing is drawn against the lowest plateau of the others.
    """
    tops = {
        name: max(c.top, *c.responses) if c.status == ABOVE else c.top for name, c in curves.items()
    }
    lowest = min((top for top in tops.values() if top > 0), default=0)
    scales = {name: 100 / (top if top > 0 else lowest) for name, top in tops.items() if lowest}
    return {
        name: replace(
            curves[name],
            responses=[response * scale for response in curves[name].responses],
            bottom=curves[name].bottom * scale,
            top=curves[name].top * scale,
        )
        for name, scale in scales.items()
    }


def _axis(field: str, title: str, **scale: Any) -> Spec:
    return {"field": field, "type": "quantitative", "title": title, "scale": scale}


def _colour(names: list[str]) -> Spec:
    if len(names) < 2:
        return {}
    scale = {"domain": names, "range": LINES}
    legend = {"title": None, "orient": "top", "labelLimit": 300, "columnPadding": 24}
    legend |= {"symbolOpacity": 1, "symbolType": "circle"}
    return {"color": {"field": "under", "type": "nominal", "scale": scale, "legend": legend}}


def _layer(kind: str, encoding: Spec, style: Spec, **columns: Any) -> Spec:
    values, mark = pd.DataFrame(columns).to_dict("records"), {"type": kind, "color": ACCENT}
    return {"data": {"values": values}, "mark": mark | style, "encoding": encoding}
