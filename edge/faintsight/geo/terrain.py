"""The ground's altitude, from a GeoTIFF of heights in any coordinate system. Only the part near the camera is read."""

from __future__ import annotations

import math
import warnings
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.errors import InputError, blame
from faintsight.geo.earth import apart, moved, offsets

FARTHEST = 6000.0
"""Metres from the camera. No ray is followed further."""
CEILING_REACH = 8.0
"""Metres. The ceiling at a place is the highest ground within this distance. A void counts as high."""
_NEAR = 400.0
_SLACK = 0.3
"""A patch reaches this much further than it must, so that it lasts while the camera moves."""
_MOST_CELLS = 1024
"""Along a patch's side. Finer files are averaged."""
_LOWEST, _HIGHEST = -500.0, 9000.0
"""Other values mark voids, also in files that do not declare them."""
_FEET = {"ft": 0.3048, "foot": 0.3048, "feet": 0.3048, "us survey foot": 1200 / 3937, "ftus": 1200 / 3937}
_REMEDY = "give a GeoTIFF with one band of heights and a coordinate system"


class Patch(NamedTuple):
    origin: tuple[float, float]
    heights: Array
    ceiling: Array
    to_cells: Array
    """2x3: from metres east and north of `origin` to a column and a row."""
    cell: float
    """Metres."""

    def at(self, places: Array, ceiling: bool = False) -> Array:
        """Interpolated. NaN where the file has no height."""
        rows, columns = self.heights.shape
        x, y = (east * places.real + north * places.imag + shift for east, north, shift in self.to_cells)
        inside = (x >= -0.5) & (x <= columns - 0.5) & (y >= -0.5) & (y <= rows - 0.5)
        x, y = np.where(inside, x, 0).clip(0, columns - 1.001), np.where(inside, y, 0).clip(0, rows - 1.001)
        left, top = x.astype(np.intp), y.astype(np.intp)
        x, y, corner, flat = x - left, y - top, top * columns + left, self.heights.ravel()
        if ceiling:
            return np.where(inside, self.ceiling.ravel()[corner], np.nan)
        upper, lower = (flat[start] + x * (flat[start + 1] - flat[start]) for start in (corner, corner + columns))
        return np.where(inside, upper + y * (lower - upper), np.nan)


class Terrain:
    def __init__(self, path: Path) -> None:
        import rasterio

        self.path = path
        with blame(path, "check the path"):
            path.stat()
        # Other drivers can be told by a file to fetch from the network.
        with blame(path, _REMEDY, rasterio.errors.RasterioError), warnings.catch_warnings():
            warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
            self._file = file = rasterio.open(path.absolute(), driver="GTiff")
        placed = not file.transform.is_identity and 0 < abs(file.transform.determinant) < math.inf
        if not (placed and file.crs and (file.crs.is_geographic or file.crs.is_projected)):
            raise InputError(path, "does not say where on Earth it lies", _REMEDY)
        if file.count != 1 or (file.dtypes[0] == "uint8" and file.scales[0] == 1):
            raise InputError(path, "is a picture, such as a hillshade or an orthophoto", _REMEDY)
        if not (unit := (file.units[0] or "").lower()) and file.crs.is_projected and file.crs.linear_units != "metre":
            cause = "is laid out in feet, and does not say whether its heights are too"
            raise InputError(path, cause, "state it with: gdal_edit -units ft (or m)")
        self._metres = _FEET.get(unit, 1.0)
        self._patches: dict[float, Patch] = {}
        self._spots: dict[tuple[float, float], float] = {}

    def patch(self, place: tuple[float, float], reach: float) -> Patch:
        """One that holds the ground within `reach` metres of `place`."""
        reach = _NEAR if reach <= _NEAR else FARTHEST
        if reach not in self._patches or apart(self._patches[reach].origin, place) > _SLACK * reach:
            self._patches[reach] = self._read(place, (1 + _SLACK) * reach)
        return self._patches[reach]

    def altitudes(self, place: tuple[float, float], away: Array, ceiling: bool = False) -> Array:
        """At so many metres from `place`, as `earth.offsets` gives them."""

        def within(reach: float, some: Array) -> Array:
            patch = self.patch(place, reach)
            return patch.at(some + offsets(patch.origin, *place), ceiling)

        if not (far := np.abs(away) > _NEAR).any():
            return within(_NEAR, away)
        found = np.empty(away.shape)
        found[far], found[~far] = within(FARTHEST, away[far]), within(_NEAR, away[~far])
        return found

    def altitude_at(self, place: tuple[float, float]) -> float:
        """For a place that is asked for again and again, wherever the camera is."""
        if place not in self._spots:
            self._spots[place] = float(self._read(place, 10.0).at(np.zeros(1, complex))[0])
        return self._spots[place]

    def _read(self, origin: tuple[float, float], reach: float) -> Patch:
        from rasterio import errors, warp
        from rasterio._err import CPLE_BaseError
        from rasterio.enums import Resampling

        file, void = self._file, np.full((2, 2), np.nan)
        nothing = Patch(origin, void, void, np.eye(2, 3), reach)
        east, north = reach * np.array([[-1, 1, 1, -1], [-1, -1, 1, 1]])
        try:
            corners = np.array(warp.transform("EPSG:4326", file.crs, *moved(*origin, north, east)[::-1]))
        except CPLE_BaseError:
            return nothing
        cells = np.array(~file.transform).reshape(3, 3)[:2] @ np.vstack([corners, np.ones(4)])
        if not np.isfinite(cells).all():
            return nothing
        first = (np.floor(cells.min(1)) - 1).clip(0, (file.width, file.height)).astype(int)
        last = (np.ceil(cells.max(1)) + 1).clip(0, (file.width, file.height)).astype(int)
        if (last - first).min() < 2:
            return nothing
        size = np.minimum(last - first, _MOST_CELLS)
        with blame(self.path, "copy or download it again", errors.RasterioError):
            # rasterio crashes on an array as the shape.
            window, shape = ((first[1], last[1]), (first[0], last[0])), (int(size[1]), int(size[0]))
            stored = file.read(1, window=window, out_shape=shape, masked=True, resampling=Resampling.average)
        with np.errstate(invalid="ignore", over="ignore"):
            heights = (stored.astype(np.float32).filled(np.nan) * file.scales[0] + file.offsets[0]) * self._metres
        heights[~((heights > _LOWEST) & (heights < _HIGHEST))] = np.nan
        # A cell's height holds at its centre.
        cells = (cells - first[:, None]) * (size / (last - first))[:, None] - 0.5
        to_cells = np.linalg.lstsq(np.c_[east, north, np.ones(4)], cells.T, rcond=None)[0].T
        if not 0 < (density := abs(np.linalg.det(to_cells[:, :2]))) < _MOST_CELLS**2:
            return nothing
        # Two cells more, for those that a height is interpolated from.
        across, down = np.minimum(CEILING_REACH * np.hypot(*to_cells[:, :2].T), _MOST_CELLS).astype(int) + 2
        ceiling = cv2.dilate(
            np.nan_to_num(heights, nan=2 * _HIGHEST), np.ones((2 * down + 1, 2 * across + 1), np.uint8)
        )
        return Patch(origin, heights, ceiling, to_cells, 1 / math.sqrt(density))
