"""Turns Ctrl-C and SIGTERM into a request that loops honour between frames."""

from __future__ import annotations

import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_POLL_SECONDS = 0.05
_READER_SECONDS = 0.5
_STANDARD_OUTPUT = 1


class Stop:
    """A plain flag: unlike threading.Event, it is safe to set from a signal handler."""

    def __init__(self) -> None:
        self.requested = False
        self.exit_status = 0

    def sleep_until(self, deadline: float) -> None:
        """Sleeps until a time on the monotonic clock, or until a stop is requested."""
        while not self.requested and (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, _POLL_SECONDS))


@contextmanager
def killable() -> Iterator[None]:
    """Lets a signal end the process outright, during a native call that is too long to wait for."""
    with _handled_by(signal.SIG_DFL) if threading.current_thread() is threading.main_thread() else nullcontext():
        yield


@contextmanager
def stop_on_signals() -> Iterator[Stop]:
    """The first signal asks; a second Ctrl-C interrupts at once."""
    stop = Stop()

    def request(number: int, _: object) -> None:
        if stop.requested and number == signal.SIGINT:
            raise KeyboardInterrupt
        stop.requested = True
        stop.exit_status = 130 if number == signal.SIGINT else 0
        if sys.platform != "win32":
            signal.signal(signal.SIGALRM, _leave_a_stuck_reader)
            signal.setitimer(signal.ITIMER_REAL, _READER_SECONDS, _READER_SECONDS)

    with _handled_by(request):
        try:
            yield stop
        finally:
            if sys.platform != "win32" and stop.requested:
                signal.setitimer(signal.ITIMER_REAL, 0)


def _leave_a_stuck_reader(*_: object) -> None:
    """A write to a pipe that nobody empties would hold the stop up for ever."""
    if not select.select([], [_STANDARD_OUTPUT], [], _READER_SECONDS / 2)[1]:
        os.dup2(os.open(os.devnull, os.O_WRONLY), _STANDARD_OUTPUT)


@contextmanager
def _handled_by(new: Callable[[int, object], None] | signal.Handlers) -> Iterator[None]:
    previous = [signal.signal(number, new) for number in _SIGNALS]
    try:
        yield
    finally:
        for number, handler in zip(_SIGNALS, previous, strict=True):
            signal.signal(number, handler)
