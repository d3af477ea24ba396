"""The Plates page: one plate or all of a run's, and the images of the well that is clicked."""

from math import inf
from pathlib import Path

import streamlit as st
from markupsafe import Markup
from streamlit.delta_generator import DeltaGenerator

from oddwell.analysis.controls import FAIL, WARN
from oddwell.results import calls, wells
from oddwell.results.runs import PlateView, RunView, run_view
from oddwell.results.wells import CalledWell
from oddwell.terms import Outcome
from oddwell.wording import counted
from oddwell_dashboard import markup, shell
from oddwell_dashboard.colours import call_colours
from oddwell_dashboard.text import plain
from oddwell_dashboard.viewer.component import show_montage
from oddwell_dashboard.views import exclusions, gallery, parts, plate_grid, scales, well_facts
from oddwell_dashboard.views.exclusions import Standing

LOOSE = "(no well)"
ANY_CALL = "(any)"
VIEWS = {"wells": "Wells", "montage": "Montage", "all": "All plates"}
DENSE = 384  # wells, above which a plate needs the page's width
PLATES_A_PAGE = 24


def render() -> None:
    st.html(Path(__file__).with_name("plates.css"))
    heading = st.container(horizontal=True, vertical_alignment="center")
    heading.title("Plates", width="stretch")
    with st.container():
        exclusions.carry_out()
    runs = parts.require_runs()
    controls = st.container(horizontal=True, vertical_alignment="bottom")
    with controls:
        run = parts.choose_run(runs)
    progress, plates, said = wells.progress(run), run.plates(), exclusions.standing(run)
    with st.container():  # always there, or a message would move the viewer and so reset it
        parts.note_if_incomplete(run)
    with heading:
        view = plates and shell.switch("View", VIEWS, "show-as", label_visibility="collapsed")
    if view == "all":
        _show_all(run, plates, controls, said)
    elif plate := _choose_plate(run, plates, controls, said):
        _show_plate(run, plate, controls, said, progress if view == "montage" else None)
    else:
        _show_loose(run, controls, said)
    st.fragment(_await_change, run_every=2 * parts.POLL_SECONDS)(run, progress)


def _await_change(run: RunView, progress: object) -> None:
    with shell.explained():
        if wells.progress(run_view(run.ledger, run.name)) != progress:
            st.rerun()


def _choose_plate(
    run: RunView, plates: list[PlateView], controls: DeltaGenerator, said: Standing
) -> PlateView | None:
    """None stands for the images that have no well."""
    if not plates:
        return None
    titles = {plate.name: _plate_title(plate, said) for plate in plates}
    if loose := run.count_without_well():
        titles[LOOSE] = f"{counted(loose, 'image')} without a well"
    with controls:
        name = shell.choose(
            "Plate", [*titles], "plate", resets=("well", "time"), format_func=titles.get, width=250
        )
    return next((plate for plate in plates if plate.name == name), None)


def _choose_time(times: list[int]) -> int:
    if len(times) < 2:
        return max(times, default=0)
    return shell.choose("Time point", times, "time", default=times[-1], width=110)


def _show_all(
    run: RunView, plates: list[PlateView], controls: DeltaGenerator, said: Standing
) -> None:
    body, page = st.container(), parts.page_of(plates, PLATES_A_PAGE, f"plates-{run.id}")
    with controls:
        time = _choose_time(wells.timepoints(run, [plate.id for plate in page]))
        called = wells.called_wells(run, [plate.id for plate in page], time)
        scale = scales.choose(run, called)
    colours, tile = (
        call_colours(run.assay),
        Markup('<div data-pick="{}\twells" tabindex="0">{}{}</div>'),
    )
    small = (
        tile.format(
            plate.name,
            markup.lines(_plate_title(plate, said)),
            plate_grid.grid([one for one in called if one.plate_id == plate.id], colours, scale),
        )
        for plate in page
    )
    with body:
        st.html(plate_grid.legend(called, colours, scale))
        glance = Markup('<div class="glance">{}</div>').format(markup.joined(small))
        markup.picker(glance, "plate", "show-as")
        _note_loose(run)


