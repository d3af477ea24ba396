"""The map of the feature space: the groups among the known phenotypes."""

from typing import Any

import pandas as pd
import streamlit as st

from oddwell.terms import Outcome
from oddwell_dashboard.colours import OUTCOMES, vega_colour
from oddwell_dashboard.review.state import Review, open_group

MOST_POINTS, MOST_NUMBERED = 1500, 20
KEY = "review-map"


def show_map(review: Review) -> None:
    waiting = (Outcome.NOVEL if review.has_model else Outcome.UNSCORED).value
    ranks = {group.number: rank for rank, group in enumerate(review.overview.groups, 1)}
    names = review.assay.names
    rows: list[tuple[Any, ...]]
    rows = [(names[id_], names[id_], x, y, None, None) for id_, x, y in review.queue.landmarks()]
    for number, x, y in review.queue.map_points(review.overview.novel, MOST_POINTS):
        what = f"Group {ranks[number]}" if number in ranks else "In no group"
        rows.append((waiting, what, x, y, None, None))
    # The first group is drawn last, and so on top.
    for rank, group in reversed(list(enumerate(review.overview.groups[:MOST_NUMBERED], 1))):
        rows.append((waiting, f"Open group {rank}", group.x, group.y, str(rank), group.image_id))
    table = pd.DataFrame(rows, columns=["call", "what", "x", "y", "rank", "image"])
    colours = {call: review.colours[call] for call in review.colours if call in set(table.call)}
    with st.container(border=True, gap="xsmall"):
        st.markdown("**Map**")
        st.vega_lite_chart(
            table, _chart(colours), key=KEY, on_select=_clicked, alt="A map of the groups"
        )
        st.caption("Similar images lie close. Click a number to open its group.")


def _clicked() -> None:
    for point in st.session_state[KEY].selection.get("group") or ():
        if point.get("image"):
            open_group(int(point["image"]))


def _chart(colours: dict[str, str]) -> dict[str, Any]:
    position = {
        axis: {"field": axis, "type": "quantitative", "axis": None, "scale": {"zero": False}}
        for axis in "xy"
    }
    numbered = [{"filter": "isValid(datum.rank)"}]
    return {
        "height": 360,
        "encoding": position | {"tooltip": {"field": "what", "type": "nominal"}},
        "layer": [
            {
                "transform": [{"filter": "!isValid(datum.rank)"}],
                "mark": {"type": "circle", "size": 24, "opacity": 0.6},
                "encoding": {"color": vega_colour("call", colours, orient="bottom", columns=2)},
            },
            {
                "transform": numbered,
                "params": [{"name": "group", "select": {"type": "point", "fields": ["image"]}}],
                "mark": {"type": "circle", "size": 380, "color": "white", "opacity": 0.95}
                | {"stroke": OUTCOMES[Outcome.NOVEL], "cursor": "pointer"},
            },
            {
                "transform": numbered,
                "mark": {"type": "text", "fontWeight": "bold", "cursor": "pointer"},
                "encoding": {"text": {"field": "rank", "type": "nominal"}},
            },
        ],
    }
