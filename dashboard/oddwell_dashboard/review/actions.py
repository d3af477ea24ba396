"""Recording what the reviewer does in the browser, and undoing it.

The next key can stop a script at any call to Streamlit. So the browser repeats an action until it
is acknowledged, and the recording is done by `Tab`, which makes no such call.
"""

from dataclasses import dataclass, field
from threading import Lock
from typing import Any, NamedTuple

import streamlit as st

from oddwell.ledger.database import Ledger
from oddwell.review.labelling import label_images, undo
from oddwell.wording import counted
from oddwell_dashboard import shell
from oddwell_dashboard.review.state import go_back
from oddwell_dashboard.text import plain

GALLERY = "gallery-"  # begins the key of every gallery


class Done(NamedTuple):
    action_id: int
    author: str
    what: str


@dataclass
class Tab:
    """One browser tab's labelling. Undo goes by the tab, since two people may share a name."""

    recorded: int = 0  # the browser's serial number of the last action
    done: list[Done] = field(default_factory=list)
    news: list[str | Exception] = field(default_factory=list)
    has_ended_group: bool = False
    lock: Lock = field(default_factory=Lock)

    def record(self, ledger: Ledger, author: str, action: dict[str, Any]) -> None:
        with self.lock:
            if action["serial"] > self.recorded:
                self.recorded = action["serial"]
                try:
                    self._label(ledger, author, action)
                except Exception as error:
                    self.news.append(error)

    def _label(self, ledger: Ledger, author: str, action: dict[str, Any]) -> None:
        kind, name = action["kind"], action["name"]
        result = label_images(
            ledger, action["assay"], action["images"], author, kind, name, seen=action["seen"]
        )
        if result.action_id:
            what = f"{counted(result.labelled, 'image')} labelled {name or kind}"
            self.done.append(Done(result.action_id, author, what))
            if result.labelled > 1:  # a message for each key would cover the next image
                self.news.append(f"{what}.")
        for other, images in result.kept.items():
            self.news.append(f"Left as {other} labelled them just now: {counted(images, 'image')}.")
        self.has_ended_group = action["endsGroup"]


def this_tab() -> Tab:
    return st.session_state.setdefault("review-tab", Tab())


def record_actions() -> None:
    """Call this before the queue is read."""
    tab = this_tab()
    for key in st.session_state:
        if str(key).startswith(GALLERY) and (state := st.session_state[key].get("state")):
            for action in state["actions"]:
                tab.record(shell.ledger(), shell.author(), action)
    if tab.has_ended_group:
        go_back()
        tab.has_ended_group = False
    while tab.news:
        news = tab.news.pop(0)
        if isinstance(news, str):
            st.toast(plain(news))
        elif not shell.explain(news):
            raise news


def undo_button() -> None:
    done = this_tab().done
    is_pressed = st.button(
        "Undo",
        key="review-undo",
        icon=":material/undo:",
        shortcut="Z",
        disabled=not done,
        help=plain(f"Take back: {done[-1].what}") if done else None,
    )
    if is_pressed and done:
        take_back(done[-1])


def take_back(action: Done) -> None:
    tab = this_tab()
    undo(shell.ledger(), action.action_id, action.author)
    tab.done = [other for other in tab.done if other.action_id != action.action_id]
    shell.announce(f"Undone: {action.what}.")
