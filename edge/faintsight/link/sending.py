"""The thread that empties an outbox, whatever carries its bodies."""

from __future__ import annotations

import threading
import time
from abc import ABC, abstractmethod

from faintsight.core.errors import log
from faintsight.core.frame import Frame
from faintsight.core.report import Report
from faintsight.link.outbox import Outbox

_TURN_SECONDS = 0.02
_LINGER_SECONDS = 3.0
"""How long the end of a run may wait for its last tracks to go out. The service has 5 s in which to stop."""


class Sending(ABC):
    """A link as a sink. Nothing here blocks the loop or fails because of the link."""

    def __init__(self, outbox: Outbox, name: str) -> None:
        self._outbox, self._ending = outbox, threading.Event()
        self._thread = threading.Thread(target=self._keep_sending, name=name, daemon=True)

    @abstractmethod
    def write(self, frame: Frame, report: Report) -> None: ...

    def end(self) -> None:
        """Begins the last sendings, which `close` waits for. So several links can linger at once."""
        self._ending.set()

    def close(self) -> None:
        self.end()
        self._thread.join()
        if self._outbox.untold:
            log.warning(
                "the run ended before the %s's budget had room for %d tracks", self._thread.name, self._outbox.untold
            )

    @abstractmethod
    def _turn(self) -> None:
        """Sends what is due."""

    @abstractmethod
    def _send_last(self) -> None: ...

    def _keep_sending(self) -> None:
        while not self._ending.wait(_TURN_SECONDS):
            self._turn()
        deadline = time.monotonic() + _LINGER_SECONDS
        self._outbox.end(time.monotonic())
        self._turn()
        while self._outbox.has_news and time.monotonic() < deadline:
            time.sleep(_TURN_SECONDS)
            self._turn()
        self._send_last()
