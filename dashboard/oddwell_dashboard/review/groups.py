"""Candidate phenotypes: all of them at a glance, and one on the bench."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from oddwell.analysis.grouping import Support
from oddwell.workflows.review.evidence import pictures, usual_nearest
from oddwell.workflows.review.queue import Candidate, PlateShare, screening_runs
from oddwell_dashboard.review import markup, teaching
from oddwell_dashboard.review.atlas import show_map
from oddwell_dashboard.review.bench import PAGE, show_bench
from oddwell_dashboard.review.desk import Desk, open_group, paged, place, treatment
from oddwell_dashboard.text import count

CARDS, ACROSS = 6, 6
NAMED = 4


def show_groups(desk: Desk) -> None:
    left, right = st.columns([1.75, 1], gap="medium")
    groups = desk.overview.groups
    with left:
        teaching.show_grouping_state(desk)
        cards = st.container()
        offset = paged(len(groups), CARDS, "review-page-groups")
        with cards:
            _cards(desk, groups[offset : offset + CARDS], offset + 1)
            if not groups:
                st.info(_why_none(desk))
    with right:
        teaching.show_progress(desk)
        if desk.overview.novel:
            show_map(desk)


def show_group(desk: Desk, heading: DeltaGenerator, rank: int, group: Candidate) -> None:
    session, queue = desk.session, desk.queue
    members = queue.members(session, group.number)
    support = queue.support(session, [group.number])[group.number]
    plates = queue.plates(session, [group.number])[group.number]
    with heading:
        markup.line(f"Group {rank}", _extent(support, plates), _compounds(support))
    bench = st.container()
    offset = paged(len(members), PAGE, f"review-page-group-{group.image_id}")
    st.caption("The most typical images come first, so any that do not belong are at the end.")
    with bench:
        name = f"group-{st.query_params['group']}"
        show_bench(desk, name, members[offset : offset + PAGE], group=members)
    left, right = st.columns([1.3, 1], gap="medium")
    if any(one.compound for one in support):
        table = pd.DataFrame(support).drop(columns="is_solvent")
        left.dataframe(table.rename(columns=str.capitalize), hide_index=True)
    if plates:
        right.dataframe(pd.DataFrame(plates).rename(columns=str.capitalize), hide_index=True)


def _cards(desk: Desk, groups: Sequence[Candidate], first_rank: int) -> None:
    numbers = [group.number for group in groups]
    support = desk.queue.support(desk.session, numbers)
    plates = desk.queue.plates(desk.session, numbers)
    for rank, group in enumerate(groups, first_rank):
        members = desk.queue.members(desk.session, group.number)
        # From the most typical to the least, so that a mixed group looks mixed.
        spread = [members[len(members) * step // ACROSS] for step in range(ACROSS) if members]
        with st.container(border=True, gap="xsmall", key=f"group-{rank}"):
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                markup.line(
                    f"Group {rank}", small=_extent(support[group.number], plates[group.number])
                )
                st.button(
                    f"Open group {rank}",
                    key=f"open-{group.image_id}",
                    on_click=open_group,
                    args=(group.image_id,),
                )
            shown = pictures(desk.session, list(dict.fromkeys(spread)))
            markup.strip(
                [markup.figure(p.thumbnail.jpeg, f"{place(p)} {treatment(p)}") for p in shown],
                ACROSS,
            )
            nearest = usual_nearest(desk.session, spread)
            closest = f"Closest to {desk.names[nearest]}." if nearest else ""
            markup.line(small=f"{closest} {_compounds(support[group.number])}")


def _extent(support: Sequence[Support], plates: Sequence[PlateShare]) -> str:
    parts = [count(sum(one.images for one in support), "image")]
    if plates:
        parts += [count(sum(one.wells for one in support), "well"), count(len(plates), "plate")]
    if compounds := {one.compound for one in support if one.compound and not one.is_solvent}:
        parts.append(count(len(compounds), "compound"))
    return " · ".join(parts)


def _compounds(support: Sequence[Support]) -> str:
    named = [one for one in support if one.compound or one.is_solvent]
    parts = [
        f"{one.compound or 'solvent'} ({count(one.wells, 'well')}"
        + (f", {one.doses} doses)" if one.doses > 1 else ")")
        for one in named[:NAMED]
    ]
    if len(named) > NAMED:
        parts.append(f"{len(named) - NAMED:,} more")
    is_scattered = len(named) > 2 and all(one.wells == 1 for one in named)
    doubt = " No compound repeats it, so it may be chance." if is_scattered else ""
    return f"From {', '.join(parts)}.{doubt}" if parts else ""


def _why_none(desk: Desk) -> str:
    if desk.overview.novel:
        return f"No group is left. The next list has {count(desk.overview.novel, 'lone image')}."
    if not screening_runs(desk.session, desk.assay.id):
        return "Submit a plate on the Runs page. What no model recognises will be grouped here."
    return "No novel image is waiting. New ones are grouped here when a run finishes."
