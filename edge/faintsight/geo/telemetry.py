"""Makes MAVLink messages into a timeline on this machine's monotonic clock."""

from __future__ import annotations

import math
from collections import deque
from typing import Any

from faintsight.core.clock_offset import ClockOffset
from faintsight.core.pose import Pose
from faintsight.geo.attitude import Quaternion, between, composed, quaternion_of
from faintsight.geo.gimbals import AUTOPILOT, Gimbals
from faintsight.geo.timeline import Timeline
from faintsight.settings.geo import GeoSettings

_KEPT_SECONDS = 60.0
_DRIFT = 2e-4
"""Two crystals differ by less than this."""
_REBOOT_SECONDS = 1.0
_EARLIEST_UTC = 1.3e9
_TERRAIN_DEGREES = 0.003
"""A terrain report from further away answers someone else's question."""
_RECEIVER_SECONDS = 5.0
"""A GPS receiver that has been silent for this long no longer counts."""
NO_FIX = "no GPS fix"
# From MAVLink's common dialect.
NO_AUTOPILOT, FIX_3D, FACING_DOWN, _NO_SIGNAL = 8, 3, 25, 1


class _Clock:
    """A sender's time since boot."""

    def __init__(self) -> None:
        self._offset, self._newest = ClockOffset(_DRIFT), 0.0
        self.restarts = 0

    def local(self, boot_ms: int, arrived: float) -> float:
        stamp = boot_ms / 1000
        if not stamp:
            return arrived
        if stamp < self._newest - _REBOOT_SECONDS:
            self._offset.reset()
            self._newest, self.restarts = stamp, self.restarts + 1
        elapsed = max(stamp - self._newest, 0)
        self._newest = max(self._newest, stamp)
        return self._offset.local(stamp, arrived, elapsed)


