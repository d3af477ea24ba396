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
from oddwell_dashboard.text import conditions_text, deviations, objects, plain, share
from oddwell_dashboard.views import exclusions, gallery, parts, plate_grid, scales
from oddwell_dashboard.views.exclusions import Standing
from oddwell_dashboard.views.scales import Scale

LOOSE = "(no well)"
ANY_CALL = "(any)"
DENSE = 384  # wells, above which a plate needs more of the page


def render() -> None:
    st.title("Plates")
    with st.container():
        exclusions.carry_out()
    runs = parts.require_runs()
    controls = st.container(horizontal=True, vertical_alignment="bottom")
    with controls:
        run = parts.choose_run(runs)
        plates, loose = {plate.name: plate for plate in run.plates()}, run.count_without_well()
        said = exclusions.standing(run)
        titles = {name: _plate_title(plate, said) for name, plate in plates.items()}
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
            _offer_for_plate(run, plates[name], said)
        _show_verdict(run, plates[name], said)
        if called:
            _show_plate(run, plates[name], time, called, scale, said)
    else:
        _show_loose(run, loose, controls, said)


def _plate_title(plate: PlateView, said: Standing) -> str:
    status = plate.verdict["status"] if plate.verdict else None
    status = status if status in (WARN, FAIL) else None
    if own := said.get(exclusions.of_plate(plate.name)):
        status = "accepted" if own.is_acceptance else "excluded"
    return (plate.name or "Unnamed plate") + f" ({status})" * bool(status)


def _offer_for_plate(run: RunView, plate: PlateView, said: Standing) -> None:
    if (target := exclusions.of_plate(plate.name)) not in said:
        st.space("stretch")
        if plate.is_left_out:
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
    run: RunView,
    plate: PlateView,
    time: int,
    called: list[CalledWell],
    scale: Scale | None,
    said: Standing,
) -> None:
    by_name, colours = {found.name: found for found in called}, call_colours(run.assay)
    picked = shell.recall("well", list(by_name), default=max(called, key=_interest).name)
    left, right = st.columns([5 if len(called) > DENSE else 3, 2], gap="medium")
    with left:
        markup.picker(plate_grid.grid(called, picked, colours, scale), "well")
        sound = (found for found in called if found.images and not found.excluded)
        tally = Counter(found.call for found in sound if found.call not in FAILED)
        fills = scale.legend() if scale else markup.counted_legend(tally, colours)
        st.html(fills + plate_grid.key(called, scale))
    with right:
        _show_well(run, plate, by_name[picked], time, colours, said)


def _interest(well: CalledWell) -> tuple[bool, float, float, bool]:
    """Novel wells come first, then the most active."""
    activity, novelty = (-inf if one is None else one for one in (well.activity, well.novelty))
    return well.call == Outcome.NOVEL, activity, novelty, well.images > 0


def _show_well(
    run: RunView,
    plate: PlateView,
    well: CalledWell,
    time: int,
    colours: dict[str, str],
    said: Standing,
) -> None:
    target = exclusions.of_well(plate.name, well.name)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(f"Well {well.name}", anchor=False)
        if well.images and not well.excluded:
            exclusions.offer_exclusion(run, target, "well")
    if target in said:
        with st.container(gap=None):
            exclusions.show(run, said[target])
    facts: dict[str, object] = {"Treatment": plate_grid.treatment(well)}
    facts["Conditions"] = conditions_text(well.conditions)
    facts["Left out"] = None if target in said else well.excluded
    if well.images and run.version_id and not well.excluded:
        images = counted(well.images - well.excluded_images, "image")
        left_out = f", with {well.excluded_images} left out" * bool(well.excluded_images)
        pooled = markup.muted(f" from {images}{left_out}")
        facts["Call"] = Markup("<b>{}</b>{}").format(markup.chip(well.call, colours), pooled)
    reason = None if well.excluded else well.reason
    is_novel = well.call == Outcome.NOVEL
    if (
        is_novel
        and not reason
        and not calls.by_well(run, well.plate_id, time)[well.id][Outcome.NOVEL]
    ):
        reason = "No image is novel alone, but they are too unusual together."
    facts |= {"Why": reason, "Expected": well.expected} | _measures(well, colours)
    notes = [note for note in (well.extra or {}).items() if note[0] not in well.conditions]
    st.html(markup.facts([*facts.items(), *notes]))
    if well.images:
        gallery.show(run, (well.id, time), well.images, said, across=2)
    else:
        st.info("There is no image of this well.")


def _measures(well: CalledWell, colours: dict[str, str]) -> dict[str, object]:
    facts: dict[str, object] = {}
    if well.activity is not None:
        facts["Activity"] = deviations(well.activity) + markup.muted(" solvent deviations")
    if well.growth is not None:
        facts["Growth"] = share(well.growth) + markup.muted(" of the solvent wells' coverage")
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


def _show_loose(run: RunView, images: int, controls: DeltaGenerator, said: Standing) -> None:
    colours, tally, which = call_colours(run.assay), calls.without_well(run), None
    if tally:
        with controls:
            options = [ANY_CALL, *(call for call in colours if tally[call])]
            call = shell.choose("Called", options, "call", width=230)
        st.html(markup.bar(tally, colours) + markup.counted_legend(tally, colours))
        if call != ANY_CALL:
            which, images = call, tally[call]
    st.caption(plain(f"{counted(images, 'image')} without a well"))
    gallery.show(run, which, images, said, across=5)
