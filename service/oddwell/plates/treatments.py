"""What a well was given, from the cells of a table's row."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from oddwell.errors import InputError
from oddwell.plates.columns import Columns
from oddwell.plates.doses import NO_DOSE, decimal_mark, known_unit, parse_dose
from oddwell.terms import Role

_CONTROL = "(?:con|control|ctrl|ctl)"
_SOLVENT = "dmso|solvent|vehicle|untreated|mock|water|h2o|ethanol|etoh|methanol|meoh|acetone"
ROLE_WORDS: dict[str, re.Pattern[str]] = {
    Role.NEGATIVE: re.compile(
        rf"negcon.*|(?:neg|negative|growth|{_SOLVENT}){_CONTROL}?|{_CONTROL}(?:neg|negative)|nc"
    ),
    Role.POSITIVE: re.compile(
        rf"poscon.*|(?:pos|positive){_CONTROL}?|{_CONTROL}(?:pos|positive)|pc"
    ),
    Role.SAMPLE: re.compile(
        "sample|trt.*|treatment|treated|compound|test|experiment(al)?|no|false"
    ),
    "control": re.compile(rf"{_CONTROL}|yes|true"),
    "empty": re.compile("empty|blank|unused|medium|media|sterile|sterilitycontrol"),
}
SOLVENT_NAME = re.compile(rf"(?:[\d.,]+ ?% ?)?(?:{_SOLVENT})(?: ?\(?[\d.,]+ ?%\)?)?", re.IGNORECASE)
SPREADSHEET_ERRORS = {"#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#N/A"}
PLACE = ("plate", "well", "row", "column")


@dataclass(frozen=True, slots=True)
class Treatment:
    compound: str | None = None
    dose: float | None = None
    dose_unit: str | None = None
    role: Role = Role.SAMPLE
    expected: str | None = None  # the phenotype that a control should show
    extra: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        dose = "" if self.dose is None else f" at {self.dose:g} {self.dose_unit or ''}".rstrip()
        notes = [] if self.role == Role.SAMPLE else [f"{self.role} control"]
        notes += [f"expected {self.expected}"] if self.expected else []
        notes += [f"{name} {value}" for name, value in self.extra.items()]
        return f"{self.compound or 'no compound'}{dose}" + (f" ({', '.join(notes)})" * bool(notes))


class TreatmentReader:
    """Reads a table's rows. Decimal marks and role columns are inferred from all of them."""

    def __init__(self, columns: Columns, rows: Sequence[list[str]], *, blank_is_solvent: bool):
        self.columns = columns
        self.blank_is_solvent = blank_is_solvent and "compound" in columns
        self.doses = sorted(columns.all_of("dose"), key=lambda i: columns.headings[i].rank)
        self.marks = {i: decimal_mark({cells[i] for cells in rows}) for i in self.doses}
        self.roles = columns.all_of("role") + [
            i for i in columns.all_of("kind") if all(_role_word(c[i]) is not None for c in rows)
        ]
        used = {columns.index.get(name) for name in (*PLACE, "compound", "unit", "expected")}
        self.extras = {
            i: header if columns.headers.index(header) == i and header else f"{header} #{i + 1}"
            for i, header in enumerate(columns.headers)
            if i not in used and i not in self.roles and (header or i)
        }

    def read(self, cells: list[str]) -> Treatment:
        compound = self.columns.cell(cells, "compound")
        if compound in SPREADSHEET_ERRORS:
            raise InputError(f"the compound is the spreadsheet error {compound}")
        # A map with molar and mass doses may give each a column.
        source = next((i for i in self.doses if cells[i].casefold() not in NO_DOSE), None)
        dose, unit = (None, None) if source is None else self._dose(cells, source)
        extra = {
            name.strip(): cells[i]
            for i, name in self.extras.items()
            if cells[i] and i != source and (source is not None or i not in self.doses)
        }
        role = self._role(cells, compound, dose)
        expected = self.columns.cell(cells, "expected")
        return Treatment(compound or None, dose, unit, role, expected or None, extra)

    def _dose(self, cells: list[str], index: int) -> tuple[float | None, str | None]:
        dose, own = parse_dose(cells[index], self.marks[index])
        beside = self.columns.cell(cells, "unit")
        unit = None if beside.casefold() in NO_DOSE else known_unit(beside) or beside
        if own and unit and own != unit:
            raise InputError(f"the dose is in {own}, but the unit column says {unit}")
        return dose, own or unit or self.columns.headings[index].unit

    def _role(self, cells: list[str], compound: str, dose: float | None) -> Role:
        words = {_role_word(cells[i]): cells[i] for i in self.roles}
        if None in words:
            raise InputError(f"the role {words[None]!r} is not sample, negative or positive")
        if Role.NEGATIVE in words and Role.POSITIVE in words:
            raise InputError("it is marked as both a negative and a positive control")
        if Role.POSITIVE in words:
            return Role.POSITIVE
        if Role.NEGATIVE in words:
            return Role.NEGATIVE
        if Role.SAMPLE in words or "empty" in words:
            return Role.SAMPLE
        # Short words such as PC may be a compound's name.
        named = _role_word(compound) if len(compound) > 2 else None
        if named == Role.POSITIVE:
            return Role.POSITIVE
        if named == Role.NEGATIVE or SOLVENT_NAME.fullmatch(compound):
            return Role.NEGATIVE
        if not compound and self.blank_is_solvent:
            if dose and not any(SOLVENT_NAME.fullmatch(cell) for cell in cells):
                raise InputError("it has a dose but no compound; name one, or give the role")
            return Role.NEGATIVE
        if "control" in words:
            raise InputError(f"say whether the control {compound} is negative or positive")
        return Role.SAMPLE


@lru_cache(maxsize=4096)
def names_no_compound(cell: str) -> bool:
    """Whether a partner's cell is blank, says `none` or the like, or names a solvent."""
    return cell.casefold() in NO_DOSE or _is_solvent(cell)


def _is_solvent(name: str) -> bool:
    # Short words such as NC may be a compound's name.
    return (len(name) > 2 and _role_word(name) == Role.NEGATIVE) or bool(
        SOLVENT_NAME.fullmatch(name)
    )


@lru_cache(maxsize=1024)
def _role_word(cell: str) -> str | None:
    """Which of ROLE_WORDS a cell holds: empty for none, and None for an unknown word."""
    cell = unicodedata.normalize("NFKC", cell)
    signed = re.sub(r"^\+(ve)?|\+$", "pos", re.sub(r"^-ve|^-(?=\s*c)|(?<=l)\s*-$", "neg", cell))
    if signed.casefold() in NO_DOSE:
        return ""
    word = re.sub(r"[\W_]", "", signed.casefold())
    return next((role for role, words in ROLE_WORDS.items() if words.fullmatch(word)), None)
