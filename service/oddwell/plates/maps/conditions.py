"""Which of a plate map's other columns are experimental conditions, and which are notes."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cache, lru_cache

from oddwell.errors import InputError
from oddwell.plates.maps.columns import MAX_HEADER_LENGTH, is_partner, read_heading
from oddwell.plates.maps.doses import NO_DOSE, is_zero, to_base_unit
from oddwell.plates.maps.treatments import PLACE, Treatment, names_no_compound
from oddwell.terms import Role
from oddwell.wording import gist, some

NO_CONDITION = "none"
MAX_LEVELS = 16
MIN_FILLED = 0.9  # of the treated wells

# These are matched against a header's words, as `header_words` gives them.
_ORGANISM = "strains?|isolates?|organisms?|species|pathogens?"
CONDITION = re.compile(
    rf"(?:.* )?(?:{_ORGANISM}|cell ?(?:lines?|types?)|genotypes?|mutant|clone|cultivar|host|donor"
    "|patient|medium|media|broth|carbon source|temp|temperature|ph|serum|fbs|fcs|oxygen|conditions?"
    "|inoculum|(?:inoculum|seeding|cell|spore) ?(?:density|size|conc|concentration)"
    "|(?:incubation|treatment) ?(?:time|period|duration)|incubation|duration)"
    r"(?: (?:name|id|code|no|number|type|in|deg|c|h|hrs?|hours|min|d|days|pct|percent))*"
)
NOTE = re.compile(
    r"\b(?:notes?|comments?|remarks?|description|bar ?codes?|lot|batch|run|project|library"
    "|(?:bio|tech)?rep(?:licate)?s?|repeat|operator|user|analyst|scientist|date|timestamp"
    "|(?<!carbon )(?<!nitrogen )source|src|plates?|platemap|wells?|position|vol|volume|stock"
    "|storage|dilution|smiles|inchi|inchikey|cas|formula|purity|supplier|vendor|weight|mw"
    "|cat|catalog|catalogue|files?|filename|path|folder|url|moa|mechanism|action|frac"
    rf"|targets?(?! (?:{_ORGANISM})))\b"
)
IDENTIFIER = re.compile(r"\b(?:u?u?ids?|identifier|index|order)\b")
STRUCTURE = re.compile(r".*smiles\b.*")
MODE = re.compile(
    r"(?:(?:known|stated|annotated|expected|reference|primary|compound|drug) )?"
    r"(?:moa|modes? ?of ?action|mechanisms?(?: ?of ?action)?|[fhi]rac(?: moa)?)"
    r"(?: ?(?:group|code|class|name|label))?"
)
UNSTATED = NO_DOSE | {"n.a", "n.d", "?", "tbd", "unk", "unknown", "not known", "undetermined"}
UNSTATED |= {"unclassified", "not classified", "unassigned", "not available", "not applicable"}
# A date, a time of day, a barcode, a well, or a numbered replicate.
BOOKKEEPING = re.compile(
    r"\d{1,4}([-/.])(?:\d\d?|[a-z]{3})\1\d{2,4}(?:[ t].*)?|\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?"
    r"|[a-z]{0,4}[-_]?(?!\d*000$)\d{6,}|[a-p](?:0?[1-9]|1\d|2[0-4])|(?:r|rep|replicate)[ _-]?\d+"
)


def choose_conditions(
    treatments: Sequence[Treatment], chosen: Sequence[str] | None = None
) -> list[str]:
    """The keys of `extra` that are conditions in one run's wells, in the map's order.

    `chosen` overrides the automatic choice, and the single word `none` chooses no column.
    """
    columns = other_columns(treatments)
    if chosen:
        return _as_chosen(columns, chosen)
    partners = [name for name in columns if is_partner(name)]
    taken = _unnamed_partners(treatments, partners)
    for name in columns:
        if name not in partners:
            named = names_condition(name)
            if named or (named is None and _acts_as_condition(treatments, name)):
                taken.add(name)
    return [name for name in columns if name in taken]


def other_columns(treatments: Iterable[Treatment]) -> list[str]:
    """The keys of `extra` in the map's order, though each well lacks those that it left blank."""
    columns: list[str] = []
    for names in sorted(dict.fromkeys(tuple(t.extra) for t in treatments), key=len, reverse=True):
        place = len(columns)
        for name in reversed(names):
            if name in columns:
                place = columns.index(name)
            else:
                columns.insert(place, name)
    return columns


def still_chosen(earlier: Sequence[str], treatments: Sequence[Treatment]) -> list[str]:
    """What remains of a choice that was made for another map of the same run."""
    present = set(map(gist, other_columns(treatments)))
    return [name for name in earlier if gist(name) in present] or [NO_CONDITION]


def structure_of(extra: Mapping[str, str] | None) -> str | None:
    """The compound's SMILES, if a column gives it."""
    return _stated(extra, STRUCTURE)


def stated_mode(extra: Mapping[str, str] | None) -> str | None:
    """The compound's known mode of action, if a column gives it."""
    return _stated(extra, MODE)


