"""Keeping Python's garbage collector from slowing the start and the end of a process."""

import atexit
import gc

OBJECTS_BETWEEN_COLLECTIONS = 50_000


def collect_seldom() -> None:
    """For a process of Oddwell's own. Its libraries make many objects that are never garbage.

    What only a collection would close is left open at exit, so close files and connections.
    """
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
