"""Measures how the whole picture's gain and level differ from the scenery's."""

from __future__ import annotations

import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.geometry import Box
from faintsight.core.order import median

_PAIRS, _FEWEST_PAIRS, _SPAN = 256, 12, 4
_CLEAR = 25.0
"""The variances by which a pair must differ."""


class LightMeter:
    """Reads pairs of nearby pixels in `box` with a clear contrast. Their difference shows the gain, free of any glow.

    `precision` is one over the variance, at a lower resolution.
    """

    def __init__(self, scenery: Array, precision: Array, box: Box) -> None:
        width, stride = scenery.shape[1], max(int((scenery.size / (8 * _PAIRS)) ** 0.5), 1) | 1
        y = np.arange(box.top, box.bottom - _SPAN, stride)[:, None]
        x = np.arange(box.left, box.right - _SPAN, stride)
        first, apart = (y * width + x).ravel(), _SPAN * (width + 1)
        rows, columns = y * len(precision) // len(scenery), x * precision.shape[1] // width
        weight = precision.take((rows * precision.shape[1] + columns).ravel())
        clarity = np.square(scenery.take(first) - scenery.take(first + apart)) * weight
        best = np.argpartition(-clarity, _PAIRS)[:_PAIRS] if len(first) > _PAIRS else np.arange(len(first))
        near = first[best[clarity[best] > _CLEAR]]
        self._pairs = len(near)
        self._places = np.concatenate([near, near + apart, first[:: len(first) // _PAIRS + 1]])

    def measure(self, scenery: Array, picture: Array) -> tuple[float, float]:
        """The gain and the level that bring the scenery to the picture."""
        before, now, count, gain = scenery.take(self._places), picture.take(self._places), self._pairs, 1.0
        if count >= _FEWEST_PAIRS:
            contrast = before[:count] - before[count : 2 * count]
            ratio = (now[:count] - now[count : 2 * count]) / np.where(contrast, contrast, np.inf)
            order = ratio.argsort()
            weight = np.abs(contrast[order]).cumsum()
            gain = min(max(float(ratio[order[weight.searchsorted(weight[-1] / 2)]]), 0.05), 20.0)
        return gain, median(now[2 * count :] - gain * before[2 * count :])
