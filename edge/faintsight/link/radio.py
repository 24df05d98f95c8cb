"""Sends reports through the autopilot's connection, and so over its telemetry radio."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from faintsight.core.errors import log
from faintsight.core.frame import Frame
from faintsight.core.report import Report
from faintsight.core.runs import Run
from faintsight.geo.mavlink import Autopilot
from faintsight.link.downlink import Downlink
from faintsight.link.sending import Sending
from faintsight.settings.link import LinkSettings

_HEEDED = ("HEARTBEAT", "RADIO_STATUS")
_MOST_HEARD = 100


class RadioSender(Sending):
    """`metrics` gives the heartbeat's content. It is called from the sender's own thread."""

    def __init__(
        self, autopilot: Autopilot, settings: LinkSettings, metrics: Callable[[], dict[str, Any]], run: Run
    ) -> None:
        self.unsent, self._autopilot = 0, autopilot
        self._downlink = Downlink(autopilot.dialect, settings, lambda: {**metrics(), "unsent": self.unsent}, run)
        super().__init__(self._downlink.outbox, "radio")
        self._heard: deque[tuple[Any, float]] = deque(maxlen=_MOST_HEARD)
        autopilot.hearers.append(self._hear)
        self._thread.start()

    def write(self, frame: Frame, report: Report) -> None:
        self._downlink.put(frame, report, time.monotonic())

    def close(self) -> None:
        super().close()
        if self.unsent:
            log.warning("%d messages for the radio could not be sent: %s", self.unsent, self._autopilot.trouble())

    def _hear(self, message: Any, arrived: float) -> None:
        if message.get_type() in _HEEDED:
            self._heard.append((message, arrived))

    def _turn(self) -> None:
        while self._heard:
            message, arrived = self._heard.popleft()
            self._downlink.hear(message, self._autopilot.system, arrived)
        self._transmit(self._downlink.due(time.monotonic()))

    def _send_last(self) -> None:
        self._transmit(self._downlink.at_end(time.monotonic()))

    def _transmit(self, messages: Iterable[Any]) -> None:
        for message in messages:
            self.unsent += not self._autopilot.send(message)
