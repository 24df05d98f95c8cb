"""Work that is done again and again beside the loop, such as rewriting a file."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable

from faintsight.core.errors import InputError


class Repeater:
    """Between turns it waits for `pause` seconds, or for `rest` times as long as the last turn took.

    A turn that fails is tried again. `complain` gets the first failure of each series.
    """

    def __init__(
        self, turn: Callable[[], object], complain: Callable[[Exception], object], pause: float, rest: float = 0.0
    ) -> None:
        self.started = False
        self.failure: Exception | None = None
        self._turn, self._complain, self._pause, self._rest = turn, complain, pause, rest
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._repeat, name=turn.__name__, daemon=True)

    def start(self) -> None:
        """Unless it has started."""
        if not self.started:
            self.started = True
            self._thread.start()

    def stop(self) -> None:
        """Waits for a turn that is under way."""
        self._stopped.set()
        if self.started:
            self._thread.join()

    def _repeat(self) -> None:
        took = 0.0
        while not self._stopped.wait(max(self._pause, self._rest * took)):
            begun = time.monotonic()
            try:
                self._turn()
                self.failure = None
            except (InputError, OSError) as error:
                if not self.failure:
                    self._complain(error)
                self.failure = error
            took = time.monotonic() - begun
