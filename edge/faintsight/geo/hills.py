"""Where rays meet the ground of a terrain file."""

from __future__ import annotations

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.pose import Pose
from faintsight.geo.earth import EQUATOR_METRES
from faintsight.geo.terrain import CEILING_REACH, FARTHEST, Terrain
from faintsight.geo.uncertainty import Deviations, circle
from faintsight.settings.geo import GeoSettings

_ALTITUDE_ERROR, _BAROMETER_ERROR, _LASER_ERROR, _MAP_ERROR = 5.0, 2.0, 1.0, 6.0
"""Metres: of an altitude from GPS, and of heights above take-off, by a rangefinder and by the autopilot's map."""
_STEPS = 16
"""Along each ray at a time."""
_LONGEST_STEP = 10.0
_DRAWS, _MARGIN = 64, 1.1
"""So few draws tell the radius only to about a tenth."""
_MOST_RAYS = 256
"""Whose draws are followed together."""


class Hills(NamedTuple):
    terrain: Terrain
    place: tuple[float, float]
    altitude: float
    """The camera's, in the file's own datum."""
    height_error: float
    name: str = "dem"
    farthest: float = FARTHEST

    @classmethod
    def below(cls, terrain: Terrain, pose: Pose, sight: Array, settings: GeoSettings) -> Hills | None:
        """`sight` is the line of sight. None outside the file, or if the camera seems to be under its ground."""
        place = pose.lat, pose.lon
        ground = _altitude(terrain, place)
        known = _altitudes(terrain, pose, sight, settings, ground)
        if not (above := next(((altitude, error) for altitude, error in known if altitude > ground), None)):
            return None
        # Between its samples, a coarse file misses more of the ground's shape.
        error = math.hypot(above[1], 1.0, terrain.patch(place, 0).cell / 10)
        return cls(terrain, place, above[0], error if settings.height_error is None else settings.height_error)

    def ranges(self, rays: Array, farthest: float) -> Array:
        """Along unit rays of north, east and down. NaN for one that meets no ground in the file, within `farthest`."""
        near, count = self._replace(farthest=min(farthest, FARTHEST)), rays.shape[1]
        ranges = near._follow(rays, np.zeros(count, complex), np.full(count, self.altitude))
        return np.where(ranges <= farthest, ranges, np.nan)

    def intersect(self, rays: Array, errors: Deviations) -> tuple[Array, Array]:
        """The ranges and the radii. Both are NaN where a ray may miss the ground.

        A radius comes from rays that are wrong in every way, since one that just clears a ridge lands far beyond it.
        """
        batches = (rays[:, start : start + _MOST_RAYS] for start in range(0, rays.shape[1], _MOST_RAYS))
        ranges, radii = np.hstack([self._intersect(batch, errors) for batch in batches])
        return ranges + 0 * radii, radii

    def _intersect(self, rays: Array, errors: Deviations) -> Array:
        draws, count = _draws(), rays.shape[1]
        # Each draw turns a ray by the cross product of its small angles.
        about_north, about_east, about_down = (draws[:, :3] * (errors.tilt, errors.tilt, errors.swing)).T
        north, east, down = rays[..., None]
        north, east, down = (
            north + about_east * down - about_down * east,
            east + about_down * north - about_north * down,
            down + about_north * east - about_east * north,
        )
        wrong = (np.array([north, east, down]) / np.sqrt(north**2 + east**2 + down**2)).reshape(3, -1)
        starts = np.tile(errors.place * (draws[:, 3] + 1j * draws[:, 4]), count)
        ranges = self._follow(wrong, starts, np.tile(self.altitude + self.height_error * draws[:, 5], count))
        landed = (starts + ranges * (wrong[1] + 1j * wrong[0])).reshape(count, -1)
        misses = landed[:, 1:] - landed[:, :1]
        # NaN sorts last, so there is no radius if more than a twentieth of the rays meet no ground.
        held = np.sort(np.abs(misses), axis=1)[:, round(0.95 * _DRAWS) - 1]
        misses = np.where(np.abs(misses) < 2 * held[:, None], misses, 0)
        total, skew = (np.abs(misses) ** 2).mean(1), np.abs((misses**2).mean(1))
        fitted = circle(np.sqrt((total + skew) / 2), np.sqrt(np.maximum(total - skew, 0) / 2))
        return np.array([ranges[:: _DRAWS + 1], np.where(np.isnan(held), np.nan, _MARGIN * np.fmax(held, fitted))])

    def _follow(self, rays: Array, starts: Array, altitudes: Array) -> Array:
        """A fine file is first crossed in long steps, for as long as a ray stays above all the ground near it."""
        cell, clear = self.terrain.patch(self.place, 0).cell, 0 * rays[2]
        if cell < CEILING_REACH / 2:
            clear = self._march(rays, starts, altitudes, clear, cell, ceiling=True)
        return self._march(rays, starts, altitudes, clear, cell, ceiling=False)

    def _march(self, rays: Array, starts: Array, altitudes: Array, done: Array, cell: float, ceiling: bool) -> Array:
        """Steps on from `done`. The range to the ground is interpolated; that to the ceiling is the last clear one."""
        level, down = rays[1] + 1j * rays[0], rays[2]
        ranges, done, going = np.full(len(down), np.nan), done.copy(), np.isfinite(done).nonzero()[0]
        while len(going):
            spread, begun = np.abs(level[going]), done[going]
            if ceiling:
                stride = np.full(len(going), CEILING_REACH)
            else:
                stride = np.maximum(cell / 2, 0.005 * begun) / np.maximum(spread, 1e-6)
                stride = np.minimum(stride, np.maximum(_LONGEST_STEP, 0.01 * begun))
            along = begun[:, None] + stride[:, None] * np.arange(_STEPS + 1)
            ground = self.terrain.altitudes(self.place, starts[going, None] + along * level[going, None], ceiling)
            curve = (along * spread[:, None]) ** 2 / (2 * EQUATOR_METRES)
            clear = altitudes[going, None] - along * down[going, None] + curve - ground
            rows, step = np.arange(len(going)), (~(clear > 0)).argmax(1)
            before, after = clear[rows, np.maximum(step - 1, 0)], clear[rows, step]
            stopped = ~(after > 0)
            back = step > 0 if ceiling else np.where(step > 0, after / (after - before), 0 * after)
            ranges[going[stopped]] = (along[rows, step] - back * stride)[stopped]
            done[going] = along[:, -1]
            going = going[~stopped & (along[:, -1] < self.farthest)]
        return ranges


