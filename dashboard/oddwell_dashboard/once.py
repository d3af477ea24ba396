"""Buttons that act once, and only on what the page showed.

A click draws the page afresh, so a last edit of a form is not missed. By then the ledger may have
changed. What a button stands for is part of its key, so the click then finds no button.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import streamlit as st

from oddwell.errors import ConflictError
from oddwell_dashboard import shell
from oddwell_dashboard.text import plain

SCRIPT = (Path(__file__).with_name("assets") / "once.js").read_text(encoding="utf-8")
CLICKED = "clicked"  # the label of a click that has not found its button yet


def clicked(
    label: str, seen: Hashable, *, widget: Callable[..., bool] = st.button, **details: Any
) -> bool:
    """As `st.button`. `seen` is all that the click acts on, apart from the label."""
    key = f"once-{hash((label, seen))}"  # the script looks for the prefix
    if widget(
        label, key=key, on_click=st.session_state.update, args=({CLICKED: label},), **details
    ):
        st.session_state.pop(CLICKED, None)
        return True
    return False


def button(label: str, seen: Hashable, act: Callable[[], str | None], **details: Any) -> None:
    """If it is `clicked`, act, and draw the page afresh with the news that `act` gives."""
    if clicked(label, seen, **details):
        with shell.explained():
            try:
                shell.announce(act() or "")
            except ConflictError as refusal:
                st.toast(plain(refusal), icon=":material/block:", duration="long")


@contextmanager
def guarded() -> Iterator[None]:
    """Around a page: ignore the second half of a double click, and own up to a lost click."""
    with st.sidebar.container(key="once"):
        hidden = ".st-key-once, :has(> .st-key-once) { display: none; }"
        st.html(f"<script>{SCRIPT}</script><style>{hidden}</style>", unsafe_allow_javascript=True)
    yield
    if label := st.session_state.pop(CLICKED, None):
        news = f"“{label}” did nothing, because the page had changed. Check it, and try again."
        st.toast(plain(news), icon=":material/warning:", duration="long")