def _note_loose(run: RunView) -> None:
    if loose := run.count_without_well():
        label = f"This run also has {counted(loose, 'image')} without a well"
        shell.page_link("plates", label, run=run.name, plate=LOOSE, **{"show-as": "wells"})


def _plate_title(plate: PlateView, said: Standing) -> str:
    status = plate.verdict["status"] if plate.verdict else None
    status = status if status in (WARN, FAIL) else None
    if own := said.get(exclusions.of_plate(plate.name)):
        status = "accepted" if own.is_acceptance else "excluded"
    return (plate.name or "Unnamed plate") + f" ({status})" * bool(status)


def _offer_for_plate(run: RunView, plate: PlateView, said: Standing) -> None:
    if (target := exclusions.of_plate(plate.name)) not in said:
        st.space("stretch")
        if plate.is_left_out or plate.is_unfamiliar:
            exclusions.offer_acceptance(run, plate.name)
        exclusions.offer_exclusion(run, target, "plate")


def _show_verdict(run: RunView, plate: PlateView, said: Standing) -> None:
    own, line = said.get(exclusions.of_plate(plate.name)), Markup('<p class="verdict">{} {}</p>')
    if verdict := plate.verdict:
        st.html(line.format(markup.state_badge(verdict["status"]), verdict["summary"]))
    counts = own.is_acceptance if own else not plate.is_left_out
    if not counts:
        why = "it is excluded" if own else "its controls failed"
        st.warning(
            f"**This plate does not count**, because {why}. It gives no active, no hit and no "
            "point on a curve.",
            icon=":material/block:",
        )
    if own:
        with st.container(horizontal=True, vertical_alignment="center"):
            exclusions.show(run, own)


def _show_plate(
    run: RunView, plate: PlateView, controls: DeltaGenerator, said: Standing, montage: object
) -> None:
    """`montage` is the run's progress, if the plate is to be drawn as its images."""
    with controls:
        time = _choose_time(wells.timepoints(run, [plate.id]))
        called = wells.called_wells(run, [plate.id], time)
        scale = None if montage else scales.choose(run, called)
        _offer_for_plate(run, plate, said)
    with st.container():
        _show_verdict(run, plate, said)
    if not called:
        return
    by_name, colours = {found.name: found for found in called}, call_colours(run.assay)
    well = by_name[shell.recall("well", list(by_name), default=max(called, key=_interest).name)]
    above, (left, right) = st.container(), st.columns([5, 7], gap="medium")
    with above if montage or len(called) > DENSE else left:
        if montage:
            titles = {found.name: plate_grid.describe(found) for found in called}
            show_montage(plate.id, time, titles, well.name, montage)
        else:
            markup.picker(plate_grid.grid(called, colours, scale, well.name), "well")
            st.html(plate_grid.legend(called, colours, scale))
    with left:
        well_facts.show(run, plate, well, time, said)
        _note_loose(run)
    with right:
        if well.images:
            gallery.show(run, (well.id, time), well.images, said, st.container(), across=3)
        else:
            st.info("There is no image of this well.")


def _interest(well: CalledWell) -> tuple[bool, float, float, bool]:
    """Novel wells come first, then the most active."""
    activity, novelty = (-inf if one is None else one for one in (well.activity, well.novelty))
    return well.call == Outcome.NOVEL, activity, novelty, well.images > 0


def _show_loose(run: RunView, controls: DeltaGenerator, said: Standing) -> None:
    colours, tally, which = call_colours(run.assay), calls.without_well(run), None
    images = run.count_without_well()
    if tally:
        with controls:
            options = [ANY_CALL, *(call for call in colours if tally[call])]
            call = shell.choose("Called", options, "call", width=230)
        st.html(markup.bar(tally, colours) + markup.counted_legend(tally, colours))
        if call != ANY_CALL:
            which, images = call, tally[call]
    st.caption(plain(f"{counted(images, 'image')} without a well"))
    left, right = st.columns([7, 5], gap="medium")
    with left:
        gallery.show(run, which, images, said, right.container(key="beside"), across=3)
