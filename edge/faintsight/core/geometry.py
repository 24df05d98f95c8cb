"""Affine maps as 3x3 matrices, which act on (x, y, 1)."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from faintsight.core.arrays import Array

IDENTITY = np.eye(3)
IDENTITY.flags.writeable = False


class Box(NamedTuple):
    """Rows and columns, as the limits of slices."""

    top: int
    bottom: int
    left: int
    right: int

    def overlap(self, other: Box) -> Box:
        top, left = max(self.top, other.top), max(self.left, other.left)
        return Box(top, max(min(self.bottom, other.bottom), top), left, max(min(self.right, other.right), left))

    def outside(self) -> list[tuple[slice, slice]]:
        """Four strips that cover the rest of a picture."""
        every = slice(None)
        rows, columns = (slice(self.top), slice(self.bottom, None)), (slice(self.left), slice(self.right, None))
        return [*((part, every) for part in rows), *((every, part) for part in columns)]

    def seen_through(self, matrix: Array, shape: tuple[int, ...]) -> Box:
        """The pixels of a picture of `shape` that `matrix` maps into this box."""
        if self.top >= self.bottom or self.left >= self.right:
            return Box(0, 0, 0, 0)
        (a, b, across), (c, d, down), _ = inverse(matrix).tolist()
        corners = [(x, y) for y in (self.top, self.bottom - 1) for x in (self.left, self.right - 1)]
        x, y = [a * x + b * y + across for x, y in corners], [c * x + d * y + down for x, y in corners]
        top, left = (math.ceil(max(pair) - 1e-6) for pair in (y[:2], x[::2]))
        bottom, right = (math.floor(min(pair) + 1e-6) + 1 for pair in (y[2:], x[1::2]))
        return Box(top, bottom, left, right).overlap(whole(shape))


def whole(shape: tuple[int, ...]) -> Box:
    return Box(0, shape[0], 0, shape[1])


def interior(shape: tuple[int, ...]) -> Box:
    """Without the rim, where a filter has made up what lies beyond the edge."""
    return Box(2, shape[0] - 2, 2, shape[1] - 2)


def translation(x: float, y: float) -> Array:
    return np.array([[1.0, 0.0, x], [0.0, 1.0, y], [0.0, 0.0, 1.0]])


def inverse(matrix: Array) -> Array:
    """Several times quicker than numpy's."""
    return cv2.invert(matrix)[1]


def apply(matrix: Array, points: Array) -> Array:
    """Maps points (..., 2). A stack of matrices is broadcast against them."""
    mapped: Array = matrix[..., :2, 0] * points[..., :1] + matrix[..., :2, 1] * points[..., 1:] + matrix[..., :2, 2]
    return mapped


def centre_shift(matrix: Array, shape: tuple[int, ...]) -> Array:
    """(x, y): how far the map moves the middle of a picture of `shape`."""
    (a, b, across), (c, d, down), _ = matrix.tolist()
    x, y = shape[1] / 2, shape[0] / 2
    return np.array([(a - 1) * x + b * y + across, c * x + (d - 1) * y + down])


def distortion(matrix: Array, shape: tuple[int, ...]) -> float:
    """The most pixels by which the map differs from a plain shift, within a picture of `shape`."""
    (a, b, _), (c, d, _), _ = matrix.tolist()
    height, width = shape[:2]
    return float(max(abs(a - 1) * width + abs(b) * height, abs(c) * width + abs(d - 1) * height) / 2)


def resampled(picture: Array, matrix: Array, interpolation: int = cv2.INTER_CUBIC) -> Array:
    """The picture's values at `matrix` times each pixel. A shift by whole pixels copies them exactly."""
    height, width = picture.shape
    x, y = round(matrix[0, 2]), round(matrix[1, 2])
    if abs(x) < width and abs(y) < height and np.array_equal(matrix, translation(x, y)):
        kept = picture[max(y, 0) : height + min(y, 0), max(x, 0) : width + min(x, 0)]
        border = cv2.BORDER_REPLICATE | cv2.BORDER_ISOLATED
        return cv2.copyMakeBorder(kept, max(-y, 0), max(y, 0), max(-x, 0), max(x, 0), border)
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(picture, matrix[:2], (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)
