"""The cheap pass over every pixel: a matched filter on each level, and a CFAR test of its peaks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.indices import nonzero_pixels
from faintsight.core.order import median
from faintsight.detectors.point.pyramid import BAND, Pyramid

_MEAN_TO_SIGMA = 1.2533
"""Standard deviation of Gaussian noise over its mean absolute value."""
_CELL = (8, 4, 4, 4)
"""On each level, clutter is averaged over cells of this many pixels a side, and then over `_CLUTTER_CELLS`."""
_CLUTTER_CELLS = (5, 5)
_FLOOR_STEPS = 0.3
"""Clutter never counts as less than this many grey levels: the noise of rounding."""
_ZERO = np.zeros(4)
"""As OpenCV takes a scalar."""


class Peaks(NamedTuple):
    """Local maxima of the filters' responses, as parallel arrays."""

    place: Array
    """Flat index into the pyramid's atlas."""
    level: Array
    x: Array
    y: Array
    response: Array
    clutter: Array
    """Standard deviation of the response around the peak."""
    typical: Array
    """Median of the clutter over the whole level."""

    def take(self, which: Array | slice) -> Peaks:
        return Peaks(*(column[which] for column in self))


class FilterBank:
    """One template for each level of a pyramid, from the finest. Coarser levels may go without."""

    def __init__(self, templates: Sequence[Array], pyramid: Pyramid) -> None:
        self.pyramid = pyramid
        self._templates = [unit_template(template) for template in templates]
        # Between the levels, no response passes any limit.
        self._response = np.full_like(pyramid.atlas, -np.inf)
        self._responses = pyramid.views(self._response)
        # Clutter changes slowly, so a band of rows shares one limit, and every other row is enough to measure it.
        self._limit = np.zeros((len(pyramid.atlas) // BAND, pyramid.atlas.shape[1]), np.float32)
        self._limits = pyramid.views(self._limit, BAND)
        self._size = np.empty(self._response[::2].shape, np.float32)
        self._sizes = pyramid.views(self._size, 2)
        self._above = np.empty(pyramid.atlas.shape, np.uint8)
        self._typical, self._threshold = np.empty(len(self._templates), np.float32), 1.0
        stride = pyramid.atlas.shape[1]
        self._square = (stride * np.arange(-1, 2)[:, None] + np.arange(-1, 2)).reshape(9, 1)

    def peaks(self, threshold: float) -> Peaks:
        """Peaks of the loaded frame that exceed `threshold` standard deviations of local clutter."""
        self._threshold = threshold
        for template, picture, response in zip(self._templates, self.pyramid.levels, self._responses, strict=False):
            cv2.filter2D(picture, -1, template, response)
        cv2.absdiff(self._response[::2], _ZERO, self._size)
        for level, limit in enumerate(self._limits[: len(self._templates)]):
            clutter = _local_mean(self._sizes[level], _CELL[level])
            clutter *= _MEAN_TO_SIGMA * threshold
            clutter += _FLOOR_STEPS * threshold * self.pyramid.resolution / (1 + level)
            cv2.resize(clutter, limit.shape[::-1], limit)
            self._typical[level] = median(clutter) / threshold
        return self._above_limit()

    def opposite_peaks(self) -> Peaks:
        """After `peaks`: negates the pyramid, and gives its peaks. The clutter is the same, so this costs far less."""
        for values in *self.pyramid.levels, *self._responses[: len(self._templates)]:
            cv2.subtract(0.0, values, values)  # type: ignore[call-overload]
        return self._above_limit()

    def _above_limit(self) -> Peaks:
        for first in range(BAND):
            cv2.compare(self._response[first::BAND], self._limit, cv2.CMP_GT, self._above[first::BAND])
        column, row = nonzero_pixels(self._above)
        place = row * self._response.shape[1] + column
        square = self._response.take(place + self._square, mode="wrap")
        value = square[4]
        # Strict on one side only, so that a plateau gives one peak.
        (peak,) = ((value > square[:4].max(0)) & (value >= square[5:].max(0))).nonzero()
        row, column = row[peak], column[peak]
        levels, x, y = self.pyramid.locate(row, column)
        clutter = self._limit[row // BAND, column] / self._threshold
        return Peaks(place[peak], levels, x, y, value[peak], clutter, self._typical[levels])


def unit_template(template: Array) -> Array:
    """Removes the local mean and scales the positive taps to sum 1, so that a response is a contrast."""
    taps = np.asarray(template, np.float64)
    used = taps != 0
    taps = taps - used * taps.sum() / used.sum()
    unit: Array = (taps / taps[taps > 0].sum()).astype(np.float32)
    return unit


def _local_mean(every_other_row: Array, cell: int) -> Array:
    """Halving is OpenCV's fast path, so the cells are made by halving. The last step restores their shape."""
    values = every_other_row
    while cell > 1:
        down = 2 if cell > 2 else 1
        height, width = values.shape[0] // down, values.shape[1] // 2
        if height and width:
            values = cv2.resize(values[: down * height, : 2 * width], (width, height), interpolation=cv2.INTER_LINEAR)
        cell //= 2
    return cv2.blur(values, _CLUTTER_CELLS, borderType=cv2.BORDER_REFLECT)
