"""Reports over UDP."""

from __future__ import annotations

from faintsight.errors import log
from faintsight.frame import Frame
from faintsight.health import Health
from faintsight.link.sender import Sender
from faintsight.report import Report
from faintsight.settings import Settings


class UdpSink:
    def __init__(self, settings: Settings, health: Health) -> None:
        self._sender = Sender(settings.link.udp, health.figures)

    def write(self, frame: Frame, report: Report) -> None:
        self._sender.send(report)

    def close(self) -> None:
        self._sender.close()
        if self._sender.unsent:
            log.warning("%d datagrams could not be sent", self._sender.unsent)
