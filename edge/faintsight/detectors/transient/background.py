"""The scenery and the noise of one tier, which turn each step into a CFAR map: in units of local noise."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.geometry import Box, resampled, whole
from faintsight.core.scaling import sample
from faintsight.detectors.transient.ages import NOWHERE, Ages, Strips
from faintsight.detectors.transient.light import LightMeter, median
from faintsight.detectors.transient.spot import Step

WARM_UP = 9
"""Steps from which the scenery is first estimated. They are searched afterwards, like any other."""
UNIT = 8
"""Counts of an int8 map for one deviation of the noise."""

_NOISE_MEMORY, _NOISE_STEPS = 32, 4
"""Steps that the noise is averaged over, and between two updates of what follows from it."""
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
_GLOW, _REGION = (cv2.getGaussianKernel(5, sigma, cv2.CV_32F) for sigma in (0.9, 1.3))


class Scratch:
    """The pictures that a step is worked on in. All tiers share them."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.sizes = [(-(-shape[1] // part), -(-shape[0] // part)) for part in (1, 2, 4, 8)]
        """Width and height at the full resolution, and halved up to three times."""
        self.change, self.spare = np.empty((2, *shape), np.float32)
        self.energy, self.ratio, self.half = np.empty((3, *self.sizes[1][::-1]), np.float32)

    def resized(self, picture: Array, level: int, out: Array | None = None) -> Array:
        """In halving, linear interpolation averages 2x2 pixels too, and copes with odd sizes."""
        return cv2.resize(picture, self.sizes[level], out)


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
        self._variance = np.full_like(scratch.half, first[0].least_variance)
        """At half the resolution, as are the two that follow from it."""
        self._precision, self._usual_gain = np.empty((2, *scratch.half.shape), np.float32)
        self._meter = LightMeter(self._scenery, self._variance, self._ages.known)
        self._variance = self._first_variance(first)
        self._spread_variance()

    def whiten(self, step: Step, out: Array) -> None:
        """Writes the step's map to `out`, and learns from the step."""
        self._ages.forget_outside(step.box)
        if self._steps % _NOISE_STEPS == 0:
            self._review_noise(step)
        self._steps += 1
        scratch, young = self._scratch, self._ages.young()
        glow = self._compare(step, young)
        cv2.multiply(scratch.energy, self._precision, scratch.ratio)
        # A key frame, a gust or a bright object raises the bar around it for this step alone.
        regional = cv2.sepFilter2D(scratch.resized(scratch.resized(scratch.ratio, 2), 3), -1, _REGION, _REGION)
        unrest = max(median(regional[::2, ::2]), _CALMEST)
        gain = scratch.resized(cv2.pow(np.maximum(regional, np.float32(unrest)), -0.5), 1, scratch.half)
        cv2.multiply(gain, self._usual_gain, gain)
        cv2.threshold(gain, UNIT / step.least_variance**0.5, 0, cv2.THRESH_TRUNC, gain)
        detail = cv2.subtract(scratch.change, scratch.resized(glow, 0, scratch.spare), scratch.spare)
        # The spot filter folds the picture at its edge, which makes the noise there stronger.
        unknown = self._ages.known.overlap(Box(1, self._shape[0] - 1, 1, self._shape[1] - 1)).outside()
        self._learn(step, young, unrest)
        cv2.multiply(detail, scratch.resized(gain, 0, scratch.change), out, dtype=cv2.CV_8S)
        for strip in unknown:
            out[strip] = 0
        self._follow_echo(out)

    def deviation(self, nodes: Array) -> Array:
        """The usual noise at nodes (..., 2), on the pictures' scale."""
        x, y = np.moveaxis(np.clip(nodes / 2, 0, np.array(self._scratch.sizes[1]) - 1).astype(np.intp), -1, 0)
        noise: Array = UNIT / self._usual_gain[y, x]
        return noise

    def move(self, matrix: Array) -> None:
        """Follows the reference. `matrix` maps the new one's nodes to the old one's."""
        halved = matrix.copy()
        halved[:2, 2] /= 2
        self._scenery = resampled(self._scenery, matrix)
        self._variance = resampled(self._variance, halved, cv2.INTER_LINEAR)
        self._ages.move(matrix)
        self._spread_variance()
        self._steps, self._last_sample = 0, None

    def forget(self) -> None:
        """The next step becomes the scenery."""
        self._ages.forget_outside(NOWHERE)

    def _first_variance(self, first: Sequence[Step]) -> Array:
        scratch, young = self._scratch, self._ages.young()
        threes = np.zeros((-(-len(first) // 3), *scratch.half.shape), np.float32)
        for number, step in enumerate(first):
            self._compare(step, young)
            threes[number // 3] += scratch.energy
        # The quietest third of the steps is free of a slow mover. Its scale is put right afterwards.
        quiet = cv2.blur(threes[: len(first) // 3].min(0), (5, 5)) + np.float32(first[0].least_variance)
        ratio = cv2.resize(threes.sum(0) / len(first) / quiet, scratch.sizes[3], interpolation=cv2.INTER_AREA)
        variance: Array = quiet * np.float32(median(ratio))
        return variance

    def _spread_variance(self) -> None:
        """What has not been seen yet is taken to be as noisy as the part beside it."""
        known, (height, width) = self._ages.known, self._variance.shape
        if known != whole(self._shape):
            top, left = (start // 2 + 2 if start else 0 for start in (known.top, known.left))
            bottom, right = known.bottom // 2 - 2, known.right // 2 - 2
            if top < bottom and left < right:
                inner, border = self._variance[top:bottom, left:right], cv2.BORDER_REFLECT | cv2.BORDER_ISOLATED
                self._variance = cv2.copyMakeBorder(inner, top, height - bottom, left, width - right, border)

    def _review_noise(self, step: Step) -> None:
        usual, floor = cv2.blur(self._variance, (3, 3), self._scratch.half), step.least_variance * step.pooling
        if usual.min() < floor:
            np.maximum(usual, np.float32(floor), out=usual)
        np.divide(np.float32(1), usual, out=self._precision)
        cv2.sqrt(np.multiply(self._precision, UNIT**2 * step.pooling, out=self._usual_gain), self._usual_gain)
        if self._steps % _METER_STEPS == 0:
            self._meter = LightMeter(self._scenery, usual, self._ages.known)

    def _compare(self, step: Step, young: Strips) -> Array:
        """Fills in the change from the scenery, and the energy of all but its broad glow. Returns that glow."""
        scratch, known = self._scratch, self._ages.known
        gain, level = self._meter.measure(self._scenery, step.picture)
        cv2.addWeighted(step.picture, 1.0, self._scenery, -gain, -level, scratch.change)
        _weigh(scratch.change, young)
        energy = scratch.resized(scratch.change, 1, scratch.energy)
        glow = cv2.sepFilter2D(scratch.resized(energy, 2), -1, _GLOW, _GLOW)
        cv2.subtract(energy, scratch.resized(glow, 1, scratch.half), energy)
        cv2.multiply(energy, energy, energy)
        for strip in Box(*(-(-limit // 2) for limit in known)).outside() if young else ():
            energy[strip] = self._variance[strip]
        return glow

    def _follow_echo(self, whitened: Array) -> None:
        """Noise that lingers from step to step would add up along slow paths. A shorter memory takes it out."""
        now, last = _TAMED.take(sample(whitened).view(np.uint8)).ravel(), self._last_sample
        self._last_sample = now, (power := float(now @ now))
        if last:
            echo = float(now @ last[0]) / max((power + last[1]) / 2, _QUIET * UNIT**2 * len(now))
            self._echoes += 1
            self.echo += (echo - self.echo) / min(self._echoes, _NOISE_MEMORY)
            self._rate = min(max(self._rate + 0.3 * (echo - _ECHO), self._slowest_rate), _FASTEST_RATE)

    def _learn(self, step: Step, young: Strips, unrest: float) -> None:
        change, energy, ratio = self._scratch.change, self._scratch.energy, self._scratch.ratio
        jump, lasting = unrest / max(self._unrest, 1.0), max(min(unrest, self._unrest), 1.0)
        self._unrest = unrest
        self._ages.limit(min(1 / self._rate - 1, 1 / (jump - 1) if jump > _JUMP else np.inf))
        rate = 1 / (1 + self._ages.oldest)
        # The new scenery is the step, less the part of its change that is not learned. Young scenery learns more.
        _weigh(change, young)
        cv2.addWeighted(step.picture, 1.0, change, rate - 1, 0.0, self._scenery)
        bar = _OUTLIER * max(unrest, 1.0)
        if len(cells := (ratio > bar).ravel().nonzero()[0]):
            share = bar / ratio.take(cells)
            energy.ravel()[cells] *= share
            y, x = np.divmod(cells, ratio.shape[1])
            y, x = (np.minimum(2 * y + _CELL[0], self._shape[0] - 1), np.minimum(2 * x + _CELL[1], self._shape[1] - 1))
            self._scenery[y, x] -= rate * (1 - np.sqrt(share)) * change[y, x]
        # Unrest counts as noise once it has lasted for two steps.
        weight = lasting / max(unrest, 1.0) / _NOISE_MEMORY
        cv2.addWeighted(self._variance, 1 - 1 / _NOISE_MEMORY, energy, weight, 0.0, self._variance)
        self._ages.grow(step.box)


def _weigh(change: Array, strips: Strips) -> None:
    for strip, factors in strips:
        change[strip] *= factors


def _middle(pictures: Sequence[Array]) -> Array:
    """The median of medians of three, which is far cheaper than the median and nearly as robust."""
    if len(pictures) < 3:
        return pictures[0]
    third = len(pictures) // 3
    a, b, c = pictures if len(pictures) == 3 else (_middle(pictures[start::3][:third]) for start in range(3))
    middle: Array = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    return middle
