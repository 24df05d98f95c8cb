"""The autopilot's connection, and the pose, the gimbal and the clock that it gives."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

from faintsight.app.doctor import Finding, doubt, uart
from faintsight.app.doctor.picture import STOP_SERVICE
from faintsight.core.pose import Pose
from faintsight.geo import clock, wire
from faintsight.geo.camera import carrier, ground_below
from faintsight.geo.gimbals import FRAME_UNKNOWN, PX4
from faintsight.geo.mavlink import RATES, Autopilot
from faintsight.geo.telemetry import NO_FIX
from faintsight.link.downlink import is_from_ground
from faintsight.settings.geo import GeoSettings

_ARDUPILOT, _MAVLINK_1 = 3, 0xFE
_NAMES = {_ARDUPILOT: "ArduPilot", PX4: "PX4"}
_STEP_SECONDS, _SETTLING_SECONDS = 0.1, 1.0
_LEAST_POSED = 0.9
_NO_FOV = Finding("pose", "nothing is located without the field of view", "set geo.fov, in degrees from left to right")


class Monitor:
    """Listens to the autopilot while other checks run."""

    def __init__(self, autopilot: Autopilot) -> None:
        self.autopilot, self.started = autopilot, time.monotonic()
        self.firmware: int | None = None
        self.mavlink_1 = self.ground = False
        self.radio_free: int | None = None
        self.counts: Counter[str] = Counter()
        self._first = math.inf
        autopilot.hearers.append(self._hear)

    def advice(self, ardupilot: str, px4: str) -> str:
        """For whichever it is, or for both while that is not known."""
        both = f"in ArduPilot, {ardupilot}; in PX4, {px4}"
        return {_ARDUPILOT: ardupilot, PX4: px4}.get(self.firmware or 0, both)

    def rate(self, kind: str) -> float:
        return self.counts[kind] / max(time.monotonic() - self._first, _STEP_SECONDS)

    def poses(self) -> list[Pose | None]:
        """Of the time since the autopilot could have answered our requests."""
        now = time.monotonic()
        count = int(max(min(now - self._first - _SETTLING_SECONDS, 30), 0) / _STEP_SECONDS) + 1
        return [self.autopilot.at(now - step * _STEP_SECONDS)[0] for step in range(count)]

    def _hear(self, message: Any, arrived: float) -> None:
        self.counts[kind := message.get_type()] += 1
        if kind == "RADIO_STATUS":
            self.radio_free = message.txbuf
        elif kind != "BAD_DATA" and (message.get_srcSystem(), message.get_srcComponent()) == self.autopilot.vehicle:
            self._first, self.mavlink_1 = min(self._first, arrived), message.get_msgbuf()[0] == _MAVLINK_1
            self.firmware = message.autopilot if kind == "HEARTBEAT" else self.firmware
        elif self.autopilot.vehicle:
            self.ground = self.ground or is_from_ground(message, self.autopilot.system)


def examine(monitor: Monitor | None, geo: GeoSettings, logged: str | None) -> Iterator[Finding]:
    """`logged` is the state of a pose that comes from a file."""
    if device := wire.serial_port(geo.mavlink):
        # The debug connector is a serial port like any other, if that is where the autopilot is.
        yield from uart.examine(device, heard=bool(monitor and monitor.autopilot.vehicle))
    if not monitor:
        yield _without_autopilot(geo, logged)
    elif not monitor.autopilot.vehicle:
        yield _unheard(monitor, geo)
    else:
        name = _NAMES.get(monitor.firmware or 0, "an autopilot")
        yield Finding("autopilot", f"{name} is heard, as system {monitor.autopilot.system}")
        poses, trouble = monitor.poses(), monitor.autopilot.trouble()
        yield from _pose(monitor, geo, poses, trouble)
        yield _gimbal(monitor, geo, poses, trouble)
    yield _clock(monitor, geo)


def _without_autopilot(geo: GeoSettings, logged: str | None) -> Finding:
    if not (logged or geo.log):
        return (Finding if geo.fov else doubt)("pose", "finds will have no position", "set geo.mavlink and geo.fov")
    if not geo.fov:
        return _NO_FOV
    return Finding("pose", f"from a log: {logged or 'not read'}", "" if logged == "ok" else "correct geo.log")


def _unheard(monitor: Monitor, geo: GeoSettings) -> Finding:
    trouble, device = monitor.autopilot.trouble(), wire.serial_port(geo.mavlink)
    port = monitor.advice(
        "set SERIALn_PROTOCOL = 2 and SERIALn_BAUD for this port", "set MAV_1_CONFIG to this port, and its SER_x_BAUD"
    )
    if wire.IN_USE in trouble:
        remedy = f"stop that program; {STOP_SERVICE}"
    elif "Permission" in trouble:
        remedy = "sudo usermod -aG dialout $USER, and log in again"
    elif trouble.startswith("no connection"):
        remedy = "check geo.mavlink" + (", and that the port is enabled and plugged in" if device else "")
    elif not device:
        remedy = "check that the router or the autopilot sends to this address"
    elif monitor.counts["BAD_DATA"]:
        trouble, remedy = "bytes arrive, but they are not MAVLink", f"give both ends the same baud rate: {port}"
    else:
        remedy = f"power the autopilot, and cross TX and RX; {port}"
    return Finding("autopilot", f"{geo.mavlink}: {trouble}", remedy)


def _pose(monitor: Monitor, geo: GeoSettings, poses: list[Pose | None], trouble: str) -> Iterator[Finding]:
    attitudes, places = monitor.rate("ATTITUDE"), monitor.rate("GLOBAL_POSITION_INT")
    rates = f"{attitudes:.0f} attitudes and {places:.0f} positions a second"
    faster = "check the wire to the autopilot's RX, on which we ask for more; or " + monitor.advice(
        "raise SRn_EXTRA1 to 25 and SRn_POSITION to 10 (MAVn_ in newer releases)",
        "set MAV_1_MODE to Onboard, and MAV_1_RATE to 0",
    )
    known = [pose for pose in poses if pose]
    if not geo.fov:
        yield _NO_FOV
    if trouble == NO_FIX or (not known and places >= 1 and trouble == "stale"):
        yield Finding("pose", f"{NO_FIX}, or no position yet", "go outdoors, and wait until the autopilot would arm")
    elif trouble.startswith("set geo.system"):
        yield Finding("pose", "several vehicles are heard", trouble)
    elif trouble.startswith("set geo.gimbal"):
        yield Finding("pose", "there is none until the gimbal is understood", "see the next finding")
    elif len(known) < _LEAST_POSED * len(poses):
        yield Finding("pose", f"it is stale {1 - len(known) / len(poses):.0%} of the time, with {rates}", faster)
    elif not (below := ground_below(known[0], geo)):
        yield Finding("pose", f"no height comes from the {geo.ground}", "remove geo.ground, or set that source up")
    elif attitudes < RATES["ATTITUDE"] / 2:
        yield (doubt if known[0].attitude else Finding)("pose", f"only {rates}, so positions are less exact", faster)
    else:
        yield Finding("pose", f"{rates}; the ground's height is from {below[0]}")


def _gimbal(monitor: Monitor, geo: GeoSettings, poses: list[Pose | None], trouble: str) -> Finding:
    if geo.mounting() != "gimbal":
        seen = f"none: the camera is {geo.mounting()}, at a pitch of {geo.pitch:g} degrees"
        if monitor.counts["GIMBAL_DEVICE_ATTITUDE_STATUS"]:
            return doubt("gimbal", f"{seen}, yet a gimbal is heard", "if the camera is on it, set geo.mount = gimbal")
        return Finding("gimbal", seen)
    if trouble == FRAME_UNKNOWN:
        remedy = f"{trouble} to body for plain servos, or to heading for a gimbal that levels itself"
        return Finding("gimbal", "PX4 does not say what its angles count from", remedy)
    if trouble.startswith("set geo.gimbal"):
        return Finding("gimbal", "several are heard", trouble)
    if not monitor.counts["GIMBAL_DEVICE_ATTITUDE_STATUS"]:
        mount = monitor.advice("set MNT1_TYPE", "set MAV_n_FORWARD = 1 for both the gimbal's port and this one")
        return Finding("gimbal", "none is heard", f"for a camera that has none, set geo.pitch; otherwise, {mount}")
    rate, known = monitor.rate("GIMBAL_DEVICE_ATTITUDE_STATUS"), [pose for pose in poses if pose]
    angles = [attitude for pose in known if (attitude := carrier(pose, geo))]
    if len(angles) < _LEAST_POSED * len(known):
        remedy = "raise the rate in the gimbal's own settings, and check geo.gimbal"
        return Finding("gimbal", f"its angles come {rate:.1f} times a second, and are often stale", remedy)
    if not angles:
        return doubt("gimbal", f"it is heard {rate:.0f} times a second", "check its angles once there is a pose")
    return Finding("gimbal", "it points at a pitch of {1:.0f} and a bearing of {2:.0f} degrees".format(*angles[0]))


def _clock(monitor: Monitor | None, geo: GeoSettings) -> Finding:
    if monitor and (utc := monitor.autopilot.at(time.monotonic())[1]):
        apart = abs(time.time() - utc)
        return Finding("clock", "UTC is the autopilot's" + f"; this machine's clock is {apart:.0f} s off" * (apart > 2))
    if clock.SystemClock(geo.trust_clock).utc(time.monotonic()):
        return Finding("clock", "UTC is this machine's")
    own = "synchronise this machine's clock, or set geo.trust_clock if it has a battery"
    gps = monitor and f"wait for a GPS fix ({monitor.advice('BRD_RTC_TYPES must include GPS', 'that is enough')}); or "
    return doubt("clock", "nothing gives UTC, so finds will have no time of day", (gps or "") + own)
