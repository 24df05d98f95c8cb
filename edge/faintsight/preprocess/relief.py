"""Measures what a picture holds besides noise, shading and burnt-in text."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.order import in_rising_order, median, quantile

SMALLEST_SAMPLE = 16
"""Rows and columns. Fewer say nothing about scenery."""
_SHADING_DEGREE = 4
"""A polynomial of this degree in x and in y holds vignetting, glare and the sky's gradient."""
_BLACK = 20
_FAINTEST_RELIEF, _FAINTEST_OBJECT = 3.0, 5.0
"""In grey levels, for pictures whose noise a codec has taken out."""
_OBJECT_SIGMAS = 6.0
_MAD_TO_SIGMA, _TRIMMED_TO_SIGMA = 1.4826, 1.945
"""From the median of absolute deviations, and from the mean of their lowest three quarters."""
_SHORTEST_LETTER, _FEWEST_LETTERS = 5, 4
STARK, _OVERLAY_SHARE = 40, 0.06
"""An overlay differs from the picture by more grey levels than the first, in less of the frame than the second."""
_CALM = 0.05
"""Smoothed noise above this share of `STARK`, such as a radar's speckle, is as stark as writing."""
_SMALLEST_OBJECT, _LARGE_SHARE = 5, 0.01
"""In pixels, after smoothing, and of the frame."""


class Relief(NamedTuple):
    """In the frame's own counts."""

    level: float
    height: float
    """How far the strongest 2% of the picture stand out from its shading, once fine detail is taken away."""
    grain: float
    """The standard deviation of that fine detail."""
    step: float
    """One grey level."""

    @property
    def ratio(self) -> float:
        """Below 1, noise alone could give this picture."""
        return self.height / max(self.grain, _FAINTEST_RELIEF * self.step, 1e-30)


class Features(NamedTuple):
    """What stands out from a picture without scenery."""

    objects: Array
    """(n, 2): x and y."""
    writing: bool = False
    large: bool = False
    """Something that is neither: a strip of scenery after all."""


