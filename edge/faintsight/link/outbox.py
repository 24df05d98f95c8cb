"""Decides what goes out when, within the budget. It has no socket and no clock of its own."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from faintsight.core.frame import Frame
from faintsight.core.report import Report, Status
from faintsight.core.runs import Run, TrackPublisher
from faintsight.link import carriers, wire
from faintsight.link.extras import AimingPicture, Frames, Thumbnails
from faintsight.link.scheduler import SendScheduler
from faintsight.settings.link import LinkSettings

_QUIET_SECONDS = 0.9
"""Where heartbeats are rare, one also goes out when nothing else has for this long."""
_WATCH_SECONDS = 0.08
"""A change of status goes out within about this time, ahead of the next regular heartbeat."""
_CREDIT_SECONDS = 0.03
"""Unused budget is kept for this long, so that a sender that wakes late loses none."""
_MOST_IN_A_TURN = 16
_UPDATE_SECONDS = 0.2
_ROTATION_SHARE = 0.25
_MOST_ROTATION_BYTES_A_SECOND = 4000
_ROTATION_PATIENCE_SECONDS = 2.0
"""When newer tracks have kept the rotation waiting for this long, it goes first."""
_MOST_HEARTBEAT_SHARE = 0.5


class Outbox:
    """`put` is for the loop's thread, and takes no lock. All else is for the one thread that sends."""

    def __init__(
        self,
        settings: LinkSettings,
        metrics: Callable[[], dict[str, Any]],
        run: Run,
        carrier: carriers.Carrier | None = None,
    ) -> None:
        self._metrics, self._carrier = metrics, (carrier := carrier or carriers.udp(settings))
        self.rate = carrier.rate
        """Bytes a second. It may be changed at any time."""
        self._publisher = TrackPublisher(run.id)
        self._scheduler = SendScheduler(run, carrier.pace, carrier.tracks)
        self._thumbnails = Thumbnails(carrier.thumbnail) if settings.thumbnails else None
        room = carrier.report_room
        self._picture = AimingPicture(settings.picture_width) if room and settings.picture else None
        self._frames = Frames(self.rate, room) if room and math.isfinite(self.rate) else None
        self._extras = deque(lane for lane in (self._thumbnails, self._frames, self._picture) if lane)
        self._free = self._last_sent = self._next_beat = self._next_look = -math.inf
        self._next_rotation: float | None = None
        self._status, self._spare_turn = "", 0
        self._ending = False
        self._size: tuple[int, ...] | None = None

    def put(self, frame: Frame, report: Report, now: float) -> list[bytes]:
        """Returns the bodies that are to go at once. Frames without detections have none: the heartbeat speaks."""
        self._size = frame.pixels.shape[1::-1]
        self._publisher.put(report)
        if self._thumbnails:
            self._thumbnails.put(frame, report.tracks)
        if self._picture:
            self._picture.put(frame, now)
        if not (len(report.detections) and self._carrier.report_room):
            return []
        if not self._frames:
            return wire.split(report.to_dict())
        self._frames.put(report, now)
        return []

    def due(self, now: float) -> Iterator[list[bytes]]:
        """The bodies to send now. Those of one list belong together."""
        self._scheduler.add(self._publisher.take(), now)
        for _ in range(_MOST_IN_A_TURN):
            if not self.has_room(now) or not (bodies := self._next(now)):
                return
            self.spend(sum(map(self._cost, bodies)), now)
            self._last_sent = now
            yield bodies

    def has_room(self, now: float) -> bool:
        return now >= self._free

    def spend(self, count: int, now: float) -> None:
        """Takes so many bytes from the budget."""
        self._free = max(self._free, now - _CREDIT_SECONDS) + count / self.rate

    def repeat(self, since: float) -> None:
        """The receiver has not heard what was sent after this time."""
        self._scheduler.repeat(since)
        if self._thumbnails:
            self._thumbnails.repeat(since)

    def end(self, now: float) -> None:
        """From here on, only what has not been told is due."""
        self._scheduler.add(self._publisher.end(), now)
        self._ending = self._scheduler.hurry = True

    @property
    def has_news(self) -> bool:
        return self._scheduler.has_news or any(lane and lane.waiting for lane in (self._thumbnails, self._frames))

    @property
    def untold(self) -> int:
        return self._scheduler.untold

    def at_end(self) -> list[bytes]:
        """The last heartbeat, which lets a receiver count what it lost at the very end."""
        return [self._carrier.heartbeat({**self._all_metrics(), "status": Status.ENDED})]

    def _next(self, now: float) -> list[bytes]:
        body = (
            self._heartbeat(now)
            or self._rotation(now, _ROTATION_PATIENCE_SECONDS)
            or self._scheduler.news(now)
            or self._scheduler.updates(now)
            or self._rotation(now, 0)
        )
        if body:
            return [body]
        if self._spare_for_tracks() and (body := self._scheduler.rotation(now)):
            return [body]
        for _ in range(len(self._extras)):
            lane = self._extras[0]
            self._extras.rotate(-1)
            if lane is self._frames and self._thumbnails and self._thumbnails.waiting:
                continue
            if bodies := lane.take(now):
                return bodies
        return []

    def _spare_for_tracks(self) -> bool:
        """Where the rotation's own share is slow to heal an outage, it also gets turns of what is left."""
        if self._ending or (self._thumbnails and self._thumbnails.waiting) or not self._carrier.spare_turns:
            return False
        self._spare_turn = (self._spare_turn + 1) % (self._carrier.spare_turns + 1)
        return bool(self._spare_turn)

    def _heartbeat(self, now: float) -> bytes | None:
        if now < self._next_look:
            return None
        metrics = self._all_metrics()
        self._next_look = now + _WATCH_SECONDS
        seconds = self._carrier.heartbeat_seconds
        quiet_from = max(self._last_sent + _QUIET_SECONDS, self._free + _WATCH_SECONDS)
        quiet = seconds > 2 * _QUIET_SECONDS and now > quiet_from
        if now < self._next_beat and not quiet and metrics["status"] == self._status:
            return None
        body = self._carrier.heartbeat(metrics)
        # One that was kept waiting does not put the next off.
        was_due = self._next_beat if 0 <= now - self._next_beat < seconds else now
        self._next_beat = was_due + seconds
        self._status = metrics["status"]
        # A status that flickers must leave room for tracks.
        self._next_look = max(self._next_look, now + self._cost(body) / self.rate / _MOST_HEARTBEAT_SHARE)
        return body

    def _rotation(self, now: float, late: float) -> bytes | None:
        if self._next_rotation is None:
            self._next_rotation = now
        if self._ending or now < self._next_rotation + late:
            return None
        body = self._scheduler.rotation(now)
        rate = min(_ROTATION_SHARE * self.rate, _MOST_ROTATION_BYTES_A_SECOND)
        self._next_rotation = now + (self._cost(body) / rate if body else _UPDATE_SECONDS)
        return body

    def _all_metrics(self) -> dict[str, Any]:
        metrics = {**self._metrics(), "tracks": self._scheduler.count}
        if self._size:
            metrics["size"] = self._size
        if self._frames:
            metrics["withheld"] = self._frames.withheld
        return metrics

    def _cost(self, body: bytes) -> int:
        return len(body) + self._carrier.overhead
