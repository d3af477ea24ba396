"""The form that submits a run, with a preview of what it would submit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import streamlit as st
from markupsafe import Markup

from oddwell.intake.assays import Imaging
from oddwell.intake.submit import Request, preview, submit
from oddwell.plates.checks import check_survey
from oddwell.plates.comparisons import Comparisons, plan_comparisons
from oddwell.plates.survey import Survey
from oddwell.results.assays import AssayView
from oddwell.wording import LONGEST_NAME, abridged, counted, storable
from oddwell_dashboard import markup, shell
from oddwell_dashboard.text import plain
from oddwell_dashboard.views import conditions
from oddwell_dashboard.views.paths import GivenMap, as_path, ask_for_platemap, folders_on_offer

MOST_ROWS = 12


@dataclass(frozen=True)
class Preview:
    """All that is kept of a survey, which can hold a million images."""

    images: int
    summary: str
    tables: Markup
    problems: list[str]
    plan: Comparisons


def form(assay: AssayView | None, opened: bool) -> None:
    key = f"submission-{st.session_state.get('submissions', 0)}"  # a fresh form after each
    box = st.expander("Submit images", opened, key=key, icon=":material/add:", on_change="rerun")
    if not box.open:
        return
    settings = shell.ledger().settings
    left, right = box.columns(2, gap="large")
    with left:
        typed = st.selectbox(
            "Folder or table of images",
            folders_on_offer(settings),
            index=None,
            placeholder="Choose a folder, or paste a path",
            accept_new_options=True,
            key=f"{key}-images",
        )
        if not settings.image_roots:
            st.caption("To submit your own images, start with `oddwell up --images FOLDER`.")
        platemap = ask_for_platemap(f"{key}-map")
        request = _ask_for_the_rest(key, assay, as_path(typed or ""))
    with right, shell.explained():
        if not typed:
            st.caption(
                "What is found in the folder shows here. Nothing is stored until you submit."
            )
            return
        map_key = f"{key}-conditions-{hash((request.path, request.pattern, platemap))}"
        request = replace(request, conditions=conditions.chosen(map_key))
        images = _show_preview(request, platemap, map_key)
        with st.container(horizontal=True, vertical_alignment="center"):
            ready = images and request.assay.strip()
            submitted = st.button("Submit", type="primary", disabled=not ready)
            st.button("Look again", on_click=st.session_state.pop, args=("previewed", None))
            st.caption(
                plain(f"To assay {request.assay}")
                if request.assay.strip()
                else "Name the new assay first."
            )
        if submitted:
            _submit(request, platemap)


def _ask_for_the_rest(key: str, assay: AssayView | None, path: Path) -> Request:
    name = st.text_input(
        "Run name", key=f"{key}-name", max_chars=LONGEST_NAME, placeholder="The folder's name"
    )
    pattern = st.text_input(
        "File name pattern",
        key=f"{key}-pattern",
        placeholder="Only if the preview misreads the names",
        help="Such as `{plate}_{well}_{site}_{channel}`.",
    )
    request = Request(path, "", shell.author(), name.strip() or None, confined=True)
    request = replace(request, pattern=pattern.strip() or None)
    if assay and not st.toggle("Start a new assay", key=f"{key}-new"):
        return replace(request, assay=assay.name)
    new = st.text_input("Name of the new assay", key=f"{key}-assay", max_chars=LONGEST_NAME)
    st.caption(
        "An assay is one organism and imaging set-up. It needs no labels to start: its images "
        "are grouped under Review, where you name the groups."
    )
    return replace(request, assay=new, new_assay=Imaging())


def _show_preview(request: Request, platemap: GivenMap | None, map_key: str) -> bool:
    """Say whether there is anything to submit."""
    asked = (request.path, request.pattern, platemap, request.conditions)
    if st.session_state.get("previewed") != asked:
        with st.spinner("Looking through the folder"), TemporaryDirectory() as folder:
            found = preview(shell.ledger(), _with_map(request, platemap, folder))
        st.session_state.update(preview=_summarise(found, request.conditions), previewed=asked)
    shown: Preview = st.session_state["preview"]
    st.subheader(f"{counted(shown.images, 'image')} found", anchor=False)
    st.caption(plain(shown.summary))
    if shown.tables:
        st.html(shown.tables)
    conditions.offer(shown.plan, map_key)
    for problem in shown.problems:
        st.warning(plain(problem), icon=":material/warning:")
    return bool(shown.images)


def _summarise(found: Survey, chosen: Sequence[str] | None) -> Preview:
    forms, ignored = check_survey(found), found.ignored_names()
    plates = [
        (p.name, p.wells, len(p.sites) or 1, len(p.timepoints), f"{p.found:,} of {p.expected:,}")
        for p in found.plates
    ]
    tables: dict[tuple[str, ...], Sequence[Sequence[object]]] = {
        ("Plate", "Wells", "Sites", "Time points", "Images"): plates,
        ("Ignored", "Files", "For example"): [(why, len(f), f[0]) for why, f in ignored.items()],
    }
    html = markup.joined(
        markup.table(head, rows[:MOST_ROWS]) for head, rows in tables.items() if rows
    )
    summary = [counted(len(plates), "plate") if plates else "No wells", found.layout, *forms]
    if wells := found.treatments():
        mapped = len(wells) - wells.count(None)
        summary.append(f"the plate map covers {mapped:,} of {counted(len(wells), 'well')}")
    return Preview(
        len(found.images),
        storable(" · ".join(filter(None, summary))),
        Markup(storable(html)),  # a file's name need not be Unicode
        [storable(problem) for problem in abridged(found.problems, MOST_ROWS, "problem")],
        plan_comparisons([treatment for treatment in wells if treatment], chosen),
    )


def _with_map(request: Request, platemap: GivenMap | None, folder: str) -> Request:
    if platemap is None:
        return request
    is_upload = platemap.upload is not None
    return replace(request, platemap=platemap.file(folder), platemap_is_upload=is_upload)


def _submit(request: Request, platemap: GivenMap | None) -> None:
    with st.spinner("Registering the images"), TemporaryDirectory() as folder:
        submission = submit(shell.ledger(), _with_map(request, platemap, folder))
    st.session_state.update(submissions=st.session_state.get("submissions", 0) + 1, previewed=None)
    st.query_params.update(assay=request.assay.strip(), run=submission.run)
    if submission.is_new:
        shell.announce(f"Submitted {counted(submission.images, 'image')}.")
    shell.announce(
        "These images were submitted before: this is their run. Name a run to repeat it."
    )