def _stated(extra: Mapping[str, str] | None, header: re.Pattern[str]) -> str | None:
    for name, value in (extra or {}).items():
        if header.fullmatch(header_words(name)) and gist(value) not in UNSTATED:
            return value.strip()
    return None


def _as_chosen(columns: list[str], chosen: Sequence[str]) -> list[str]:
    wanted = {gist(name): name for name in chosen}
    if set(wanted) == {NO_CONDITION}:
        return []
    present = set(map(gist, columns))
    if absent := [repr(name) for key, name in wanted.items() if key not in present]:
        others = f"Its other columns are {', '.join(columns[:50])}" if columns else ""
        raise InputError(
            f"The plate map has no column {some(absent, len(absent), ' or ')} to take as a "
            f"condition. {others or 'It fills in no other columns'}."
        )
    return [name for name in columns if gist(name) in wanted]


@lru_cache(maxsize=4096)
def header_words(header: str) -> str:
    """`Metadata_CellLine (ATCC)` gives `cell line`."""
    text = re.sub(r"(?i)^(image_)?metadata[_ ]|(?<=.)[(\[].*", "", header[:MAX_HEADER_LENGTH])
    text = re.sub(r"(?<=[a-z]{3})(?=[A-Z])", " ", text)
    return " ".join(re.findall(r"[^\W\d_]+|\d+", gist(text)))


def names_condition(header: str) -> bool | None:
    """Whether the header says that its column is a condition, or None if it does not say."""
    words, heading = header_words(header), read_heading(header)
    if NOTE.search(words) or (heading and heading.meaning in PLACE):
        return False
    # `Strain ID` is the strain, but any other identifier is bookkeeping.
    if CONDITION.fullmatch(words):
        return True
    return False if IDENTIFIER.search(words) else None


def possible_conditions(extras: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """The value of each column that these wells share, and whose header does not say what it is."""
    wells = iter(extras)
    first = next(wells, {}).items()
    shared = {k: v for k, v in first if names_condition(k) is None and not is_partner(k)}
    for extra in wells:
        if not shared:
            break
        if not shared.items() <= extra.items():
            shared = {k: v for k, v in shared.items() if gist(extra.get(k, "")) == gist(v)}
    return shared


def is_bookkeeping(levels: set[str]) -> bool:
    is_counter = levels == {str(number + 1) for number in range(len(levels))}
    return is_counter or all(map(BOOKKEEPING.fullmatch, levels))


def _acts_as_condition(treatments: Sequence[Treatment], name: str) -> bool:
    level = {text: gist(text) for text in {t.extra.get(name, "") for t in treatments} if text}
    levels = set(level.values())
    if not 1 < len(levels) <= MAX_LEVELS or is_bookkeeping(levels):
        return False
    filled = [t for t in treatments if t.extra.get(name)]
    # A value that hardly ever repeats labels its well.
    if len(levels) > max(2, len(filled) / 2) or _treated(filled) < MIN_FILLED * _treated(
        treatments
    ):
        return False
    return _varies(zip(_dosings(filled), (level[t.extra[name]] for t in filled), strict=True))


def _unnamed_partners(treatments: Sequence[Treatment], columns: list[str]) -> set[str]:
    """The partner columns that tell wells apart, in runs stored before combinations had names."""
    slots: dict[int, dict[str, str]] = defaultdict(dict)
    for name in columns:
        if heading := read_heading(name):
            slots[heading.slot].setdefault(heading.meaning, name)
    taken, spelt = set(), cache(gist)
    for slot in slots.values():
        partner, dose = slot.get("compound", ""), slot.get("dose", "")
        given = {(t.compound, t.extra.get(partner, ""), t.extra.get(dose, "")) for t in treatments}
        if not any(_is_unnamed(*well) for well in given):
            continue
        for name in slot.values():
            # In a fixed ratio the partner's dose follows the compound's, and splits nothing.
            groups = (
                (spelt(t.compound or "") for t in treatments)
                if name == partner
                else _dosings(treatments)
            )
            if _varies(
                zip(groups, (spelt(t.extra.get(name, "")) for t in treatments), strict=True)
            ):
                taken.add(name)
    return taken


def _is_unnamed(compound: str | None, partner: str, dose: str) -> bool:
    is_real = not (names_no_compound(partner) or is_zero(dose))
    return is_real and f" + {gist(partner)} " not in f" + {gist(compound or '')} "


def _treated(treatments: Iterable[Treatment]) -> int:
    return sum(1 for t in treatments if t.compound and t.role == Role.SAMPLE)


def _dosings(treatments: Iterable[Treatment]) -> Iterable[Hashable]:
    """Each well's compound and dose, however they are spelt. All solvent wells share one."""
    spelt, in_base_unit = cache(gist), cache(to_base_unit)
    for t in treatments:
        if t.role == Role.NEGATIVE:
            yield None
        else:
            yield spelt(t.compound or ""), t.dose and in_base_unit(t.dose, t.dose_unit)


def _varies(values: Iterable[tuple[Hashable, str]]) -> bool:
    """Whether any group has two values."""
    first: dict[Hashable, str] = {}
    return any(first.setdefault(group, value) != value for group, value in values)
