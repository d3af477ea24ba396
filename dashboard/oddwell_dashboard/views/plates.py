"""The Plates page: a plate's wells, and the images of the one that is clicked."""

from collections import Counter

import streamlit as st
from markupsafe import Markup
from sqlalchemy.orm import Session
from streamlit.delta_generator import DeltaGenerator

from oddwell.ledger.tables import Run
from oddwell.results import calls, wells
from oddwell.results.runs import PlateEntry, count_loose, plates_of
from oddwell.results.wells import CalledWell
from oddwell.terms import CALLED
from oddwell.wording import counted
from oddwell_dashboard import markup, shell
from oddwell_dashboard.colours import OUTCOMES, call_colours
from oddwell_dashboard.text import figure, percent, plain
from oddwell_dashboard.views import gallery, parts, plate_grid
from oddwell_dashboard.views.plate_grid import Scale

LOOSE = "(no well)"
ANY_CALL = "(any)"
DENSE = 384  # wells, above which a plate needs more of the page
COLOURINGS = ("call", "novelty", "share")


def render() -> None:
    st.title("Plates")
    with shell.ledger().read() as session:
        names = parts.screening_runs(session)
        controls = st.container(horizontal=True, vertical_alignment="bottom")
        with controls:
            run = parts.choose_run(session, names)
            plates = plates_of(session, run)
            loose = count_loose(session, run.id)
            options = [*plates, *[LOOSE] * bool(loose)]
            name = options[0]
            if plates:
                name = shell.choose(
                    "Plate",
                    options,
                    "plate",
                    resets=("well", "time"),
                    format_func=lambda name: _plate_label(name, plates.get(name)),
                    width=250,
                )
        parts.note_if_incomplete(run)
        if name in plates:
            with controls:
                times = wells.timepoints(session, plates[name].id)
                time = times[-1]
                if len(times) > 1:
                    time = shell.choose("Time point", times, "time", default=time, width=110)
                called = wells.called_wells(session, run, plates[name].id, time)
                scale = _choose_scale(session, run, plates[name].id, time, called)
            _show_plate(session, run, plates[name], time, called, scale)
        else:
            _show_loose(session, run, loose, controls)


def _plate_label(name: str, plate: PlateEntry | None) -> str:
    if plate is None:
        return "Images without a well"
    status = plate.verdict["status"] if plate.verdict else None
    return (name or "Unnamed plate") + f" ({status})" * (status in ("warn", "fail"))


def _choose_scale(
    session: Session, run: Run, plate_id: int, time: int, called: list[CalledWell]
) -> Scale | None:
    if run.version_id is None:
        return None
    colouring = shell.choose(
        "Colour by",
        COLOURINGS,
        "colour",
        widget=st.segmented_control,
        format_func=str.capitalize,
        required=True,
    )
    if colouring == "call":
        return None
    if colouring == "novelty":
        values = {found.well.id: found.novelty for found in called if found.novelty is not None}
        low, high = min(values.values(), default=0), max(values.values(), default=0)
        return Scale("Novelty", OUTCOMES["novel"], values, low, high, figure)
    colours = call_colours(session, run.assay_id)
    options = [call for call in colours if call in CALLED or call not in OUTCOMES]
    call = shell.choose("Share of", options, "share", width=200)
    shares = {
        well_id: tally[call] / usable
        for well_id, tally in calls.by_well(session, run, plate_id, time).items()
        if (usable := sum(tally[option] for option in options))
    }
    return Scale(f"Images called {call}", colours[call], shares, 0, 1, percent)


def _show_plate(
    session: Session,
    run: Run,
    plate: PlateEntry,
    time: int,
    called: list[CalledWell],
    scale: Scale | None,
) -> None:
    if plate.verdict:
        verdict = Markup('<p class="verdict">{} {}</p>')
        st.html(verdict.format(parts.verdict_badge(plate.verdict), plate.verdict["summary"]))
    if not called:
        return
    by_name, colours = (
        {found.well.name: found for found in called},
        call_colours(session, run.assay_id),
    )
    strangest = max(
        called, key=lambda found: (found.novelty is not None, found.novelty, found.images > 0)
    )
    picked = shell.recall("well", list(by_name), default=strangest.well.name)
    left, right = st.columns([5 if len(called) > DENSE else 3, 2], gap="medium")
    with left:
        markup.picker(plate_grid.grid(called, picked, colours, scale), "well")
        tally = Counter(found.call for found in called if found.images)
        for failure in plate_grid.FAILED:
            del tally[failure]
        fills = scale.legend() if scale else markup.counted_legend(tally, colours)
        st.html(fills + plate_grid.key(called))
    with right:
        _show_well(session, run, by_name[picked], time, colours)


def _show_well(
    session: Session, run: Run, found: CalledWell, time: int, colours: dict[str, str]
) -> None:
    well = found.well
    st.subheader(f"Well {well.name}", anchor=False)
    facts: dict[str, object] = {"Treatment": plate_grid.treatment(well)}
    if found.images:
        pooled = markup.muted(f" from {counted(found.images, 'image')}")
        facts["Call"] = Markup("<b>{}</b>{}").format(markup.chip(found.call, colours), pooled)
    reason = found.reason
    if (
        found.call == "novel"
        and not calls.by_well(session, run, well.plate_id, time)[well.id]["novel"]
    ):
        reason = "No image is novel alone, but they are too unusual together."
    facts |= {"Why": reason, "Expected": well.expected}
    st.html(markup.facts([*facts.items(), *(well.extra or {}).items()]))
    if found.images:
        gallery.show(session, run, wells.in_well(well.id, time), found.images, across=2)
    else:
        st.info("There is no image of this well.")


def _show_loose(session: Session, run: Run, images: int, controls: DeltaGenerator) -> None:
    colours, which = call_colours(session, run.assay_id), wells.loose(run)
    tally = (
        calls.by_run(session, [run])[run.id] if images == run.images else calls.loose(session, run)
    )
    if tally:
        with controls:
            options = [ANY_CALL, *(call for call in colours if tally[call])]
            call = shell.choose("Called", options, "call", width=230)
        st.html(markup.bar(tally, colours) + markup.counted_legend(tally, colours))
        if call != ANY_CALL:
            which, images = which & wells.called(session, run, call), tally[call]
    st.caption(plain(f"{counted(images, 'image')} without a well"))
    gallery.show(session, run, which, images, across=5)
