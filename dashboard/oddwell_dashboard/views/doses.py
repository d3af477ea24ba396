"""What a compound did at each dose."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
import streamlit as st
from markupsafe import Markup

from oddwell.results.campaign import Campaign
from oddwell.results.compounds import Compounds
from oddwell.wording import counted, dose_text, percent
from oddwell_dashboard import markup
from oddwell_dashboard.text import deviations, share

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


def show(campaign: Campaign, summary: pd.DataFrame, colours: dict[str, str]) -> None:
    """`summary` has one series' rows of `summarise_doses`."""
    unit = "Wells" if any(run.has_wells for run in campaign.runs) else "Images"
    if unit == "Wells" and any(Compounds(run).without_wells for run in campaign.with_loose_images):
        unit = "Replicates"
    rows = summary[:MOST_DOSES].to_dict("records")
    columns: dict[str, list[Any]] = {
        "Dose": [name(row) for row in rows],
        unit: [_replicates(row) for row in rows],
    }
    if summary.activity.notna().any():
        columns["Mean activity"] = [deviations(row["activity"]) for row in rows]
    if summary.growth.notna().any():
        columns["Growth against solvent"] = [share(row["growth"]) for row in rows]
    numeric = range(len(columns))
    if campaign.has_model:
        columns["Call"] = [_call(row, colours) for row in rows]
        columns["Shares"] = [markup.bar(votes(row, colours), colours) for row in rows]
    table = markup.table(list(columns), zip(*columns.values(), strict=True), numeric=numeric)
    st.html(Markup('<div class="doses">{}</div>').format(table))
    if len(summary) > MOST_DOSES:
        st.caption(f"The download has {counted(len(summary) - MOST_DOSES, 'more dose')}.")


def _replicates(row: Dose) -> Markup:
    others = {"failed": row["failed_wells"], "left out": row["excluded_wells"]}
    lost = "".join(f" + {wells:,} {why}" for why, wells in others.items() if wells)
    return f"{row['replicates']:,}" + markup.muted(lost)


def _call(row: Dose, colours: dict[str, str]) -> Markup:
    """With the replicates' agreement, unless it is complete."""
    agreement = f" {percent(row['agreement'])} agree" if row["agreement"] < 1 else ""
    return markup.chip(row["call"], {row["call"]: fill(row, colours)}) + markup.muted(agreement)
