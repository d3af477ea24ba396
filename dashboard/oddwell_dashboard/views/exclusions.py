"""Setting an image, well or plate aside, accepting a failed plate, and taking either back.

A click is carried out with the target that its button was drawn for, whatever is shown by then.
"""

from collections.abc import Callable
from functools import partial

import streamlit as st
from markupsafe import Markup

from oddwell.results.answers import await_answers
from oddwell.results.exclusions import SetAside, exclusions_of
from oddwell.results.runs import RunView
from oddwell.review.exclusions import Target, accept, exclude, take_back
from oddwell.wording import LONGEST_NAME
from oddwell_dashboard import markup, shell
from oddwell_dashboard.text import moment, plain

Standing = dict[Target, SetAside]


def standing(run: RunView) -> Standing:
    """By targets as the three functions below make them."""
    return {_target(one): one for one in exclusions_of(run)}


def of_plate(plate: str) -> Target:
    return Target(plate)


def of_well(plate: str, well: str) -> Target:
    return Target(plate, wells=(well,))


def of_image(image_id: int) -> Target:
    return Target(images=(image_id,))


def carry_out() -> None:
    """Do what was clicked, before anything that depends on it is read."""
    if clicked := st.session_state.pop("clicked-exclusion", None):
        run, action = clicked
        with shell.explained():
            news = action()
            with st.spinner("Working out the answers again"):
                await_answers(run)
            shell.announce(news)


def offer_exclusion(run: RunView, target: Target, noun: str) -> None:
    def action(reason: str) -> str:
        if exclude(run.ledger, run.name, target, shell.author(), reason):
            return f"The {noun} is excluded."
        return f"Someone had already excluded the {noun}."

    effect = "It then counts towards no call, curve or hit" + ", at any time point" * bool(
        target.wells
    )
    _ask_why(run, target, f"Exclude {noun}", effect, action)


def offer_acceptance(run: RunView, plate: str) -> None:
    def action(reason: str) -> str:
        accept(run.ledger, run.name, plate, shell.author(), reason)
        return "The plate is accepted."

    _ask_why(
        run, of_plate(plate), "Accept plate", "It then counts in full, whatever its verdict", action
    )


def show(run: RunView, said: SetAside) -> None:
    """Who did it and why, with a button that takes it back."""
    verb = "Accepted" if said.is_acceptance else "Excluded"
    when = markup.muted(f"({moment(said.created_at, run.assay.timezone)})")
    line = Markup('<p class="said"><b>{} by {}:</b> {} {}</p>')
    st.html(line.format(verb, said.author, said.reason, when))
    st.button(
        "Take back",
        f"take-back-{said.id}",
        icon=":material/undo:",
        type="tertiary",
        on_click=_click,
        args=(run, partial(_take_back, run, said)),
    )


def _ask_why(
    run: RunView, target: Target, label: str, effect: str, action: Callable[[str], str]
) -> None:
    key = f"{label}-{run.id}-{target}"
    box = st.popover(label, key=key, type="tertiary" if target.images else "secondary")
    with box, st.form(f"form-{key}", border=False, width=320):
        st.text_input("Reason", key=f"reason-{key}", max_chars=LONGEST_NAME)
        st.caption(
            plain(f"{effect}. This is recorded as by {shell.author()}, and can be taken back.")
        )
        st.form_submit_button(
            label.split()[0],
            key=f"submit-{key}",
            type="primary",
            on_click=lambda: _click(run, partial(action, st.session_state[f"reason-{key}"])),
        )


def _click(run: RunView, action: Callable[[], str]) -> None:
    st.session_state["clicked-exclusion"] = (run, action)


def _take_back(run: RunView, said: SetAside) -> str:
    take_back(run.ledger, run.name, _target(said), shell.author(), seen=said.id)
    return "It is taken back."


def _target(said: SetAside) -> Target:
    if said.image_id:
        return of_image(said.image_id)
    return of_well(said.plate or "", said.well) if said.well else of_plate(said.plate or "")
