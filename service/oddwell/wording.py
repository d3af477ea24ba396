"""Counts and lists, as messages give them."""

from collections.abc import Iterable
from itertools import islice

EXAMPLES = 8


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(items: Iterable[str], count: int, separator: str = ", ") -> str:
    """The first few of `count` items."""
    more = f" and {count - EXAMPLES:,} more" if count > EXAMPLES else ""
    return separator.join(islice(items, EXAMPLES)) + more
