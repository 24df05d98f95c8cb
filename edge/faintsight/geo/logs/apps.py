"""The tables that Airdata, Litchi and TXTlogToCSV make of a DJI flight. Each marks the rows with video."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from faintsight.core.errors import InputError, log
from faintsight.geo.clock import EARLIEST_UTC
from faintsight.geo.logs.records import Record, Timed
from faintsight.geo.logs.table import head_of, read_records

GIVE_THE_START = "give the log's time at the first frame as geo.start"
_NOT_RECORDING = re.compile(r"[0.,]*|false|no|none|stop|stopped", re.IGNORECASE)
_SLACK_SECONDS = 3.0
"""By which a video's length may differ from its stretch of the log."""
_MOST_LISTED = 5


class _App(NamedTuple):
    columns: Mapping[str, str]
    """Its heading for each of ours."""
    factors: Mapping[str, float] = {}
    """For those whose heading gives no unit."""


_PLACE = {"lat": "latitude", "lon": "longitude"}
_AXES = "roll", "pitch", "yaw"
_APPS = {
    b"customisvideo": _App(
        {"t": "CUSTOM.updateTime", "recording": "CUSTOM.isVideo", "above_takeoff": "OSD.height"}
        | {name: f"OSD.{heading}" for name, heading in _PLACE.items()}
        | {f"takeoff_{name}": f"HOME.{heading}" for name, heading in _PLACE.items()}
        | {axis: f"OSD.{axis}" for axis in _AXES}
        | {f"gimbal_{axis}": f"GIMBAL.{axis}" for axis in _AXES}
    ),
    b"istakingvideo": _App(
        {"t": "time", "utc": "timestamp", "recording": "isTakingVideo", "above_takeoff": "altitude", **_PLACE}
        | {f"takeoff_{name}": f"home_{heading}" for name, heading in _PLACE.items()}
        | {axis: axis for axis in _AXES}
        | {f"gimbal_{axis}": f"gimbal{axis}Raw" for axis in _AXES},
        {"utc": 1e-3} | {f"gimbal_{axis}": 0.1 for axis in _AXES},
    ),
    b"isvideo": _App(
        {"t": "time", "utc": "datetime", "recording": "isVideo", "above_takeoff": "height_above_takeoff", **_PLACE}
        | {"altitude": "altitude_above_seaLevel", "roll": "roll", "pitch": "pitch", "yaw": "compass_heading"}
        | {"gimbal_roll": "gimbal_roll", "gimbal_pitch": "gimbal_pitch", "gimbal_yaw": "gimbal_heading"}
    ),
}
"""By a heading that only that one has."""


def read_app_table(path: Path) -> list[Record] | None:
    """None if none of them made it. Each record says whether the camera was `recording`."""
    head = re.sub(rb"[ _.-]", b"", head_of(path).lower())
    if not (app := next((app for heading, app in _APPS.items() if heading in head), None)):
        return None
    records = read_records(path, app.columns, app.factors)
    for record in records:
        record["recording"] = not _NOT_RECORDING.fullmatch(record.get("recording", ""))
    timed = [record for record in records if "t" in record]
    # Airdata gives the date in whole seconds, and TXTlogToCSV gives nothing but the date.
    if offsets := [record.get("utc", record["t"]) - record["t"] for record in timed]:
        offset = sorted(offsets)[len(offsets) * 9 // 10]
        for record in timed if offset + timed[0]["t"] > EARLIEST_UTC else ():
            record["utc"] = record["t"] + offset
    # An aircraft that does not log its gimbal's heading has one that follows its own.
    if not any(record.get("gimbal_yaw") for record in records):
        for record in records:
            if "yaw" in record:
                record["gimbal_yaw"] = record["yaw"]
    return records


def recording_start(path: Path, timed: Timed, seconds: float | None, exact: bool) -> float:
    """The log's time at which the video of this length began. With `exact`, it may be another flight's video."""
    stretches: list[list[float]] = []
    going = False
    for t, record in timed:
        if record["recording"] and not going:
            stretches.append([t, t])
        if record["recording"] or going:
            stretches[-1][1] = t
        going = record["recording"]
    if not stretches:
        raise InputError(path, "marks no video recording", GIVE_THE_START)
    fitting = [each for each in stretches if seconds and abs(each[1] - each[0] - seconds) <= _SLACK_SECONDS]
    if not fitting and len(stretches) == 1 and not exact:
        length = stretches[0][1] - stretches[0][0]
        # A log may end before its recording does.
        fitting = stretches if going or (seconds or 0) < length else []
        if fitting and seconds and seconds < length:
            log.warning("%s: its recording is longer than the video, which is taken to be the start of it", path)
    if len(fitting) != 1:
        listed = ", ".join(f"{end - start:.0f} s from {start:.2f}" for start, end in stretches[:_MOST_LISTED])
        video = f"a video of {seconds:.0f} s" if seconds else "the video"
        raise InputError(path, f"it is not clear which of its recordings ({listed}) is {video}", GIVE_THE_START)
    if fitting[0][0] == timed[0][0]:
        raise InputError(path, "it begins after the recording did", GIVE_THE_START)
    return fitting[0][0]
