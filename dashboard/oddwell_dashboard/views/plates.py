"""The Plates page: a plate's wells, and the images of the one that is clicked."""

from collections import Counter
from math import inf

import streamlit as st
from markupsafe import Markup
from streamlit.delta_generator import DeltaGenerator

from oddwell.analysis.controls import FAIL, WARN
from oddwell.results import calls, wells
from oddwell.results.runs import PlateView, RunView
from oddwell.results.wells import CalledWell
from oddwell.terms import FAILED, Outcome
from oddwell.wording import counted, percent
from oddwell_dashboard import markup, shell
from oddwell_dashboard.colours import call_colours
from oddwell_dashboard.text import deviations, objects, plain
from oddwell_dashboard.views import gallery, parts, plate_grid, scales
from oddwell_dashboard.views.scales import Scale

LOOSE = "(no well)"
ANY_CALL = "(any)"
DENSE = 384  # wells, above which a plate needs more of the page


def render() -> None:
    st.title("Plates")
    runs = parts.require_runs()
    controls = st.container(horizontal=True, vertical_alignment="bottom")
    with controls:
        run = parts.choose_run(runs)
        plates, loose = {plate.name: plate for plate in run.plates()}, run.count_without_well()
        titles = {name: _plate_title(plate) for name, plate in plates.items()}
        titles |= {LOOSE: "Images without a well"} if loose else {}
        name, resets = LOOSE, ("well", "time")
        if plates:
            name = shell.choose(
                "Plate", list(titles), "plate", resets=resets, format_func=titles.get, width=250
            )
    parts.note_if_incomplete(run)
    if name in plates:
        with controls:
            times = wells.timepoints(run, plates[name].id)
            time = times[-1]
            if len(times) > 1:
                time = shell.choose("Time point", times, "time", default=time, width=110)
            called = wells.called_wells(run, plates[name].id, time)
            scale = scales.choose(run, called)
        _show_plate(run, plates[name], time, called, scale)
    else:
        _show_loose(run, loose, controls)


def _plate_title(plate: PlateView) -> str:
    status = plate.verdict["status"] if plate.verdict else None
    return (plate.name or "Unnamed plate") + f" ({status})" * (status in (WARN, FAIL))


def _show_plate(
    run: RunView, plate: PlateView, time: int, called: list[CalledWell], scale: Scale | None
) -> None:
    if plate.verdict:
        verdict = Markup('<p class="verdict">{} {}</p>')
        st.html(
            verdict.format(markup.state_badge(plate.verdict["status"]), plate.verdict["summary"])
        )
    if not called:
        return
    by_name, colours = {found.name: found for found in called}, call_colours(run.assay)
    picked = shell.recall("well", list(by_name), default=max(called, key=_interest).name)
    left, right = st.columns([5 if len(called) > DENSE else 3, 2], gap="medium")
    with left:
        markup.picker(plate_grid.grid(called, picked, colours, scale), "well")
        tally = Counter(found.call for found in called if found.images and found.call not in FAILED)
        fills = scale.legend() if scale else markup.counted_legend(tally, colours)
        st.html(fills + plate_grid.key(called, scale))
    with right:
        _show_well(run, by_name[picked], time, colours)


def _interest(well: CalledWell) -> tuple[bool, float, float, bool]:
    """Novel wells come first, then the most active."""
    activity, novelty = (-inf if one is None else one for one in (well.activity, well.novelty))
    return well.call == Outcome.NOVEL, activity, novelty, well.images > 0


def _show_well(run: RunView, well: CalledWell, time: int, colours: dict[str, str]) -> None:
    st.subheader(f"Well {well.name}", anchor=False)
    facts: dict[str, object] = {"Treatment": plate_grid.treatment(well)}
    if well.images and run.version_id:
        pooled = markup.muted(f" from {counted(well.images, 'image')}")
        facts["Call"] = Markup("<b>{}</b>{}").format(markup.chip(well.call, colours), pooled)
    reason = well.reason
    is_novel = well.call == Outcome.NOVEL
    if (
        is_novel
        and not reason
        and not calls.by_well(run, well.plate_id, time)[well.id][Outcome.NOVEL]
    ):
        reason = "No image is novel alone, but they are too unusual together."
    facts |= {"Why": reason, "Expected": well.expected} | _measures(well, colours)
    st.html(markup.facts([*facts.items(), *(well.extra or {}).items()]))
    if well.images:
        gallery.show(run, (well.id, time), well.images, across=2)
    else:
        st.info("There is no image of this well.")


def _measures(well: CalledWell, colours: dict[str, str]) -> dict[str, object]:
    facts: dict[str, object] = {}
    if well.activity is not None:
        facts["Activity"] = deviations(well.activity) + markup.muted(" solvent deviations")
    shares = markup.joined(
        Markup("<div>{} {:.0%}</div>").format(markup.chip(name, colours), fraction)
        for name, fraction in Counter(well.fractions).most_common()
        if round(fraction, 2)
    )
    if shares and well.call == Outcome.NOVEL:
        shares += markup.muted("These do not explain the well.")
    facts["Fractions"] = shares or ("no known phenotype" if well.fractions else None)
    if well.coverage is not None:
        count = None if well.objects is None else objects(well.objects) + markup.muted(" a field")
        facts |= {"Objects": count or "cannot be counted", "Coverage": percent(well.coverage)}
    return facts


def _show_loose(run: RunView, images: int, controls: DeltaGenerator) -> None:
    colours, tally, which = call_colours(run.assay), calls.without_well(run), None
    if tally:
        with controls:
            options = [ANY_CALL, *(call for call in colours if tally[call])]
            call = shell.choose("Called", options, "call", width=230)
        st.html(markup.bar(tally, colours) + markup.counted_legend(tally, colours))
        if call != ANY_CALL:
            which, images = call, tally[call]
    st.caption(plain(f"{counted(images, 'image')} without a well"))
    gallery.show(run, which, images, across=5)
