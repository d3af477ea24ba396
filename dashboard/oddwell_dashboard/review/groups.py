"""Candidate phenotypes: all of them at a glance, and one opened for labelling."""

import numpy as np
import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from oddwell.analysis.grouping import Support
from oddwell.review.evidence import usual_nearest
from oddwell.review.queue import Candidate
from oddwell.wording import counted
from oddwell_dashboard import shell
from oddwell_dashboard.review import markup, progress, waiting
from oddwell_dashboard.review.feature_map import show_map
from oddwell_dashboard.review.gallery import PAGE, show_gallery
from oddwell_dashboard.review.state import Review, open_group, paged, thumbnails

CARDS, ACROSS = 6, 6
NAMED = 4
DESCRIBED = 2000  # the most typical images of a larger group stand for it in a summary


def show_groups(review: Review) -> None:
    left, right = st.columns([1.75, 1], gap="medium")
    groups = review.overview.groups
    with left:
        progress.show_grouping_state(review)
        with st.container():
            if groups:
                waiting.say_more_is_coming(review)
            else:
                waiting.say_empty(review, _why_none(review))
        cards = st.container()
        offset = paged(review, len(groups), CARDS, "groups")
        with cards:
            for rank, group in enumerate(groups[offset : offset + CARDS], offset + 1):
                _card(review, rank, group)
    with right:
        progress.show_progress(review)
        if review.overview.novel:
            show_map(review)


def show_group(review: Review, heading: DeltaGenerator, rank: int, group: Candidate) -> None:
    with heading:
        markup.line(f"Group {rank}", *_describe(review, group))
    members, gallery = review.queue.members(group.number), st.container()
    offset = paged(review, len(members), PAGE, f"group-{group.image_id}")
    st.caption("The most typical images come first, so any that do not belong are at the end.")
    with gallery:
        name = f"group-{st.query_params['group']}"
        show_gallery(review, name, members[offset : offset + PAGE], group=members)
    left, right = st.columns([1.3, 1], gap="medium")
    support = review.queue.support(group.number)
    if any(one.compound for one in support):
        table = pd.DataFrame(support).drop(columns="is_solvent")
        left.dataframe(table.rename(columns=str.capitalize), hide_index=True)
    if plates := review.queue.plates(group.number):
        right.dataframe(pd.DataFrame(plates).rename(columns=str.capitalize), hide_index=True)


def _card(review: Review, rank: int, group: Candidate) -> None:
    members = review.queue.members(group.number, DESCRIBED)
    # From the most typical to the least, so that a mixed group looks mixed.
    places = np.unique(np.linspace(0, len(members) - 1, min(ACROSS, len(members))).astype(int))
    spread = [members[index] for index in places]
    extent, compounds = _describe(review, group)
    with st.container(border=True, gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            markup.line(f"Group {rank}", small=extent)
            key = f"open-{group.image_id}"
            st.button(f"Open group {rank}", key=key, on_click=open_group, args=(group.image_id,))
        figures = [
            markup.figure(jpeg, f"{one.place} {one.treatment}")
            for one, jpeg in thumbnails(review, spread)
        ]
        markup.strip(figures, ACROSS)
        nearest = usual_nearest(shell.ledger(), members[:100])
        closest = f"Closest to {review.assay.names[nearest]}. " if nearest else ""
        markup.line(small=closest + compounds)


def _describe(review: Review, group: Candidate) -> tuple[str, str]:
    """A group's counts of images, wells, plates and compounds, and its main compounds."""
    support = review.queue.support(group.number, DESCRIBED)
    plates = review.queue.plates(group.number, DESCRIBED)
    reach = {
        "well": sum(one.wells for one in support) if plates else 0,
        "plate": len(plates),
        "compound": sum(bool(one.compound) and not one.is_solvent for one in support),
    }
    is_part = group.images > DESCRIBED
    parts = [f"{'at least ' * is_part}{counted(n, noun)}" for noun, n in reach.items() if n]
    extent = " · ".join([counted(group.images, "image"), *parts])
    named = [one for one in support if one.compound or one.is_solvent]
    if not named:
        return extent, ""
    sources = ", ".join(_source(one, with_counts=not is_part) for one in named[:NAMED])
    more = " and others" if len(named) > NAMED else ""
    is_scattered = not is_part and len(named) > 2 and all(one.wells == 1 for one in named)
    doubt = " No compound repeats it, so it may be chance." if is_scattered else ""
    return extent, f"From {sources}{more}.{doubt}"


def _source(compound: Support, with_counts: bool) -> str:
    doses = f", {compound.doses} doses" if compound.doses > 1 else ""
    replicates = counted(compound.wells, "well" if compound.plates else "image")
    counts = f" ({replicates}{doses})" if with_counts else ""
    return f"{compound.compound or 'solvent'}{counts}"


def _why_none(review: Review) -> str:
    if review.overview.novel:
        return (
            f"No group is left. The next list has {counted(review.overview.novel, 'lone image')}."
        )
    if not review.runs:
        return "Submit a plate on the Runs page. What no model recognises will be grouped here."
    if not review.has_model:
        return (
            "Nothing is left to name. Images that have a label are not shown here, nor are blank, "
            "saturated or blurred ones: look at those on the Plates page."
        )
    return "No novel image is waiting. New ones are grouped here when a run finishes."