def _altitude(terrain: Terrain, place: tuple[float, float], away: complex = 0j) -> float:
    return float(terrain.altitudes(place, np.array([away]))[0])


def _altitudes(
    terrain: Terrain, pose: Pose, sight: Array, settings: GeoSettings, ground: float
) -> list[tuple[float, float]]:
    """The camera's altitude by each means, with its error, best first.

    A height above some point of the file's own ground is best, since it does not depend on anyone's sea level.
    """
    found = []
    if (takeoff := settings.takeoff or pose.takeoff) and pose.above_takeoff is not None:
        found.append((terrain.altitude_at((takeoff[0], takeoff[1])) + pose.above_takeoff, _BAROMETER_ERROR))
    if pose.above_ground is not None:
        found.append((ground + pose.above_ground, _LASER_ERROR))
    if pose.laser_range:
        north, east, down = pose.laser_range * sight
        found.append((_altitude(terrain, (pose.lat, pose.lon), east + 1j * north) + down, _ALTITUDE_ERROR))
    if pose.altitude is not None:
        found.append((pose.altitude, pose.altitude_error or _ALTITUDE_ERROR))
    if pose.above_terrain is not None:
        found.append((ground + pose.above_terrain, _MAP_ERROR))
    return sorted(found, key=lambda entry: entry[1])


@cache
def _draws() -> Array:
    """No error, and then errors of six kinds, with exactly the mean and the covariance of a standard normal."""
    half = np.random.RandomState(0).standard_normal((_DRAWS // 2, 6))
    half = half @ np.linalg.inv(np.linalg.cholesky(half.T @ half / len(half))).T
    return np.vstack([np.zeros(6), half, -half])
