"""A pose log as a table, with a row for each moment, frame or picture."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

from faintsight.core.errors import InputError, blame
from faintsight.files.table import Row, read_table
from faintsight.files.track_files import is_tracks_csv
from faintsight.geo.logs.records import TEXTS, Record

COLUMNS = {
    "t": ("time", "seconds", "timestamp", "elapsed"),
    "frame": ("frame index", "frame number"),
    "name": ("file", "file name", "image", "picture", "photo"),
    "utc": ("datetime", "date time utc", "utc time", "time utc", "unix time"),
    "lat": ("latitude",),
    "lon": ("longitude", "lng", "long"),
    "altitude": ("alt", "abs_alt", "amsl", "alt_msl", "altitude_above_sea_level"),
    "above_takeoff": ("rel_alt", "relative_alt", "relative_altitude", "height_above_takeoff", "height"),
    "above_ground": ("agl", "height_above_ground", "rangefinder"),
    "above_terrain": ("height_above_terrain",),
    "roll": (),
    "pitch": (),
    "yaw": ("heading", "compass_heading"),
    "gimbal_roll": ("gb_roll", "camera_roll"),
    "gimbal_pitch": ("gb_pitch", "camera_pitch"),
    "gimbal_yaw": ("gb_yaw", "gimbal_heading", "camera_yaw"),
    "accuracy": ("h_acc",),
    "zoom": (),
}
WRITE_A_TIME = "write seconds, or a date such as 2026-05-31 14:03:07.25"
_LENGTHS = {"m": 1.0, "meter": 1.0, "metre": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "feet": 0.3048}
_ANGLES = {"°": 1.0, "deg": 1.0, "degree": 1.0, "rad": math.degrees(1), "radian": math.degrees(1), "dege7": 1e-7}
_TIMES = {"s": 1.0, "sec": 1.0, "second": 1.0, "ms": 1e-3, "millisecond": 1e-3, "us": 1e-6, "utc": 1.0}
_UNITS = {
    **dict.fromkeys(("t", "utc"), _TIMES),
    **dict.fromkeys(("altitude", "above_takeoff", "above_ground", "above_terrain", "accuracy"), _LENGTHS),
    **dict.fromkeys(("lat", "lon", "roll", "pitch", "yaw", "gimbal_roll", "gimbal_pitch", "gimbal_yaw"), _ANGLES),
}
_HEAD_CHARACTERS = 20_000
_CLOCK = re.compile(r"(?:([0-9]{1,3}):)?([0-9]{1,2}):([0-9]{2}(?:[.,][0-9]{1,9})?)")
_DATE = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9]{2}:[0-9]{2}:[0-9]{2})([.,][0-9]{1,9})? ?(Z|[-+][0-9:]{5})?")
_DAY_FIRST = re.compile(r"^([0-9]{2})\.([0-9]{2})\.([0-9]{4})")
"""With dots the order is always this. With slashes it is ambiguous, unless the year comes first."""
_BLANK = ("", "nan", "n/a", "na", "null")


def head_of(path: Path) -> bytes:
    """Without its zeros, so that UTF-16 reads as ASCII does."""
    with blame(path, "check the path"), path.open("rb") as file:
        return file.read(_HEAD_CHARACTERS).replace(b"\0", b"")


def names_a_place(path: Path) -> bool:
    """A table beside a video may as well hold labels, or the tracks of an earlier run."""
    head = head_of(path)
    return not is_tracks_csv(head) and bool(re.search(rb"(?i)\blat(itude)?\b", head))


def read_pose_table(path: Path) -> tuple[list[Record], list[str]]:
    """Its records, and the columns whose heading gives no unit."""
    rows = read_table(path, COLUMNS, needed=3)
    unitless = [name for name in rows[0].cells if not rows[0].units.get(name)] if rows else []
    return _records(path, rows, {}), unitless


def read_records(path: Path, headings: Mapping[str, str], factors: Mapping[str, float]) -> list[Record]:
    """Of a table with its own heading for each of our columns. `factors` are for headings that give no unit."""
    names = {heading: name for name, heading in headings.items()}
    rows = read_table(path, dict.fromkeys(names, ()), needed=3)
    units = {names[heading]: unit for heading, unit in rows[0].units.items()} if rows else {}
    cells = ({names[heading]: cell for heading, cell in row.cells.items()} for row in rows)
    return _records(path, [replace(row, cells=own, units=units) for row, own in zip(rows, cells, strict=True)], factors)


def _records(path: Path, rows: list[Row], usual: Mapping[str, float]) -> list[Record]:
    factors = {**usual, **(_factors(path, rows[0].units) if rows else {})}
    records = [
        {
            name: _value(row, name, factors.get(name, 1.0))
            for name, cell in row.cells.items()
            if cell.lower() not in _BLANK
        }
        for row in rows
    ]
    if not any("lat" in record and "lon" in record for record in records):
        raise InputError(path, "no row gives a place", "give the columns lat and lon, in degrees")
    return records


def seconds_of(text: str) -> float | None:
    """Of a clock time such as 1:02:03.5, or of a date, which is UTC unless it says otherwise."""
    if clock := _CLOCK.fullmatch(text):
        return 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3].replace(",", "."))
    if date := _DATE.fullmatch(_DAY_FIRST.sub(r"\3-\2-\1", text.upper()).replace("/", "-")):
        with suppress(ValueError, OverflowError):
            whole = datetime.fromisoformat(date[1] + (date[3] or "").replace("Z", ""))
            fraction = float((date[2] or "0").replace(",", "."))
            return whole.replace(tzinfo=whole.tzinfo or timezone.utc).timestamp() + fraction
    return None


def _value(row: Row, name: str, factor: float) -> float | str:
    text = row.cells[name]
    if name in TEXTS:
        return text
    if name in ("t", "utc") and ":" in text:
        if (seconds := seconds_of(text)) is None:
            raise InputError(row.place, f"{name} is {text!r:.60}", WRITE_A_TIME)
        return seconds
    return factor * row.number(name)


def _factors(path: Path, given: Mapping[str, str]) -> dict[str, float]:
    """From the units that headings give."""
    factors = {}
    for name, unit in given.items():
        if unit and (units := _UNITS.get(name)):
            if not (factor := units.get(unit.lower()) or units.get(unit.lower().removesuffix("s"))):
                raise InputError(
                    path, f"the unit of {name}, {unit!r:.60}, is not known", f"use one of {', '.join(units)}"
                )
            factors[name] = factor
    return factors
