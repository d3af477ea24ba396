"""How instruments name their files: one line of a table each."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import regex

from oddwell.errors import InputError
from oddwell.plates.wells import join_well, parse_well

STAINS = (
    "phase|bright[ _]?field|bf|dic|trans|green|red|blue|orange|nir|dapi|hoechst|gfp|rfp|yfp|cfp|"
    "fitc|tritc|cy[357]|mcherry|txred|calcofluor|dna|rna|er|agp|mito|actin|tubulin"
)
KEYS = ("plate", "well", "row", "column", "site", "channel", "plane", "time", "image")
SYNONYMS = {"field": "site", "col": "column", "z": "plane", "t": "time", "timepoint": "time"}
MAX_PATTERN_LENGTH = 500
PATTERN_SECONDS = 0.5  # for one name

_WELL = r"(?P<well>[A-Z]{1,2}\d{2})"
_SHORT_WELL = r"(?P<well>[A-Z]{1,2}\d{1,2})"
_PREFIX = r"(?:(?P<plate>.*)_)?"
_GUID = r"(?:_?(?i:[0-9A-F]{8}(?:-[0-9A-F]{4}){3}-[0-9A-F]{12}))?"

WELL_NAMES, OWN_PATTERN = "well names", "your pattern"

# Matched against the name without its extension, in this order.
LAYOUTS = {
    "Harmony": r"r(?P<row>\d+)c(?P<column>\d+)f(?P<site>\d+)p(?P<plane>\d+)(?:rc\d+)?"
    r"-ch(?P<channel>\d+)(?:(?:sk|t)(?P<time>\d+))?(?P<action>fk\d+fl\d+)?",
    "Yokogawa": rf"{_PREFIX}{_WELL}_T(?P<time>\d+)F(?P<site>\d+)(?P<action>L\d+A\d+)"
    r"Z(?P<plane>\d+)C(?P<channel>\d+)",
    "IN Cell": r"(?:(?P<plate>.*)[_ ])?(?P<well>[A-Z]{1,2} - \d+) ?\((?:fld (?P<site>\d+))?"
    r"(?: ?wv (?P<channel>.+?))?(?: z (?P<plane>\d+))?"
    r"(?:[ -]*time (?P<time>\d+)(?: - \d+ ?ms)?)?\)",
    "EVOS": r"(?P<plate>.*)_(?:R|(?P<copy>D|M|T[RDM]))_p(?P<time>\d+)(?:_z(?P<plane>\d+))?_\d+_"
    rf"{_WELL}f(?P<site>\d+)d(?P<channel>\d+)",
    "Cellomics": rf"{_PREFIX}{_WELL}f(?P<site>\d+)(?:d|(?P<copy>o))(?P<channel>\d+)",
    "Cytation": rf"{_SHORT_WELL}_(?P<step>-?\d+)_\d+_(?P<site>\d+)(?:Z(?P<plane>\d+))?_"
    r"(?P<channel>.+)_(?P<time>\d+)",
    "Incucyte": rf"(?:(?P<plate>.*?)_)??(?:(?P<channel>(?i:{STAINS}))_(?:(?P<vessel>.+)_)?)?"
    rf"{_SHORT_WELL}_(?P<site>\d+)_(?P<clock>(?:\d+y\d+m)?\d+d_?\d+h\d+m)",
    "ScanR": rf"{_SHORT_WELL}--W\d+--P(?P<site>\d+)--Z(?P<plane>\d+)--T(?P<time>\d+)--"
    r"(?P<channel>.+)",
    "ImageXpress": rf"{_PREFIX}{_WELL}(?:_s(?P<site>\d+?))?(?:_w(?P<channel>\d))?{_GUID}",
    WELL_NAMES: r"(?:(?P<plate>.*?)[-_ ])??(?i:well[-_ ]?)?"
    r"(?P<well>[A-P]\d|[A-Z]{1,2}\d{2}|[a-p]\d{2}|r\d{1,2}c\d{1,2})"
    r"(?i:(?:[-_ ]?(?:s|site|f|fld|field|fov)[-_]?|[-_ ])(?P<site>\d+)"
    rf"|[-_ ](?:w|ch?|channel)?(?P<channel>(?<=[a-z])\d+|{STAINS})"
    r"|[-_ ]z(?P<plane>\d+)|[-_ ]t(?P<time>\d+)){0,4}",
}
PREFIX_IS_PLATE = ("Yokogawa", "Cellomics", "Incucyte")  # elsewhere it may name the experiment

NOT_FIELDS = {
    re.compile(r"_thumb(?:[-0-9a-f]{36})?$", re.IGNORECASE): "a thumbnail",
    re.compile(r"^(?:DC_.*(?:CAM|CMOS)|SC_BP|SC_.*_CH\d+$)"): "a correction image",
    re.compile(r"_MASK(?:_|$)"): "a mask",
}

_COMPILED = {layout: re.compile(pattern, re.ASCII) for layout, pattern in LAYOUTS.items()}


@dataclass(slots=True)
class Name:
    """What a file's name, its folder or its row in a table says about it."""

    layout: str
    plate: str | None = None
    well: str | None = None  # as spelt
    site: int | None = None
    channel: str | None = None
    plane: int | None = None
    time: int | None = None
    image: str | None = None  # in a user's pattern: what the files of one image have in common
    action: str | None = None  # tells apart two exposures of one channel
    step: str | None = None  # a read step, which may have a magnification of its own
    copy: bool = False  # made for display from a raw file

    @property
    def is_telling(self) -> bool:
        """Whether this is more than a name that happens to end like a well."""
        return self.site is not None or self.channel is not None or self.layout == OWN_PATTERN


