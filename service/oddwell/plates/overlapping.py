"""Making calls on many files at once, where a share takes milliseconds to answer each."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from time import perf_counter, thread_time
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

THREADS = 16
SLOW = 0.0001  # seconds that a call waits
PATIENCE = 2  # slow calls in a row; one alone may just have lost the processor
LONGEST_TURN = 32  # calls, all of which an interruption waits for


def overlapped(call: Callable[[T], R], items: Sequence[T], threads: int = THREADS) -> list[R]:
    """The results in order. Threads would slow a local disk, so they start once calls wait."""
    results: list[R] = []
    slow, idle = 0, _idle()
    for item in items:
        results.append(call(item))
        before, idle = idle, _idle()
        if (slow := slow + 1 if idle - before > SLOW else 0) == PATIENCE:
            break
    if rest := items[len(results) :]:
        size = min(len(rest) // threads + 1, LONGEST_TURN)
        turns = (rest[start : start + size] for start in range(0, len(rest), size))
        with ThreadPoolExecutor(threads) as pool:
            results += chain.from_iterable(pool.map(lambda turn: [*map(call, turn)], turns))
    return results


def _idle() -> float:
    return perf_counter() - thread_time()
