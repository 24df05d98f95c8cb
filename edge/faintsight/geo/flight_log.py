"""Poses for a file's frames, from a log that was written in flight."""

from __future__ import annotations

import bisect
from collections.abc import Iterator
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from faintsight.core.errors import InputError, blame
from faintsight.core.frame import Frame
from faintsight.core.pose import Pose
from faintsight.geo.clock import EARLIEST_UTC, LATEST_UTC
from faintsight.geo.logs import apps, autopilots, outliers
from faintsight.geo.logs.apps import GIVE_THE_START
from faintsight.geo.logs.names import RowsByName
from faintsight.geo.logs.records import (
    Record,
    Timed,
    is_placed,
    refuse_out_of_range,
    refuse_radians,
    takeoff_of,
    timeline_of,
)
from faintsight.geo.logs.subtitles import read_subtitles
from faintsight.geo.logs.table import WRITE_A_TIME, read_pose_table, seconds_of
from faintsight.geo.photo import DJI_ALTITUDE_ERROR
from faintsight.geo.timeline import Channel
from faintsight.settings.geo import GeoSettings

_APART = 100.0
"""Seconds that are put between unrelated pictures, so that none borrows another's pose."""
_LATEST_START = 600.0
"""A log that begins later than this does not count from the video's start."""
_MOST_REPEATS = 0.1
_SLOWEST = 2.0
"""Seconds between places. Up to this, a log's own pace does not make its poses stale."""


class Footage(NamedTuple):
    """What a log is to be laid against."""

    fps: float | None
    """None for unrelated stills."""
    frames: int | None = None
    live: bool = False
    among_others: bool = False
    """It is one of several videos, for which the user has named one log."""