def not_a_field(stem: str) -> str | None:
    return next((reason for rule, reason in NOT_FIELDS.items() if rule.search(stem)), None)


def parse_name(stem: str, layouts: Iterable[str] = LAYOUTS) -> Name | None:
    """Read a file name, without its extension, by the first convention that fits."""
    for layout in layouts:
        if (match := _COMPILED[layout].fullmatch(stem)) and (
            name := _name(layout, match.groupdict())
        ):
            return name
    return None


class Pattern:
    """A user's own convention: `{well}_{site}_{channel}`, or a regular expression with groups."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_PATTERN_LENGTH:
            raise InputError(f"The pattern is past the limit of {MAX_PATTERN_LENGTH} characters.")
        self.levels = 1 + re.sub(r"\[\^[^]]*\]", "", text).count("/")
        if re.search(r"\{\d{4,}|,\d{4,}\}", text) or len(re.findall(r"\)\{\d", text)) > 2:
            raise InputError("The pattern repeats more than a file name can hold.")
        try:
            self._regex = regex.compile(text if "(?" in text else _from_template(text))
        except regex.error as error:
            raise InputError(f"The pattern is not a valid regular expression: {error}.") from error
        self._keys = {g: SYNONYMS.get(g.lower(), g.lower()) for g in self._regex.groupindex}
        unknown = set(self._keys.values()) - set(KEYS)
        if unknown or not self._keys:
            found = f"names {', '.join(sorted(unknown))}" if unknown else "names no part"
            raise InputError(
                f"The pattern {found}. Use {', '.join(KEYS)}, as in {{well}}_{{site}}_{{channel}}."
            )

    def parse(self, path: str) -> Name | None:
        tail = "/".join(path.split("/")[-self.levels :])
        try:
            match = self._regex.search(tail, timeout=PATTERN_SECONDS)
        except TimeoutError as error:
            raise InputError(f"The pattern takes too long on {tail}. Simplify it.") from error
        if not match:
            return None
        return _name(OWN_PATTERN, {key: match[group] for group, key in self._keys.items()})


def _from_template(template: str) -> str:
    shapes = dict.fromkeys(("site", "plane", "time", "column"), r"\d+")
    shapes |= {"well": r"[A-Za-z]{1,2}[-_ ]*\d{1,3}|r\d+c\d+", "row": r"[A-Za-z]{1,2}|\d+"}
    pieces = []
    for piece in re.split(r"(\{\w+\}|\*)", template):
        if re.fullmatch(r"\{\w+\}", piece):
            key = SYNONYMS.get(piece[1:-1].lower(), piece[1:-1].lower())
            pieces.append(f"(?P<{key}>{shapes.get(key, '[^/]+?')})")
        else:
            pieces.append("[^/]*?" if piece == "*" else re.escape(piece))
    return rf"^{''.join(pieces)}(?:\.ome)?(?:\.[A-Za-z]+)?$"


def _name(layout: str, keys: dict[str, Any]) -> Name | None:
    well = keys.get("well")
    if keys.get("row") and keys.get("column"):
        well = join_well(keys["row"], keys["column"])
    try:
        if well:
            parse_well(well)
    except InputError:
        return None
    return Name(
        layout,
        keys.get("plate") or keys.get("vessel"),
        well,
        number_in(keys.get("site")),
        keys.get("channel"),
        number_in(keys.get("plane")),
        number_in(keys.get("time") or keys.get("clock")),
        keys.get("image"),
        keys.get("action"),
        keys.get("step"),
        bool(keys.get("copy")),
    )


def number_in(text: str | None) -> int | None:
    """The number that a key's digits spell: 3 for `s03`."""
    digits = text if text is None or text.isdecimal() else re.sub(r"\D", "", text)
    return int(digits[:18]) if digits else None
