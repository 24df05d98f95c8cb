"""The work that the viewer does between requests, on threads of its own."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from faintsight.core.errors import InputError, log
from faintsight.viewer.display import Display
from faintsight.viewer.labeller import Labeller

_LEAST_REST_SECONDS = 0.15
_REST = 3.0
"""After each turn, a worker rests this many times as long, which leaves the processor to the operator."""


@contextmanager
def workers(display: Display, labeller: Labeller | None = None) -> Iterator[None]:
    """Keeps the finds up to date, and makes labels of verdicts. At the end it waits for the last labels."""
    done = threading.Event()

    def repeat(turn: Callable[[], object]) -> None:
        rest = 0.0
        while not done.wait(max(rest, _LEAST_REST_SECONDS)):
            begun = time.monotonic()
            try:
                turn()
            except InputError as error:
                display.subject.trouble = str(error)
            rest = _REST * (time.monotonic() - begun)

    display.refresh()
    turns = [display.refresh, *([labeller.work] if labeller else [])]
    threads = [threading.Thread(target=repeat, args=[turn], name=turn.__name__, daemon=True) for turn in turns]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()
    if labeller and (waiting := labeller.waiting()):
        log.info("making labels from %d marks", len(waiting))
        while labeller.work():
            pass
