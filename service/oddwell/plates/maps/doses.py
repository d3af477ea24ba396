"""Doses and their units."""

import math
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from oddwell.errors import InputError

MOLAR = {"pM": 1e-6, "nM": 1e-3, "µM": 1.0, "mM": 1e3, "M": 1e6}
MASS = {"ng/L": 1e-6, "ng/mL": 1e-3, "µg/L": 1e-3, "ppb": 1e-3, "mg/L": 1.0, "µg/mL": 1.0}
MASS |= {"ppm": 1.0, "ng/µL": 1.0, "mg/mL": 1e3, "g/L": 1e3, "µg/µL": 1e3}
NO_DOSE = {"", "-", "–", "—", "na", "n/a", "n.a.", "#n/a", "nan", "none", "null", "nd"}

DOSE = re.compile(
    r"\+?(?P<number>(?:\d{1,3}(?:[ '’]\d{3})+(?:[.,]\d+)?|[.,]?\d[\d.,]*))"
    r"(?P<exponent>[eE][-+]?\d{1,3})?\s*(?P<unit>(?:%|[^\W\d]).*)?"
)
THOUSANDS = {mark: re.compile(rf"[1-9]\d{{0,2}}(?:\{mark}\d{{3}})+") for mark in ".,"}


def _unit_key(text: str) -> str:
    key = unicodedata.normalize("NFKC", text).casefold().replace("μ", "u").replace("−", "-")
    for long, short in (("micro", "u"), ("milli", "m"), ("nano", "n"), ("pico", "p")):
        key = key.replace(long, short)
    key = re.sub(r"per|-1$|[\s_/.·()\[\]]", "", re.sub(r"lit(er|re)", "l", key))
    return re.sub(r"(molar|mol(es)?l)$", "m", key).replace("mcg", "ug")


UNITS = {_unit_key(unit): unit for unit in (*MOLAR, *MASS, "%")}


@lru_cache(maxsize=256)
def known_unit(text: str) -> str | None:
    """The usual spelling of a unit: `µM` for `uM`, `μM`, `um` or `µmol/L`."""
    return UNITS.get(_unit_key(text))


def to_base_unit(dose: float, unit: str | None) -> tuple[float, str | None]:
    """A molar dose in µM, or a mass dose in mg/L. Any other comes back as it was."""
    usual = known_unit(unit or "")
    for base, factors in (("µM", MOLAR), ("mg/L", MASS)):
        if usual in factors:
            # Rounded, so that 300 nM and 0.3 µM are the same dose.
            return float(f"{dose * factors[usual]:.12g}"), base
    return dose, unit


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that a column's numbers show to be the decimal one, if they agree on one."""
    numbers = {match["number"] for cell in cells if (match := DOSE.fullmatch(_plain(cell)))}
    marks = {_own_mark(number) for number in numbers} - {None}
    # Beside a plain 100, the zeros of 1.000 suggest a thousand, so the point cannot be trusted.
    is_padded = any(re.fullmatch(r"[1-9]\d{0,2}\.\d\d0", number) for number in numbers)
    if not marks and is_padded and any(number.isdecimal() and number != "0" for number in numbers):
        return ","
    return marks.pop() if len(marks) == 1 else None


@lru_cache(maxsize=4096)
def parse_dose(text: str, mark: str | None = None) -> tuple[float | None, str | None]:
    """A cell's dose, and its unit if it has one. `mark` settles numbers such as 1,250."""
    cell = _plain(text)
    if cell.casefold() in NO_DOSE:
        return None, None
    match = DOSE.fullmatch(cell)
    unit = match["unit"] if match else None
    has_power = re.search(r"\d[⁰¹²³⁴-⁹⁻]", text)  # which `_plain` has flattened
    if not match or has_power or (unit and not known_unit(unit) and re.search(r"\d", unit)):
        raise InputError(f"the dose {text[:40]!r} is not a number of zero or more")
    number = re.sub("[ '’]", "", match["number"])
    own = _own_mark(number)
    if own is None and (("," in number and mark is None) or ("." in number and mark == ",")):
        raise InputError(
            f"the dose {text!r} could hold a decimal mark or a thousands separator; "
            "write it without the separator, or with a fourth decimal"
        )
    mark = own or mark or "."
    other = "," if mark == "." else "."
    whole, _, fraction = number.partition(mark)
    if (other in whole and not THOUSANDS[other].fullmatch(whole)) or not f"0{fraction}".isdecimal():
        raise InputError(f"the dose {text[:40]!r} is not a number")
    dose = float(f"{whole.replace(other, '')}.{fraction}{match['exponent'] or ''}")
    if not math.isfinite(dose):
        raise InputError(f"the dose {text[:40]!r} is too large")
    return dose, unit and (known_unit(unit) or unit)


def is_zero(text: str) -> bool:
    match = DOSE.fullmatch(_plain(text))
    return match is not None and not match["number"].strip("0.,")


def _plain(cell: str) -> str:
    return re.sub(r"\s", " ", unicodedata.normalize("NFKC", cell)).replace("−", "-").strip()


def _own_mark(number: str) -> str | None:
    """The decimal mark that a number shows by itself: 0,5 does, and 1,250 does not."""
    marks = re.findall("[.,]", number)
    if not marks:
        return None
    if THOUSANDS[marks[-1]].fullmatch(number):
        return None if len(marks) == 1 else {".": ",", ",": "."}[marks[-1]]
    return marks[-1]
