"""Where rays meet ground that is taken to be level."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.pose import Pose
from faintsight.geo.camera import ground_below
from faintsight.geo.earth import EQUATOR_METRES
from faintsight.geo.uncertainty import CLEARANCE, Deviations, circle
from faintsight.settings.geo import GeoSettings

_HEIGHT_ERRORS = {"stated": 3.0, "rangefinder": 1.0, "terrain": 6.0, "take-off": 15.0}
"""Metres. Ground that is only taken to be level with take-off may be any hill or valley."""


class LevelGround(NamedTuple):
    name: str
    height: float
    """The camera's above it."""
    height_error: float
    slope_error: float
    """Radians."""

    @classmethod
    def below(cls, pose: Pose, settings: GeoSettings) -> LevelGround | None:
        if not (below := ground_below(pose, settings)) or not below[1] > 0:
            return None
        name, height = below
        error = _HEIGHT_ERRORS[name]
        if name == "rangefinder" and pose.above_ground is None and pose.above_takeoff is not None:
            # Where a laser and the barometer disagree, it may be a hill, or only the top of a tree.
            error = math.hypot(error, min(abs(height - pose.above_takeoff) / 2, _HEIGHT_ERRORS["take-off"]))
        error = error if settings.height_error is None else settings.height_error
        return cls(name, height, error, math.radians(settings.slope_error))

    def ranges(self, rays: Array, farthest: float) -> Array:
        """Along unit rays of north, east and down. NaN for one that meets no ground within `farthest`."""
        ranges = _slant(rays[2], self.height)
        return np.where(ranges <= farthest, ranges, np.nan)

    def intersect(self, rays: Array, errors: Deviations) -> tuple[Array, Array]:
        """The ranges and the radii. Both are NaN where a ray may miss the ground."""
        height, depression = self.height, np.arcsin(np.minimum(rays[2], 1.0))
        # The height is known below the camera. Sloping ground moves the place as a tilt of the ray would.
        lean = np.hypot(errors.tilt, self.slope_error * np.cos(depression) ** 2)
        # Towards the horizon an error counts for far more than away from it, so the far side sets the deviation.
        flatter = np.maximum(depression - 2 * lean, depression / 4)
        angles = np.array([depression, flatter, depression - CLEARANCE * errors.tilt])
        ranges = _slant(np.sin(angles), height)
        distances = ranges * np.cos(angles)
        distance, misses = distances[0], 0 * ranges[2]
        along = np.hypot(np.hypot((distances[1] - distance) / 2, errors.place), self.height_error / height * distance)
        below = math.hypot(errors.place, errors.tilt * height)
        across = np.hypot(below, math.hypot(errors.swing, errors.tilt) * distance)
        return ranges[0] + misses, circle(np.maximum(along, across), np.minimum(along, across)) + misses


def _slant(sine: Array, height: float) -> Array:
    """To the curved ground. The root has no value for a ray that passes above the horizon."""
    slant: Array = 2 * height / (sine + np.sqrt(sine * abs(sine) - 2 * height / EQUATOR_METRES))
    return slant
