"""Gathering what the report says, and filling its template."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from oddwell.analysis.activity import FALSE_DISCOVERY_RATE
from oddwell.analysis.compounds import summarise_doses
from oddwell.analysis.controls import PASS
from oddwell.drafts import draft_of
from oddwell.errors import ConflictError, InputError
from oddwell.ledger.columns import utc_now
from oddwell.results import charts, findings
from oddwell.results.answers import await_answers
from oddwell.results.campaign import Campaign
from oddwell.results.doses import wells_of
from oddwell.results.exclusions import exclusions_of, notes_on, plate_quality
from oddwell.results.export import provenance_of
from oddwell.results.pictures import Picture, dose_strip
from oddwell.results.report import drawing
from oddwell.results.series import Series, most_telling
from oddwell.results.status import status_of
from oddwell.terms import Retest, RunState
from oddwell.wording import counted, dose_text, percent, some, time_text

MOST_LISTED = 300  # compounds; the workbook has them all
MOST_HIT_CARDS, MOST_CARDS = 100, 20  # other actives get cards up to the second
MOST_MAPPED, MAP_CELL, MAP_SIDE = 60, 22, 560
MOST_PLATES, MOST_STRIPS = 40, 4


class Card(NamedTuple):
    lead: Series
    series: list[Series]  # at the lead's time point
    by_dose: dict[str, str | None]  # this and the next are by conditions
    strips: dict[str, list[Picture]]
    differences: list[str]
    charts: list[charts.Spec]


def write_report(campaign: Campaign, output: Path) -> None:
    if output.suffix.lower() not in (".html", ".htm") or output.is_dir():
        raise InputError(f"{output} must be a file that ends in .html.")
    for run in campaign.runs:
        if run.state != RunState.FINISHED:
            raise ConflictError(f"Run {run.name!r} has not finished. Wait for it, or resume it.")
    await_answers(*campaign.runs)
    templates = Environment(
        loader=PackageLoader("oddwell.results.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"counted": counted, "percent": percent, "jpeg": drawing.address}
    templates.filters |= {"chart": drawing.chart_address, "structure": drawing.structure_address}
    templates.filters |= {"when": time_text, "dose": dose_text}
    templates.filters["some"] = lambda names: some(names, len(names))
    with draft_of(output) as draft:
        page = templates.get_template("report.html").render(_content(campaign))
        draft.write_text(page, encoding="utf-8")


def _content(campaign: Campaign) -> dict[str, Any]:
    controls = [*campaign.positive_controls()]
    names = [*campaign.best_first[:MOST_LISTED], *campaign.unconfirmed[:MOST_LISTED], *controls]
    everything = campaign.series(names)
    own = {name: [*series] for name, series in groupby(everything, lambda one: one.key[0])}
    listed = [own[name] for name in campaign.best_first[:MOST_LISTED]]
    leads = [lead for series in listed if (lead := most_telling(series))]
    shown = [_at_time_of(lead, series) for lead, series in zip(leads, listed, strict=True)]
    cards = max(min(len(campaign.hits), MOST_HIT_CARDS), MOST_CARDS)
    carded = listed[:cards] if campaign.overview.compounds else [own[name] for name in controls]
    plates = plate_quality(*campaign.runs)
    doubtful = [plate for plate in plates if plate.status not in (PASS, None) or not plate.counts]
    doubtful.sort(key=lambda plate: plate.counts)
    times = Counter(one.timepoint for one in everything if one.active)
    time = max(times, key=lambda time: (times[time], time), default=0)
    actives = [one for one in everything if one.active and one.timepoint == time]
    in_table = [one for series in shown for one in series if one.active or one.hit_rank]
    disputed = (one for one in everything if len({r.active for r in one.runs if r.is_counted}) > 1)
    return {
        "campaign": campaign,
        "counts": campaign.overview,
        "notes": notes_on(campaign),
        "failed": sum((Counter(status_of(run).outcomes) for run in campaign.runs), Counter()),
        "leads": leads,
        "differences": [text for series in listed for text in findings.differences(series)],
        "by_potency": findings.by_potency(in_table),
        "has_times": len({one.timepoint for one in everything}) > 1,
        "unconfirmed": [own[0].compound for own in listed if not _is_confirmed(own)],
        "disputed": [one for one in disputed if not one.is_control],
        "unjudged": campaign.names_where(judged=False, limit=MOST_LISTED),
        "inactive": campaign.names_where(judged=True, limit=MOST_LISTED + 1),
        "families": findings.families_of([*actives, *in_table]),
        "similarity_map": _similarity_map(campaign, actives[:MOST_MAPPED]),
        "mapped": (min(len(actives), MOST_MAPPED), len(actives), time),
        "cards": _cards(campaign, [series for series in carded if most_telling(series)]),
        "plates": plates,
        "shown_plates": plates if len(plates) <= MOST_PLATES else doubtful[: 5 * MOST_PLATES],
        "control_charts": charts.control_charts(plates),
        "exclusions": exclusions_of(*campaign.runs),
        "provenance": [(run, provenance_of(run)) for run in campaign.runs],
        "most_listed": MOST_LISTED,
        "rate": FALSE_DISCOVERY_RATE,
        "software": version("oddwell"),
        "today": utc_now(),
    }


def _is_confirmed(series: Sequence[Series]) -> bool:
    return any(one.retest in (Retest.CONFIRMED, Retest.OTHER_MODE) for one in series)


def _at_time_of(lead: Series, series: Sequence[Series]) -> list[Series]:
    return [lead, *(one for one in series if one.timepoint == lead.timepoint and one is not lead)]


def _similarity_map(campaign: Campaign, actives: Sequence[Series]) -> charts.Spec | None:
    series, similarities = campaign.looks.matrix(actives)
    side = min(MAP_CELL * len(series), MAP_SIDE)
    return charts.similarity_chart(series, similarities, side) if len(series) > 1 else None


def _cards(campaign: Campaign, compounds: Sequence[Sequence[Series]]) -> list[Card]:
    if not compounds:
        return []
    wells = wells_of(campaign, [one for series in compounds for one in series])
    doses, cards = summarise_doses(wells), []
    for series in compounds:
        lead = most_telling(series)
        assert lead
        shown, by_unit = _at_time_of(lead, series), defaultdict(list)
        for one in shown:
            by_unit[one.dose_unit].append(one)
        by_dose = {s.under: findings.look_by_dose(findings.doses_of(s, doses)) for s in shown}
        strips = {
            s.under: dose_strip(campaign, findings.doses_of(s, wells)) for s in shown[:MOST_STRIPS]
        }
        drawn = [*map(charts.curve_chart, by_unit.values()), charts.time_chart(series)]
        cards.append(
            Card(lead, shown, by_dose, strips, findings.differences(series), [*filter(None, drawn)])
        )
    return cards
