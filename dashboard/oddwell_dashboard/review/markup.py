"""Small pieces of HTML. Everything that a person wrote is escaped here."""

from collections.abc import Iterable, Sequence
from html import escape

import streamlit as st

from oddwell.imaging.tiling import Box
from oddwell_dashboard.review.state import inline


def figure(jpeg: bytes, description: str, caption: str = "", outlines: Iterable[Box] = ()) -> str:
    boxes = "".join(
        f'<span style="inset: {top:.2%} {1 - right:.2%} {1 - bottom:.2%} {left:.2%}"></span>'
        for top, left, bottom, right in outlines
    )
    picture = f'<img src="{inline(jpeg)}" alt="{escape(description)}">'
    return (
        f'<figure title="{escape(description)}"><div class="review-frame">{picture}{boxes}</div>'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
    )


def strip(figures: Sequence[str], across: int) -> None:
    st.html(f'<div class="review-strip" style="--across: {across}">{"".join(figures)}</div>')


def line(strong: str = "", text: str = "", small: str = "") -> None:
    parts = f"<b>{escape(strong)}</b> <span>{escape(text)}</span> <small>{escape(small)}</small>"
    st.html(f'<p class="review-line">{parts}</p>')


def legend(rows: Iterable[tuple[str, str, str]]) -> None:
    """Rows of a colour, a name and a remark."""
    st.html(
        "".join(
            f'<p class="review-line review-progress"><span class="review-dot" '
            f'style="background: {colour}"></span>{escape(name)}<small>{escape(remark)}</small></p>'
            for colour, name, remark in rows
        )
    )
