"""What a dispenser's transfers add up to in each well."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from oddwell.errors import InputError
from oddwell.plates.maps.columns import Columns
from oddwell.plates.maps.combinations import Ingredient
from oddwell.plates.maps.doses import NO_DOSE
from oddwell.plates.maps.entries import Entry
from oddwell.plates.maps.omissions import Remarks
from oddwell.plates.maps.sheets import Faults
from oddwell.plates.maps.transfers import Transfer
from oddwell.plates.maps.treatments import names_no_compound
from oddwell.plates.wells import parse_wells
from oddwell.wording import compound_gist, counted, some

MARKS = ("", "_2", "_3", "_4")  # of a well's compounds
MIN_SOURCES_IN_SERIES = 3
TOP_UP = re.compile(r"(?:^|[\s_-])(?:normali[sz]ation|back[ -]?fill)$", re.IGNORECASE)


def add_up(
    name: str, transfers: list[Transfer], faults: Faults, found: Remarks
) -> tuple[Columns, list[Entry]]:
    """Turn a report into the long table that says the same."""
    wells = parse_wells(one.entry.well for one in transfers)
    by_well: dict[object, list[Transfer]] = defaultdict(list)
    # One order for the whole report, so that a + b is never b + a.
    order: dict[str, int] = {}
    for one in transfers:
        by_well[one.entry.plate, wells.get(one.entry.well, one.entry.well)].append(one)
        order.setdefault(compound_gist(one.fluid.compound), len(order))
    rows, repeated = [], []
    for members in by_well.values():
        compounds: dict[int, list[Transfer]] = defaultdict(list)
        for one in members:
            if one.share and not _is_solvent(one):
                compounds[order[compound_gist(one.fluid.compound)]].append(one)
        repeated += [parts[0] for parts in compounds.values() if len(parts) > 1]
        try:
            rows.append(
                (members[0].entry, _row(members, [compounds[i] for i in sorted(compounds)]))
            )
        except InputError as error:
            faults.add(members[-1].entry.where, error)
    marks = [mark for mark in MARKS if not mark or any(f"compound{mark}" in row for _, row in rows)]
    headers = [f"{part}{mark}" for mark in marks for part in ("compound", "dose", "unit")]
    headers = list(dict.fromkeys([*headers, *(header for _, row in rows for header in row)]))
    entries = [replace(entry, cells=[row.get(h, "") for h in headers]) for entry, row in rows]
    _remark_on_faults(name, transfers, repeated, found)
    found.doubts += _doubts_of_sources(name, list(by_well.values()))
    return Columns(headers), entries


def _remark_on_faults(
    name: str, transfers: list[Transfer], repeated: list[Transfer], found: Remarks
) -> None:
    failed = [one for one in transfers if not one.share]
    short = [one for one in transfers if 0 < one.share < 1]
    for remarks, concerned, sentence in (
        (found.notes, failed, "a transfer failed, and is left out"),
        (found.notes, short, "a transfer fell short, and counts for the volume that arrived"),
        (found.notes, repeated, "several transfers of one compound make one dose"),
        (
            found.doubts,
            [one for one in transfers if one.complaint],
            "the Transfer Status reports a fault, though the whole volume is listed as moved. "
            "Set the Actual Volume to 0 where nothing arrived",
        ),
    ):
        if places := dict.fromkeys(f"{t.entry.plate} {t.entry.well}".strip() for t in concerned):
            listed = f"{counted(len(places), 'well')} of {name} ({some(places, len(places))})"
            remarks.append(f"In {listed}, {sentence}.")


def _doubts_of_sources(name: str, wells: list[list[Transfer]]) -> Iterator[str]:
    """A report of a copied plate may lack the names or doses that the source plate had."""
    nameless = [ones[0] for ones in wells if not any(one.fluid.compound for one in ones)]
    if len(wells) > len(nameless) and len({one.source for one in nameless}) > len(wells) / 2:
        yield (
            f"In {name}, most wells come from source wells of their own but have no name, and "
            "would pass for solvent. Fill in the Sample Name of every transfer."
        )
    sources: dict[str, set[str]] = defaultdict(set)
    for one in chain.from_iterable(wells):
        if one.fluid.dose and not _is_solvent(one):
            return
        if not _is_solvent(one):
            sources[one.fluid.compound].add(one.source)
    if sum(len(found) >= MIN_SOURCES_IN_SERIES for found in sources.values()) > len(sources) / 2:
        yield (
            f"{name} gives no doses, but most compounds come from several source wells, as in a "
            "dilution series. Fill in the Destination Concentration of every transfer."
        )


def _row(members: list[Transfer], compounds: list[list[Transfer]]) -> dict[str, str]:
    if len(compounds) > len(MARKS):
        raise InputError(f"its well is given more than {len(MARKS)} compounds")
    row: dict[str, str] = {}
    # A back-fill's row, which may say `solvent`, does not describe a treated well.
    for one in [one for parts in compounds for one in parts] or members:
        row = one.about | row
    for mark, parts in zip(MARKS, compounds, strict=False):
        compound, dose, unit = _total(parts)
        row[f"compound{mark}"] = compound
        if dose is not None:
            row |= {f"dose{mark}": f"{dose:.12g}", f"unit{mark}": unit or ""}
        if not dose and not mark:  # all that is left to tell a dose series by
            volume = sum(one.asked or 0 for one in parts)
            row["Transfer Volume"] = f"{volume:g}" if volume else ""
            row["Source Concentration"] = parts[0].stock
    if compounds:
        return row
    solvents = [one for one in members if one.share]
    # With its back-fill alone, a well whose compound failed is still not a planned control.
    if not solvents or not all(map(_is_solvent, members)):
        conditions = {key: value for key, value in row.items() if not Columns([key]).index}
        return conditions | {"well_role": "empty", "note": "its transfer failed"}
    solvent = TOP_UP.sub("", solvents[0].fluid.compound).strip()
    row.setdefault("well_role", "control")  # something was dispensed, so it is no unused well
    return row | {"compound": solvent if names_no_compound(solvent) else ""}


def _total(parts: list[Transfer]) -> Ingredient:
    fluid = parts[0].fluid
    doses = [(one.fluid.dose, one.share) for one in parts if one.fluid.dose is not None]
    if not doses:
        return fluid
    if len(doses) < len(parts) or len({one.fluid.unit for one in parts}) > 1:
        raise InputError(f"the transfers of {fluid.compound} into its well have unlike units")
    volumes = [one.asked or 0 for one in parts]
    # The same dose beside different volumes of one stock is the well's, and not each transfer's.
    if len({(one.fluid, one.stock) for one in parts}) == 1 < len(set(volumes)):
        arrived = sum(volume * one.share for volume, one in zip(volumes, parts, strict=True))
        return fluid._replace(dose=doses[0][0] * arrived / sum(volumes))
    return fluid._replace(dose=sum(dose * share for dose, share in doses))


def _is_solvent(transfer: Transfer) -> bool:
    name, dose, unit = transfer.fluid
    if name.casefold() in NO_DOSE:
        return not dose or "%" in (unit or "")
    return names_no_compound(name) or bool(TOP_UP.search(name))
