"""The usual variance of a tier's change from its scenery, at half the resolution."""

from __future__ import annotations

from collections.abc import Iterable

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.geometry import Box, resampled, whole
from faintsight.core.order import median
from faintsight.detectors.transient.lattice import Lattice
from faintsight.detectors.transient.scratch import EIGHTH, HALF, Scratch
from faintsight.detectors.transient.step import Step

MEMORY = 32
"""Steps that the noise is averaged over."""


class Noise:
    def __init__(self, first: Step, scratch: Scratch) -> None:
        self._scratch = scratch
        self.variance: Array = np.full(scratch.shapes[HALF], first.least_variance, np.float32)
        self.precision, self.gain = np.empty((2, *self.variance.shape), np.float32)
        """One over the smoothed variance, and its root, as of the last `review`."""
        self.most_gain = 0.0
        self.review(first)

    def start(self, energies: Iterable[Array], count: int) -> None:
        """From the squared changes of the first `count` steps."""
        threes = np.zeros((-(-count // 3), *self.variance.shape), np.float32)
        for number, energy in enumerate(energies):
            threes[number // 3] += energy
        # The quietest third of the steps is free of a slow mover. Its scale is put right afterwards.
        quiet = cv2.blur(threes[: count // 3].min(0), (5, 5)) + self.variance
        ratio = threes.sum(0) / count / quiet
        ratio = cv2.resize(ratio, self._scratch.shapes[EIGHTH][::-1], interpolation=cv2.INTER_AREA)
        self.variance = quiet * np.float32(median(ratio))

    def review(self, step: Step) -> None:
        """Brings `precision`, `gain` and `most_gain` up to date."""
        usual, floor = cv2.blur(self.variance, (3, 3), self.precision), step.least_variance * step.pooling
        if (least := float(usual.min())) < floor:  # Looking is several times quicker than raising.
            np.maximum(usual, np.float32(floor), out=usual)
        np.divide(np.float32(1), usual, out=self.precision)
        cv2.sqrt(self.precision, self.gain)
        self.most_gain = max(least, floor) ** -0.5

    def learn(self, energy: Array, weight: float) -> None:
        cv2.addWeighted(self.variance, 1 - 1 / MEMORY, energy, weight / MEMORY, 0.0, self.variance)

    def move(self, matrix: Array) -> None:
        """`matrix` maps the new nodes to the old, at the full resolution."""
        halved = Lattice(2, self._scratch.shapes[HALF]).in_nodes(matrix)
        self.variance = resampled(self.variance, halved, cv2.INTER_LINEAR)

    def spread(self, known: Box, shape: tuple[int, ...]) -> None:
        """What has not been seen yet is taken to be as noisy as the part beside it."""
        if known != whole(shape):
            top, left = (start // 2 + 2 if start else 0 for start in (known.top, known.left))
            bottom, right, (height, width) = known.bottom // 2 - 2, known.right // 2 - 2, self.variance.shape
            if top < bottom and left < right:
                inner, border = self.variance[top:bottom, left:right], cv2.BORDER_REFLECT | cv2.BORDER_ISOLATED
                self.variance = cv2.copyMakeBorder(inner, top, height - bottom, left, width - right, border)
