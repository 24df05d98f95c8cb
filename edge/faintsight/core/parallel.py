"""Spreads work over threads and keeps its order."""

from __future__ import annotations

import itertools
import os
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_MOST_THREADS = 16
_BYTES_A_THREAD = 1_500_000_000
"""Room for a few photos of 48 megapixels, and for their search."""


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def usable_threads() -> int:
    """One for each core, as far as the memory goes."""
    memory = 4 * _BYTES_A_THREAD
    with suppress(AttributeError, ValueError, OSError):
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return max(min(cores(), round(memory / _BYTES_A_THREAD), _MOST_THREADS), 1)


def in_order(
    function: Callable[[_Item], _Result],
    items: Iterable[_Item],
    threads: int,
    next_due: Callable[[_Item], float] | None = None,
) -> Generator[_Result, None, None]:
    """Like `map`, with `function` on other threads. `next_due` is as for `started_ahead`."""
    pool, in_hand = ThreadPoolExecutor(threads, "worker"), max(threads - 1, 1) if next_due else threads + 2
    try:
        for _, future in started_ahead(lambda item: pool.submit(function, item), items, in_hand, next_due):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def started_ahead(
    start: Callable[[_Item], Future[_Result]],
    items: Iterable[_Item],
    in_hand: int,
    next_due: Callable[[_Item], float] | None = None,
) -> Iterator[tuple[_Item, Future[_Result]]]:
    """Each item with its work, once `in_hand` later ones have been started. If `items` fails, the earlier come first.

    For items that arrive live, `next_due` gives the monotonic time at which the one after an item is expected.
    Until then results are waited for, so that none is held back by the wait for an item.
    """
    waiting, remaining, failure = deque[tuple[_Item, Future[_Result]]](), iter(items), None
    while True:
        try:
            item = next(remaining)
        except StopIteration:
            break
        except Exception as error:
            failure = error
            break
        waiting.append((item, start(item)))
        due = next_due(item) if next_due else None
        while len(waiting) > in_hand or (waiting and due and wait([waiting[0][1]], due - time.monotonic()).done):
            yield waiting.popleft()
    yield from waiting
    if failure:
        raise failure


def ahead(items: Iterator[_Item]) -> Generator[_Item, None, None]:
    """The same items, made on another thread a few before they are wanted."""
    with closing(in_order(lambda _: list(itertools.islice(items, 1)), itertools.repeat(None), 1)) as results:
        for result in itertools.takewhile(bool, results):
            yield result[0]
