"""A stretch of one mover's path, as both methods hand it on for deduplication."""

from __future__ import annotations

import math
from typing import NamedTuple, Protocol

import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.detections import score_of
from faintsight.detectors.transient.history import History

_EVEN_EVIDENCE = 7.3
"""Deviations of evidence that score 0.5 in a frame of `_UNIT_AREA`."""
_UNIT_AREA = 128 * 128
_SLOPE = 3.0
_WEAKEST = 4.0


class Sighting(NamedTuple):
    times: Array
    """Ascending."""
    points: Array
    """(n, 2), in the reference."""
    velocities: Array
    """(n, 2), in pixels a second."""
    score: float
    sign: int
    size: float
    """Across its path, in pixels."""


class Method(Protocol):
    crowded: bool

    def sightings(self, history: History, last: bool) -> list[Sighting]:
        """Called after each step, and with `last` once more at the end of the footage."""

    def move(self, history: History, matrix: Array) -> None:
        """Follows the reference, before the history does. `matrix` maps the new one to the old."""


class Scoring:
    """A larger frame gives noise more chances, so it needs more evidence for the same score."""

    def __init__(self, shape: tuple[int, ...], min_score: float) -> None:
        self._chances = 2 * math.log(max(shape[0] * shape[1] / _UNIT_AREA, 1.0))
        ladder = np.arange(math.sqrt(_WEAKEST**2 + self._chances), 60.0, 0.02)
        self.least = float(ladder[max(int(np.searchsorted(self.score(ladder), min_score)) - 1, 0)])
        """Less evidence than this cannot reach `min_score`."""

    def score(self, evidence: Array) -> Array:
        return score_of(_SLOPE * (np.sqrt(np.maximum(np.square(evidence) - self._chances, 0)) - _EVEN_EVIDENCE))
