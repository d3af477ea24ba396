"""Which folders lie inside a plate: those named for a well, or only for its time, plane or site."""

import os
import re
from collections.abc import Callable, Collection
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path

from oddwell.plates.layouts.conventions import IMAGEXPRESS, STAINS, Name, Pattern, parse_name
from oddwell.plates.layouts.files import IMAGE_SUFFIXES, stem_of
from oddwell.plates.layouts.schemes.addresses import (
    LIKE_A_WELL,
    Likeness,
    choose_addresses,
    spelling,
)
from oddwell.plates.layouts.schemes.words import STAIN, number_of, role_of, without_ids, words_of
from oddwell.plates.overlapping import overlapped
from oddwell.plates.wells import parse_wells

# Folders that instruments make inside a plate's own.
INNER = re.compile(
    rf"images|data|r\d+c\d+|(?:TimePoint|ZStep)_\d{{1,9}}|{STAINS}|\w+(?:--[A-Z]\d\d)+", re.I
)
BY_PRODUCTS = re.compile(
    r"thumb(?:nail)?s|previews|masks?|overlays|outlines|segmentations?"
    r"|FFC_Profile|Assaylayout|flatfieldcorrection",
    re.IGNORECASE,
)
ROW = re.compile(r"(?i:row[-_ ]?(?:\d\d?|[a-z]))|[A-P]")
NOT_KEYS = (
    "day",
    "series",
    "img",
    "image",
    "pic",
    "photo",
    "p",
    "m",
    "x",
    "y",
)  # a plate may be so named
SIBLINGS, FILES_EACH, LEVELS = 24, 12, 4  # how much is looked at to judge a folder

Look = Callable[[str], list[str]]  # some paths of images, from within the folder of this name


@lru_cache(maxsize=4096)
def keys_of(folder: str) -> dict[str, str]:
    """The keys in a name that is nothing else, as `t0` and `Site 2`, but not `T1` or `day 2`."""
    keys = {}
    for word in words_of(folder):
        role = role_of(word.kind)
        is_marked = word.kind.islower() and " " not in word.kind and word.kind not in NOT_KEYS
        if role in (None, "plate", "image") or not (is_marked or word.kind == STAIN):
            return {}
        keys[str(role)] = word.text
    return keys


def add_folder_keys(name: Name, folders: str) -> Name:
    """Fill in what only the folders around an instrument's file give."""
    for folder in reversed(folders.split("/")):
        for role, word in keys_of(folder).items():
            if getattr(name, role) is None:
                setattr(name, role, _value(role, word))
    return name


def plate_folder(
    folder: Path, within: Callable[[], list[str]] = list, pattern: Pattern | None = None
) -> Path:
    """The plate's own folder, at or above this one. `within` gives paths of its images."""
    paths, below = cache(within), ""

    def look(_name: str) -> list[str]:
        return [below + path for path in paths()]

    while folder.name:
        is_well = not pattern and well_folders([folder.name], look)
        if not (is_well or inner_folders(folder.parent, [folder.name], look, pattern)):
            break
        folder, below = folder.parent, f"{folder.name}/{below}"
    return folder


def inner_folders(
    parent: Path, names: Collection[str], look: Look, pattern: Pattern | None = None
) -> set[str]:
    """Those of these sibling folders that give only keys, or that a pattern reads so."""
    inner = {name for name in names if INNER.fullmatch(name)}
    rest = [name for name in names if name not in inner]
    if pattern:
        return inner | {name for name in rest if _is_read_by(pattern, parent / name, look)}
    return inner | {name for name in rest if keys_of(name) and _adds_keys(name, look(name))}


