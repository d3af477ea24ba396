"""The Review page: choosing what to look at."""

from pathlib import Path

import streamlit as st
from sqlalchemy.orm import Session

from oddwell.ledger.labels import phenotype_names
from oddwell.ledger.tables import Assay
from oddwell.review.evidence import find_image
from oddwell.review.labelling import newest_label
from oddwell.review.phenotypes import phenotype_progress
from oddwell.review.queue import Queue, group_of, screening_runs
from oddwell_dashboard import shell
from oddwell_dashboard.colours import call_colours
from oddwell_dashboard.review import actions, groups, names
from oddwell_dashboard.review.bench import PAGE, show_bench
from oddwell_dashboard.review.desk import Desk, go_back, paged
from oddwell_dashboard.text import plain


def render() -> None:
    st.html(Path(__file__).with_name("review.css"))
    heading = st.container(horizontal=True, vertical_alignment="bottom")
    heading.title("Review", width="stretch")
    assay = shell.current_assay()
    with st.container():  # always there, or a message would move the gallery and so reset it
        actions.record_actions()
    with heading:
        actions.undo_button()
    with shell.ledger().read() as session:
        with heading:
            desk = _desk(session, assay)
        if "group" in st.query_params:
            _group(desk, st.query_params["group"])
        elif "image" in st.query_params:
            _image(desk, st.query_params["image"])
        else:
            _lists(desk)


def _desk(session: Session, assay: Assay) -> Desk:
    seen = newest_label(session)  # first, so that no label slips between this and the queue
    queue = Queue(assay.id, _run_filter(session, assay))
    return Desk(
        session,
        assay,
        queue,
        queue.overview(session),
        phenotype_progress(session, assay.id),
        phenotype_names(session, assay.id),
        call_colours(session, assay.id),
        seen,
    )


def _run_filter(session: Session, assay: Assay) -> int | None:
    """Unlike the other pages, this one starts with all runs: evidence adds up across them."""
    runs = {run.name: run.id for run in screening_runs(session, assay.id)}
    asked = st.query_params.get("run")
    st.session_state["review-run"] = asked if asked in runs else None

    def changed() -> None:
        st.query_params.pop("run", None)
        if name := st.session_state["review-run"]:
            st.query_params["run"] = name

    name = st.selectbox(
        "Run",
        runs,
        index=None,
        key="review-run",
        on_change=changed,
        placeholder="All runs",
        label_visibility="collapsed",
        width=260,
    )
    return runs.get(name or "")


def _lists(desk: Desk) -> None:
    overview = desk.overview
    titles = {
        "groups": f"Groups ({len(overview.groups):,})",
        "novel": f"{'Novel' if desk.has_model else 'Unlabelled'} ({overview.novel:,})",
        "ambiguous": f"Ambiguous ({overview.ambiguous:,})",
        "labelled": "Labelled",
        "phenotypes": "Phenotypes and history",
    }
    if not desk.has_model:
        del titles["ambiguous"]
    view = shell.choose(
        "View",
        list(titles),
        "list",
        widget=st.segmented_control,
        format_func=titles.get,
        required=True,
        label_visibility="collapsed",
    )
    if view == "groups":
        groups.show_groups(desk)
    elif view == "labelled":
        _labelled(desk)
    elif view == "phenotypes":
        names.show_phenotypes(desk)
    else:
        _waiting(desk, view)


def _waiting(desk: Desk, outcome: str) -> None:
    total = desk.overview.novel if outcome == "novel" else desk.overview.ambiguous
    if not total:
        what = outcome if desk.has_model else "unlabelled"
        st.info(f"No {what} image is waiting. They arrive here when a run finishes.")
        return
    if outcome == "ambiguous":
        st.caption("These lie between two known phenotypes. Labelling them sharpens the border.")
    elif desk.has_model:
        st.caption("These are like no known phenotype. Looks that repeat come first.")
    bench = st.container()
    offset = paged(total, PAGE, f"review-page-{outcome}")
    with bench:
        ids = desk.queue.page(desk.session, desk.overview, outcome, offset, PAGE)
        show_bench(desk, outcome, ids)


def _labelled(desk: Desk) -> None:
    bins: dict[int | str, str] = {one.id: one.name for one in desk.phenotypes}
    bins |= {"artefact": "Artefact", "unsure": "Unsure"}
    chosen = shell.choose("Label", list(bins), "label", format_func=bins.get, width=320)
    total, _ = desk.queue.labelled(desk.session, chosen)
    if not total:
        st.info(f"No image is labelled {plain(bins[chosen])} here.")
        return
    bench = st.container()
    offset = paged(total, PAGE, f"review-page-{chosen}")
    with bench:
        _, ids = desk.queue.labelled(desk.session, chosen, offset, PAGE)
        show_bench(desk, f"labelled-{chosen}", ids, they_leave=False)


def _group(desk: Desk, image_id: str) -> None:
    """A link names a group by one of its images, so it outlasts a regrouping."""
    heading = st.container(horizontal=True, vertical_alignment="center", wrap=False)
    heading.button("All groups", icon=":material/arrow_back:", on_click=go_back)
    image = find_image(desk.session, desk.assay, image_id)
    number = group_of(desk.session, desk.assay.id, image.id)
    for rank, group in enumerate(desk.overview.groups, 1):
        if group.number == number:
            return groups.show_group(desk, heading, rank, group)
    st.info("No image of that group is waiting any more. This was its most typical one.")
    return show_bench(desk, f"image-{image.id}", [image.id], they_leave=False)


def _image(desk: Desk, image_id: str) -> None:
    st.button("The queue", icon=":material/arrow_back:", on_click=go_back)
    image = find_image(desk.session, desk.assay, image_id)
    show_bench(desk, f"image-{image.id}", [image.id], they_leave=False)
