"""Chooses the sizes at which a thermal frame is searched, so that a person is as large as the networks know."""

from __future__ import annotations

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.detectors.region.pyramid import Pyramid
from faintsight.detectors.region.search import USUAL_TILE

_PERSON_METRES = 1.7
_SMALLEST, _LARGEST, _BEST_SMALL, _BEST_LARGE = 13, 80, 20, 50
"""A person's length in pixels: the range that needs no zoom, and what a zoom aims at from either side."""
_LEAST, _MOST = 0.125, 2.4
"""At the most, a frame of 160x120 just fills the smallest tile."""
_WORTH_IT, _MOST_ENLARGED = 1.4, 3.0
_LARGEST_ENLARGED = 1280 * 1024
_LIKELY = 0.1875


def zooms_for(shape: tuple[int, ...], metres_a_pixel: float | None) -> list[float]:
    """A height may be wrong, over hills for one, so a frame that is shrunk is also searched at a larger size."""
    person = _PERSON_METRES / metres_a_pixel if metres_a_pixel else None
    if person and person < _SMALLEST and shape[0] * shape[1] <= _LARGEST_ENLARGED:
        return [min(_BEST_SMALL / person, _MOST)]
    if person and person > _LARGEST:
        zoom = max(_BEST_LARGE / person, _LEAST)
        return [zoom, min(3 * zoom, 1.0)]
    # A small sensor gives few pixels a person, and costs no more than a usual one when it is enlarged to that.
    height, width = USUAL_TILE
    if (filling := min(height / shape[0], width / shape[1], _MOST)) >= _WORTH_IT:
        return [1.0, filling]
    # A sharp picture that is larger than the usual sensor may still have been enlarged.
    return [1.0, width / max(shape)] if _WORTH_IT <= max(shape) / width <= _MOST_ENLARGED else [1.0]


def closer_look(people: Array, scores: Array, pixels: int) -> float | None:
    """The zoom for a second search, if the likely ones among these boxes are too small to be scored well."""
    weights = scores * (scores > _LIKELY)
    if pixels > _LARGEST_ENLARGED or not (total := weights.sum()):
        return None
    length = float(weights @ np.maximum(people[:, 2], people[:, 3]) / total)
    return min(_BEST_SMALL / length, _MOST) if length < _SMALLEST else None


def zoomed(pyramid: Pyramid, zoom: float) -> tuple[Pyramid, Array]:
    """The pyramid at that zoom, and how many of the frame's pixels one of its own covers, across and down."""
    if zoom == 1:
        return pyramid, np.ones(2)
    size = [max(round(zoom * side), 1) for side in (pyramid.width, pyramid.height)]
    how = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    planes = [cv2.resize(plane, size, interpolation=how) for plane in pyramid.planes]
    return Pyramid(planes, pyramid.scale, pyramid.invert), np.divide((pyramid.width, pyramid.height), size)
