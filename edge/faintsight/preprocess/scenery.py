"""Notices a picture without scenery: a lens cap, thick fog, or a dead input with a clock burnt into it."""

from __future__ import annotations

import math

import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.frame import Frame
from faintsight.core.scaling import to_grey
from faintsight.preprocess.relief import SMALLEST_SAMPLE, STARK, Features, find_features, measure_relief

_LOOK_SECONDS = 0.2
_NOISE, _SCENERY, _FADED = 0.9, 1.2, 2.0
"""Values of `Relief.ratio`: what noise stays below, what scenery reaches, and what is nothing after bold scenery."""
_FADING = 8
"""Scenery has faded away at this fraction of its relief."""
_PASSING_SECONDS = 10.0
"""What crosses an empty sky for less than this is no scenery."""
_STANDING_SECONDS, _STANDING_PIXELS = 1.0, 2.0
"""A lone mark that stays put for this long in an empty picture is part of an overlay."""
_STARS = 6
"""So many marks are scenery of their own."""
_CAUTION = 1.5
"""An object must be so much clearer to end blindness, so that what shimmers through fog does not."""
_UNIFORM_SHARE = 0.75


class SceneryWatch:
    """For one sequence. An object that shows against the empty picture proves that the camera sees."""

    def __init__(self, needs_scenery: bool) -> None:
        self.present = False
        """Whether the last frame that was measured had scenery."""
        self.only_noise = False
        """Whether the sequence began with neither scenery nor an object."""
        self._needed = needs_scenery
        self._blind = False
        self._start: float | None = None
        self._looked_at = self._empty_at = -math.inf
        self._boldest = 0.0
        self._marks: tuple[float, Array] | None = None
        """When the picture became empty, and what stood out in it then."""

    def blind(self, frame: Frame, few: Array, curious: bool) -> bool:
        """`few` is the frame's grey sample. `curious` asks for `only_noise`, even if no status depends on it."""
        due = frame.t - self._looked_at >= _LOOK_SECONDS
        if min(few.shape) < SMALLEST_SAMPLE or not (due or self._blind):
            return False
        first = self._start is None
        self._start = frame.t if self._start is None else self._start
        uniform = _is_uniform(few)
        if first and not (self._needed or curious or uniform):
            return False
        ratio, step = (relief := measure_relief(few)).ratio, relief.step
        # Relief also falls as a drone leaves a village for bare fields, and in raw counts as a warm body leaves.
        faded = 0.0 if self._needed or few.dtype != np.uint8 else min(self._boldest / _FADING, _FADED)
        self.present = ratio >= max(faded, _NOISE)
        if self.present:
            self._looked_at, self._blind, self._marks = frame.t, False, None
            if frame.t - self._empty_at > min(self._empty_at - self._start, _PASSING_SECONDS):
                self._boldest = max(self._boldest, ratio)
        elif due:
            self._looked_at = self._empty_at = frame.t
            suspect = self._needed or self._boldest >= max(_SCENERY, 2 * ratio)
            caution, self._blind = _CAUTION if self._blind else 1.0, False
            if suspect or uniform or (first and curious):
                features = find_features(to_grey(frame.pixels), few, step, caution)
                empty = self._is_empty(features, frame.t)
                self._blind = empty and (suspect or (uniform and features.writing))
                self.only_noise |= empty and first
        return self._blind

    def _is_empty(self, features: Features, t: float) -> bool:
        since, marks = self._marks = self._marks or (t, features.objects)
        if not len(features.objects):
            return True
        if features.large or not len(marks) or len(features.objects) >= _STARS:
            return False
        moved = np.abs(features.objects[:, None] - marks).max(2).min(1).max()
        return bool(moved <= _STANDING_PIXELS and t - since >= _STANDING_SECONDS)


def _is_uniform(few: Array) -> bool:
    """One grey level with neither noise nor shading, but with stark marks. No sky gives that; a dead input does."""
    if few.dtype != np.uint8:
        return False
    counts = np.bincount(few.ravel())
    commonest = int(counts.argmax())
    if 3 * counts.item(commonest) <= _UNIFORM_SHARE * few.size:
        return False
    same, plain = (counts[max(commonest - reach, 0) : commonest + reach + 1].sum() for reach in (1, STARK))
    return bool(same > _UNIFORM_SHARE * few.size and plain < few.size - 1)