def well_folders(names: Collection[str], look: Look) -> set[str]:
    """Folders of one well or row each. A name alone cannot say: P1 and A2 may be plates."""
    names = [name for name in names if ROW.fullmatch(name) or LIKE_A_WELL.search(name)]
    chosen = names[:: len(names) // SIBLINGS + 1]
    seen = zip(chosen, overlapped(look, chosen), strict=True)
    pairs = [(name, without_ids(stem_of(path))) for name, paths in seen for path in paths]
    if not pairs:
        return set()
    wells = _own_wells(pairs) or _wells_with_folders(pairs)
    held = [(name, well) for (name, _), well in zip(pairs, wells, strict=False) if well]
    verdicts: dict[str, bool] = {}
    for name, well in held:
        verdicts[name] = verdicts.get(name, True) and _is_named_for(name, well)
    are_rows = all(ROW.fullmatch(name) for name in verdicts)
    if not verdicts or (are_rows and (len(verdicts) < 2 or not all(verdicts.values()))):
        return set()
    usual = 2 * sum(verdicts.values()) > len(verdicts)
    return {name for name in names if verdicts.get(name, usual)}


def some_images(real: str, levels: int = LEVELS) -> list[str]:
    """A few paths from within a folder. No link is followed, since it may lead outside."""
    try:
        with os.scandir(real) as scan:
            entries = [(e.name, e.is_dir(follow_symlinks=False)) for e in scan if e.name[0] != "."]
    except OSError:
        return []
    images = sorted(name for name, _ in entries if name.lower().endswith(IMAGE_SUFFIXES))
    if images or not levels:
        return images[:: len(images) // FILES_EACH + 1]
    inner = sorted(name for name, is_dir in entries if is_dir and not BY_PRODUCTS.fullmatch(name))
    each = ([f"{n}/{path}" for path in some_images(f"{real}/{n}", levels - 1)] for n in inner[:8])
    return [path for paths in islice(filter(None, each), 2) for path in paths]


def _value(role: str, word: str) -> int | str | None:
    number = number_of(word)
    if role == "channel":
        return word if words_of(word)[0].kind == STAIN else str(number)
    return None if word.lower().startswith("zstep") and not number else number  # a projection


def _adds_keys(folder: str, paths: list[str]) -> bool:
    """`Site 2` is a plate if its files number their sites otherwise."""
    for name in filter(None, (parse_name(stem_of(path.rpartition("/")[2])) for path in paths)):
        for role, word in keys_of(folder).items():
            if str(getattr(name, role)).lstrip("0") not in (
                "None",
                str(_value(role, word)).lstrip("0"),
            ):
                return False
    return bool(paths)


def _is_read_by(pattern: Pattern, folder: Path, look: Look) -> bool:
    paths = look(folder.name) if pattern.levels > 1 else []
    return any(path.count("/") < pattern.folders_in_plate(f"{folder}/{path}") for path in paths)


def _own_wells(pairs: list[tuple[str, str]]) -> list[str | None]:
    """The wells that the paths give without their folders, if they clearly do."""
    paths = [path for _, path in pairs]
    names = [parse_name(path.rpartition("/")[2]) for path in paths]
    if any(name and name.layout != IMAGEXPRESS for name in names):
        return [name.well if name else None for name in names]
    found = choose_addresses(paths)
    if not found or found.chosen.likeness < Likeness.ROW:
        return []
    wells = [well and spelling(well[0]) for well in map(found.find, paths)]
    held = {(folder, well) for (folder, _), well in zip(pairs, wells, strict=True) if well}
    return wells if len(held) > len(dict(held)) else []


def _wells_with_folders(pairs: list[tuple[str, str]]) -> list[str | None]:
    paths = [f"{name}/{path}" for name, path in pairs]
    found = choose_addresses(paths)
    if not found:
        return []
    chosen, name = found.chosen, found.chosen.first.string.partition("/")[0]
    if chosen.likeness < Likeness.GRID and chosen.first.start() < len(name):
        rest = name[chosen.first.end() :]
        is_bare = chosen.first.start() == 0 and (not rest or keys_of(rest))
        # B16 may be a cell line, and D10 and D14 days, unless the files within are only keys.
        columns = [well.column for well in chosen.wells]
        is_run = 1 < len(columns) == max(columns) - min(columns) + 1
        is_keyed = all(keys_of(path.replace("/", " ")) for _, path in pairs)
        is_clear = chosen.likeness == Likeness.ROW or all(chosen.form)
        if not (is_bare and is_clear and (is_run or is_keyed) and chosen.likeness > Likeness.FAINT):
            return []
    return [well and spelling(well[0]) for well in map(found.find, paths)]


def _is_named_for(folder: str, spelt: str) -> bool:
    wells = list(parse_wells([spelt]).values())
    if ROW.fullmatch(folder):
        row = re.sub(r"(?i)^row[-_ ]?", "", folder)
        first = parse_wells([f"r{row}c1" if row.isdecimal() else f"{row}1"]).values()
        return [well.row for well in first] == [well.row for well in wells]
    return any(
        well in wells for well in parse_wells(map(spelling, LIKE_A_WELL.finditer(folder))).values()
    )
