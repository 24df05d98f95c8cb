"""Follows a pixel's ray to the ground, and says how far off that place may be."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.detections import DEGREE_DECIMALS
from faintsight.core.errors import log
from faintsight.core.pose import Pose
from faintsight.core.tracks import CAMERA, Position
from faintsight.geo.camera import carrier, focal_pixels, ground_below, rotation
from faintsight.geo.earth import moved
from faintsight.geo.hills import Hills
from faintsight.geo.level import LevelGround
from faintsight.geo.terrain import Terrain
from faintsight.geo.uncertainty import CLEARANCE, Deviations
from faintsight.settings.geo import GeoSettings

# What is assumed of a camera whose pose does not say.
_USUAL_HEIGHT, _HALF_VIEW, _LEAST_DEPRESSION, _MOST_LEAN = 120.0, 42.0, 10.0, 15.0
_PIXEL_METRES = 0.25
"""A camera that may look towards the horizon is taken to see as far as where a pixel is this wide."""


class Located(NamedTuple):
    """NaN where a ray may miss the ground."""

    lat: Array
    lon: Array
    radius: Array
    ground: str

    def positions(self) -> list[Position | None]:
        places = zip(self.lat.tolist(), self.lon.tolist(), self.radius.tolist(), strict=True)
        return [None if math.isnan(radius) else Position(lat, lon, radius, self.ground) for lat, lon, radius in places]


class Aim(NamedTuple):
    """All that it takes to follow a frame's rays."""

    focal: float
    rotation: Array
    ground: LevelGround | Hills


def lacks(pose: Pose, settings: GeoSettings) -> Iterator[str]:
    """Each reason why this pose gives no more than the camera's own place."""
    if carrier(pose, settings) is None:
        yield "no gimbal angles" if settings.mounting() == "gimbal" else "no attitude"
    if not (settings.fov or pose.focal):
        yield "no field of view"
    if settings.terrain and (pose.altitude is not None or settings.takeoff or pose.takeoff):
        return
    if (ground := ground_below(pose, settings)) is None or not ground[1] > 0:
        yield "not above the ground" if ground else "no ground height"


def lack(pose: Pose, settings: GeoSettings) -> str | None:
    return next(lacks(pose, settings), None)


class Locator:
    def __init__(self, settings: GeoSettings) -> None:
        self._settings = settings
        self._terrain = Terrain(Path(settings.terrain)) if settings.terrain and not settings.ground else None
        self._warned: set[str] = set()

    def locate(self, pose: Pose | None, shape: tuple[int, ...], x: Array, y: Array) -> Located | None:
        """Pixels of a frame of `shape`. If the pose lacks something, all are given the camera's own place."""
        if pose is None:
            return None
        if not (aim := self.aim(pose, shape)):
            place = round(pose.lat, DEGREE_DECIMALS), round(pose.lon, DEGREE_DECIMALS), self._reach(pose, shape)
            lat, lon, radius = (np.full(len(x), value) for value in place)
            return Located(lat, lon, np.ceil(radius), CAMERA)
        rays = aim.rotation @ self.rays(aim.focal, shape, x, y)
        with np.errstate(invalid="ignore", divide="ignore"):
            ranges, radius = aim.ground.intersect(rays, Deviations.of(pose, self._settings, aim.focal))
        lat, lon = np.array(moved(pose.lat, pose.lon, rays[0] * ranges, rays[1] * ranges)).round(DEGREE_DECIMALS)
        return Located(lat, lon, np.ceil(10 * radius) / 10, aim.ground.name)

    def aim(self, pose: Pose, shape: tuple[int, ...]) -> Aim | None:
        """None if the pose lacks something."""
        focal, turned = focal_pixels(pose, self._settings, shape), rotation(pose, self._settings)
        if focal is None or turned is None:
            return None
        ground = self._hills(pose, turned[:, 0]) or LevelGround.below(pose, self._settings)
        return Aim(focal, turned, ground) if ground else None

    def rays(self, focal: float, shape: tuple[int, ...], x: Array, y: Array) -> Array:
        """(3, n) of unit length: forward, right and down."""
        rays = np.ones((3, len(x)))
        rays[1], rays[2] = (x - (shape[1] - 1) / 2) / focal, (y - (shape[0] - 1) / 2) / focal
        if self._settings.lens:
            rays[1:] = _undistorted(rays[1:].T, np.array(self._settings.lens), 0.5 / focal).T
        rays /= np.hypot(np.hypot(rays[1], rays[2]), 1.0)
        return rays

    def _hills(self, pose: Pose, sight: Array) -> Hills | None:
        if not self._terrain:
            return None
        hills = Hills.below(self._terrain, pose, sight, self._settings)
        if not hills:
            cause = "the camera is outside it or under its ground, or has no altitude, so level ground is assumed there"
            self._warn_once(f"{cause}; give a file of the whole area, and the place of take-off as geo.takeoff")
        elif pose.altitude_error and hills.altitude == pose.altitude:
            self._warn_once(
                "the camera's altitude may be tens of metres off; give the place of take-off as geo.takeoff"
            )
        return hills

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning("%s: %s", self._settings.terrain, message)

    def _reach(self, pose: Pose, shape: tuple[int, ...]) -> float:
        """How far from the camera's own place the things in its view may be."""
        settings, focal = self._settings, focal_pixels(pose, self._settings, shape)
        level = LevelGround.below(pose, settings)
        height = level.height + 2 * level.height_error if level else _USUAL_HEIGHT
        if (turned := rotation(pose, settings)) is not None:
            depression = math.degrees(math.asin(min(max(turned[2, 0], -1), 1))) - CLEARANCE * settings.tilt_error
        else:
            depression = 90 - abs(90 + (settings.pitch or 0)) - _MOST_LEAN
        depression -= math.degrees(math.atan(math.hypot(*shape[:2]) / 2 / focal)) if focal else _HALF_VIEW
        reach = height / math.tan(math.radians(max(depression, _LEAST_DEPRESSION)))
        if depression < _LEAST_DEPRESSION:
            reach = max(reach, _PIXEL_METRES * (focal or shape[1]))
        return reach + 2.45 * max(settings.position_error, pose.accuracy or 0.0)


def _undistorted(points: Array, lens: Array, tolerance: float) -> Array:
    """NaN where the lens model, which holds only where it was measured, has no answer."""
    nothing, camera = np.zeros(3), np.eye(3)
    true = points.copy()
    for _ in range(40):
        miss = points - cv2.projectPoints(np.c_[true, np.ones(len(true))], nothing, nothing, camera, lens)[0][:, 0]
        if np.abs(miss).max() < tolerance / 100:
            break
        true += miss.clip(-0.2, 0.2)
    return np.where(np.abs(miss).max(1, keepdims=True) < tolerance, true, np.nan)
