"""A ground station's telemetry log (.tlog), and the logs that ArduPilot (.bin) and PX4 (.ulg) keep on board."""

from __future__ import annotations

import io
import math
import os
from collections.abc import Callable, Iterator
from contextlib import closing, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from faintsight.core.errors import COPY_AGAIN, InputError, blame, log
from faintsight.files.limits import LARGE_FILE, check_bytes
from faintsight.geo.attitude import quaternion_of
from faintsight.geo.mavlink import RATES
from faintsight.geo.telemetry import FACING_DOWN, FIX_3D, NO_FIX, Telemetry
from faintsight.geo.timeline import Timeline
from faintsight.geo.wire import load_dialect
from faintsight.settings.geo import GeoSettings

_MAVLINK_1, _MAVLINK_2, _STAMP = 0xFE, 0xFD, 8
_DATES = 1e9, 4e9
_RANGE_GOOD, _TERRAIN_GOOD, _HOME = 4, 2, 1
_FIRST_GPS_WEEK = 1000


class Logged(NamedTuple):
    timeline: Timeline
    """In seconds since the autopilot's start or, for a telemetry log, since its first message."""
    utc_offset: float | None
    takeoff: tuple[float, float] | None = None


def read_autopilot_log(path: Path, settings: GeoSettings) -> Logged:
    # On a damaged log the libraries raise anything, and print up to a line for each byte.
    complaints = io.StringIO()
    with blame(path, COPY_AGAIN, Exception), redirect_stdout(io.StringIO()), redirect_stderr(complaints):
        check_bytes(path, LARGE_FILE)
        logged = READERS[path.suffix.lower()](path, settings)
    if not logged.timeline.samples("place")[0]:
        raise InputError(path, "holds no position with a GPS fix", "give the log of the flight itself")
    if complaints.tell():
        log.warning("%s: parts of it are damaged, and are left out", path)
    return logged


def _telemetry_log(path: Path, settings: GeoSettings) -> Logged:
    telemetry, first, last = Telemetry(settings, keep=math.inf), None, 0.0
    for stamp, message in _messages(path):
        first = stamp if first is None else first
        if stamp - first < last - 1:
            cause = f"its clock steps back at {last:.0f} s, so it may hold two flights"
            raise InputError(path, cause, "give the log of one flight")
        telemetry.take(message, last := stamp - first)
    if (trouble := telemetry.trouble()) not in (None, NO_FIX):
        raise InputError(path, "it is not clear which vehicle or gimbal carried the camera, or how", str(trouble))
    # The ground station's clock may be wrong, so the autopilot's comes first.
    return Logged(telemetry.timeline, telemetry.utc_offset or first)


def _messages(path: Path) -> Iterator[tuple[float, Any]]:
    """Each packet follows its time. Only those that bear on the pose are decoded."""
    words, data, start = load_dialect(str(path)), path.read_bytes(), 0
    wanted = {getattr(words, f"MAVLINK_MSG_ID_{name}") for name in ["HEARTBEAT", *RATES]}
    codec = words.MAVLink(None)
    while len(head := data[start + _STAMP : start + _STAMP + 10]) == 10:
        stamp = int.from_bytes(data[start : start + _STAMP], "big") / 1e6
        if head[0] not in (_MAVLINK_1, _MAVLINK_2) or not _DATES[0] < stamp < _DATES[1]:
            start += 1
            continue
        if head[0] == _MAVLINK_1:
            kind, end = head[5], start + _STAMP + head[1] + 8
        else:
            kind, end = int.from_bytes(head[7:10], "little"), start + _STAMP + head[1] + 12 + 13 * (head[2] & 1)
        if kind in wanted:
            try:
                yield stamp, codec.decode(bytearray(data[start + _STAMP : end]))
            except words.MAVError:
                end = start + 1
        start = end


