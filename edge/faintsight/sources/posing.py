"""Gives each frame of a source its pose and its UTC time."""

from __future__ import annotations

import os
import time
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict, replace

from faintsight.core.errors import InputError, log
from faintsight.core.frame import Frame
from faintsight.core.pose import Pose
from faintsight.geo.clock import SystemClock
from faintsight.geo.locator import lack, lacks
from faintsight.geo.logs.beside import logs_beside, other_logs
from faintsight.geo.photo_glitches import without_glitches
from faintsight.settings import Settings
from faintsight.settings.geo import GeoSettings
from faintsight.sources.base import Source

if TYPE_CHECKING:
    from faintsight.geo.flight_log import FlightLog

_Reading = Callable[[Frame], tuple[Pose | None, float | None]]
_PATIENCE_SECONDS = 3.0
"""A live pose may be missing for this long without a warning, as it is at every start."""
_NONE = "none is given"
_REMEDIES = {
    "no autopilot heard": "`faintsight doctor --config FILE` names the cause",
    "set geo.gimbal_frame": "PX4 does not say what its angles count from: body for servos, heading if it levels itself",
    "not in the log": "if the log's times do not count from the first frame, set geo.start",
    "no field of view": "set geo.fov, in degrees from left to right",
    "no ground height": "set geo.ground_altitude, which is 0 if the log's altitudes count from take-off",
    "not above the ground": "set geo.ground_above_takeoff, which is negative for lower ground, or geo.terrain",
}


def with_poses(source: Source, settings: Settings, among_others: bool = False) -> Source:
    """Photos and recordings keep the poses that they have, unless a log gives better.

    `among_others` says that the source is one part of a folder with several.
    """
    geo = settings.geo
    if not (source.live or source.recorded):
        source.wrap(without_glitches)
    try:
        if source.recorded:
            _attach(source, geo, _own, lambda: "none was recorded", expected=bool(geo.fov))
        elif geo.mavlink and (source.live or settings.realtime):
            _from_autopilot(source, geo)
        elif flight := _flight(source, geo, among_others):
            if source.live and not flight.fixed:
                remedy = "for a camera that stays in one place, give a single row"
                raise InputError(flight.path, "is the log of another time", remedy)
            log.info("poses from %s", flight.path)
            _attach(source, geo, lambda frame: _joined(frame, *flight.at(frame)), lambda: "not in the log")
        elif source.live:
            if geo.fov:
                log.warning("%s has no pose, so nothing is located; set geo.mavlink", source.name)
            _attach(source, geo, _own, None)
        else:
            _attach(source, geo, _own, lambda: _NONE, expected=bool(geo.fov or geo.mavlink or geo.terrain))
    except BaseException:
        source.close()
        raise
    return source


def _own(frame: Frame) -> tuple[Pose | None, float | None]:
    return frame.pose, frame.utc


def _joined(frame: Frame, logged: Pose | None, utc: float | None) -> tuple[Pose | None, float | None]:
    """A photo's own pose fills in what the log leaves out."""
    if not (logged and frame.pose):
        return logged or frame.pose, utc
    given = {name: value for name, value in asdict(logged).items() if value is not None}
    return replace(frame.pose, **given | ({} if logged.altitude is None else {"altitude_error": None})), utc


def _flight(source: Source, geo: GeoSettings, among_others: bool) -> FlightLog | None:
    """Of the logs that bear the footage's name, the first that has angles. Any other is named."""
    if geo.log:
        return _read_log(Path(geo.log), source, geo, among_others)
    if source.live or not os.path.exists(source.name):  # noqa: PTH110 (Path.exists raises for a very long name)
        return None
    footage, chosen, faults = Path(source.name), None, []
    for path in (named := list(logs_beside(footage))):
        try:
            flight = _read_log(path, source, geo)
        except InputError as error:
            faults.append(error)
            continue
        chosen = flight if flight.aimed or not chosen else chosen
        if flight.aimed:
            break
    if faults and geo.fov and not chosen:
        raise faults[0]
    for fault in faults:
        log.warning("a log is not used: %s", fault)
    unused = [path for path in named if not any(fault.subject.startswith(str(path)) for fault in faults)]
    unused = [path for path in unused if not chosen or path != chosen.path]
    if unused := unused + ([] if chosen and chosen.aimed else other_logs(footage)):
        _name_unused(source, unused)
    return chosen


def _read_log(path: Path, source: Source, geo: GeoSettings, among_others: bool = False) -> FlightLog:
    from faintsight.geo.flight_log import FlightLog, Footage

    return FlightLog(path, geo, Footage(source.fps, source.length, source.live, among_others))


