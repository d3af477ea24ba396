"""Which of a campaign's actives look alike, and which family matches no reference."""

import streamlit as st

from oddwell.results.campaign import Campaign
from oddwell.results.charts import similarity_chart
from oddwell.results.findings import Family, families_of
from oddwell.results.report.writing import MAP_SIDE, MOST_LISTED, MOST_MAPPED
from oddwell.wording import EXAMPLES, some, time_text
from oddwell_dashboard import markup, shell
from oddwell_dashboard.views import parts

FAMILIES_A_PAGE = 10
MAP_CELL = 28


def show(campaign: Campaign) -> None:
    names = [*campaign.positive_controls(), *campaign.best_first[:MOST_LISTED]]
    actives = [one for one in campaign.series(names) if one.family]
    if not actives:
        st.info("There are no families, because no compound is active.", icon=":material/info:")
        return
    if len(times := sorted({one.timepoint for one in actives})) > 1:
        time = shell.choose(
            "Time point", times, "time", default=times[-1], width=150, format_func=time_text
        )
        actives = [one for one in actives if one.timepoint == time]
    families = sorted(families_of(actives), key=lambda family: bool(family.like))
    body = st.container()
    page = parts.page_of(families, FAMILIES_A_PAGE, "families")
    body.html(markup.table(("Family", "Like", "Compounds"), map(_row, page)))
    if len(campaign.best_first) > MOST_LISTED:
        st.caption(f"Of the first {MOST_LISTED} actives, hits first. The download has them all.")
    mapped, similarities = campaign.looks.matrix(actives[:MOST_MAPPED])
    if len(mapped) > 1:
        chart = similarity_chart(mapped, similarities, min(MAP_CELL * len(mapped), MAP_SIDE))
        # Streamlit would squeeze the names into the map's side.
        st.vega_lite_chart(
            spec=chart | {"autosize": {"type": "pad"}},
            width="content",
            alt="The similarity of each active to each other",
        )
        st.caption(
            "Each active against each other, in the same order across as down. A frame holds a "
            "family." + f" Only the first {MOST_MAPPED} are drawn." * (len(actives) > MOST_MAPPED)
        )


def _row(family: Family) -> tuple[object, ...]:
    like = some(family.like, len(family.like)) or markup.badge("matches no reference", "warn")
    runs = st.query_params.get_all("run")
    links = markup.joined(
        (
            markup.anchor(name, shell.link("compounds", run=runs, compound=name))
            for name in family.compounds[:EXAMPLES]
        ),
        ", ",
    )
    return family.number, like, links + some((), len(family.compounds))
