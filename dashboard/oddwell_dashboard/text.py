"""Showing people's text as text, and numbers and times in plain words.

Streamlit reads Markdown in labels, captions, headings, messages, tables and the options of radios
and pills: pass names through `plain` there. Select boxes, data frames and `st.text` need nothing,
and `st.html` needs `html.escape`.
"""

import math
import re
from collections.abc import Mapping
from datetime import datetime
from zoneinfo import ZoneInfo

PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Links, emoji, icons and arrows are found after escapes are undone. An invisible joiner stops them.
FOUND_LATER = re.compile(r"(?i):(?=[^\s\d])|:(?=\w+:)|www(?=\.)|@|[<>~-](?=[-=>])")
WORD_JOINER = "\u2060"


def plain(text: object) -> str:
    """Markdown that shows exactly this text, on one line."""
    joined = FOUND_LATER.sub(rf"\g<0>{WORD_JOINER}", " ".join(str(text).split()))
    return PUNCTUATION.sub(r"\\\g<0>", joined)


def message(text: str) -> str:
    """As `plain`, but one of Oddwell's own commands in backticks is shown as code."""
    return re.sub(r"\\`(oddwell [a-z]+)\\`", r"`\1`", plain(text))


def conditions_text(conditions: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {value}" for name, value in conditions.items())


def moment(time: datetime, timezone: str) -> str:
    local = time.astimezone(ZoneInfo(timezone))
    return f"{local.day} {local:%b %Y, %H:%M}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}"


def deviations(value: float) -> str:
    """A distance from solvent, to one decimal place."""
    return "–" if math.isnan(value) else f"{value:z,.1f}"


def share(value: float) -> str:
    """In whole percent."""
    return "–" if math.isnan(value) else f"{value:z.0%}"


def objects(count: float) -> str:
    """A count, or a mean of counts."""
    return f"{count:,.1f}".removesuffix(".0")
