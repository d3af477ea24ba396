"""What a well was given, from the cells of a table's row."""

import re
import unicodedata
from collections.abc import Collection, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from oddwell.errors import InputError
from oddwell.plates.maps.columns import Columns
from oddwell.plates.maps.combinations import Combination, Ingredient
from oddwell.plates.maps.doses import NO_DOSE, decimal_mark, is_zero, known_unit, parse_dose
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
# Some exports write 25 as 25.0, which must not make it another temperature.
PADDED_WHOLE = re.compile(r"^(\d+)[.,]0$")
MISSING = {"", "NA", "N/A", "NaN", "nan", "NULL"}  # as R, pandas and databases write a blank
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


class IngredientReader:
    """Reads one compound's columns. Decimal marks are inferred from all the rows."""

    def __init__(self, columns: Columns, rows: Sequence[list[str]], first: Columns) -> None:
        self.columns = columns
        self.doses = columns.ranked("dose")
        self.marks = {i: decimal_mark({cells[i] for cells in rows}) for i in self.doses}
        # A partner whose columns give no unit shares that of the first compound's columns.
        self.first = first
        units = {first.headings[i].unit for i in first.all_of("dose")}
        self.shared_unit = units.pop() if len(units) == 1 else None

    def source(self, cells: list[str]) -> int | None:
        """The dose's column. A map with molar and mass doses may give each its own."""
        filled = [i for i in self.doses if cells[i].casefold() not in NO_DOSE]
        if len(filled) > 1:
            filled.sort(key=lambda i: is_zero(cells[i]))
        return filled[0] if filled else None

    def read(self, cells: list[str]) -> Ingredient:
        compound = self.columns.cell(cells, "compound")
        if compound in SPREADSHEET_ERRORS:
            raise InputError(f"the compound is the spreadsheet error {compound}")
        if (index := self.source(cells)) is None:
            return Ingredient(compound, None, None)
        dose, own = parse_dose(cells[index], self.marks[index])
        # Among several dose columns, the unit column is for those whose header gives no unit.
        stated = self.columns.headings[index].unit
        unit = stated if stated and len(self.doses) > 1 else _unit(self.columns, cells)
        if own and unit and own != unit != stated:
            raise InputError(f"the dose is in {own}, but the unit column says {unit}")
        unit = own or unit or stated
        return Ingredient(compound, dose, unit or _unit(self.first, cells) or self.shared_unit)


def _unit(columns: Columns, cells: list[str]) -> str | None:
    cell = columns.cell(cells, "unit")
    return None if cell.casefold() in NO_DOSE else known_unit(cell) or cell


