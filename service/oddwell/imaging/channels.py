"""Which of an image's channels may stand for an assay's. Stains are never guessed."""

import re
from collections.abc import Sequence
from dataclasses import replace

from oddwell.imaging.formats.stack import GREY, RGB, is_colour, numbered
from oddwell.imaging.source import Header


def match_channels(header: Header, wanted: Sequence[str]) -> Header:
    """The header under the assay's channel names, where that is safe; else as it was."""
    wanted, found = tuple(wanted), header.channels
    if found == GREY and header.colourless and set(wanted) <= set(RGB):
        return replace(header, channels=RGB)
    if stands_for_grey(header, wanted):
        return replace(header, channels=wanted, numbers=())
    if len(found) == len(wanted) == 1 and wanted[0] not in RGB:
        both = (*found, *wanted)
        if GREY[0] in both or (sum(map(_is_number, both)) == 1 and not any(header.numbers)):
            return replace(header, channels=wanted)
    names = {name.casefold(): name for name in wanted}
    numbers = header.numbers or (None,) * len(found)
    # An assay that was trained on files without their sidecar knows only the channels' numbers.
    by_number = all(map(_is_number, wanted))
    keys = (
        numbered(number) if by_number and number is not None else name.casefold()
        for name, number in zip(found, numbers, strict=True)
    )
    matched = tuple(
        name if name in wanted else names.get(key, name)
        for name, key in zip(found, keys, strict=True)
    )
    return replace(header, channels=matched) if len(set(matched)) == len(found) else header


def stands_for_grey(header: Header, wanted: Sequence[str]) -> bool:
    """Whether a colour file can serve this assay only if its pixels prove to be grey."""
    one_stain = len(wanted) == 1 and wanted[0].casefold() not in RGB
    return is_colour(header.channels) and one_stain and header.colourless is None


def _is_number(name: str) -> bool:
    return re.fullmatch(r"ch\d+", name) is not None
