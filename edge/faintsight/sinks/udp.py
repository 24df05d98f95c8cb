"""Reports over UDP."""

from __future__ import annotations

from faintsight.entries import Run
from faintsight.frame import Frame
from faintsight.health import Health
from faintsight.link.sender import Sender
from faintsight.report import Report
from faintsight.settings import Settings


class UdpSink:
    def __init__(self, settings: Settings, health: Health, run: Run | None = None) -> None:
        self._sender = Sender(settings.link, health.figures, run or Run())

    def write(self, frame: Frame, report: Report) -> None:
        self._sender.send(frame, report)

    def close(self) -> None:
        self._sender.close()
