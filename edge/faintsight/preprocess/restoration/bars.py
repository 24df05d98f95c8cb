"""Finds the bars that fit a picture into a screen of another shape."""

from __future__ import annotations

import numpy as np

from faintsight.core.arrays import Array

Box = tuple[int, int, int, int]
"""Left, top, width and height."""

_SAMPLES = 96
"""Along each line."""
_TOLERANCE = 4
"""Grey levels by which a codec disturbs a bar."""
_IN_A_BAR, _IN_THE_PICTURE = 0.6, 0.45
"""A line is part of a bar with more than the one share at the bar's level, since bars carry text. The picture's first
line must have less than the other, which a sky clipped to black above an uneven horizon does not give."""
_SOFT_EDGE = 3
_NARROWEST, _UNEVEN = 0.015, 0.03
"""Shares of the frame's side: the least for a bar, and the most by which the two differ."""


def picture_box(pixels: Array) -> Box:
    """The part between the bars, which is the whole frame if it has none."""
    plane = pixels if pixels.ndim == 2 else pixels[..., pixels.shape[2] // 3]
    left, right = _between_bars(plane.T)
    top, bottom = _between_bars(plane[:, left:right])
    if (top, bottom) != (0, len(plane)):
        left, right = _between_bars(plane[top:bottom].T)
    return left, top, right - left, bottom - top


def _between_bars(lines: Array) -> tuple[int, int]:
    count = len(lines)
    lines = lines[:, :: max(lines.shape[1] // _SAMPLES, 1)]
    outermost = np.sort(lines[:: max(count - 1, 1)].astype(np.result_type(lines, np.float32)), axis=None)
    level, tolerance = outermost.item(len(outermost) // 2), _TOLERANCE if lines.dtype == np.uint8 else 0
    low, high = level - tolerance, level + tolerance
    if outermost.searchsorted(high, "right") - outermost.searchsorted(low) < _IN_A_BAR * len(outermost):
        return 0, count
    shares = np.mean((lines >= low) & (lines <= high), axis=1)
    first, last = _bar_width(shares), _bar_width(shares[::-1])
    if min(first, last) < _NARROWEST * count or abs(first - last) > _UNEVEN * count or first + last > 0.8 * count:
        return 0, count
    return first, count - last


def _bar_width(shares: Array) -> int:
    """0 unless the bar ends in a straight edge."""
    beyond = np.flatnonzero(shares < _IN_THE_PICTURE)
    if not len(beyond):
        return 0
    width = int(beyond[0])
    bar = shares[: max(width - _SOFT_EDGE, 1)]
    straight = bar[-_SOFT_EDGE:].max() > 0.9 or np.median(bar) - bar[-1] < 0.1
    return width if straight and np.mean(bar > _IN_A_BAR) > 0.9 else 0
