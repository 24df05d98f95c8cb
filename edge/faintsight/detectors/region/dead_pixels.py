"""Repairs the stuck pixels and columns that a thermal core sends with its raw counts."""

from __future__ import annotations

import cv2
import numpy as np

from faintsight.core.arrays import Array

_ROWS, _COLUMNS = np.array([[-1, -1, -1, 0, 0, 1, 1, 1], [-1, 0, 1, -1, 1, -1, 0, 1]])[..., None]
_SPILL = 0.2
"""Optics spill light: beside a real peak, at least three neighbours rise by this share of it."""


def repaired(grey: Array, spread: float) -> Array:
    """`grey`, or a copy in which each pixel that leaps by more than `spread` on its own is its neighbours' median."""
    median = cv2.medianBlur(grey, 3)
    if cv2.norm(grey, median, cv2.NORM_INF) <= spread:
        return grey
    y, x = np.divmod(np.flatnonzero(cv2.absdiff(grey, median) > np.array(spread).astype(grey.dtype)), grey.shape[1])
    usual = median[y, x].astype(np.float32)
    around = grey[(y + _ROWS).clip(0, grey.shape[0] - 1), (x + _COLUMNS).clip(0, grey.shape[1] - 1)]
    # As shares of the leap. The ground is the second lowest, since one neighbour may be stuck the other way.
    rises = np.sort((around - usual) / (grey[y, x] - usual), axis=0)
    dead = rises[-3] - rises[1] < _SPILL * (1 - rises[1])
    if dead.any():
        grey = grey.copy()
        grey[y[dead], x[dead]] = usual[dead]
    return grey