def _dataflash(path: Path, settings: GeoSettings) -> Logged:
    from pymavlink.DFReader import DFReader_binary

    # Its other indexer is written in C, and what that prints cannot be redirected.
    os.environ.setdefault("PYMAVLINK_FAST_INDEX", "0")
    timeline, offset, takeoff, upright = Timeline(settings), None, None, 1.0
    add = timeline.add
    with closing(DFReader_binary(str(path))) as reader:
        while row := reader.recv_match(type=["POS", "ATT", "MNT", "RFND", "TERR", "GPS", "ORGN"]):
            kind, t = row.get_type(), row.TimeUS / 1e6
            if kind == "POS" and (row.Lat or row.Lng):
                add("place", t, row.Lat, row.Lng)
                add("altitude", t, row.Alt)
                add("above_takeoff", t, getattr(row, "RelHomeAlt", math.nan))
            elif kind == "ATT":
                add("attitude", t, *quaternion_of((row.Roll, row.Pitch, row.Yaw)))
                upright = math.cos(math.radians(row.Roll)) * math.cos(math.radians(row.Pitch))
            elif kind == "MNT" and (settings.gimbal or 1) - 1 == row.I:
                add("gimbal", t, *quaternion_of((row.Roll, row.Pitch, row.YawE)))
            elif kind == "RFND" and (getattr(row, "Stat", 0), getattr(row, "Orient", 0)) == (_RANGE_GOOD, FACING_DOWN):
                add("above_ground", t, row.Dist * upright)
            elif kind == "TERR" and row.Status == _TERRAIN_GOOD:
                add("terrain", t, row.TerrH)
            elif kind == "GPS" and row.Status >= FIX_3D and row.GWk > _FIRST_GPS_WEEK:
                offset = reader.clock._gpsTimeToTime(row.GWk, row.GMS) - t
            elif kind == "ORGN" and row.Type == _HOME:
                takeoff = row.Lat, row.Lng
    return Logged(timeline, offset, takeoff)


def _ulog(path: Path, settings: GeoSettings) -> Logged:
    from pyulog import ULog

    names = ["vehicle_global_position", "vehicle_gps_position", "sensor_gps", "vehicle_attitude", "home_position"]
    with path.open("rb") as file:
        topics = {each.name: each.data for each in ULog(file, names).data_list if not each.multi_id}
    timeline, offset, takeoff = Timeline(settings), None, None
    if turns := topics.get("vehicle_attitude"):
        for t, *turn in np.column_stack([turns["timestamp"] / 1e6, *(turns[f"q[{n}]"] for n in range(4))]).tolist():
            timeline.add("attitude", t, *turn)
    places = []
    if gps := topics.get("vehicle_gps_position") or topics.get("sensor_gps"):
        fixed = gps["fix_type"] >= FIX_3D
        if "lat" in gps:
            columns = [gps["lat"] / 1e7, gps["lon"] / 1e7, gps["alt"] / 1e3]
        else:
            columns = [gps["latitude_deg"], gps["longitude_deg"], gps["altitude_msl_m"]]
        places = np.column_stack([gps["timestamp"] / 1e6, *columns, gps["eph"]])[fixed].tolist()
        dated = fixed & (gps["time_utc_usec"] > 1e6 * _DATES[0])
        offset = (
            float(np.median(gps["time_utc_usec"][dated] / 1e6 - gps["timestamp"][dated] / 1e6)) if dated.any() else None
        )
    # The estimator's place is better than the receiver's, where it has one.
    if fused := topics.get("vehicle_global_position"):
        places = np.column_stack([fused["timestamp"] / 1e6, *(fused[n] for n in ("lat", "lon", "alt", "eph"))]).tolist()
    if home := topics.get("home_position"):
        takeoff, level = (float(home["lat"][-1]), float(home["lon"][-1])), float(home["alt"][-1])
    else:
        level = math.nan
    for t, lat, lon, altitude, accuracy in places:
        timeline.add("place", t, lat, lon)
        timeline.add("altitude", t, altitude)
        timeline.add("above_takeoff", t, altitude - level)
        timeline.add("accuracy", t, accuracy)
    return Logged(timeline, offset, takeoff)


READERS: dict[str, Callable[[Path, GeoSettings], Logged]] = {".tlog": _telemetry_log, ".bin": _dataflash, ".ulg": _ulog}
