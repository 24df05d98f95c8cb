"""Finds a map's strongest peaks, at which paths are started."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.detectors.transient.background import UNIT
from faintsight.detectors.transient.lattice import Lattice

_HIGHEST_BAR = round(3.5 * UNIT)
_AROUND = np.array([(down, across) for down in (-1, 0, 1) for across in (-1, 0, 1) if down or across])


class Peaks(NamedTuple):
    """Strongest first, all as float32."""

    places: Array
    """(n, 2), in the reference."""
    sign: Array
    counts: Array


class PeakFinder:
    """It gives up to `most` peaks of `least` deviations or more."""

    def __init__(self, lattice: Lattice, least: float, most: int, signs: tuple[int, ...]) -> None:
        self._least, self._most, self._signs = round(least * UNIT), most, signs
        self._pitch, width = lattice.pitch, lattice.shape[1]
        self._strides, self._around = np.array([1, width]), (_AROUND @ (width, 1))[:, None]
        self._bar = 0

    def find(self, counts: Array) -> Peaks:
        most, bar = self._most, max(self._least, self._bar)
        if len(self._signs) == 2:
            strength = np.abs(counts).view(np.uint8)
        else:
            strength = np.ascontiguousarray(counts) if self._signs[0] > 0 else ~counts
        above = cv2.findNonZero((strength > bar).view(np.uint8))
        points = np.empty((0, 2), np.int32) if above is None else above.reshape(-1, 2)
        # Noise changes slowly, so the next step starts from a bar that would have let just enough through.
        self._bar = min(bar + (len(points) > 3 * most) - (len(points) < 2 * most), _HIGHEST_BAR)
        places = points @ self._strides
        value = strength.take(places)
        if len(places) > 4 * most:
            strong = np.flatnonzero(value >= np.partition(value, -4 * most)[-4 * most])
            points, places, value = points.take(strong, 0), places[strong], value[strong]
        around = strength.take(places + self._around, mode="clip").reshape(2, 4, -1).max(1)
        (top,) = ((value > around[0]) & (value >= around[1])).nonzero()
        top = top[(~value[top]).argsort(kind="stable")[:most]]
        points = points.take(top, 0)
        signed = counts[points[:, 1], points[:, 0]].astype(np.float32)
        return Peaks(points.astype(np.float32) * self._pitch, np.sign(signed), np.abs(signed))