class Telemetry:
    def __init__(self, settings: GeoSettings, keep: float = _KEPT_SECONDS) -> None:
        """Samples are forgotten after `keep` seconds."""
        self._settings, self.timeline, self._keep = settings, Timeline(settings), keep
        self.vehicle: tuple[int, int] | None = None
        """The autopilot's system and component."""
        self.utc_offset: float | None = None
        """What makes a monotonic time UTC."""
        self.attitudes = 0
        self._firmware: int | None = None
        self._clocks: dict[tuple[int, int], _Clock] = {}
        self._vehicles: set[int] = set()
        self._gimbals = Gimbals(settings)
        self._receivers: dict[str, tuple[float, float]] = {}
        """Of each GPS receiver that has a fix: when it was last heard, and its error in metres."""
        self._turns: deque[tuple[float, Quaternion]] = deque(maxlen=2)
        self._heading = 0.0
        self._fixed, self._upright, self._place = True, math.nan, (math.nan, math.nan)
        self._tidied = -math.inf

    @property
    def restarts(self) -> int:
        """How often the autopilot's clock has begun again."""
        clock = self._clocks.get(self.vehicle) if self.vehicle else None
        return clock.restarts if clock else 0

    def pose(self, t: float) -> Pose | None:
        return None if self.trouble() else self.timeline.pose(t)

    def trouble(self) -> str | None:
        """Why there can be no pose, if it is not for silence."""
        if len(self._vehicles) > 1:
            return f"set geo.system to {' or '.join(map(str, sorted(self._vehicles)[:4]))}"
        if self._settings.mounting() == "gimbal" and (trouble := self._gimbals.trouble()):
            return trouble
        return None if self._fixed else NO_FIX

    def take(self, message: Any, arrived: float) -> None:
        kind, sender = message.get_type(), (message.get_srcSystem(), message.get_srcComponent())
        if self._settings.system not in (None, sender[0]):
            return
        greets = kind == "HEARTBEAT" and sender[1] == AUTOPILOT and message.autopilot != NO_AUTOPILOT
        if greets or kind == "GLOBAL_POSITION_INT":
            self.vehicle = self.vehicle or sender
            self._vehicles.add(sender[0])
        if not self.vehicle or sender[0] != self.vehicle[0]:
            return
        if arrived - self._tidied > self._keep:
            self.timeline.forget(arrived - self._keep)
            self._tidied = arrived
        if kind == "GIMBAL_DEVICE_ATTITUDE_STATUS":
            self._gimbal(message, sender, arrived)
        elif kind == "DISTANCE_SENSOR":
            self._range(message, sender, arrived)
        elif sender == self.vehicle:
            self._from_autopilot(kind, message, sender, arrived)

    def _time(self, message: Any, sender: tuple[int, int], arrived: float) -> float:
        return self._clocks.setdefault(sender, _Clock()).local(message.time_boot_ms, arrived)

    def _from_autopilot(self, kind: str, message: Any, sender: tuple[int, int], arrived: float) -> None:
        add = self.timeline.add
        if kind == "ATTITUDE" and math.isfinite(message.roll + message.pitch + message.yaw):
            roll, pitch, yaw = map(math.degrees, (message.roll, message.pitch, message.yaw))
            t, turn, self._heading = self._time(message, sender, arrived), quaternion_of((roll, pitch, yaw)), yaw
            if add("attitude", t, *turn):
                self._turns.append((t, turn))
            self._upright, self.attitudes = math.cos(message.roll) * math.cos(message.pitch), self.attitudes + 1
        elif kind == "GLOBAL_POSITION_INT":
            t, lat, lon = self._time(message, sender, arrived), message.lat / 1e7, message.lon / 1e7
            # Without a fix, autopilots send zeros.
            if (lat or lon) and abs(lat) <= 90 and abs(lon) <= 180 and self._fixed:
                self._place = lat, lon
                add("place", t, lat, lon)
                add("altitude", t, message.alt / 1000)
                add("above_takeoff", t, message.relative_alt / 1000)
        elif kind in ("GPS_RAW_INT", "GPS2_RAW"):
            self._receiver(kind, message, arrived)
        elif kind == "HEARTBEAT":
            self._firmware = message.autopilot
        elif kind == "TERRAIN_REPORT":
            if message.spacing and math.dist(self._place, (message.lat / 1e7, message.lon / 1e7)) < _TERRAIN_DEGREES:
                add("terrain", arrived, message.terrain_height)
        elif kind == "SYSTEM_TIME" and _EARLIEST_UTC < message.time_unix_usec / 1e6 < 10 * _EARLIEST_UTC:
            self.utc_offset = message.time_unix_usec / 1e6 - self._time(message, sender, arrived)

    def _receiver(self, kind: str, message: Any, arrived: float) -> None:
        """GPS_RAW_INT is ArduPilot's first receiver, even while it flies by its second."""
        self._receivers.pop(kind, None)
        if message.fix_type >= FIX_3D:
            error = getattr(message, "h_acc", 0)
            self._receivers[kind] = arrived, error / 1000 if 0 < error < 2**32 - 1 else math.inf
        errors = [error for heard, error in self._receivers.values() if arrived < heard + _RECEIVER_SECONDS]
        self._fixed = bool(errors)
        if errors:
            self.timeline.add("accuracy", arrived, min(errors))

    def _gimbal(self, message: Any, sender: tuple[int, int], arrived: float) -> None:
        if not (reading := self._gimbals.take(message, arrived, self._firmware, self._heading)):
            return
        t, turn = self._time(message, sender, arrived), reading.quaternion
        if reading.frame != "body":
            self.timeline.add("gimbal" if reading.frame == "north" else "gimbal_on_heading", t, *turn)
        elif self._turns and abs(t - self._turns[-1][0]) <= self._settings.stale:
            (start, first), (end, last) = self._turns[0], self._turns[-1]
            # Carried on beyond the newest attitude, but not so far as to magnify its noise.
            share = min(max((t - start) / (end - start), -1), 3) if end > start else 1
            self.timeline.add("gimbal", t, *composed(quaternion_of(between(first, last, share)), turn))

    def _range(self, message: Any, sender: tuple[int, int], arrived: float) -> None:
        # Out of range, a sensor reports one of its limits.
        valid = message.min_distance < message.current_distance < message.max_distance
        if valid and message.orientation == FACING_DOWN and message.signal_quality != _NO_SIGNAL:
            height = message.current_distance / 100 * self._upright
            self.timeline.add("above_ground", self._time(message, sender, arrived), height)
