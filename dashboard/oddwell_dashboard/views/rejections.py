"""The share of images rejected over time, against what each model version promised."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import streamlit as st
from sqlalchemy.orm import Session

from oddwell.ledger.lookup import list_versions
from oddwell.ledger.tables import Run
from oddwell.results import calls
from oddwell.results.runs import plates_of, runs_named
from oddwell_dashboard import shell
from oddwell_dashboard.colours import ACCENT, GREY, OUTCOMES
from oddwell_dashboard.text import moment
from oddwell_dashboard.views.thresholds import promised

MOST_POINTS = 120
RUNS_FOR_A_TREND = 12
SERIES = {"All images": OUTCOMES["novel"], "Control wells": ACCENT, "Promised": GREY}

Point = tuple[Run, str, Counter[str], Counter[str]]  # its name, all its calls, its controls' calls


def show(session: Session, run_names: list[str]) -> None:
    assay = shell.current_assay()
    runs = [run for run in runs_named(session, run_names[:MOST_POINTS]) if run.version_id]
    if not runs:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("Rejections over time", anchor=False, width="stretch")
        unit = shell.choose(
            "A point for each",
            ("plate", "run"),
            "each",
            default="run" if len(runs) >= RUNS_FOR_A_TREND else "plate",
            widget=st.segmented_control,
            format_func="Each {}".format,
            required=True,
            label_visibility="collapsed",
        )
    st.caption(
        "The share of usable images that were novel or ambiguous. The promise is for known "
        "phenotypes, so new ones rightly lift a plate above it. **Control wells that stay above "
        "it mean drift**: check the imaging, or label some of them and refit."
    )
    versions = {version.id: version for version in list_versions(session, assay.id)}
    points = list(_points(session, runs, unit == "plate"))[::-1]
    rows = [
        {"order": order, "name": name, "series": series, "share": share}
        | {"submitted": moment(run.created_at, assay.timezone), "version": version.number}
        for order, (run, name, tally, controls) in enumerate(points)
        for version in [versions[run.version_id or 0]]
        for series, share in zip(
            SERIES, (_rejected(tally), _rejected(controls), promised(version)), strict=True
        )
        if share is not None
    ]
    days = [moment(run.created_at, assay.timezone).partition(",")[0] for run, *_ in points]
    st.vega_lite_chart(rows, _chart(days, unit), alt="The share of images rejected over time")
    if len(points) == MOST_POINTS:
        st.caption(f"The latest {MOST_POINTS} are shown.")


def _points(session: Session, runs: list[Run], by_plate: bool) -> Iterator[Point]:
    """Newest first."""
    room = MOST_POINTS
    for run in runs:
        if room and by_plate and (plates := list(plates_of(session, run).items())[::-1][:room]):
            ids = [plate.id for _, plate in plates]
            tallies = calls.by_plate(session, run, ids)
            controls = calls.controls_by_plate(session, run, ids)
            for name, plate in plates:
                yield run, f"{run.name}: {name}", tallies[plate.id], controls[plate.id]
            room -= len(plates)
        elif room:
            pooled = sum(calls.controls_by_plate(session, run, None).values(), Counter[str]())
            yield run, run.name, calls.by_run(session, [run])[run.id], pooled
            room -= 1


def _rejected(tally: Counter[str]) -> float | None:
    usable = tally.total() - tally["unusable"] - tally["error"]
    return (tally["novel"] + tally["ambiguous"]) / usable if usable else None


def _chart(days: list[str], unit: str) -> dict[str, Any]:
    is_promise = {"field": "series", "equal": "Promised"}
    first_of_day = [order for order, day in enumerate(days) if day not in days[:order]]
    axis = {
        "values": first_of_day,
        "labelExpr": f"{days}[datum.value]",
        "labelAngle": 0,
        "labelOverlap": "greedy",
    }
    return {
        "height": 340,
        "encoding": {
            "x": {
                "field": "order",
                "type": "ordinal",
                "title": f"{unit.capitalize()}s in order of submission",
                "axis": axis,
                "scale": {"type": "band", "padding": 0},
            },
            "y": {
                "field": "share",
                "type": "quantitative",
                "title": "Rejected",
                "axis": {"format": "%"},
            },
            "color": {
                "field": "series",
                "scale": {"domain": list(SERIES), "range": list(SERIES.values())},
                "legend": {"title": None, "orient": "top"},
            },
            "tooltip": [
                {"field": "name", "title": unit.capitalize()},
                {"field": "submitted", "title": "Submitted"},
                {"field": "version", "title": "Version"},
                {"field": "series", "title": "Line"},
                {"field": "share", "title": "Rejected", "format": ".1%"},
            ],
        },
        "layer": [
            {
                "transform": [{"filter": is_promise}],
                "mark": {
                    "type": "tick",
                    "thickness": 2,
                    "orient": "horizontal",
                    "width": {"band": 1},
                    "opacity": 1,
                },
            },
            {
                "transform": [{"filter": {"not": is_promise}}],
                "mark": {"type": "line", "point": {"size": 60}},
            },
        ],
    }
