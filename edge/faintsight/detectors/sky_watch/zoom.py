"""Keeps sight of an object that outgrows `point`, by showing it to `point` from further away."""

from __future__ import annotations

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.detectors.point.search import Candidates, Search
from faintsight.detectors.sky_watch.joining import HOPELESS

_LARGE, _SHOWN_SIZE = 14.0, 8.0
"""Pixels across: an object of more than the first is shrunk to the second."""
_REACH = 48
"""Pixels that the shrunk view has on each side of the object, where the frame does."""
_MOST = 4


def with_large_objects(found: Candidates, grey: Array, expected: Array, search: Search) -> Candidates:
    """Where a large object is `expected`, it takes the place of its parts. `search` looks for bright objects."""
    for x, y, _, sign, size in expected[expected[:, 4] > _LARGE][:_MOST].tolist():
        if (whole := _from_afar(grey, x, y, sign, size, search)) is not None:
            part = (np.abs(found.x - whole.x) < 0.7 * whole.w) & (np.abs(found.y - whole.y) < 0.7 * whole.h)
            found = found.take(~part).joined(whole)
    return found


def _from_afar(grey: Array, x: float, y: float, sign: float, size: float, search: Search) -> Candidates | None:
    zoom = size / _SHOWN_SIZE
    reach = round(_REACH * zoom)
    left, top = max(round(x) - reach, 0), max(round(y) - reach, 0)
    part = grey[top : max(round(y) + reach, 0), left : max(round(x) + reach, 0)].astype(np.float32)
    if min(part.shape) < size:
        return None
    small = cv2.resize(sign * part, None, fx=1 / zoom, fy=1 / zoom, interpolation=cv2.INTER_AREA)
    across, down = (x - left + 0.5) / zoom - 0.5, (y - top + 0.5) / zoom - 0.5
    seen = search.candidates(small, None, HOPELESS, np.array([[across, down, _SHOWN_SIZE / 2, 1]]))
    (near,) = (np.hypot(seen.x - across, seen.y - down) < _SHOWN_SIZE / 2).nonzero()
    if not len(near):
        return None
    best = seen.take(near[[seen.logit[near].argmax()]])
    x_seen, y_seen = left + (best.x + 0.5) * zoom - 0.5, top + (best.y + 0.5) * zoom - 0.5
    return best._replace(x=x_seen, y=y_seen, w=best.w * zoom, h=best.h * zoom, sign=np.array([int(sign)]))
