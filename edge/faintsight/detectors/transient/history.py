"""A tier's recent maps, and how to read them along a path."""

from __future__ import annotations

from collections.abc import Callable

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.geometry import IDENTITY, resampled
from faintsight.detectors.transient.background import UNIT
from faintsight.detectors.transient.lattice import Lattice

_SCATTER = np.arange(1, 97) * 0.6180339887 % 1
_TICKS = 256
"""Ages are rounded to so many parts of a step, so that a steady frame rate always gives the same."""
_POWERS = np.arange(3, dtype=np.float32)[:, None]
_SAME_TWICE, _NEIGHBOURS = 2.0, 2.6**0.5
"""The deviation of a sum of two nodes. Two pixels apart, their noise has a correlation of 0.3."""


class Probe:
    """Places to read along any path: for each, its lag and its offset in x and y (2, places) from the path."""

    def __init__(self, lags: Array, offsets: Array) -> None:
        self.lags, self.offsets = lags, offsets


class History:
    """Maps stay in the reference that they were made in. Everything is listed newest first.

    The maps are tiles of one sheet, so that one call of OpenCV reads any places in all of them.
    """

    def __init__(self, lattice: Lattice, seconds: float) -> None:
        self.lattice, self.depth, self.seconds = lattice, lattice.depth, seconds
        (rows, columns), (height, width) = lattice.sheet, lattice.shape
        self._sheet = np.zeros((rows * height, columns * width), np.int8)
        tiles = np.arange(2 * self.depth) % self.depth
        self._ring = np.array([tiles // rows * width, tiles % rows * height], np.float32)
        """(2, tiles): their corners, twice over."""
        self._newest, self._corners = 0, self._ring[:, :0]
        self._poses = np.tile(IDENTITY, (self.depth, 1, 1))
        """From the reference to that of each map."""
        self._unmoved = self.depth
        """So many of the newest poses are the identity."""
        self._known_factors: dict[Probe | None, Array] = {}
        """They hold while the ages and the poses stay the same."""
        self.times: Array = np.empty(0)
        self.ages: Array = np.empty(0, np.float32)
        """In steps. Dropped frames leave gaps."""
        self.echo = 0.0
        """The correlation between successive maps."""
        self.frozen = 0.0
        """How far a codec or a denoiser has shaped the noise, from 0 to 1."""
        self.most_frozen = 0.0
        """The most that `frozen` has been: compressed footage stays so, also while its bit rate is ample."""
        self.levels: Callable[[Array], Array] = lambda points: np.full(points.shape[:-1], np.inf)
        """The grey levels in one deviation, at points (..., 2) of the reference."""

    def __len__(self) -> int:
        return len(self.times)

    def next_map(self, t: float) -> Array:
        """The array to write the newest map to."""
        times = np.concatenate([[t], self.times[: self.depth - 1]])
        if t - times[-1] >= 2 * self.depth * self.seconds:
            times = times[t - times < 2 * self.depth * self.seconds]
        ages = (np.rint((t - times) * (_TICKS / self.seconds)) / _TICKS).astype(np.float32)
        if self._unmoved < self.depth:
            self._poses = np.concatenate([IDENTITY[None], self._poses[:-1]])
            self._unmoved, self._known_factors = self._unmoved + 1, {}
        elif ages.tobytes() != self.ages.tobytes():
            self._known_factors = {}
        self.times, self.ages, self._newest = times, ages, (self._newest - 1) % self.depth
        self._corners = self._ring[:, self._newest : self._newest + len(times)]
        return self.map(0)

    def move(self, matrix: Array) -> None:
        self._poses, self._unmoved, self._known_factors = self._poses @ matrix, 0, {}

    def map(self, lag: int) -> Array:
        (left, top), (height, width) = map(int, self._corners[:, lag].tolist()), self.lattice.shape
        return self._sheet[top : top + height, left : left + width]

    def aligned(self, lag: int) -> Array:
        """A map in today's reference."""
        if lag < self._unmoved:
            return self.map(lag)
        pose = self.lattice.in_nodes(self._poses[lag])
        return resampled(self.map(lag).view(np.uint8), pose, cv2.INTER_NEAREST).view(np.int8)

    def along(self, terms: Array, probe: Probe) -> Array:
        """(places, n): counts of `UNIT` along paths (n, 3, 2).

        Beyond the edge it may read unrelated noise, which is good enough for searching.
        """
        # A place on the sheet is linear in a path's six terms and the tile's corner, so one product gives them all.
        factors = self._factors(probe)
        self._corners.take(probe.lags, 1, factors[-1], "clip")
        padded = np.ones((len(terms), 8), np.float32)
        padded[:, :6] = terms.reshape(-1, 6)
        places = factors.reshape(8, -1).T @ padded.T
        return self._read(places[: len(probe.lags)], places[len(probe.lags) :])

    def values(self, points: Array, first: int = 0) -> Array:
        """Deviations at points (..., lags, 2) of the reference; 0 beyond the edge. The lags start at `first`."""
        (x, y), (height, width) = self._nodes(points, first), self.lattice.shape
        inside = (x > -0.5) & (x < width - 0.5) & (y > -0.5) & (y < height - 0.5)
        values: Array = self._deviations(x, y, first) * inside
        return values

    def elsewhere(self, points: Array) -> Array:
        """(n, places, lags): deviations along paths (n, lags, 2) that are shifted to places all over the frame."""
        (x, y), (height, width) = self._nodes(points, 0), self.lattice.shape
        down, across = np.array(np.divmod((_SCATTER * height * width).astype(int), width), np.float32)[..., None]
        x, y = np.rint(x)[:, None] + across, np.rint(y)[:, None] + down
        return self._deviations(x - width * np.floor(x / width), y - height * np.floor(y / height), 0)

    def _factors(self, probe: Probe | None = None) -> Array:
        """(8, 2, lags or a probe's places): the factors that give x and y on the sheet.

        The first six are for a path's terms. Then comes a constant, and room for the corners of the tiles.
        """
        if (factors := self._known_factors.get(probe)) is None:
            if probe:
                factors = self._factors().take(probe.lags, 2)
                factors[6] += probe.offsets / self.lattice.pitch
            else:
                poses = self._poses[: len(self), :2].T / self.lattice.pitch
                factors = np.zeros((8, 2, len(self)), np.float32)
                factors[:6], factors[6] = ((self.ages**_POWERS)[:, None, None] * poses[:2]).reshape(6, 2, -1), poses[2]
            self._known_factors[probe] = factors
        return factors

    def _nodes(self, points: Array, first: int) -> tuple[Array, Array]:
        """x and y of points (..., lags, 2) in their own maps."""
        points, lags = points.astype(np.float32, copy=False), slice(first, first + points.shape[-2])
        x, y = points[..., 0], points[..., 1]
        (a, c), (b, d), *_, (across, down), _ = self._factors()[..., lags]  # A point is a path's constant term.
        return (a * x, d * y) if lags.stop <= self._unmoved else (a * x + b * y + across, c * x + d * y + down)

    def _deviations(self, x: Array, y: Array, first: int) -> Array:
        left, top = self._corners[:, first : first + x.shape[-1]]
        counts = self._read((x + left).reshape(len(x), -1), (y + top).reshape(len(x), -1))
        values: Array = counts.reshape(x.shape) * np.float32(1 / UNIT)
        return values

    def _read(self, x: Array, y: Array) -> Array:
        """The sheet at the nearest pixels of the reference. One between nodes is their sum, with the same noise."""
        if self.lattice.pitch == 1:
            return self._nearest(x, y)
        columns, rows = ((np.rint(place - 0.25), np.rint(place + 0.25)) for place in (x, y))
        parts = [self._nearest(column, row) for column in columns for row in rows]
        across, down = (_SAME_TWICE + (last - first) * (_NEIGHBOURS - _SAME_TWICE) for first, last in (columns, rows))
        return cv2.divide(np.sum(parts, 0, np.float32), across * down, dtype=cv2.CV_8S)

    def _nearest(self, x: Array, y: Array) -> Array:
        # OpenCV is quicker without a sign.
        return cv2.remap(self._sheet.view(np.uint8), x, y, cv2.INTER_NEAREST).view(np.int8)
