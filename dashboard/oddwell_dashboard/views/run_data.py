"""Following a run's images to another folder, and deleting the run."""

from pathlib import Path

import streamlit as st

from oddwell.housekeeping.deletion import carry_out, plan_deletion
from oddwell.intake.relink import relink
from oddwell.plates.maps.sheets import SUFFIXES
from oddwell.results.runs import RunView
from oddwell_dashboard import once, shell
from oddwell_dashboard.text import plain
from oddwell_dashboard.views.paths import as_path


def offer(run: RunView) -> None:
    key = f"data-{run.id}"
    with (menu := st.popover("More", key=key, on_change="rerun")), shell.explained():
        if menu.open:  # counting what would go reads the whole run
            _offer_relinking(run, key)
            st.divider()
            _offer_deletion(run)


def _offer_relinking(run: RunView, key: str) -> None:
    def follow() -> str:
        old, new = (as_path(st.session_state[f"{key}-{end}"]) for end in ("old", "new"))
        return " ".join(relink(run.ledger, old, new, confined=True).sentences)

    st.markdown("**Have the images moved?**")
    st.caption("Each is checked in its new folder, in every run that holds it.")
    with st.form(f"{key}-relink", border=False):
        is_file = Path(run.path).suffix.lower() in SUFFIXES
        st.text_input("From", str(Path(run.path).parent) if is_file else run.path, key=f"{key}-old")
        st.text_input("To", key=f"{key}-new", placeholder="A folder in the image folders")
        once.button("Relink", run.id, follow, widget=st.form_submit_button)


def _offer_deletion(run: RunView) -> None:
    plan = plan_deletion(run.ledger, run.name)

    def delete() -> str:
        carry_out(run.ledger, plan)
        shell.forget(["run"])
        return f"Run {run.name} is deleted."

    st.markdown("**Delete this run**")
    st.caption(plain(" ".join(plan.sentences)))
    is_sure = st.checkbox("I understand that this cannot be undone", key=f"sure-{run.id}")
    once.button(
        "Delete", (run.id, run.created_at), delete, icon=":material/delete:", disabled=not is_sure
    )
