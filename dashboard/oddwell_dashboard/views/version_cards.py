"""Model versions side by side."""

from collections import Counter, defaultdict

import streamlit as st
from markupsafe import Markup

from oddwell.ledger.labels import phenotype_names
from oddwell.ledger.tables import Assay, ModelVersion
from oddwell.terms import REJECTIONS
from oddwell.training.versions import promote
from oddwell_dashboard import markup, shell
from oddwell_dashboard.colours import ACCENT, ink_on, tint
from oddwell_dashboard.text import percent, plain
from oddwell_dashboard.views import thresholds

FIGURES = {
    "known": ("Called right", "Held-out images of known phenotypes that got their own name."),
    "false_reject": ("False rejects", "Held-out images of known phenotypes sent to review."),
    "left_out_rejection": ("New ones caught", "Images rejected when their phenotype was left out."),
}


def state(assay: Assay, version: ModelVersion) -> Markup:
    if version.id != assay.active_version_id:
        return Markup()
    return markup.badge("active, pinned" if assay.pinned else "active", "good")


def compare(
    assay: Assay, by_number: dict[int, ModelVersion], number: int, colours: dict[str, str]
) -> None:
    others = [other for other in by_number if other != number]
    rival = None
    if others:
        active = (n for n in others if by_number[n].id == assay.active_version_id)
        default = next(active, next((n for n in others if n < number), None))
        if st.query_params.get("against") == str(number):
            del st.query_params["against"]
        rival = by_number[
            shell.choose(
                "Compare with",
                others,
                "against",
                default=default,
                format_func="Version {}".format,
                width=200,
            )
        ]
    columns = st.columns(2 if rival else 1, border=True)
    with columns[0]:
        _card(assay, by_number[number], rival, colours)
    if rival:
        with columns[1]:
            _card(assay, rival, None, colours)


def _card(
    assay: Assay, version: ModelVersion, rival: ModelVersion | None, colours: dict[str, str]
) -> None:
    with st.container(horizontal=True, vertical_alignment="center", height=44, border=False):
        st.subheader(f"Version {version.number}", anchor=False)
        if version.id == assay.active_version_id:
            st.html(state(assay, version), width="content")
        elif st.button("Promote", key=f"promote-{version.id}", help="Use it for new runs."):
            promote(shell.ledger(), assay.name, version.number, shell.author())
            shell.announce(f"Version {version.number} is active. Earlier runs keep their own.")
    for column, (name, (label, meaning)) in zip(st.columns(3), FIGURES.items(), strict=True):
        value, before = version.figures[name], rival and rival.figures[name]
        gain = None if value is None or before is None else round(100 * (value - before), 1)
        column.metric(
            label,
            percent(value),
            f"{gain:+} points" if gain else None,
            "inverse" if name == "false_reject" else "normal",
            help=meaning,
            height=96,  # so that the cards stay level, though only one shows differences
        )
    with shell.ledger().read() as session:
        today = phenotype_names(session, assay.id)
    st.markdown("**Held-out calls of each phenotype**")
    st.html(_confusion(version, today, colours))
    st.caption(plain(version.figures["method"]))
    st.html(markup.facts(thresholds.settings(version)))
    if (
        details := st.expander("Thresholds", key=f"thresholds-{version.id}", on_change="rerun")
    ).open:
        with shell.ledger().read() as session:
            content = session.get_one(ModelVersion, version.id).content
        details.html(markup.facts(thresholds.of_stored(content)))
    for caution in version.cautions:
        st.warning(plain(caution), icon=":material/warning:")


def _confusion(version: ModelVersion, today: dict[int, str], colours: dict[str, str]) -> Markup:
    """Under today's names, so that phenotypes merged since the fit share a row."""
    names = {phenotype["name"]: today[phenotype["id"]] for phenotype in version.phenotypes}
    trained, counts = Counter[str](), defaultdict[str, Counter[str]](Counter)
    for phenotype in version.phenotypes:
        trained[names[phenotype["name"]]] += phenotype["images"]
        for call, images in version.figures["confusion"].get(phenotype["name"], {}).items():
            counts[names[phenotype["name"]]][names.get(call, call)] += images
    phenotypes = [name for name in colours if name in trained]
    calls = [*phenotypes, *REJECTIONS]

    def cell(label: str, call: str) -> Markup:
        images = counts[label][call]
        fill = tint(ACCENT, images / max(counts[label].total(), 1))
        shaded = Markup('<span class="cell" style="background:{};color:{}" title="{}">{}</span>')
        return shaded.format(fill, ink_on(fill), f"{label} called {call}", images or "·")

    rows = [
        (markup.chip(name, colours), f"{trained[name]:,}", *(cell(name, call) for call in calls))
        for name in phenotypes
    ]
    heads = (markup.swatch(colours[call], call) for call in phenotypes)
    headers = ("Labelled", "Trained on", *heads, *REJECTIONS)
    return Markup('<div class="matrix">{}</div>').format(markup.table(headers, rows, numeric=(1,)))
