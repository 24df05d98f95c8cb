"""Decides which MAVLink messages go to the ground when. It has no connection and no clock of its own."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

from faintsight.core.frame import Frame
from faintsight.core.report import Report
from faintsight.core.runs import Run, TrackPublisher
from faintsight.core.tracks import Track
from faintsight.geo.telemetry import NO_AUTOPILOT
from faintsight.link import carriers, compact
from faintsight.link.keys import Key
from faintsight.link.notices import Notices, Text
from faintsight.link.outbox import Outbox
from faintsight.settings.link import LinkSettings

_USUAL_RATE = carriers.radio(LinkSettings()).rate
_LOOK_SECONDS = 0.2
_OUTAGE_SECONDS = 4.5
"""Without a heartbeat from the ground."""
_LAST_HEARTBEATS = 2
_FULL, FILLING, _ROOMY = 30, 70, 90
"""Percent free of the radio's buffer. The autopilots slow their own streams below 50 or less: we give way before."""
_LEAST_SHARE, _RECOVERY_A_SECOND = 0.125, 0.05
_RADIO_SECONDS = 5.0
"""How long a RADIO_STATUS holds."""
_CAPTURED = 1


def is_from_ground(message: Any, system: int | None) -> bool:
    """Whether it is the heartbeat of a station, or of `listen`, as the autopilot of `system` forwards it."""
    return bool(
        message.get_type() == "HEARTBEAT" and message.autopilot == NO_AUTOPILOT and message.get_srcSystem() != system
    )


class Throttle:
    """Our share of the budget, by how full the radio says that it is."""

    def __init__(self) -> None:
        self._share, self._rising_from, self._halved = 1.0, -math.inf, -math.inf

    def note(self, free: int, now: float) -> None:
        self._share = self.share(now)
        # Radios report at their own rates.
        if free < FILLING and now >= self._halved + 0.5:
            self._share, self._halved = self._share / 2, now
        self._share = _LEAST_SHARE if free < _FULL else max(self._share, _LEAST_SHARE)
        self._rising_from = now if free >= _ROOMY else now + _RADIO_SECONDS

    def share(self, now: float) -> float:
        return min(self._share + _RECOVERY_A_SECOND * max(now - self._rising_from, 0), 1.0)


class Downlink:
    """`put` is for the loop's thread. All else is for the one thread that sends."""

    def __init__(self, dialect: Any, settings: LinkSettings, metrics: Callable[[], dict[str, Any]], run: Run) -> None:
        self._dialect, self._metrics, self._run, self._seq = dialect, metrics, run.id, 0
        self._key = Key(settings.key_file) if settings.key_file else None
        self._carrier, self._throttle = carriers.radio(settings), Throttle()
        self.outbox = Outbox(settings, metrics, run, self._carrier)
        self._publisher, self._notices = TrackPublisher(run.id), Notices(settings.markers)
        self._measure = dialect.MAVLink(None)
        self._next_look = self._ground_heard = -math.inf
        self._started: float | None = None

    def put(self, frame: Frame, report: Report, now: float) -> None:
        self._publisher.put(report)
        self.outbox.put(frame, report, now)

    def hear(self, message: Any, system: int | None, now: float) -> None:
        """Nothing that is heard is trusted with more than when, and how slowly, to send."""
        if message.get_type() == "RADIO_STATUS":
            self._throttle.note(message.txbuf, now)
        elif is_from_ground(message, system):
            if now > self._ground_heard + _OUTAGE_SECONDS:
                self.outbox.repeat(self._ground_heard)
                self._notices.repeat(self._ground_heard)
            self._ground_heard = now

    def due(self, now: float) -> Iterator[Any]:
        self._started = now if self._started is None else self._started
        if now >= self._next_look:
            self._next_look = now + _LOOK_SECONDS
            self._notices.note_status(self._metrics()["status"], now)
            self.outbox.rate = self._carrier.rate * self._throttle.share(now)
            self._notices.slowness = max(_USUAL_RATE / self.outbox.rate, 1.0)
        self._notices.add(self._publisher.take())
        if self.outbox.has_room(now) and (notice := self._notice(now)):
            self.outbox.spend(len(notice.pack(self._measure)), now)
            yield notice
        for bodies in self.outbox.due(now):
            yield from map(self._tunnel, bodies)

    def at_end(self, now: float) -> list[Any]:
        self._notices.add(self._publisher.end())
        bodies = self.outbox.at_end() * _LAST_HEARTBEATS
        return [*map(self._text, self._notices.at_end(now)), *map(self._tunnel, bodies)]

    def _notice(self, now: float) -> Any:
        if text := self._notices.text(now):
            return self._text(text)
        return self._marker(entry, now) if (entry := self._notices.marker(now)) else None

    def _text(self, text: Text) -> Any:
        return self._dialect.MAVLink_statustext_message(text.severity, text.text.encode())

    def _marker(self, entry: Track, now: float) -> Any:
        """QGroundControl draws the place of a photo, and no autopilot acts on it. Traffic would be avoided."""
        return self._dialect.MAVLink_camera_image_captured_message(
            time_boot_ms=round(1000 * (now - (self._started or 0))) % 2**32,
            time_utc=round(1e6 * (entry.utc or 0)),
            camera_id=0,
            lat=round(1e7 * (entry.lat or 0)),
            lon=round(1e7 * (entry.lon or 0)),
            alt=0,
            relative_alt=0,
            q=[1, 0, 0, 0],
            image_index=entry.track % 2**31,
            capture_result=_CAPTURED,
            file_url=b"",
        )

    def _tunnel(self, body: bytes) -> Any:
        payload = compact.seal(body, self._run, self._seq, self._key)
        self._seq += 1
        # To everyone, which is what an autopilot forwards to all its ports. MAVLink 2 drops the padding.
        padded = payload.ljust(compact.MAX_PAYLOAD, b"\0")
        return self._dialect.MAVLink_tunnel_message(0, 0, compact.PAYLOAD_TYPE, len(payload), padded)
