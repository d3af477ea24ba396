"""A page of compounds as a table, with a column for each question."""

from collections.abc import Sequence

import pandas as pd
from markupsafe import Markup

from oddwell.results.answers import Series
from oddwell.results.runs import RunView
from oddwell_dashboard import markup
from oddwell_dashboard.views import doses
from oddwell_dashboard.views.series import most_telling, potency, q_value, verdict

COMPOUND, ACTIVE, LIKE, NEW = "Compound", "Active?", "Like what?", "New?"
POTENCY = "Potency (95% interval)"


def table(
    run: RunView,
    page: Sequence[str],
    picked: str,
    series: Sequence[Series],
    summary: pd.DataFrame,
    colours: dict[str, str],
) -> Markup:
    """`summary` is from `summarise_doses`. With no model there are no calls, and nothing is new."""
    rows, seen = [], set[str]()
    for name in page:
        own = [one for one in series if one.compound == name]
        told, its_doses = most_telling(own), summary[summary.compound == name]
        time = told.timepoint if told else its_doses.timepoint.max()
        shown = its_doses[its_doses.timepoint == time][: doses.MOST_DOSES].to_dict("records")
        called = shown if run.version_id else []
        seen |= {call for row in called for call in (row["call"], *doses.votes(row, colours))}
        when = f"time point {time}" if its_doses.timepoint.nunique() > 1 else ""
        control = "control" if told and told.is_control else ""
        title = _lines(Markup("<b>{}</b>").format(name), _strip(called, colours), control, when)
        rows.append({COMPOUND: title} | (_answers(told, colours) if told else {}))
        seen |= {told.mode} if told and told.mode else set()
    headers = [COMPOUND, ACTIVE, LIKE, *[NEW] * bool(run.version_id), POTENCY]
    cells = [[row.get(header, "") for header in headers] for row in rows]
    key = [markup.chip(call, colours) for call in colours if call in seen]
    hint = "Click a row for its doses." + " Squares are the calls by rising dose:" * bool(key)
    return Markup('<div class="compounds">{}</div>{}').format(
        markup.table(headers, cells, picks=page, picked=picked),
        markup.legend([markup.muted(hint), *key]),
    )


def _answers(series: Series, colours: dict[str, str]) -> dict[str, Markup]:
    mode = markup.chip(series.mode, colours) if series.mode else ""
    family = f"Family {series.family}" if series.family else ""
    new = Markup("<b>Hit {}</b>").format(series.hit_rank) if series.hit_rank else ""
    return {
        ACTIVE: _lines(verdict(series), q_value(series)),
        LIKE: _lines(mode, family),
        NEW: _lines(new, series.hit_evidence),
        POTENCY: _lines(potency(series)),
    }


def _lines(*lines: object) -> Markup:
    return markup.joined(Markup("<p>{}</p>").format(line) for line in lines if line)


def _strip(rows: Sequence[doses.Dose], colours: dict[str, str]) -> Markup:
    swatches = markup.joined(
        markup.swatch(doses.fill(row, colours), f"{doses.name(row)}: {row['call']}") for row in rows
    )
    return swatches and Markup('<span class="strip">{}</span>').format(swatches)
