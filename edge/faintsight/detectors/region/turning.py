"""Searches a frame turned, when its people lie across it. The networks know upright people best."""

from __future__ import annotations

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.detectors.region.pyramid import Pyramid

_LIKELY, _WIDE = 0.271, 0.15
"""A score, and the logarithm of a box's width over its height."""


def lie_across(people: Array, scores: Array) -> bool:
    """Whether the likely ones among these boxes are mostly wider than tall, as from a camera on its side."""
    return bool((scores * (scores > _LIKELY)) @ (np.log(people[:, 2] / people[:, 3]) - _WIDE) > 0)


def turned(pyramid: Pyramid, clockwise: bool) -> Pyramid:
    """By a quarter."""
    way = cv2.ROTATE_90_CLOCKWISE if clockwise else cv2.ROTATE_90_COUNTERCLOCKWISE
    return Pyramid([cv2.rotate(plane, way) for plane in pyramid.planes], pyramid.scale, pyramid.invert)


def turned_back(boxes: Array, pyramid: Pyramid, clockwise: bool) -> Array:
    """Boxes of the turned frame, in `pyramid`'s own pixels."""
    x, y, w, h = boxes.T
    return np.stack([y, pyramid.height - 1 - x, h, w] if clockwise else [pyramid.width - 1 - y, x, h, w], axis=1)
