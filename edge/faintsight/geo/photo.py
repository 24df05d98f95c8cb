"""A photo's pose and time, from its EXIF and from the XMP that DJI's and Autel's cameras write."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from PIL.ExifTags import GPS, IFD, Base

from faintsight.core.pose import Attitude, Pose
from faintsight.geo.camera import FILM_DIAGONAL, with_digital_zoom
from faintsight.geo.clock import EARLIEST_UTC, LATEST_UTC

DJI_ALTITUDE_ERROR = 40.0
"""Metres. DJI's absolute altitude may be barometric, or counted from the ellipsoid rather than from the sea."""
_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".tif", ".tiff", ".webp"}
_MILLIMETRES = {2: 25.4, 3: 10.0, 4: 1.0}
_ROLLS = {1: 0.0, 3: 180.0, 6: -90.0, 8: 90.0}
"""By EXIF orientation: the roll that stands the picture upright, as the decoder does. The others are mirrored."""
_FAULTS = ArithmeticError, LookupError, TypeError, ValueError


def read_photo_pose(path: Path) -> tuple[Pose | None, float | None]:
    """The pose, and UTC as seconds since 1970. Whatever the photo lacks, or holds damaged, is left out."""
    if path.suffix.lower() not in _SUFFIXES:
        return None, None
    from faintsight.files.tags import open_for_tags

    # Pillow warns of each damaged tag, and of a large picture, though it decodes none here.
    warnings.filterwarnings("ignore", module=r"PIL\.(Image|TiffImagePlugin|JpegImagePlugin)$")
    try:
        with open_for_tags(path) as image:
            head = image.getexif()
            exif, gps, xmp = head.get_ifd(IFD.Exif), head.get_ifd(IFD.GPSInfo), _xmp(image)
    except (OSError, SyntaxError, *_FAULTS):
        return None, None
    utc = _utc(exif, gps, xmp)
    if not (place := _place(gps, xmp)):
        return None, utc
    roll = _ROLLS.get(head.get(Base.Orientation) or 1)
    altitude, drone = _number(gps.get(GPS.GPSAltitude)), "RelativeAltitude" in xmp
    if altitude is not None and gps.get(GPS.GPSAltitudeRef) in (1, b"\1"):
        altitude = -altitude
    laser = _number(xmp.get("LRFTargetDistance"), 0.5) if xmp.get("LRFStatus") == "Normal" else None
    pose = Pose(
        *place,
        attitude=_angles(xmp, "Flight", 0.0),
        gimbal=None if roll is None else _angles(xmp, "Gimbal", roll),
        altitude=altitude if (absolute := _number(xmp.get("AbsoluteAltitude"))) is None else absolute,
        above_takeoff=_number(xmp.get("RelativeAltitude")),
        speed=math.hypot(*(_number(xmp.get(f"Flight{axis}Speed")) or 0.0 for axis in "XY")),
        accuracy=_number(gps.get(GPS.GPSHPositioningError), 0),
        focal=_focal(exif),
        laser_range=laser,
        altitude_error=DJI_ALTITUDE_ERROR if drone else None,
        clock=None if utc else _seconds(_taken(exif) + "+00:00"),
    )
    return pose, utc


def _xmp(image: Any) -> dict[str, str]:
    """Values by their names, without namespaces. Cameras write attributes, and editors make elements of them."""
    packets = [content for _, content in getattr(image, "applist", ())] + [image.info.get("xmp", b"")]
    packet = next((each for each in packets if isinstance(each, bytes) and b"</rdf:RDF>" in each), b"")
    values = {}
    with suppress(ElementTree.ParseError, ValueError, LookupError):
        end = packet.rfind(b"xmpmeta>") + len(b"xmpmeta>")
        for element in ElementTree.fromstring(packet[packet.find(b"<x:xmpmeta") : end]).iter():
            for name, value in (element.tag, element.text or ""), *element.attrib.items():
                values[name.rpartition("}")[2]] = value.strip()
    return values


def _number(value: Any, low: float = -1e5, high: float = 1e5) -> float | None:
    with suppress(*_FAULTS):
        return number if low <= (number := float(value)) <= high else None
    return None


def _place(gps: Mapping[int, Any], xmp: Mapping[str, str]) -> tuple[float, float] | None:
    """EXIF's comes first, since geotagging programs correct that one."""
    if gps.get(GPS.GPSStatus) == "V" or xmp.get("GpsStatus") == "Invalid":
        return None
    places = (
        (_degrees(gps, GPS.GPSLatitude, "NS"), _degrees(gps, GPS.GPSLongitude, "EW")),
        (xmp.get("GpsLatitude"), xmp.get("GpsLongitude", xmp.get("GpsLongtitude"))),
    )
    for north, east in places:
        lat, lon = _number(north, -90, 90), _number(east, -180, 180)
        # Without a fix, cameras write zeros.
        if lat is not None and lon is not None and (lat or lon):
            return lat, lon
    return None


def _degrees(gps: Mapping[int, Any], tag: int, sides: str) -> float | None:
    with suppress(*_FAULTS):
        sign = {sides[0]: 1, sides[1]: -1}[gps[tag - 1][:1]]
        return sign * sum(float(part) / 60**rank for rank, part in enumerate(gps[tag]))
    return None


def _angles(xmp: Mapping[str, str], part: str, upright: float) -> Attitude | None:
    roll, pitch, yaw = (_number(xmp.get(f"{part}{axis}Degree"), -360, 360) for axis in ("Roll", "Pitch", "Yaw"))
    # Some models write zeros for angles that they do not know.
    if roll is None or pitch is None or yaw is None or not (roll or pitch or yaw):
        return None
    return roll + upright, pitch, yaw


def _focal(exif: Mapping[int, Any]) -> float | None:
    zoom = _number(exif.get(Base.DigitalZoomRatio), 1, 1000) or 1.0
    if equivalent := _number(exif.get(Base.FocalLengthIn35mmFilm), 0.1):
        return with_digital_zoom(equivalent, zoom)
    with suppress(*_FAULTS):
        pixel = _MILLIMETRES[exif.get(Base.FocalPlaneResolutionUnit, 2)] / float(exif[Base.FocalPlaneXResolution])
        diagonal = pixel * math.hypot(exif[Base.ExifImageWidth], exif[Base.ExifImageHeight])
        return _number(FILM_DIAGONAL * zoom * float(exif[Base.FocalLength]) / diagonal, 5)
    return None


def _utc(exif: Mapping[int, Any], gps: Mapping[int, Any], xmp: Mapping[str, str]) -> float | None:
    with suppress(*_FAULTS):
        day = datetime.strptime(gps[GPS.GPSDateStamp], "%Y:%m:%d").replace(tzinfo=timezone.utc).timestamp()
        seconds = sum(float(part) * 60 ** (2 - rank) for rank, part in enumerate(gps[GPS.GPSTimeStamp]))
        if utc := _number(day + seconds, EARLIEST_UTC, LATEST_UTC):
            return utc
    return _seconds(f"{_taken(exif)}{exif.get(Base.OffsetTimeOriginal, '')}") or _seconds(xmp.get("CreateDate", ""))


def _taken(exif: Mapping[int, Any]) -> str:
    return str(exif.get(Base.DateTimeOriginal, "")).replace(":", "-", 2)


def _seconds(text: str) -> float | None:
    """None for a date without its time zone."""
    with suppress(*_FAULTS):
        moment = datetime.fromisoformat(text.replace("Z", "+00:00"))
        return _number(moment.timestamp(), EARLIEST_UTC, LATEST_UTC) if moment.tzinfo else None
    return None
