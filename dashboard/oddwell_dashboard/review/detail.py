"""The evidence on one image: why it is here, and what it can be compared with."""

import streamlit as st

from oddwell.imaging.preprocessing import Preprocessing
from oddwell.imaging.thumbnails import at_contrast, panels
from oddwell.imaging.tiling import Box
from oddwell.review.evidence import Evidence, Picture
from oddwell.terms import LabelKind, Outcome
from oddwell_dashboard import shell
from oddwell_dashboard.review import markup
from oddwell_dashboard.review.state import Review, file_name, place, treatment
from oddwell_dashboard.text import moment


def show_evidence(review: Review, evidence: Evidence, is_shown_large: bool) -> None:
    picture, control = evidence.picture, evidence.control

    def beside(other: Picture, caption: str) -> str:
        jpeg = at_contrast(other.thumbnail, picture.thumbnail)
        return markup.figure(jpeg, f"{place(other)} {treatment(other)}", caption)

    outlines, tiles = _unfamiliar(review, evidence)
    markup.line(treatment(picture), small=place(picture))
    if outlines or not is_shown_large:
        markup.strip(
            [markup.figure(picture.thumbnail.jpeg, picture.file, outlines=outlines)], across=1
        )
    markup.line(*_why(review, evidence), small=tiles)
    _show_labels(review, evidence)
    others = [beside(control, f"Control {treatment(control)}")] if control else []
    for id_, examples in evidence.neighbours.items():
        others += (beside(example, review.assay.names[id_]) for example in examples)
    if others:
        what = ["a control"] * bool(control) + ["the nearest examples"] * bool(evidence.neighbours)
        markup.line(small=f"At the same contrast: {' and '.join(what)}")
        markup.strip(others, across=2)
    markup.line(small=f"{file_name(picture)}, in run {picture.run}")
    st.caption(f"[Link to this image]({shell.link('review', image=picture.id)})")


def _show_labels(review: Review, evidence: Evidence) -> None:
    for age, label in enumerate(evidence.labels):
        name = review.label_name(label.kind, label.phenotype_id)
        said = "No label" if label.kind == LabelKind.CLEARED else f"Labelled {name}"
        how = "undo by" if label.action.startswith("undo") else "by"
        when = f"{how} {label.author}, {moment(label.created_at, review.assay.timezone)}"
        if age:
            markup.line(small=f"Earlier: {said[0].lower()}{said[1:]}, {when}")
        else:
            markup.line(said, small=when)


def _why(review: Review, evidence: Evidence) -> tuple[str, str]:
    decision, version = evidence.decision, evidence.version
    if decision is None or version is None:
        if review.has_model and evidence.queued_as:
            return "Not scored.", f"The active model would call it {evidence.queued_as}."
        return "Not scored.", "No model has decided on this image."
    if decision.nearest_id is None or decision.p_value is None:
        return f"{decision.outcome.capitalize()}.", f"It is {decision.reason}."
    nearest = review.assay.names[decision.nearest_id]
    if decision.outcome == Outcome.KNOWN:
        return f"Called {nearest}", f"by version {version}. If that is wrong, label it."
    if decision.outcome == Outcome.AMBIGUOUS:
        other = review.assay.names.get(decision.runner_up_id or 0, "another phenotype")
        return "Ambiguous.", f"Version {version} cannot choose between {nearest} and {other}."
    rarity = round(1 / max(decision.p_value, 1e-6))
    why = f"It is closest to {nearest}, but too unlike it for version {version}."
    odds = f" Of known images, at most 1 in {rarity:,} is this unusual." if rarity >= 5 else ""
    return "Novel.", why + odds


def _unfamiliar(review: Review, evidence: Evidence) -> tuple[list[Box], str]:
    """The outlines of the unfamiliar tiles, on each panel of the thumbnail, and their meaning."""
    if evidence.tiles is None or len(evidence.tiles) < 2:
        return [], ""
    boxes = Preprocessing.from_json(review.assay.preprocessing).tile_boxes()
    odd = [box for box, score in zip(boxes, evidence.tiles, strict=True) if score > 1]
    if not odd and evidence.decision and evidence.decision.outcome != Outcome.NOVEL:
        return [], ""
    if len(odd) in (0, len(boxes)):
        return [], f"{'Every' if odd else 'No single'} tile looks unfamiliar."
    channels = len(evidence.picture.thumbnail.low)
    rows, columns = panels(channels) if channels > 3 else (1, 1)
    outlines = [
        (
            (row + top) / rows,
            (column + left) / columns,
            (row + low) / rows,
            (column + right) / columns,
        )
        for row, column in (
            divmod(panel, columns) for panel in range(min(channels, rows * columns))
        )
        for top, left, low, right in odd
    ]
    return outlines, "The outlined tiles look unfamiliar."
