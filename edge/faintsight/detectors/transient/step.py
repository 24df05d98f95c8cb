"""What the tiers are given: a filtered view, with what is known of its noise."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.geometry import Box, interior, resampled
from faintsight.core.view import View
from faintsight.detectors.transient.lattice import Lattice
from faintsight.detectors.transient.spot import spot_taps

_ROUNDING = 0.3
"""The noise that rounding to grey levels leaves in one frame, in levels."""
_BLOCKING = 0.4
"""What a codec makes up, in levels. It moves whole patches, so the spot filter does not lessen it."""
_WITHOUT_GLOW = 0.98
"""Taking off the glow leaves finer noise, of which a mean of 2x2 pixels keeps this much less."""


class Step(NamedTuple):
    """A smoothed mean of frames, at the nodes of the reference."""

    picture: Array
    box: Box
    """The part that all of its frames saw."""
    t: float
    frames: int
    grain: float
    """The variance that rounding leaves in one smoothed frame. It averages out."""
    blocking: float
    """The variance of what compression makes up. It does not."""
    frozen: float
    pooling: float
    """The share of the noise's variance that is left in a mean of 2x2 pixels."""
    level: float
    """One grey level of a frame."""

    @property
    def least_variance(self) -> float:
        return self.grain / self.frames + self.blocking + 1e-12

    def moved(self, matrix: Array) -> Step:
        """Its picture is overwritten."""
        shape = self.picture.shape
        self.picture[:] = resampled(self.picture, matrix)
        return self._replace(box=self.box.overlap(interior(shape)).seen_through(matrix, shape))


class StepMaker:
    """For views that a `SpotFilter` of this `sigma` has filtered."""

    def __init__(self, sigma: float, lattice: Lattice) -> None:
        taps = spot_taps(sigma)
        # The correlation of the filtered noise, by distance.
        likeness = (np.correlate(taps, taps, "full")[len(taps) - 1 :] / (taps @ taps)).tolist()
        self._pooling = _WITHOUT_GLOW * ((1 + likeness[min(lattice.pitch, len(likeness) - 1)]) / 2) ** 2
        self._noise = _ROUNDING * float(taps @ taps)

    def __call__(self, view: View) -> Step:
        assert view.filtered
        average, level = view.average, view.average.step
        grain, blocking = (self._noise * level) ** 2, (_BLOCKING * average.frozen * level) ** 2
        return Step(*view.filtered, average.t, average.frames, grain, blocking, average.frozen, self._pooling, level)
