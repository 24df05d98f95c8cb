"""Sub-pixel centre, size and SCNR of the object at a given pixel."""

from __future__ import annotations

import math
from bisect import bisect_left
from typing import NamedTuple

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.detectors.point.pyramid import Pyramid

_RADII = (3, 6, 10, 15)
"""Half the side of the neighbourhood, for objects of each pyramid level. 3 is the paper's 7x7."""
_OUTLINE = 0.35
"""An object ends where it falls to this share of its contrast."""
_SKIRT = np.ones((3, 3), np.uint8)
_MARK_CONNECTED = 8 | cv2.FLOODFILL_FIXED_RANGE | cv2.FLOODFILL_MASK_ONLY


class Measures(NamedTuple):
    x: float
    y: float
    w: float
    h: float
    scnr: float
    """(peak - local mean) / local standard deviation, with the object's own pixels left out of both."""


def level_for(size: float) -> int:
    """The level whose neighbourhood holds an object of this diameter."""
    return bisect_left(_RADII[:-1], size * 0.5 + 1.5)


def measure(pyramid: Pyramid, x: int, y: int, level: int) -> Measures:
    picture, radius = pyramid.levels[0], _RADII[level]
    patch, left, top = _around(picture, x, y, radius)
    core, core_left, core_top = _around(picture, x, y, level + 1)
    _, peak, _, (column, row) = cv2.minMaxLoc(core)
    seed = core_left + column - left, core_top + row - top
    depth = (1 - _OUTLINE) * (peak - _ring_mean(patch, _around(picture, x, y, radius - 1)[0]))

    marked = np.zeros((patch.shape[0] + 2, patch.shape[1] + 2), np.uint8)
    body = marked[1:-1, 1:-1]
    (across, down), width, height = map(float, seed), 1, 1
    if depth > 0:
        width, height = cv2.floodFill(patch, marked, seed, (0,), (depth,), (math.inf,), _MARK_CONNECTED)[3][2:]
        moments = cv2.moments((patch - (peak - depth)) * body)
        if moments["m00"]:
            across, down = moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]
    body[seed[::-1]] = 1

    mean, deviation = cv2.meanStdDev(patch, mask=1 - cv2.dilate(body, _SKIRT))
    noise = math.sqrt(deviation.item() ** 2 + pyramid.resolution**2 / 12)
    return Measures(left + across, top + down, width, height, (peak - mean.item()) / noise)


def _around(picture: Array, x: int, y: int, radius: int) -> tuple[Array, int, int]:
    """The part of a square that lies in the picture, with its left column and its top row."""
    left, top = max(x - radius, 0), max(y - radius, 0)
    return picture[top : y + radius + 1, left : x + radius + 1], left, top


def _ring_mean(outer: Array, inner: Array) -> float:
    return float(cv2.sumElems(outer)[0] - cv2.sumElems(inner)[0]) / max(outer.size - inner.size, 1)
