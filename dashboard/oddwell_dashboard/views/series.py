"""The answers for one compound's series of doses, as short pieces of HTML."""

from collections.abc import Sequence

from markupsafe import Markup

from oddwell.results.answers import Series
from oddwell.terms import Outcome
from oddwell_dashboard import markup

LEAST_Q = 0.001  # below it, the digits rest on the assumed shape of the noise


def most_telling(series: Sequence[Series]) -> Series | None:
    """Of one compound's series: the last that is new, else the last active, else the last."""
    return max(
        series,
        key=lambda s: (s.mode == Outcome.NOVEL, bool(s.active), s.timepoint, s.curve is not None),
        default=None,
    )


def verdict(series: Series) -> Markup:
    if series.active is None:
        return markup.muted("not judged")
    return markup.badge("active", "busy") if series.active else markup.badge("not active", "quiet")


def q_value(series: Series) -> str:
    if series.q_value is None:
        return ""
    return f"q < {LEAST_Q}" if series.q_value < LEAST_Q else f"q = {series.q_value:.2g}"


def potency(series: Series) -> object:
    if series.curve is None or series.active is False:
        return ""
    return series.curve.text if series.curve.ec50 else markup.muted(series.curve.text)