class FlightLog:
    def __init__(self, path: Path, settings: GeoSettings, footage: Footage) -> None:
        self.path, self._settings, self._footage, self._fps = path, settings, footage, footage.fps
        self._key: str | None = "t"
        self._names = RowsByName(path)
        self._dates: dict[str, list[tuple[float, float]]] = {}
        """Times of the log, each with its `utc` or its `clock`."""
        self._constant: dict[str, Any] = {}
        """Fields that are the same in all its poses."""
        if path.suffix.lower() in autopilots.READERS:
            self._from_autopilot()
        else:
            self._from_records()
        if self._related:
            outliers.drop_outliers(path, self._timeline)
            if len(times := self._timeline.samples("place")[0]) > 1 and (pace := np.median(np.diff(times))) <= _SLOWEST:
                self._timeline.stale = max(settings.stale, 1.05 * float(pace))

    def at(self, frame: Frame) -> tuple[Pose | None, float | None]:
        """The frame's pose and UTC."""
        t = self._time_of(frame)
        if t is None:
            return None, None
        pose = self._timeline.pose(t)
        return pose and replace(pose, clock=self._date("clock", t), **self._constant), self._date("utc", t)

    @property
    def fixed(self) -> bool:
        """Whether it is one row, which holds for all frames."""
        return self._key is None

    @property
    def aimed(self) -> bool:
        """Whether it gives the angles that the camera's mount needs."""
        channels: tuple[Channel, ...] = ("gimbal", "gimbal_on_heading")
        channels = channels if self._settings.mounting() == "gimbal" else ("attitude",)
        return any(self._timeline.samples(channel)[0] for channel in channels)

    @property
    def _related(self) -> bool:
        return bool(self._fps) and self._key != "name"

    def _date(self, kind: str, t: float) -> float | None:
        if not (dates := self._dates.get(kind)):
            return None
        logged, date = dates[max(bisect.bisect_right(dates, t, key=lambda entry: entry[0]) - 1, 0)]
        return date + t - logged if t == logged or self._related else None

    def _from_autopilot(self) -> None:
        if not self._fps:
            raise InputError(self.path, "goes by time, which photos do not have", "give their rate with --fps")
        self._refuse_for_several()
        self._timeline, offset, takeoff = autopilots.read_autopilot_log(self.path, self._settings)
        self._constant["takeoff"] = takeoff
        if offset and EARLIEST_UTC < offset < LATEST_UTC:
            self._dates["utc"] = [(0.0, offset)]
        times = self._timeline.samples("place")[0]
        if (start := self._given_start()) is None or not times[0] - _LATEST_START <= start <= times[-1]:
            span = f"its places run from {times[0]:.1f} to {times[-1]:.1f} s"
            if date := self._date("utc", times[0]):
                span += f", starting at {datetime.fromtimestamp(date, timezone.utc):%Y-%m-%d %H:%M:%S} UTC"
            cause = "does not mark the start of the footage" if start is None else "geo.start lies outside it"
            raise InputError(self.path, f"{cause}: {span}", f"{GIVE_THE_START}, in seconds or as a date")
        self._start = start

    def _from_records(self) -> None:
        path, unitless = self.path, list[str]()
        subtitles = path.suffix.lower() == ".srt"
        if records := read_subtitles(path) if subtitles else apps.read_app_table(path):
            self._constant["altitude_error"] = DJI_ALTITUDE_ERROR
        else:
            records, unitless = read_pose_table(path)
        refuse_out_of_range(path, records)
        refuse_radians(path, records, unitless)
        self._key = self._key_of(records)
        timed = list(self._timed(records))
        timed = outliers.in_order(path, timed) if self._related else sorted(timed, key=lambda entry: entry[0])
        self._timeline, places = timeline_of(timed, self._settings), sum(is_placed(record) for _, record in timed)
        if (repeats := places - len(self._timeline.samples("place")[0])) > _MOST_REPEATS * places:
            cause = f"{repeats} rows repeat the {self._key} of another"
            raise InputError(path, cause, "give each row its own, with fractions of a second")
        self._constant["takeoff"] = takeoff_of(timed) if self._related else None
        for kind in ("utc", "clock") if self._key else ():
            self._dates[kind] = [(t, record[kind]) for t, record in timed if kind in record]
        self._start = self._first_frame(timed) if self._key in ("t", "utc") else 0.0
        if "recording" not in records[0] or self._settings.start is not None:
            self._refuse_for_several()

    def _key_of(self, records: list[Record]) -> str | None:
        """The column that says which frame a row belongs to."""
        keys = ("t", "frame", "utc", "name") if self._fps else ("name", "frame")
        key = next((key for key in keys if any(key in record for record in records)), None)
        if len(records) == 1 and key != "name" and self.path.suffix.lower() != ".srt":
            dated = records[0].keys() & {"t", "frame", "utc"}
            if dated and not self._footage.live and self._footage.frames != 1:
                cause = "has a single row, which is for one moment, so it may have been cut off"
                remedy = f"give the whole log, or for a camera that stays in one place a table without {min(dated)}"
                raise InputError(self.path, cause, remedy)
            return None
        if key is None:
            needed = "t, frame, utc or name" if self._fps else "name or frame, or give the frame rate with --fps"
            raise InputError(self.path, "does not say which frame a row belongs to", f"add a column {needed}")
        return key

    def _refuse_for_several(self) -> None:
        if self._footage.among_others and self._key not in (None, "name"):
            raise InputError(self.path, "cannot count from the start of several videos", "search each by itself")

    def _given_start(self) -> float | None:
        """`geo.start` in the log's own time. A date is turned into that, if the log has both."""
        start = self._settings.start
        if isinstance(start, str) and (seconds := seconds_of(start)) is not None:
            start = seconds
        with blame(f"geo.start = {start}", WRITE_A_TIME, ValueError):
            start = None if start is None else float(start)
        if start and start > EARLIEST_UTC and (dates := self._dates.get("utc")):
            logged, date = min(dates, key=lambda entry: abs(entry[1] - start))
            return start - date + logged
        return start

    def _first_frame(self, timed: Timed) -> float:
        if (start := self._given_start()) is not None:
            return start
        if "recording" in timed[0][1]:
            fps, frames, _, among_others = self._footage
            seconds = frames / fps if frames and fps else None
            return apps.recording_start(self.path, timed, seconds, among_others)
        if self._key == "utc" or abs(timed[0][0]) > _LATEST_START:
            raise InputError(self.path, "its times do not count from the start of the footage", GIVE_THE_START)
        return 0.0

    def _time_of(self, frame: Frame) -> float | None:
        if self._key == "name":
            row = self._names.row_of(frame.name or "")
            return None if row is None else row * _APART
        if self._key == "frame":
            return frame.index / self._fps - self._settings.delay if self._fps else frame.index * _APART
        return self._start + frame.t - self._settings.delay if self._key else 0.0

    def _timed(self, records: list[Record]) -> Iterator[tuple[float, Record]]:
        for record in records:
            if self._key is None:
                yield 0.0, record
            elif (value := record.get(self._key)) is None:
                continue
            elif self._key == "name":
                yield self._names.add(value) * _APART, record
            elif self._key == "frame":
                yield value / self._fps if self._fps else value * _APART, record
            else:
                yield value, record
