"""Recording what the reviewer does in the browser, and undoing it."""

from typing import Any

import streamlit as st

from oddwell.ledger.tables import Assay
from oddwell.workflows.review.labelling import label_images, undo
from oddwell_dashboard import shell
from oddwell_dashboard.review.desk import go_back
from oddwell_dashboard.text import count, plain


def last_recorded() -> int:
    return st.session_state.get("review-recorded", 0)


def record(assay: Assay, strokes: list[dict[str, Any]]) -> None:
    """The browser repeats a stroke until it hears of it, so quick keys lose nothing."""
    for stroke in strokes:
        if stroke["serial"] > last_recorded():
            with shell.explained():
                try:
                    _record(assay, stroke)
                finally:
                    st.session_state["review-recorded"] = stroke["serial"]


def undo_button() -> None:
    """Goes by this browser tab and not by name, which two people may share."""
    done = _done()
    is_pressed = st.button(
        "Undo",
        key="review-undo",
        icon=":material/undo:",
        shortcut="Z",
        disabled=not done,
        help=plain(f"Take back: {done[-1][2]}") if done else None,
    )
    if is_pressed and done:
        take_back(*done[-1])


def take_back(stroke_id: int, author: str, what: str) -> None:
    undo(shell.ledger(), stroke_id, author)
    _done()[:] = [stroke for stroke in _done() if stroke[0] != stroke_id]
    shell.announce(f"Undone: {what}.")


def _done() -> list[tuple[int, str, str]]:
    """The id, author and description of this tab's strokes, oldest first."""
    return st.session_state.setdefault("review-done", [])


def _record(assay: Assay, stroke: dict[str, Any]) -> None:
    author, kind, name = shell.author(), stroke["kind"], stroke["name"]
    result = label_images(
        shell.ledger(), assay.name, stroke["images"], author, kind, name, seen=stroke["seen"]
    )
    if result.stroke_id:
        what = f"{count(result.labelled, 'image')} labelled {name or kind}"
        _done().append((result.stroke_id, author, what))
        st.toast(plain(f"{what}."), icon=":material/check_circle:")
    for other, images in result.kept.items():
        message = f"Left as {other} labelled them a moment ago: {count(images, 'image')}."
        st.toast(plain(message), icon=":material/group:", duration="long")
    if stroke["endsGroup"]:
        go_back()
