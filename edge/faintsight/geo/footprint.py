"""The stage that says which ground a frame searched."""

from __future__ import annotations

import math
from functools import lru_cache

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.coverage import HIDDEN, MASKED, TOO_FAR, Ring, Searched
from faintsight.core.detections import DEGREE_DECIMALS
from faintsight.core.frame import Frame, Grid
from faintsight.core.pose import Pose
from faintsight.core.report import Report, Status
from faintsight.core.stage import Stage
from faintsight.geo.earth import moved
from faintsight.geo.locator import Aim, Locator, lack
from faintsight.settings import Settings

_ROWS, _COLUMNS = 32, 40
"""The picture is cut into cells, and a cell counts only if all of it was searched."""
_MOST_MASKED = 0.05
"""Of a cell, so that a few dead pixels do not take it out."""
_LEAST_GRAZING = math.radians(4)
"""A cell that is stretched as if it were seen at a flatter angle spans ground that a ridge hides."""
_MOST_SHIFT, _LONGEST_PAUSE = 0.1, 1.0
"""A video's next footprint is taken when the view has moved by this share of itself, or after so many seconds."""
_LEAST_PIXELS = {"region": 6.0}
"""The size from which each kind of detector finds an object. The others find one of a single pixel."""


class Footprints(Stage):
    def __init__(self, locator: Locator, settings: Settings, kind: str) -> None:
        self._locator, self._geo, self._timed = locator, settings.geo, bool(settings.fps)
        self._pixel_metres = self._geo.target_size / (self._geo.target_pixels or _LEAST_PIXELS.get(kind, 1.0))
        self._taken = self._due = -math.inf
        self._pose: Pose | None = None
        self._lacking: Searched | None = None
        self._rays = lru_cache(1)(self._rays_of)
        if self._geo.mavlink:
            # Now, so that the import costs a camera no frames.
            import shapely  # noqa: F401

    def apply(self, frame: Frame, report: Report) -> None:
        if not (pose := frame.pose) or report.status != Status.OK:
            self._pose = None
        elif self._pose and self._timed and (self._taken < frame.t < self._due or pose == self._pose):
            report.searched = self._lacking
        else:
            grid = frame.grid or Grid(frame.pixels.shape)
            if aim := self._locator.aim(pose, grid.shape):
                report.searched, pause = self._searched(frame, pose, grid, aim)
            else:
                report.searched, pause = Searched(cause=lack(pose, self._geo) or "no ground height"), 0.0
            self._pose, self._taken, self._due = pose, frame.t, frame.t + pause
            self._lacking = None if report.searched.polygons else report.searched

    def finish(self, frame: Frame, report: Report) -> None:
        self._pose = None

    def _rays_of(self, focal: float, grid: Grid, height: int, width: int) -> Array:
        """Through the cells' corners."""
        x, y = np.meshgrid(np.linspace(-0.5, width - 0.5, _COLUMNS + 1), np.linspace(-0.5, height - 0.5, _ROWS + 1))
        return self._locator.rays(focal, grid.shape, *grid.place(x.ravel(), y.ravel()))

    def _searched(self, frame: Frame, pose: Pose, grid: Grid, aim: Aim) -> tuple[Searched, float]:
        """Also the seconds until the next footprint is due."""
        rays = (aim.rotation @ self._rays(aim.focal, grid, *frame.pixels.shape[:2])).reshape(3, _ROWS + 1, -1)
        # A picture that was enlarged for the detector holds no more than it did.
        reach = self._pixel_metres * aim.focal / max(grid.across, 1.0)
        with np.errstate(invalid="ignore", divide="ignore"):
            ranges = aim.ground.ranges(rays.reshape(3, -1), reach).reshape(rays.shape[1:])
        corners = np.stack([ranges[:-1, :-1], ranges[:-1, 1:], ranges[1:, :-1], ranges[1:, 1:]])
        nearest, farthest = corners.min(0), corners.max(0)
        view = np.array(grid.size(*map(float, frame.pixels.shape[1::-1]))) / aim.focal
        cell = max(view[0] / _COLUMNS, view[1] / _ROWS)
        tests = {
            TOO_FAR: np.isfinite(farthest),
            HIDDEN: farthest - nearest <= nearest * cell / math.tan(_LEAST_GRAZING),
        }
        if frame.ignore is not None:
            share = cv2.resize(frame.ignore.astype(np.float32), (_COLUMNS, _ROWS), interpolation=cv2.INTER_AREA)
            tests[MASKED] = share <= _MOST_MASKED
        good = np.logical_and.reduce(list(tests.values()))
        cause = next((name for name, passed in tests.items() if not passed.all()), None)
        if not good.any():
            return Searched(cause=cause), _LONGEST_PAUSE / 4
        near = float(nearest[good].min())
        sweep = pose.speed / near + math.radians(pose.turn) if near else 0.0
        places = np.stack([rays[0] * ranges, rays[1] * ranges], -1).astype(np.float32)
        polygons = [
            [_ring(pose, places[corners[:, 1], corners[:, 0]], near * cell / 10) for corners in polygon]
            for polygon in _outlines(good.tobytes())
        ]
        return Searched(polygons, cause), min(_MOST_SHIFT * float(view.min()) / max(sweep, 1e-9), _LONGEST_PAUSE)


@lru_cache(8)
def _outlines(good: bytes) -> list[list[Array]]:
    """Polygons around the good cells. Each ring holds the column and the row of every corner that it passes."""
    import shapely

    cells = np.frombuffer(good, np.int8).reshape(_ROWS, _COLUMNS)
    rows, columns = np.nonzero(np.diff(cells, axis=1, prepend=0, append=0))
    runs = shapely.box(columns[::2], rows[::2], columns[1::2], rows[::2] + 1)
    polygons = shapely.get_parts(shapely.segmentize(shapely.union_all(runs), 1))
    return [[shapely.get_coordinates(ring).round().astype(int) for ring in shapely.get_rings(p)] for p in polygons]


def _ring(pose: Pose, places: Array, tolerance: float) -> Ring:
    """`places` are metres north and east of the camera."""
    kept = cv2.approxPolyDP(places[:-1], tolerance, closed=True)[:, 0].astype(np.float64)
    lat, lon = moved(pose.lat, pose.lon, *np.vstack([kept, kept[:1]]).T)
    return list(zip(lon.round(DEGREE_DECIMALS).tolist(), lat.round(DEGREE_DECIMALS).tolist(), strict=True))
