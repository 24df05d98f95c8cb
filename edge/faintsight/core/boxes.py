"""Boxes as (n, 4) arrays: x and y of the centre, as in a report, then width and height."""

from __future__ import annotations

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.indices import range_members


def corners(boxes: Array) -> Array:
    """Left, top, right, bottom."""
    half = boxes[:, 2:] / 2
    return np.concatenate([boxes[:, :2] - half, boxes[:, :2] + half], axis=1)


def from_corners(sides: Array) -> Array:
    return np.concatenate([(sides[:, :2] + sides[:, 2:]) / 2, sides[:, 2:] - sides[:, :2]], axis=1)


def clipped(boxes: Array, width: float, height: float) -> Array:
    """The part of each box that lies in a frame."""
    return from_corners(corners(boxes).clip(-0.5, (width - 0.5, height - 0.5) * 2))


def scaled(boxes: Array, factors: Array) -> Array:
    """The boxes in a picture that is so many times as wide and as high."""
    if factors[0] == factors[1] == 1:
        return boxes
    return np.concatenate([(boxes[:, :2] + 0.5) * factors - 0.5, boxes[:, 2:] * factors], axis=1)


def window(x: float, y: float, side: int, shape: tuple[int, ...]) -> tuple[int, int, int, int]:
    """The left, top, width and height of a square around a place. At the frame's edge it moves inwards."""
    w, h = min(side, shape[1]), min(side, shape[0])
    left = min(max(round(x + 0.5 - w / 2), 0), shape[1] - w)
    top = min(max(round(y + 0.5 - h / 2), 0), shape[0] - h)
    return left, top, w, h


def shared_areas(a: Array, b: Array) -> Array:
    """As (len(a), len(b))."""
    return _shared_areas(corners(a).T[:, :, None], corners(b).T[:, None])


def overlaps(a: Array, b: Array) -> Array:
    """Intersection over union, as (len(a), len(b))."""
    shared = shared_areas(a, b)
    ratios: Array = shared / np.maximum((a[:, 2] * a[:, 3])[:, None] + b[:, 2] * b[:, 3] - shared, 1e-9)
    return ratios


def touching(boxes: Array) -> tuple[Array, Array, Array]:
    """The indices of every two boxes that overlap, each pair once, and the area that they share.

    A sweep from left to right finds them, so the time is not quadratic.
    """
    sides = corners(boxes).T
    order, starts = sides[0].argsort(), np.arange(1, len(boxes) + 1)
    stops = np.maximum(sides[0, order].searchsorted(sides[2, order]), starts)
    first, second = range_members(starts, stops)
    one, other = order[first], order[second]
    shared = _shared_areas(sides[:, one], sides[:, other])
    (pairs,) = shared.nonzero()
    return one[pairs], other[pairs], shared[pairs]


def _shared_areas(one: Array, other: Array) -> Array:
    """Of boxes whose `corners` lie along the first axis."""
    sides = np.maximum(np.minimum(one[2:], other[2:]) - np.maximum(one[:2], other[:2]), 0)
    areas: Array = sides[0] * sides[1]
    return areas


def same_pairs(boxes: Array, threshold: float) -> Array:
    """(2, n): the indices of every two boxes whose IoU exceeds `threshold`."""
    one, other, shared = touching(boxes)
    areas = boxes[:, 2] * boxes[:, 3]
    return np.array([one, other]).compress(shared > threshold * (areas[one] + areas[other] - shared), axis=1)


def suppress_boxes(boxes: Array, threshold: float) -> Array:
    """NMS of boxes that are given best first. Returns the indices of those kept; `threshold` is an IoU."""
    rectangles = boxes.astype(np.float64)
    rectangles[:, :2] -= rectangles[:, 2:] / 2
    ranks = np.arange(len(boxes), 0, -1, dtype=np.float32)
    kept = cv2.dnn.NMSBoxes(rectangles.tolist(), ranks, 0.0, threshold)  # type: ignore[arg-type]
    return np.asarray(kept, np.intp).ravel()
