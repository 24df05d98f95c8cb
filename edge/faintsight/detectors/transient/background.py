"""The scenery and the noise of one tier, which turn each step into a CFAR map: in units of local noise."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.geometry import Box, resampled
from faintsight.core.order import median
from faintsight.core.scaling import sample
from faintsight.detectors.transient.ages import NOWHERE, Ages, Strips, weigh
from faintsight.detectors.transient.light import LightMeter
from faintsight.detectors.transient.noise import MEMORY, Noise
from faintsight.detectors.transient.scratch import EIGHTH, FULL, HALF, QUARTER, Scratch
from faintsight.detectors.transient.step import Step

WARM_UP = 9
"""Steps from which the scenery is first estimated. They are searched afterwards, like any other."""
UNIT = 8
"""Counts of an int8 map for one deviation of the noise."""

_NOISE_STEPS = 4
"""Steps between two updates of what follows from the noise."""
_OUTLIER = 16.0
"""A change of more than this many variances counts as only so many, for the scenery and for the noise."""
_JUMP = 2.0
"""When the whole picture's change grows by this factor at once, the scenery is learned anew."""
_CALMEST = 0.3
"""The lowest share of its usual variance that a step is believed to have."""
_ECHO, _FASTEST_RATE = 0.15, 0.5
"""The correlation between successive maps that is let pass, and the most of a step that the scenery takes in."""
_QUIET = 0.02
_METER_STEPS = 32
"""Steps for which the light is measured at the same places."""
_TAMED = np.arange(256, dtype=np.uint8).view(np.int8).clip(-3 * UNIT, 3 * UNIT).astype(np.float32)
_CELL = np.indices((2, 2)).reshape(2, 4, 1)
_BAND_ROWS = 64
"""The first scenery is made so many rows at a time, which keeps its working arrays small."""
_GLOW, _REGION = (cv2.getGaussianKernel(5, sigma, cv2.CV_32F) for sigma in (0.9, 1.3))


