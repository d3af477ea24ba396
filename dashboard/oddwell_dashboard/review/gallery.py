"""A gallery to select from and label, with the evidence on one image beside it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import streamlit as st

from oddwell.review.evidence import evidence_for, pictures
from oddwell_dashboard import shell
from oddwell_dashboard.review import actions
from oddwell_dashboard.review.detail import show_evidence
from oddwell_dashboard.review.state import Review, file_name, inline, place, treatment

PAGE = 40


def show_gallery(
    review: Review,
    name: str,
    image_ids: Sequence[int],
    *,
    group: Sequence[int] = (),
    they_leave: bool = True,
) -> None:
    """`group` is all that "whole group" labels. With `they_leave`, labelled images disappear.

    The browser sends back the ids that it was given, so a click labels what the reviewer was
    shown, whatever has been regrouped since.
    """
    left, right = st.columns([1.75, 1], gap="medium")
    images = [
        {
            "id": one.id,
            "source": inline(one.thumbnail.jpeg),
            "caption": " ".join(filter(None, (one.well, treatment(one)))) or file_name(one),
            "place": place(one),
        }
        for one in pictures(shell.ledger(), image_ids)
    ]
    with left:
        gallery = _gallery()(
            key=f"{actions.GALLERY}{review.assay.id}-{name}",
            data={
                "images": images,
                "phenotypes": [
                    {"name": one.name, "colour": review.colours.get(one.name)}
                    for one in review.phenotypes
                ],
                "group": list(group),
                "theyLeave": they_leave,
                "assay": review.assay.name,
                "seen": review.seen,
                "recorded": actions.this_tab().recorded,
            },
            default={"state": {"focus": None, "actions": []}},
            on_state_change=lambda: None,
        )
    if image_ids:
        focus = gallery.state["focus"] if gallery.state["focus"] in image_ids else image_ids[0]
        with right, st.container(key="review-evidence", gap="xsmall"):
            show_evidence(review, evidence_for(shell.ledger(), focus), len(image_ids) == 1)


def _gallery() -> Callable[..., Any]:
    script = Path(__file__).with_name("gallery.js").read_text(encoding="utf-8")
    markup = Path(__file__).with_name("gallery.html").read_text(encoding="utf-8")
    # Outside a shadow root, Streamlit's own shortcuts can tell that someone is typing a name.
    return st.components.v2.component(
        "review_gallery", html=markup, js=script, isolate_styles=False
    )
