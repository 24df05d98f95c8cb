"""The work that the viewer does between requests, on threads of its own."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from faintsight.core.errors import log
from faintsight.core.repeater import Repeater
from faintsight.viewer.display import Display
from faintsight.viewer.labeller import Labeller

_LEAST_REST_SECONDS = 0.15
_REST = 3.0
"""After each turn, a worker rests this many times as long, which leaves the processor to the operator."""


@contextmanager
def workers(display: Display, labeller: Labeller | None = None) -> Iterator[None]:
    """Keeps the finds up to date, and makes labels of verdicts. At the end it waits for the last labels."""

    def complain(error: Exception) -> None:
        display.subject.trouble = str(error)

    display.refresh()
    turns = [display.refresh, *([labeller.work] if labeller else [])]
    with ExitStack() as stack:
        for worker in (Repeater(turn, complain, _LEAST_REST_SECONDS, _REST) for turn in turns):
            worker.start()
            stack.callback(worker.stop)
        yield
    if labeller and (waiting := labeller.waiting()):
        log.info("making labels from %d marks", len(waiting))
        while labeller.work():
            pass
