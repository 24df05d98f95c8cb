"""The subtitles that DJI's drones write beside a video."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path

from faintsight.core.errors import InputError
from faintsight.files.text import read_text
from faintsight.geo.camera import with_digital_zoom
from faintsight.geo.logs.records import Record

_TIMED = re.compile(r"^[ \t]*([0-9]{1,3}):([0-9]{2}):([0-9]{2})[,.]([0-9]{1,3})[ \t]*-->", re.MULTILINE)
_NUMBERED = re.compile(r"^[0-9]{1,9}[ \t]*$", re.MULTILINE)
_DATE = re.compile(
    r"(20[0-9]{2})[-.]([0-9]{1,2})[-.]([0-9]{1,2}) ([0-9]{1,2}):([0-9]{2}):([0-9]{2})(?:[,.]([0-9]{3}))?"
)
_NUMBER = r"([-+]?[0-9]{1,9}(?:\.[0-9]{1,20})?)(?![0-9.eE])"
_FIELDS = {
    "latitude": "lat",
    "longitude": "lon",
    "longtitude": "lon",
    "rel_alt": "above_takeoff",
    "barometer": "above_takeoff",
    "hb": "above_takeoff",
    "abs_alt": "altitude",
    "altitude": "altitude",
    "gb_roll": "gimbal_roll",
    "gb_pitch": "gimbal_pitch",
    "gb_yaw": "gimbal_yaw",
    "drone_roll": "roll",
    "drone_pitch": "pitch",
    "drone_yaw": "yaw",
    "dzoom": "zoom",
    "dzoom_ratio": "zoom",
}
_FIELD = re.compile(rf"\W({'|'.join(_FIELDS)}) ?: ?{_NUMBER}(?=[\s,\]m<])")
_FOCAL = re.compile(r"focal_len ?: ?([0-9]{1,6})(\.[0-9]{1,9})?(?=[\s,\]])")
_GROUP = re.compile(rf"\[(drone|gimbal) ?: ?yaw ?: ?{_NUMBER}, ?pitch ?: ?{_NUMBER}, ?roll ?: ?{_NUMBER} ?\]")
_PRY = re.compile(rf"\b([fg])\.pry ?\( ?{_NUMBER}[^,)]{{0,3}}, ?{_NUMBER}[^,)]{{0,3}}, ?{_NUMBER}")
_PAIR = re.compile(rf"\b(gps|rtk|home) ?\( ?{_NUMBER}, ?{_NUMBER}(?:, ?[-+0-9.]{{1,20}}(m?))? ?\)")
_HEIGHT = re.compile(rf", h {_NUMBER}(m|ft)\b")
_ZOOM_UNIT = 10_000
"""Some models write a digital zoom of 1 as this."""
_LEAST_TENTHS = 100
"""A whole number of this size is a focal length in tenths of a millimetre."""
_FINE = re.compile(r"(?:latitude ?: ?|(?:gps|rtk) ?\( ?)[-+]?[0-9]{1,3}\.[0-9]{5}")
_COARSE_ERROR = 6.0
"""Metres. Some models give a place with four decimals, in steps of 11 m."""


def read_subtitles(path: Path) -> list[Record]:
    """For each cue, its time `t` and what it gives, under the names of a pose table's columns."""
    text = read_text(path).lower().replace("\N{NO-BREAK SPACE}", " ") + "\n"
    parts = _TIMED.split(text)
    cues = (parts[start : start + 5] for start in range(1, len(parts), 5))
    records = [_cue(cue) | {"t": 3600 * int(h) + 60 * int(m) + float(f"{s}.{part}")} for h, m, s, part, cue in cues]
    if not records:
        dated = [record for record in map(_cue, _NUMBERED.split(text)) if "clock" in record]
        records = [record | {"t": record["clock"] - dated[0]["clock"]} for record in dated]
    placed = [record for record in records if "lat" in record and "lon" in record]
    if not placed:
        remedy = "export the flight's log with Airdata, Litchi or TXTlogToCSV, and give that as geo.log"
        raise InputError(path, "has no cue with a latitude and a longitude", remedy)
    if not _FINE.search(text):
        for record in placed:
            record["accuracy"] = _COARSE_ERROR
    _settle_zoom(records)
    return records


def _cue(text: str) -> Record:
    record: Record = {_FIELDS[name]: float(value) for name, value in _FIELD.findall(text)}
    for group, *angles in _GROUP.findall(text):
        record |= _angles(group == "gimbal", ("yaw", "pitch", "roll"), angles)
    # Newer models write no round brackets, and these two patterns are slow to fail.
    bracketed = text if "(" in text else ""
    for group, *angles in _PRY.findall(bracketed):
        record |= _angles(group == "g", ("pitch", "roll", "yaw"), angles)
    for kind, first, second, metres in _PAIR.findall(bracketed):
        # The Matrice 300 puts the latitude first, and ends with a height. The others end with a count of satellites.
        lat, lon = (first, second) if metres and kind != "home" else (second, first)
        prefix = "takeoff_" * (kind == "home")
        record |= {f"{prefix}lat": float(lat), f"{prefix}lon": float(lon)}
    if height := _HEIGHT.search(text):
        record["above_takeoff"] = float(height[1]) * (0.3048 if height[2] == "ft" else 1)
    if (focal := _FOCAL.search(text)) and (length := float(focal[1] + (focal[2] or ""))):
        record["focal"] = length / 10 if not focal[2] and length >= _LEAST_TENTHS else length
    if date := _DATE.search(text):
        with suppress(ValueError):
            year, month, day, hour, minute, second, thousandths = (int(part or 0) for part in date.groups())
            whole = datetime(year, month, day, hour, minute, second, tzinfo=timezone.utc)
            record["clock"] = whole.timestamp() + thousandths / 1000
    return record


def _angles(gimbal: bool, order: tuple[str, ...], values: list[str]) -> Record:
    return {"gimbal_" * gimbal + name: float(value) for name, value in zip(order, values, strict=True)}


def _settle_zoom(records: list[Record]) -> None:
    """Makes `focal` include any digital zoom, and `zoom` count from the widest view of the lens."""
    for record in records:
        digital = record.get("zoom", 1.0)
        record["zoom"] = max(digital / _ZOOM_UNIT if digital >= _ZOOM_UNIT else digital, 1.0)
    stated = [record for record in records if "focal" in record]
    # A focal length that stays the same while the zoom changes does not include it.
    zooms = [record["zoom"] for record in stated]
    left_out = len({record["focal"] for record in stated}) == 1 and max(zooms) > 1.1 * min(zooms)
    shortest = min((record["focal"] for record in stated), default=1.0)
    for record in stated:
        focal, zoom = record["focal"], record["zoom"]
        record["focal"] = focal * zoom if left_out else with_digital_zoom(focal, zoom)
        record["zoom"] = max(zoom, focal / shortest)
