"""A frame at four resolutions, held so that one indexing operation reads from all of them."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from faintsight.core.arrays import Array
from faintsight.core.scaling import measure_scale, normalise

LEVELS = 4
MARGIN = 16
"""How far a read may reach beyond a level's edge."""
BAND = 4
"""Levels start at, and the atlas ends at, a multiple of this many rows."""

_FINEST_CONTRAST = 1 / 2000


class Pyramid:
    """The levels lie side by side in one array, the atlas, with NaN between them.

    Pixel (x, y) of level n is centred on pixel (x, y) * 2**n of the frame. The buffers are made once for
    a frame size.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self._sizes = [(-(-shape[0] >> n), -(-shape[1] >> n)) for n in range(LEVELS)]
        self.top = np.array([MARGIN] + [-(-shape[0] // BAND) * BAND + 2 * MARGIN] * (LEVELS - 1))
        self.left = MARGIN + np.cumsum([0, 0] + [width + MARGIN for _, width in self._sizes[1:-1]])
        height = self.top[1] + -(-self._sizes[1][0] // BAND) * BAND + MARGIN
        width = max(MARGIN + shape[1], self.left[-1] + self._sizes[-1][1]) + MARGIN
        self.atlas: Array = np.full((height, width), np.nan, np.float32)
        self.levels = self.views(self.atlas)
        self.resolution = 0.0
        """The smallest contrast that the loaded frame can show, in the atlas's units."""
        self._windows: dict[int, Array] = {}

    def views(self, atlas: Array, rows: int = 1) -> list[Array]:
        """The levels of any array that is laid out like the atlas, with one row for so many of its `rows`."""
        return [
            atlas[top // rows : -(-(top + height) // rows), left : left + width]
            for top, left, (height, width) in zip(self.top, self.left, self._sizes, strict=True)
        ]

    def load(self, grey: Array, *, invert: bool = False) -> None:
        scale = measure_scale(grey)
        self.resolution = max(scale.step / scale.spread, _FINEST_CONTRAST)
        normalise(grey, scale, invert=invert, out=self.levels[0])
        for finer, coarser in zip(self.levels, self.levels[1:], strict=False):
            cv2.pyrDown(finer, coarser)

    def locate(self, row: Array, column: Array) -> tuple[Array, Array, Array]:
        """Level, and x and y in the frame, of places in the atlas."""
        level = self.left[1:].searchsorted(column, "right") * (row >= self.top[1])
        return level, (column - self.left[level]) << level, (row - self.top[level]) << level

    def chips(self, level: int | Array, x: Array, y: Array, side: int) -> Array:
        """Copies around whole frame pixels, with NaN beyond the frame. `side` is odd; the rest are broadcast."""
        if side not in self._windows:
            self._windows[side] = sliding_window_view(self.atlas, (side, side))
        half = (1 << level) >> 1
        rows = ((y + half) >> level) + (self.top[level] - side // 2)
        columns = ((x + half) >> level) + (self.left[level] - side // 2)
        chips: Array = self._windows[side][rows, columns]
        return chips
