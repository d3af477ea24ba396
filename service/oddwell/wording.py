"""Counts and lists as messages give them, and names as people spell them."""

import unicodedata
from collections.abc import Iterable
from itertools import islice

EXAMPLES = 8


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(items: Iterable[str], count: int, separator: str = ", ") -> str:
    """The first few of `count` items."""
    more = f" and {count - EXAMPLES:,} more" if count > EXAMPLES else ""
    return separator.join(islice(items, EXAMPLES)) + more


def gist(name: str) -> str:
    """The same for spellings that differ only in case, spacing, encoding or a final full stop."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().strip().rstrip(".").split())