class Background:
    """`memory` is the number of steps that the scenery is averaged over."""

    def __init__(self, first: Sequence[Step], memory: int, scratch: Scratch) -> None:
        self._slowest_rate = self._rate = 1 / memory
        self._last_sample: tuple[Array, float] | None = None
        self.echo, self._echoes = 0.0, 0
        """The correlation between successive maps."""
        self._scratch, self._shape = scratch, first[0].picture.shape
        self._scenery = np.empty(self._shape, np.float32)
        for rows in (slice(top, top + _BAND_ROWS) for top in range(0, self._shape[0], _BAND_ROWS)):
            self._scenery[rows] = _middle([step.picture[rows] for step in first])
        self._ages = Ages(self._shape, len(first) / 2)
        for step in first:
            self._ages.forget_outside(step.box)
        self._steps, self._unrest = 0, 1.0
        self._noise, young = Noise(first[0], scratch), self._ages.young(scratch.detail)
        self._meter = LightMeter(self._scenery, self._noise.precision, self._ages.known)
        self._noise.start((self._compare(step, young, scratch.detail)[1] for step in first), len(first))
        self._noise.spread(self._ages.known, self._shape)
        self._pooling = first[0].pooling

    def whiten(self, step: Step, out: Array) -> None:
        """Writes the step's map to `out`, and learns from the step."""
        scratch, noise, ages = self._scratch, self._noise, self._ages
        ages.forget_outside(step.box)
        if self._steps % _NOISE_STEPS == 0:
            noise.review(step)
        if self._steps % _METER_STEPS == 0:
            self._meter = LightMeter(self._scenery, noise.precision, ages.known)
        self._steps += 1
        # The change takes the scenery's place until it is learned, which saves passes over memory.
        known, change = ages.known, self._scenery
        young = ages.young(change)
        glow, energy = self._compare(step, young, change)
        gain, unrest = self._gain(cv2.multiply(energy, noise.precision, scratch.ratio), step.least_variance)
        detail = cv2.subtract(change, scratch.resized(glow, FULL, scratch.detail), scratch.detail)
        cv2.multiply(detail, scratch.resized(gain, FULL, scratch.spare), out, dtype=cv2.CV_8S)
        # The spot filter folds the picture at its edge, which makes the noise there stronger.
        out[: max(known.top, 1)] = out[min(known.bottom, len(out) - 1) :] = 0
        out[:, : max(known.left, 1)] = out[:, min(known.right, out.shape[1] - 1) :] = 0
        self._follow_echo(out)
        self._learn(step, young, unrest)

    def deviation(self, nodes: Array) -> Array:
        """The usual noise at nodes (..., 2), on the pictures' scale."""
        gain = self._noise.gain
        x, y = ((nodes[..., axis] / 2).astype(np.intp) for axis in (0, 1))
        noise: Array = self._pooling**-0.5 / gain.take(np.ravel_multi_index((y, x), gain.shape, "clip"))
        return noise

    def move(self, matrix: Array) -> None:
        """Follows the reference. `matrix` maps the new one's nodes to the old one's."""
        self._scenery[:] = resampled(self._scenery, matrix)
        self._ages.move(matrix)
        self._noise.move(matrix)
        self._noise.spread(self._ages.known, self._shape)
        self._steps, self._last_sample = 0, None

    def forget(self) -> None:
        """The next step becomes the scenery."""
        self._ages.forget_outside(NOWHERE)

    def _compare(self, step: Step, young: Strips, change: Array) -> tuple[Array, Array]:
        """Fills in the `change` from the scenery. Returns its broad glow, and the square of the rest at half size."""
        scratch = self._scratch
        gain, level = self._meter.measure(self._scenery, step.picture)
        cv2.addWeighted(step.picture, 1.0, self._scenery, -gain, -level, change)
        weigh(young)
        energy = scratch.resized(change, HALF, scratch.energy)
        glow = cv2.sepFilter2D(scratch.resized(energy, QUARTER), -1, _GLOW, _GLOW)
        cv2.subtract(energy, scratch.resized(glow, HALF, scratch.spare_half), energy)
        cv2.multiply(energy, energy, energy)
        for strip in Box(*[-(-limit // 2) for limit in self._ages.known]).outside() if young else ():
            energy[strip] = self._noise.variance[strip]
        return glow, energy

    def _gain(self, ratio: Array, least_variance: float) -> tuple[Array, float]:
        """Counts for a unit of change, at half size; and the step's unrest, which is its typical `ratio` to the usual.

        A key frame, a gust or a bright object raises the bar around it for this step alone.
        """
        scratch, most = self._scratch, UNIT / least_variance**0.5
        regional = cv2.sepFilter2D(scratch.resized(scratch.resized(ratio, QUARTER), EIGHTH), -1, _REGION, _REGION)
        unrest, scale = max(median(regional[::2, ::2]), _CALMEST), UNIT * self._pooling**0.5
        coarse = scale * cv2.pow(np.maximum(regional, np.float32(unrest)), -0.5)
        gain = scratch.resized(coarse, HALF, scratch.spare_half)
        cv2.multiply(gain, self._noise.gain, gain)
        if scale * self._noise.most_gain / unrest**0.5 > most:
            cv2.threshold(gain, most, 0, cv2.THRESH_TRUNC, gain)
        return gain, unrest

    def _follow_echo(self, whitened: Array) -> None:
        """Noise that lingers from step to step would add up along slow paths. A shorter memory takes it out."""
        now, last = _TAMED.take(sample(whitened).view(np.uint8)).ravel(), self._last_sample
        self._last_sample = now, (power := float(now @ now))
        if last:
            echo = float(now @ last[0]) / max((power + last[1]) / 2, _QUIET * UNIT**2 * len(now))
            self._echoes += 1
            self.echo += (echo - self.echo) / min(self._echoes, MEMORY)
            self._rate = min(max(self._rate + 0.3 * (echo - _ECHO), self._slowest_rate), _FASTEST_RATE)

    def _learn(self, step: Step, young: Strips, unrest: float) -> None:
        change, energy, ratio = self._scenery, self._scratch.energy, self._scratch.ratio
        jump, lasting = unrest / max(self._unrest, 1.0), max(min(unrest, self._unrest), 1.0)
        self._unrest = unrest
        self._ages.limit(min(1 / self._rate - 1, 1 / (jump - 1) if jump > _JUMP else np.inf))
        rate = 1 / (1 + self._ages.oldest)
        weigh(young)  # Young scenery learns more.
        bar = _OUTLIER * max(unrest, 1.0)
        if rate < 1 and len(cells := (ratio > bar).ravel().nonzero()[0]):
            share = bar / ratio.take(cells)
            energy.ravel()[cells] *= share
            corners = 2 * np.array(np.divmod(cells, ratio.shape[1]))[:, None]
            nodes = np.ravel_multi_index(tuple(corners + _CELL), self._shape, "clip")
            # The scenery takes in only the root of that share of these changes.
            change.ravel()[nodes] *= (1 - rate * np.sqrt(share)) / (1 - rate)
        # The new scenery is the step, less the part of its change that is not learned.
        cv2.addWeighted(step.picture, 1.0, change, rate - 1, 0.0, self._scenery)
        # Unrest counts as noise once it has lasted for two steps.
        self._noise.learn(energy, lasting / max(unrest, 1.0))
        self._ages.grow(step.box)


def _middle(pictures: Sequence[Array]) -> Array:
    """The median of medians of three, which is far cheaper than the median and nearly as robust."""
    if len(pictures) < 3:
        return pictures[0]
    third = len(pictures) // 3
    a, b, c = pictures if len(pictures) == 3 else (_middle(pictures[start::3][:third]) for start in range(3))
    middle: Array = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    return middle
