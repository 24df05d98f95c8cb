"""Finds the maps' strongest peaks, at which paths are started."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.indices import nonzero_pixels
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

    def part(self, start: int, stop: int) -> Peaks:
        return Peaks(self.places[start:stop], self.sign[start:stop], self.counts[start:stop])


NO_PEAKS = Peaks(np.empty((0, 2), np.float32), *np.empty((2, 0), np.float32))


class PeakFinder:
    """It gives up to `most` peaks a map, of `least` deviations or more."""

    def __init__(self, lattice: Lattice, least: float, most: int, signs: tuple[int, ...]) -> None:
        self._lattice, self._least, self._most, self._signs = lattice, round(least * UNIT), most, signs
        self._around = (_AROUND @ (lattice.shape[1], 1))[:, None]
        self._bar = 0

    def find(self, maps: Sequence[Array]) -> list[Peaks]:
        """Several maps cost little more than one. Their rims must be 0."""
        (height, width), most = self._lattice.shape, self._most
        counts = np.concatenate(maps)
        places = self._candidates(counts, most * len(maps))
        value, around = self._strength(counts.take(places)), self._strength(counts.take(places + self._around))
        before, after = around.reshape(2, 4, -1).max(1)
        (top,) = ((value > before) & (value >= after)).nonzero()
        places = places[top]
        which = places // (height * width)
        places = places[np.lexsort((~value[top], which))]
        signed, points = counts.take(places).astype(np.float32), np.empty((len(places), 2), np.float32)
        points[:, 1], points[:, 0] = np.divmod(places - which * (height * width), width)
        points *= self._lattice.pitch
        peaks, ends = Peaks(points, np.sign(signed), np.abs(signed)), which.searchsorted(range(len(maps) + 1)).tolist()
        return [peaks.part(start, min(stop, start + most)) for start, stop in pairwise(ends)]

    def _candidates(self, counts: Array, wanted: int) -> Array:
        """The flat indices, in order, of enough pixels to hold the `wanted` peaks."""
        bar = max(self._least, self._bar)
        x, y = nonzero_pixels((self._strength(counts) > bar).view(np.uint8))
        # Noise changes slowly, so the next maps start from a bar that would have let just enough through.
        self._bar = min(bar + (len(x) > 3 * wanted) - (len(x) < 2 * wanted), _HIGHEST_BAR)
        places: Array = y * counts.shape[1] + x
        return places

    def _strength(self, counts: Array) -> Array:
        if len(self._signs) == 2:
            return np.abs(counts).view(np.uint8)
        return counts if self._signs[0] > 0 else ~counts