class TreatmentReader:
    """Reads a table's rows. Role columns are inferred from all of them."""

    def __init__(self, columns: Columns, rows: Sequence[list[str]], *, blank_is_solvent: bool):
        self.columns, self.rows = columns, rows
        self.blank_is_solvent = blank_is_solvent and "compound" in columns
        self.first = IngredientReader(columns, rows, columns)
        self.partners = [IngredientReader(partner, rows, columns) for partner in columns.partners]
        self.roles = columns.all_of("role") + [
            i for i in columns.all_of("kind") if all(role_word(c[i]) is not None for c in rows)
        ]
        used = {columns.index.get(name) for name in (*PLACE, "compound", "unit", "expected")}
        self.extras = {
            i: header if columns.headers.index(header) == i and header else f"{header} #{i + 1}"
            for i, header in enumerate(columns.headers)
            if i not in used and i not in self.roles and (header or i)
        }
        self._extras_seen: dict[Hashable, dict[str, str]] = {}  # wells that are alike share one

    def read(self, cells: list[str]) -> tuple[Treatment, Combination]:
        """The treatment under the name of its first compound, and all the compounds in it."""
        marked = self._marked(cells)
        given = self._ingredients(cells, marked)
        compound, dose, unit = given[0]
        source = self.first.source(cells)
        extra = {
            name.strip(): PADDED_WHOLE.sub(r"\1", cells[i])
            for i, name in self.extras.items()
            if cells[i] not in MISSING
            and i != source
            and (source is not None or i not in self.first.doses)
        }
        extra = self._extras_seen.setdefault(tuple(extra.items()), extra)
        role = self._role(marked, compound)
        expected = self.columns.cell(cells, "expected")
        phenotype = None if expected in MISSING else expected
        return Treatment(compound or None, dose, unit, role, phenotype, extra), given

    def is_solvent_by_default(self, treatment: Treatment, cells: list[str]) -> bool:
        """Whether a negative control is one only because its row says nothing else."""
        return not (treatment.compound or treatment.dose is not None or any(self._marked(cells)))

    def _ingredients(self, cells: list[str], marked: Collection[str]) -> Combination:
        first = self.first.read(cells)
        # With a dose, a name such as NA is a compound's.
        if not first.dose and first.compound.casefold() in NO_DOSE:
            first = first._replace(compound="")
        # A row that says it is a control, or unused, cannot be mistaken for anything else.
        needs_name = not any(word in marked for word in (Role.NEGATIVE, Role.POSITIVE, "empty"))
        is_unnamed = self.blank_is_solvent and first.dose and not first.compound and needs_name
        if is_unnamed and (Role.SAMPLE in marked or not self._is_share_of_solvent(first)):
            raise InputError(
                "it has a dose but no compound; name one, or mark the well as a negative control"
            )
        partners = []
        for reader in self.partners:
            partner = reader.read(cells)
            if partner.dose and partner.compound.casefold() in NO_DOSE and needs_name:
                header = self.columns.headers[reader.source(cells) or 0]
                raise InputError(f"it has a dose under {header!r} but no compound for that dose")
            if partner.dose != 0 and not names_no_compound(partner.compound):
                partners.append(partner)
        is_absent = (
            not first.compound or _is_solvent(first.compound)
            if first.dose
            else first.dose == 0 or names_no_compound(first.compound)
        )
        return tuple(partners) if partners and is_absent else (first, *partners)

    def _is_share_of_solvent(self, unnamed: Ingredient) -> bool:
        return _is_percent(unnamed) and not self._has_compounds_in_percent

    @cached_property
    def _has_compounds_in_percent(self) -> bool:
        for cells in self.rows:
            with suppress(InputError):  # reported when its row is read
                first = self.first.read(cells)
                if _is_percent(first) and not names_no_compound(first.compound):
                    return True
        return False

    def _marked(self, cells: list[str]) -> set[str]:
        """The ROLE_WORDS that the row's role columns hold."""
        marked = set()
        for i in self.roles:
            if (word := role_word(cells[i])) is None:
                raise InputError(f"the role {cells[i]!r} is not sample, negative or positive")
            marked.add(word)
        if Role.NEGATIVE in marked and Role.POSITIVE in marked:
            raise InputError("it is marked as both a negative and a positive control")
        return marked

    def _role(self, marked: Collection[str], compound: str) -> Role:
        if Role.POSITIVE in marked:
            return Role.POSITIVE
        if Role.NEGATIVE in marked:
            return Role.NEGATIVE
        if Role.SAMPLE in marked or "empty" in marked:
            return Role.SAMPLE
        if _named_role(compound) == Role.POSITIVE:
            return Role.POSITIVE
        if _is_solvent(compound) or (not compound and self.blank_is_solvent):
            return Role.NEGATIVE
        if "control" in marked:
            raise InputError(f"say whether the control {compound} is negative or positive")
        return Role.SAMPLE


def _is_percent(ingredient: Ingredient) -> bool:
    return "%" in (ingredient.unit or "")


@lru_cache(maxsize=4096)
def names_no_compound(cell: str) -> bool:
    """Whether a partner's cell is blank, says `none` or the like, or names a solvent."""
    return cell.casefold() in NO_DOSE or _is_solvent(cell)


def _is_solvent(name: str) -> bool:
    return _named_role(name) == Role.NEGATIVE or bool(SOLVENT_NAME.fullmatch(name))


def _named_role(compound: str) -> str | None:
    # Short words such as PC may be a compound's name.
    return role_word(compound) if len(compound) > 2 else None


@lru_cache(maxsize=1024)
def role_word(cell: str) -> str | None:
    """Which of ROLE_WORDS a cell holds: empty for none, and None for an unknown word."""
    cell = unicodedata.normalize("NFKC", cell)
    signed = re.sub(r"^\+(ve)?|\+$", "pos", re.sub(r"^-ve|^-(?=\s*c)|(?<=l)\s*-$", "neg", cell))
    if signed.casefold() in NO_DOSE:
        return ""
    word = re.sub(r"[\W_]", "", signed.casefold())
    return next((role for role, words in ROLE_WORDS.items() if words.fullmatch(word)), None)
