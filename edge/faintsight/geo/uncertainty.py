"""How wrong a pose may be, and the circle that this makes on the ground."""

from __future__ import annotations

import math
from typing import NamedTuple

from faintsight.core.arrays import Array
from faintsight.core.pose import Pose
from faintsight.settings.geo import GeoSettings

CLEARANCE = 3.0
"""A ray must point this many deviations below the horizon."""
_TURNING = {"gimbal": 10.0, "level": 10.0, "fixed": 40.0}
"""Degrees a second squared: how far the camera may stray from a steady turn between samples."""


class Deviations(NamedTuple):
    tilt: float
    """Radians, as is `swing`, the heading's."""
    swing: float
    place: float
    """Metres, along each axis."""

    @classmethod
    def of(cls, pose: Pose, settings: GeoSettings, focal: float) -> Deviations:
        unsteady = _TURNING[settings.mounting()] * pose.gap**2 / 2
        tilt = math.radians(math.hypot(settings.tilt_error, pose.turn * settings.timing_error, unsteady))
        place = math.hypot(max(settings.position_error, pose.accuracy or 0.0), pose.speed * settings.timing_error)
        return cls(math.hypot(tilt, 1 / focal), math.radians(settings.compass_error), place)


def circle(wide: Array, narrow: Array) -> Array:
    """The radius that holds 95% of a Gaussian ellipse: 1.96 deviations for a line, and 2.45 for a disc."""
    radius: Array = wide * (1.96 + 0.49 * (narrow / wide) ** 2.7)
    return radius
