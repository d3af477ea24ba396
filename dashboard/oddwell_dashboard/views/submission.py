"""The form that submits a run. It submits what its preview showed, or nothing."""

from dataclasses import replace
from pathlib import Path

import streamlit as st

from oddwell.errors import ConflictError, MisfitError
from oddwell.intake.assays import Imaging
from oddwell.intake.fit import usual_channels
from oddwell.intake.pixel_size import LARGEST, SMALLEST
from oddwell.intake.plans import Plan, Reading, plan_submission
from oddwell.intake.submit import Request, submit
from oddwell.plates.maps.comparisons import plan_comparisons
from oddwell.results.assays import AssayView
from oddwell.wording import LONGEST_NAME, counted, storable
from oddwell_dashboard import once, shell
from oddwell_dashboard.text import plain
from oddwell_dashboard.views import cautions, conditions, preview
from oddwell_dashboard.views.paths import (
    GivenMap,
    as_path,
    ask_for_platemap,
    folders_on_offer,
    with_map,
)

ASSAYS_OFFERED = 3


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
    with right:
        if not typed:
            st.caption(
                "What is found in the folder shows here. Nothing is stored until you submit."
            )
            return
        plan = None
        with st.container(), shell.explained():
            request, plan = _show_preview(key, request, platemap)
        _offer_submit(request, platemap, plan)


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
    pixel_size = st.number_input(
        "Pixel size (µm)",
        SMALLEST,
        LARGEST,
        value=None,
        format="%g",
        key=f"{key}-pixel-size",
        placeholder="What the files say, if they do",
    )
    request = Request(path, "", shell.author(), name.strip() or None, confined=True)
    request = replace(request, pattern=pattern.strip() or None, pixel_size=pixel_size)
    if assay and not st.toggle("Start a new assay", key=f"{key}-new"):
        return replace(request, assay=assay.name)
    new = st.text_input("Name of the new assay", key=f"{key}-assay", max_chars=LONGEST_NAME)
    st.caption(
        "An assay is one organism and imaging set-up. It needs no labels to start: its images "
        "are grouped under Review, where you name the groups."
    )
    return replace(request, assay=new, new_assay=Imaging(), assay_must_be_new=True)


def _show_preview(
    key: str, request: Request, platemap: GivenMap | None
) -> tuple[Request, Plan | None]:
    """The request with the choices made here, and its plan unless it cannot be submitted."""
    found = preview.look(request, platemap)
    preview.show(found)
    if not found.images:
        return request, None
    reading = found.reading
    map_key = f"{key}-{reading.fingerprint}"
    chosen = conditions.chosen(map_key)
    request = replace(request, conditions=chosen, remap=cautions.remap(map_key))
    if request.new_assay:
        request = replace(request, new_assay=_choose_channels(key, reading))
    try:
        plan, notes = plan_submission(shell.ledger(), request, reading)
    except MisfitError as misfit:
        _show_doubts(
            key, reading.doubts, reading.suggested_pattern
        )  # a misreading may be the cause
        _offer_other_assays(key, misfit, reading)
        return request, None
    treatments = plan.change.treatments if plan.change else found.treatments
    if platemap or not plan.earlier:
        conditions.offer(plan_comparisons(treatments, chosen), map_key)
    for note in notes:
        st.warning(plain(storable(note)), icon=":material/warning:")
    if plan.earlier:
        _show_repeat(plan, map_key)
    _show_doubts(key, plan.doubts, None if plan.earlier else reading.suggested_pattern)
    return replace(request, confirm=cautions.confirmed(plan.doubts, reading.fingerprint)), plan


def _choose_channels(key: str, reading: Reading) -> Imaging:
    found = usual_channels(reading.sample)
    if len(found) < 2:
        return Imaging()
    about = "An image that lacks one cannot be screened. They are fixed once the assay is made."
    chosen = st.multiselect(
        "Channels of the new assay",
        found,
        found,
        key=f"{key}-channels-{hash(found)}",
        placeholder="All",
        help=about,
    )
    return Imaging(tuple(name for name in found if name in chosen) or None)


def _show_doubts(key: str, doubts: tuple[str, ...], pattern: str | None) -> None:
    cautions.show_doubts(doubts)
    if doubts and pattern:
        with st.container(horizontal=True, vertical_alignment="center"):
            chosen = {f"{key}-pattern": pattern}
            st.button("Use this pattern", on_click=st.session_state.update, args=(chosen,))
            st.code(storable(pattern), language=None)


def _offer_other_assays(key: str, misfit: MisfitError, reading: Reading) -> None:
    st.error(plain(storable(misfit.cause)), icon=":material/error:")
    channels = ", ".join(usual_channels(reading.sample))
    st.caption(
        plain(f"Add what is missing and look again, or screen them as they are, with {channels}.")
    )
    with st.container(horizontal=True):
        for name in misfit.assays[:ASSAYS_OFFERED]:
            st.button(plain(f"Use assay {name}"), on_click=_switch_assay, args=(name,))
        st.button(
            "Start a new assay with these channels",
            on_click=st.session_state.update,
            args=({f"{key}-new": True},),
        )


def _switch_assay(name: str) -> None:
    shell.forget(["run"])
    st.query_params["assay"] = name


def _show_repeat(plan: Plan, map_key: str) -> None:
    resumed = " It will be resumed." * plan.resumes
    text = f"These images were submitted before, as run “{plan.earlier}”.{resumed}"
    st.info(plain(f"{text} For a second run, give a run name."), icon=":material/history:")
    if plan.change:
        cautions.show_change(plan.change, map_key)


def _offer_submit(request: Request, platemap: GivenMap | None, plan: Plan | None) -> None:
    is_named = bool(request.assay.strip())
    is_ready = bool(plan and is_named and (request.confirm or not plan.doubts))
    label = "Change the run's map" if plan and plan.change and plan.change.overwrites else "Submit"
    with st.container(horizontal=True, vertical_alignment="center"):
        is_clicked = once.clicked(label, plan, type="primary", disabled=not is_ready)
        st.button("Look again", on_click=preview.forget)
        if not is_named:
            st.caption("Name the new assay first.")
        elif plan:
            model = f", model version {plan.version}" if plan.version and not plan.earlier else ""
            st.caption(plain(f"To assay “{request.assay.strip()}”{model}"))
    if refusal := st.session_state.pop("submission-refused", None):
        st.error(plain(refusal), icon=":material/error:")
    if is_clicked and is_ready:
        with shell.explained():
            _submit(request, platemap, plan)


def _submit(request: Request, platemap: GivenMap | None, plan: Plan | None) -> None:
    preview.forget()
    try:
        with st.spinner("Registering the images"), with_map(request, platemap) as complete:
            submission = submit(shell.ledger(), complete, plan)
    except ConflictError as error:
        st.session_state["submission-refused"] = f"{error} The preview is now up to date."
        st.rerun()
    st.session_state["submissions"] = st.session_state.get("submissions", 0) + 1
    st.query_params.update(assay=request.assay.strip(), run=submission.run)
    if submission.is_new:
        shell.announce(f"Submitted {counted(submission.images, 'image')}.")
    if plan and plan.change and plan.change.alters:
        shell.announce(f"The run's plate map has {plan.change.summary}")
    shell.announce("These images were submitted before: this is their run.")
