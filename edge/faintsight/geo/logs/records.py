"""The rows of a table or the cues of subtitles: whether their units can be believed, and their timeline."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from faintsight.core.errors import InputError
from faintsight.geo.attitude import quaternion_of
from faintsight.geo.clock import EARLIEST_UTC, LATEST_UTC
from faintsight.geo.earth import offsets
from faintsight.geo.timeline import Channel, Timeline
from faintsight.settings.geo import GeoSettings

Record = dict[str, Any]
"""What a row or a cue gives, by the names of a table's columns, in metres, degrees and seconds."""
Timed = list[tuple[float, Record]]
TEXTS = "name", "recording"

_VEHICLE, _GIMBAL = ("roll", "pitch", "yaw"), ("gimbal_roll", "gimbal_pitch", "gimbal_yaw")
_PLAIN: tuple[Channel, ...] = "altitude", "above_takeoff", "above_terrain", "above_ground", "accuracy", "zoom", "focal"
_RANGES: dict[str, tuple[float, float]] = {
    **dict.fromkeys((*_PLAIN, "frame"), (-1e7, 1e7)),
    **dict.fromkeys(_VEHICLE + _GIMBAL, (-720, 720)),
    "lat": (-90, 90),
    "lon": (-180, 360),
    "zoom": (0.1, 1000),
    "t": (-LATEST_UTC, LATEST_UTC),
    "utc": (EARLIEST_UTC, LATEST_UTC),
}
_ON_THE_GROUND = 0.5
_TURN = 2 * math.pi + 0.01
_LEAST_HOP, _FITS = 5.0, 25.0
"""Metres that show a course, and degrees within which a heading follows it."""


def is_placed(record: Record) -> bool:
    """Without a fix, loggers write zeros."""
    return "lat" in record and "lon" in record and bool(record["lat"] or record["lon"])


def timeline_of(timed: Timed, settings: GeoSettings) -> Timeline:
    timeline = Timeline(settings)
    # A gimbal holds its roll at 0, and a level mount needs the heading alone.
    defaults = {} if any("gimbal_roll" in record for _, record in timed) else {"gimbal_roll": 0.0}
    defaults |= {"roll": 0.0, "pitch": 0.0} if settings.mounting() == "level" else {}
    turns: dict[Channel, tuple[str, str, str]] = {"attitude": _VEHICLE, "gimbal": _GIMBAL}
    for t, record in timed:
        if is_placed(record):
            timeline.add("place", t, record["lat"], record["lon"])
        given = defaults | record
        for channel, (roll, pitch, yaw) in turns.items():
            if yaw in given and pitch in given and roll in given:
                timeline.add(channel, t, *quaternion_of((given[roll], given[pitch], given[yaw])))
        for channel in _PLAIN:
            if channel in record:
                timeline.add(channel, t, record[channel])
    return timeline


def takeoff_of(timed: Timed) -> tuple[float, float] | None:
    """Where the log begins, if that is on the ground, or else the home point that it states."""
    first = next((record for _, record in timed if is_placed(record)), {})
    if abs(first.get("above_takeoff", 1)) <= _ON_THE_GROUND:
        return first["lat"], first["lon"]
    # A pilot may move the home point, but heights still count from the first.
    stated = ((record.get("takeoff_lat", 0), record.get("takeoff_lon", 0)) for _, record in timed)
    return next((place for place in stated if any(place) and abs(place[0]) <= 90 and abs(place[1]) <= 180), None)


def refuse_out_of_range(path: Path, records: Sequence[Record]) -> None:
    for name, (low, high) in _RANGES.items():
        if wrong := [record[name] for record in records if name in record and not low <= record[name] <= high]:
            cause = f"{name} is {wrong[0]:g}, which is outside {low:g} to {high:g}"
            raise InputError(path, cause, "give degrees, metres and seconds, or the unit in brackets")


def refuse_radians(path: Path, records: Sequence[Record], unitless: Sequence[str]) -> None:
    """`unitless` are the columns whose heading names no unit, and which are therefore read as degrees."""
    angles = {
        name: np.array([record[name] for record in records if name in record])
        for name in unitless
        if name in _VEHICLE + _GIMBAL
    }
    in_degrees = any((np.abs(values) > _TURN).any() for values in angles.values())
    for name, values in angles.items():
        if name in ("roll", "pitch", "gimbal_roll"):
            continue
        if not len(values) or not 0.2 < np.abs(values).max() <= _TURN:
            continue
        fractions = bool((values * 2 % 1).any())
        if name == "gimbal_pitch":
            doubtful = fractions and not in_degrees and -1.6 < np.median(values) < -0.3
        else:
            as_degrees, as_radians = _off_course(records, name)
            doubtful = as_degrees > _FITS and (as_radians < _FITS or fractions)
        if doubtful:
            cause = f"{name} stays between {values.min():g} and {values.max():g}, so it may be in radians"
            raise InputError(
                path, cause, f'give the unit in the heading of each angle: "{name} (rad)" or "{name} (deg)"'
            )


def _off_course(records: Sequence[Record], name: str) -> tuple[float, float]:
    """How many degrees the heading usually lies from the course, read as degrees and as radians. 180 if it hovers."""
    rows = np.array([(row["lat"], row["lon"], row[name]) for row in records if is_placed(row) and name in row])
    if len(rows) < 2:
        return 180.0, 180.0
    places, stride = offsets((rows[0, 0], rows[0, 1]), rows[:, 0], rows[:, 1]), min(max(len(rows) // 10, 1), 30)
    hops = places[stride:] - places[:-stride]
    if not (flown := np.abs(hops) > _LEAST_HOP / 5).any() or np.abs(places).max() < _LEAST_HOP / 2:
        return 180.0, 180.0
    courses, headings = 90 - np.angle(hops[flown], deg=True), rows[:-stride, 2][flown]
    degrees, radians = (
        np.median(np.abs((each - courses + 180) % 360 - 180)) for each in (headings, np.degrees(headings))
    )
    return float(degrees), float(radians)
