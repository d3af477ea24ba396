"""How a campaign's controls have behaved over time, and what people have set aside."""

from itertools import cycle

import streamlit as st

from oddwell.analysis.controls import GOOD_Z_PRIME, PASS
from oddwell.results.campaign import Campaign
from oddwell.results.charts import LOWEST_Z_PRIME, VERDICTS, control_charts
from oddwell.results.exclusions import PlateQuality, SetAside, exclusions_of, plate_quality
from oddwell_dashboard import markup, shell
from oddwell_dashboard.text import moment
from oddwell_dashboard.views import parts

ROWS_A_PAGE = 10
MOST_RUNS_ABREAST = 3  # with more, each chart needs the page's width


def show(campaign: Campaign) -> None:
    plates = plate_quality(*campaign.runs)
    if charts := control_charts(plates):
        key = (markup.chip(status, VERDICTS) for status in VERDICTS)
        st.html(markup.legend([markup.muted("A point is a plate:"), *key]))
        columns = st.columns(len(charts) if len(campaign.runs) <= MOST_RUNS_ABREAST else 1)
        for place, chart in zip(cycle(columns), charts):
            place.vega_lite_chart(spec=chart | {"height": 220}, alt="Each plate's controls, by run")
        st.caption(
            f"Z′ is good from {GOOD_Z_PRIME} and fails below 0; anything lower than "
            f"{LOWEST_Z_PRIME} is drawn at that. Drift is from the solvent wells of training, "
            "in a well's usual distance."
        )
    else:
        st.info("No plate has control wells to chart.", icon=":material/info:")
    if plates:
        plates.sort(key=lambda plate: (plate.counts, plate.status == PASS))
        body, page = st.container(), parts.page_of(plates, ROWS_A_PAGE, "plate-quality")
        body.html(markup.table(("Plate", "Run", "Verdict", "Counts", "Why"), map(_plate_row, page)))
    if said := exclusions_of(*campaign.runs)[::-1]:
        st.subheader("Exclusions and acceptances", anchor=False)
        body, page_said = st.container(), parts.page_of(said, ROWS_A_PAGE, "exclusions")
        rows = (_exclusion_row(one, campaign.assay.timezone) for one in page_said)
        body.html(markup.table(("When", "Run", "What", "By", "Why"), rows))


def _plate_row(plate: PlateQuality) -> tuple[object, ...]:
    address = shell.link("plates", run=plate.run, plate=plate.plate)
    return (
        markup.anchor(plate.plate or "Unnamed plate", address),
        plate.run,
        markup.state_badge(plate.status or "not judged"),
        "yes" if plate.counts else markup.badge("no", "bad"),
        plate.summary,
    )


def _exclusion_row(one: SetAside, timezone: str) -> tuple[object, ...]:
    place = {name: value for name in ("run", "plate", "well") if (value := getattr(one, name))}
    what = f"{'Accepted' if one.is_acceptance else 'Excluded'} {one.what}"
    link = markup.anchor(what, shell.link("plates", **place))
    return moment(one.created_at, timezone), one.run, link, one.author, one.reason
