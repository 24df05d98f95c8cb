"""Turns Ctrl-C and SIGTERM into a request that loops honour between frames."""

from __future__ import annotations

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_POLL_SECONDS = 0.05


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
def stop_on_signals() -> Iterator[Stop]:
    """The first signal asks; a second Ctrl-C interrupts at once."""
    stop = Stop()

    def request(number: int, _: object) -> None:
        if stop.requested and number == signal.SIGINT:
            raise KeyboardInterrupt
        stop.requested = True
        stop.exit_status = 130 if number == signal.SIGINT else 0

    previous = [signal.signal(number, request) for number in _SIGNALS]
    try:
        yield stop
    finally:
        for number, handler in zip(_SIGNALS, previous, strict=True):
            signal.signal(number, handler)
