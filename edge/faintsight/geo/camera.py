"""What a pose and the settings say of the camera: its focal length, its direction and its height."""

from __future__ import annotations

import math

from faintsight.core.arrays import Array
from faintsight.core.frame import Frame
from faintsight.core.pose import Attitude, Pose
from faintsight.geo.attitude import composed, matrix_of, quaternion_of
from faintsight.settings.geo import GeoSettings

FILM_DIAGONAL = 43.27
"""Millimetres. An equivalent focal length gives the same view across the diagonal as it would on 35 mm film."""
_WIDEST_SENSOR = 1.55
"""A wider picture is a band cut from a sensor of 4:3, whose diagonal is 1.25 times its width."""
_WIDEST_LENS = 22.0
"""No camera that states a digital zoom has a shorter equivalent focal length."""
_THERMAL_LENSES = 38.0, 40.0, 58.0
"""Those of DJI's 640x512 cameras. One that states its bare lens has left the zoom out."""
_ZOOMED = 1.3
"""A camera that states a view this many times narrower than `geo.fov` was zoomed in."""
_LEAST_DIP = 0.1
"""The sine of the line of sight's angle below the horizon, under which its range means little."""


def focal_pixels(pose: Pose | None, settings: GeoSettings, shape: tuple[int, ...]) -> float | None:
    """The focal length in pixels of a source's frame of `shape`, with any zoom. None if nothing gives it."""
    stated = None
    if pose and pose.focal:
        long, short = max(shape[:2]), min(shape[:2])
        diagonal = 1.25 * long if long > _WIDEST_SENSOR * short else math.hypot(long, short)
        stated = diagonal * pose.focal / FILM_DIAGONAL
    if not settings.fov:
        return stated
    given = (pose.zoom if pose else 1.0) * shape[1] / 2 / math.tan(math.radians(settings.fov) / 2)
    return stated if stated and stated > _ZOOMED * given else given


def with_digital_zoom(focal: float, zoom: float) -> float:
    """Some cameras count a digital zoom into the focal length that they state, and others leave it out."""
    return focal if focal / zoom >= _WIDEST_LENS and focal not in _THERMAL_LENSES else focal * zoom


def carrier(pose: Pose, settings: GeoSettings) -> Attitude | None:
    """The attitude of what the camera is fixed to."""
    mount = settings.mounting()
    if mount == "level":
        return pose.attitude and (0.0, 0.0, pose.attitude[2])
    return pose.gimbal if mount == "gimbal" else pose.attitude


def rotation(pose: Pose, settings: GeoSettings) -> Array | None:
    """From the camera's forward, right and down to north, east and down."""
    if (attitude := carrier(pose, settings)) is None:
        return None
    mounting = quaternion_of((settings.roll, settings.pitch or 0.0, settings.yaw))
    return matrix_of(composed(quaternion_of(attitude), mounting))


def ground_below(pose: Pose, settings: GeoSettings) -> tuple[str, float] | None:
    """Where the height of level ground comes from, and the camera's height above it."""
    measured = pose.above_ground
    if measured is None and pose.laser_range and (turned := rotation(pose, settings)) is not None:
        measured = pose.laser_range * float(turned[2, 0]) if turned[2, 0] > _LEAST_DIP else None
    heights = {"rangefinder": measured, "terrain": pose.above_terrain, "take-off": pose.above_takeoff}
    if settings.ground_altitude is not None:
        heights = {"stated": None if pose.altitude is None else pose.altitude - settings.ground_altitude} | heights
    elif (rise := settings.ground_above_takeoff) is not None:
        heights = {"stated": None if pose.above_takeoff is None else pose.above_takeoff - rise} | heights
    known = ((name, height) for name, height in heights.items() if height is not None)
    return next((entry for entry in known if settings.ground in (None, entry[0])), None)


def metres_per_pixel(frame: Frame, settings: GeoSettings) -> float | None:
    """Of the source's pixels, across the line of sight, on level ground at the centre of the picture."""
    pose, shape = frame.pose, frame.grid.shape if frame.grid else frame.pixels.shape
    if not (pose and (focal := focal_pixels(pose, settings, shape)) and (below := ground_below(pose, settings))):
        return None
    turned = rotation(pose, settings)
    if turned is None or turned[2, 0] < _LEAST_DIP or below[1] <= 0:
        return None
    return below[1] / float(turned[2, 0]) / focal