def measure_relief(few: Array) -> Relief:
    """From a grey sample on a grid. Its median filter takes out noise, hot pixels and the strokes of text."""
    few = few[_within_bars(few)]
    step = 0.0 if few.dtype.kind == "f" else 1.0
    level = median(few)
    values = _without_overlay(_for_opencv(few, level), level)
    smooth = cv2.medianBlur(values, 5)
    # A median of whole grey levels would be too coarse.
    grain = _TRIMMED_TO_SIGMA * cv2.mean(in_rising_order(cv2.absdiff(values, smooth))[: 3 * values.size // 4])[0]
    coarse = smooth.astype(np.float32)
    down, across = _shading(len(coarse)), _shading(coarse.shape[1])
    relief = coarse - down @ (down.T @ coarse @ across) @ across.T
    # A sensor's stripes run down whole columns.
    relief -= (relief.sum(0) / len(relief)).clip(-grain, grain)
    return Relief(level, quantile(np.abs(relief), 0.98), grain, step)


def find_features(grey: Array, few: Array, step: float, caution: float = 1.0) -> Features:
    """This reads every pixel of `grey`, whose sample is `few`. `caution` multiplies the threshold."""
    inner, stride = _within_bars(few), len(grey) / len(few)
    if few[inner].size < few.size:
        grey = grey[tuple(slice(int(stride * (side.start + 1)), int(stride * (side.stop - 1))) for side in inner)]
        few = few[inner][1:-1, 1:-1]
    level = median(few)
    values, coarse = (_for_opencv(pixels, level) for pixels in (grey, few))
    background = cv2.boxFilter(cv2.medianBlur(_without_overlay(coarse, level), 5), cv2.CV_32F, (3, 3))
    # The median takes out hot pixels.
    smooth = cv2.boxFilter(cv2.medianBlur(values, 3), cv2.CV_32F, (3, 3))
    contrast = cv2.absdiff(smooth, cv2.resize(background, grey.shape[::-1]))
    sigma = _MAD_TO_SIGMA * median(contrast[::7, ::7])
    marks = (contrast > caution * max(_OBJECT_SIGMAS * sigma, _FAINTEST_OBJECT * step)).view(np.uint8)
    lines = _lines_of_writing(marks, values)
    if grey.dtype == np.uint8 and sigma < _CALM * STARK:
        # The median also takes out most of a thin font.
        lines += _lines_of_writing((cv2.absdiff(values, np.full_like(values, level)) > STARK).view(np.uint8), values)
    stats, centres = _joined(marks)
    width, height, area = stats.T[2:]
    tops, bottoms = np.reshape(lines, (-1, 2)).T
    in_line = ((tops - 1 <= centres[:, 1:]) & (centres[:, 1:] <= bottoms)).any(1)
    # A sensor's stripes run the whole way.
    whole = (width > 0.9 * grey.shape[1]) | (height > 0.9 * len(grey))
    kept = ~in_line & (area >= _SMALLEST_OBJECT) & ~(whole & (np.minimum(width, height) < 2 * stride))
    return Features(centres[kept], bool(lines), bool((area[kept] > _LARGE_SHARE * grey.size).any()))


def _joined(marks: Array) -> tuple[Array, Array]:
    """The boxes and areas, and the centres, of the marks once letters have joined into lines."""
    if not cv2.countNonZero(marks):
        return np.empty((0, 5), int), np.empty((0, 2))
    joined = cv2.morphologyEx(marks, cv2.MORPH_CLOSE, np.ones((1, marks.shape[1] // 20 | 1), np.uint8))
    _, _, stats, centres = cv2.connectedComponentsWithStats(joined)
    return stats[1:], centres[1:]


def _lines_of_writing(marks: Array, values: Array) -> list[tuple[int, int]]:
    """The top and bottom of each."""
    boxes = _joined(marks)[0][:, :4].tolist()
    wide = [(x, y, w, h) for x, y, w, h in boxes if _SHORTEST_LETTER <= h < len(marks) / 6 and w > 2 * h]
    return [(y, y + h) for x, y, w, h in wide if is_writing(values[y : y + h, x : x + w])]


def is_writing(line: Array) -> bool:
    """Whether a level line through it crosses many strokes."""
    strokes = line > (float(line.min()) + float(line.max())) / 2
    crossings = np.count_nonzero(strokes[:, 1:] != strokes[:, :-1], axis=1)
    return bool(np.median(crossings) >= 2 * _FEWEST_LETTERS)


def _for_opencv(grey: Array, level: float) -> Array:
    """Deep pixels lose their pedestal first, at their own precision."""
    return np.ascontiguousarray(grey) if grey.dtype == np.uint8 else (grey - np.float64(level)).astype(np.float32)


def _without_overlay(few: Array, level: float) -> Array:
    """Bold text, and text on a box, would outlast the median."""
    if few.dtype != np.uint8:
        return few
    plain = cv2.inRange(few, np.array(level - STARK), np.array(level + STARK))
    stark = 1 - cv2.countNonZero(plain) / few.size
    return np.where(plain, few, np.uint8(level)) if 0 < stark < _OVERLAY_SHARE else few


def _within_bars(few: Array) -> tuple[slice, slice]:
    """The edges of a letterbox's black bars are no scenery."""
    everything = slice(0, few.shape[0]), slice(0, few.shape[1])
    if few.dtype != np.uint8 or max(few[0, 0], few[-1, -1]) > _BLACK:
        return everything
    rows, columns = (np.flatnonzero(2 * np.count_nonzero(few > _BLACK, axis) > few.shape[axis]) for axis in (1, 0))
    if min(len(rows), len(columns)) < SMALLEST_SAMPLE:
        return everything
    top, bottom, left, right = rows[0], rows[-1] + 1, columns[0], columns[-1] + 1
    centred = abs(top + bottom - few.shape[0]) <= 2 and abs(left + right - few.shape[1]) <= 2
    return (slice(top, bottom), slice(left, right)) if centred else everything


@lru_cache(maxsize=32)
def _shading(length: int) -> Array:
    """Orthonormal polynomials along one side."""
    basis: Array = np.linalg.qr(np.vander(np.linspace(-1, 1, length), _SHADING_DEGREE + 1))[0].astype(np.float32)
    return basis
