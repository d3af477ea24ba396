"""Renaming and merging phenotypes, and who labelled what."""

import streamlit as st

from oddwell.review.labelling import recent_actions
from oddwell.review.phenotypes import merge_phenotypes, rename_phenotype
from oddwell.wording import counted
from oddwell_dashboard import shell
from oddwell_dashboard.review import actions, markup, progress
from oddwell_dashboard.review.state import Review
from oddwell_dashboard.text import moment

ACTIONS_SHOWN = 25


def show_phenotypes(review: Review) -> None:
    left, right = st.columns([1.75, 1], gap="medium")
    names = [phenotype.name for phenotype in review.phenotypes]
    with left:
        if names:
            _rename(review, names)
        if len(names) > 1:
            _merge(review, names)
        _history(review)
    with right:
        progress.show_progress(review)


def _rename(review: Review, names: list[str]) -> None:
    with st.form("rename", clear_on_submit=True), shell.explained():
        with st.container(horizontal=True, vertical_alignment="bottom"):
            old, new = st.selectbox("Rename", names), st.text_input("to")
            is_asked = st.form_submit_button("Rename")
        st.caption("A label table that uses the old name still trains the same phenotype.")
        if is_asked:
            rename_phenotype(shell.ledger(), review.assay.name, old, new)
            shell.announce(f"{old} is now called {new.strip()}.")


def _merge(review: Review, names: list[str]) -> None:
    with st.form("merge", clear_on_submit=True, enter_to_submit=False), shell.explained():
        with st.container(horizontal=True, vertical_alignment="bottom"):
            merged = st.selectbox("Merge", names, index=None)
            into = st.selectbox("into", names, index=None)
            is_asked = st.form_submit_button("Merge")
        st.caption("Its labels and calls count as the other's from then on. This cannot be undone.")
        if is_asked and merged and into:
            merge_phenotypes(shell.ledger(), review.assay.name, merged, into)
            shell.announce(f"{merged} is merged into {into}.")
        elif is_asked:
            st.error("Choose both phenotypes.")


def _history(review: Review) -> None:
    recent = recent_actions(shell.ledger(), review.assay.id, ACTIONS_SHOWN)
    with st.container(border=True, gap="xsmall"):
        st.markdown("**Recent labelling**")
        if not recent:
            st.caption("Nobody has labelled an image here yet.")
        for action in recent:
            name = review.label_name(action.kind, action.phenotype_id)
            what = f"{counted(action.images, 'image')} labelled {name}"
            who = f"{action.author}, {moment(action.created_at, review.assay.timezone)}"
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                markup.line(text=what, small=f"{who}, undone" if action.undone_at else who)
                is_own = action.author == shell.author() != shell.ANONYMOUS
                can_undo = is_own and not action.undone_at
                if can_undo and st.button("Undo this", key=f"undo-{action.id}", type="tertiary"):
                    actions.take_back(actions.Done(action.id, action.author, what))
