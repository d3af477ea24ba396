"""A compound's dose-response curves, with the figures of one fit, and its time course."""

from collections.abc import Sequence

import streamlit as st

from oddwell.results.charts import curve_chart, time_chart
from oddwell.results.series import Series
from oddwell_dashboard import markup
from oddwell_dashboard.text import figure, plain


def show(opened: Series, series: Sequence[Series]) -> None:
    """`series` are all the compound's. Those of the same time point and unit share the chart."""
    place = (opened.timepoint, opened.dose_unit)
    beside = [one for one in series if (one.timepoint, one.dose_unit) == place]
    curve, has_solvent = opened.curve, opened.active is not None
    if curve is None:
        st.caption("There is no curve: no well that counts has a dose above zero.")
    else:
        st.markdown(f"**{plain(curve.text)}**" + plain(f", {opened.under}") * bool(opened.under))
    if curve and curve.ec50:
        top = f"{figure(curve.top)} solvent deviations" if has_solvent else None
        st.html(markup.facts([("Top effect", top), ("Hill slope", f"{curve.slope:.1f}")]))
    if chart := curve_chart(beside):
        st.vega_lite_chart(spec=chart | {"height": 300}, alt="The dose-response curve")
        notes = ["Points are means of replicates."]
        if any(one.curve and one.curve.ec50 for one in beside):
            notes.append("A band is an EC50's 95% interval.")
        if has_solvent:
            notes.append("Effect is along this compound's own direction, unlike activity.")
        st.caption(" ".join(notes))
    if chart := time_chart(series):
        st.vega_lite_chart(spec=chart | {"height": 240}, alt="The time course")
        st.caption("Each time point is compared with solvent wells of that time.")