def _name_unused(source: Source, logs: list[Path]) -> None:
    """Only when the run has begun, so that a refusal stays one line."""

    def frames(inner: Iterator[Frame]) -> Iterator[Frame]:
        more = f" (nor {len(logs) - 1} more)" if logs[1:] else ""
        log.warning("the log %s is not used%s; if it is this footage's, give it as geo.log", logs[0], more)
        yield from inner

    source.wrap(frames)


def _from_autopilot(source: Source, geo: GeoSettings) -> None:
    from faintsight.geo.mavlink import Autopilot

    autopilot, start = Autopilot(geo), None

    def reading(frame: Frame) -> tuple[Pose | None, float | None]:
        nonlocal start
        if source.live:
            return autopilot.at(frame.captured - geo.delay)
        # A file's frame is read before it is due, when the autopilot has yet to tell of that moment.
        start = time.monotonic() - frame.t if start is None else start
        source.wait_until(start + frame.t)
        return autopilot.at(start + frame.t - geo.delay)

    source.autopilot = autopilot
    _attach(source, geo, reading, autopilot.trouble, autopilot.close)


def _attach(
    source: Source,
    geo: GeoSettings,
    reading: _Reading,
    trouble: Callable[[], str] | None,
    close: Callable[[], None] = lambda: None,
    expected: bool = True,
) -> None:
    """`trouble` says why a frame has no pose. Unless one is `expected`, that is said only once a frame has had one."""
    watch = _Watch(geo, trouble, _PATIENCE_SECONDS if source.autopilot else 0.0, expected) if trouble else None
    clock = SystemClock(geo.trust_clock) if source.live else None

    def posed(frames: Iterator[Frame]) -> Iterator[Frame]:
        try:
            for frame in frames:
                frame.pose, utc = reading(frame)
                if utc is not None:
                    frame.utc = utc
                elif clock:
                    frame.utc = clock.utc(frame.captured - geo.delay)
                if watch:
                    watch.note(frame)
                yield frame
        finally:
            close()

    source.wrap(posed)
    # A generator that was never started does not run its `finally`.
    weakref.finalize(source.frames, close)
    if watch:
        source.metrics.append(watch.metrics)


class _Watch:
    """Says in the heartbeat how the pose is, and warns once of each kind of trouble."""

    def __init__(self, geo: GeoSettings, trouble: Callable[[], str], patience: float, expected: bool) -> None:
        self._geo, self._trouble, self._patience, self._expected = geo, trouble, patience, expected
        self._pose: Pose | None = None
        self._good = 0.0
        self._warned: set[str] = set()

    def note(self, frame: Frame) -> None:
        self._expected = self._expected or frame.pose is not None
        if not self._expected:
            return
        self._pose, state = frame.pose, self._state(frame.pose)
        if state == "ok":
            self._good = frame.t
        elif state not in self._warned and frame.t - self._good >= self._patience:
            self._warned.add(state)
            log.warning("%s", self._complaint(frame, state))

    def metrics(self) -> dict[str, Any]:
        return {"pose": self._state(self._pose)} if self._expected else {}

    def _state(self, pose: Pose | None) -> str:
        return (lack(pose, self._geo) or "ok") if pose else self._trouble()

    def _complaint(self, frame: Frame, state: str) -> str:
        if pose := frame.pose:
            causes = "; ".join(f"{cause} ({_remedy(cause, pose)})" for cause in lacks(pose, self._geo))
            return f"{frame.subject} gives only the camera's own place, with a radius that covers its view: {causes}"
        if state == _NONE:
            return f"{frame.subject} has no pose, so nothing is located in it; give the flight's log as geo.log"
        return f"{frame.subject} cannot be located: pose: {state}" + f"; {_REMEDIES.get(state)}" * (state in _REMEDIES)


def _remedy(cause: str, pose: Pose) -> str:
    """For missing angles, it depends on those that the pose has."""
    if cause == "no gimbal angles" and pose.attitude:
        return "set geo.pitch, such as -90 for straight down, and for a camera on a gimbal also geo.mount=level"
    if cause == "no attitude" and pose.gimbal:
        return "leave geo.pitch and geo.mount unset, so that the gimbal's angles are used"
    if cause == "no ground height" and pose.altitude is None:
        return "give a log with heights as geo.log"
    return _REMEDIES.get(cause, "give a log with angles as geo.log, such as Airdata's export of the flight")
