"""The kernel method of Wu, Zheng, Niu and Yang (2019), as we reconstruct it: a pulse in each pixel's series."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.detectors.transient.background import UNIT, WARM_UP
from faintsight.detectors.transient.history import History
from faintsight.detectors.transient.paths import velocity_bank
from faintsight.detectors.transient.plan import DEPTH, Band
from faintsight.detectors.transient.sighting import Scoring, Sighting
from faintsight.detectors.transient.weights import KernelWeights

_MARGIN = DEPTH // 4
"""Steps at the new end of a block that wait for the next, in which they have neighbours on both sides."""
_STRIP = 2048
"""Pixels that are worked on at a time, so that their series stay in the cache."""
_MOST_PEAKS = 32
_OWN_DEVIATIONS = 2.0
"""A pulse also shows in the segments that it is compared with. Unlike those, its own step stands out."""
_VELOCITY_LAGS = 2
_MOST_RINGS, _FINEST_TURN = 16, 0.005
"""They bound the bank of velocities. The turn is in radians."""
_SIZE = 3.0


def similarity(difference: Array, weights: KernelWeights) -> Array:
    """k(x, y) of two samples. That of two segments is its mean over their samples, which keeps Mercer's condition."""
    distance = np.abs(difference)
    triangle = np.maximum(1 - distance / weights.triangular_width, 0)
    mixed: Array = weights.triangular * triangle + (1 - weights.triangular) * np.exp(
        distance * (-1 / weights.laplacian_width)
    )
    return mixed


def response(series: Array, weights: KernelWeights, kernel: Callable[[Array], Array] | None = None) -> Array:
    """For a block (steps, pixels) in units of the noise: each segment's distance from its delayed neighbours.

    The squared distance in the kernel's feature space is 2 - 2k. It is scaled back to about the input's units,
    so that the same widths serve every pass.
    """
    steps = len(series)
    kernel = kernel or partial(similarity, weights=weights)
    unit = 0.1 / float(1 - kernel(np.array([0.1]))[0])
    delays = [delay for delay in weights.delay * np.arange(1, weights.delays + 1) if delay < steps]
    lags = np.arange(steps)[:, None]
    compared = np.maximum((lags >= delays).sum(1) + (lags[::-1] >= delays).sum(1), 1)
    segments = (_running_mean(steps, weights.length) * (unit / compared)).astype(np.float32)
    series = _preparation(steps, weights.trend, weights.smoothing) @ series
    for _ in range(weights.passes):
        total = np.zeros_like(series)
        for delay in delays:
            distance = 1 - kernel(series[delay:] - series[:-delay])
            total[delay:] += distance
            total[:-delay] += distance
        series = segments @ total
    return series


@lru_cache(maxsize=64)
def _preparation(steps: int, trend: int, smoothing: float) -> Array:
    """The matrix that takes off a polynomial and then smooths, leaving noise of unit deviation."""
    lags = np.arange(steps)
    basis = np.linalg.qr(np.vander(np.linspace(-1, 1, steps), trend + 1))[0]
    smooth = np.exp(-0.5 * np.square((lags[:, None] - lags) / max(smoothing, 1e-3)))
    smooth /= np.linalg.norm(smooth, axis=1, keepdims=True)
    matrix: Array = (smooth - smooth @ basis @ basis.T).astype(np.float32)
    return matrix


def _running_mean(steps: int, length: int) -> Array:
    apart = np.arange(steps) - np.arange(steps)[:, None] + (length - 1) // 2
    inside = (apart >= 0) & (apart < length)
    mean: Array = inside / inside.sum(1, keepdims=True)
    return mean


class KernelMethod:
    """Runs on overlapping blocks of a tier's maps. The kernel gives no velocity, so the bank adds it afterwards."""

    crowded = False

    def __init__(self, band: Band, weights: KernelWeights, scoring: Scoring, signs: tuple[int, ...]) -> None:
        self._weights, self._scoring, self._signs = weights, scoring, signs
        spacing = max((band.fastest - band.slowest) / _MOST_RINGS, band.fastest * _FINEST_TURN)
        self._bank = velocity_bank(band.slowest, band.fastest, spacing)
        self._searched_until = -np.inf

    def move(self, history: History, matrix: Array) -> None:
        pass

    def sightings(self, history: History, last: bool) -> list[Sighting]:
        waiting = int(np.count_nonzero(history.times > self._searched_until))
        if len(history) < WARM_UP or waiting < (1 if last else history.depth - _MARGIN):
            return []
        lags = slice(0 if last else _MARGIN, waiting)
        self._searched_until = history.times[lags.start]
        maps = np.stack([history.aligned(lag) for lag in range(len(history))])
        flat, weights = maps.reshape(len(maps), -1), self._weights
        evidence = np.empty((waiting - lags.start, flat.shape[1]), np.float32)
        for start in range(0, flat.shape[1], _STRIP):
            strip = slice(start, start + _STRIP)
            evidence[:, strip] = response(flat[:, strip] * np.float32(1 / UNIT), weights)[lags]
        self.crowded = False
        return [
            sighting
            for lag, plane in enumerate(evidence.reshape(-1, *history.lattice.shape), lags.start)
            for sighting in self._peaks(history, lag, (plane - weights.level) / weights.spread, maps[lag])
        ]

    def _peaks(self, history: History, lag: int, evidence: Array, own: Array) -> list[Sighting]:
        strength = np.max([sign * own.astype(np.float32) for sign in self._signs], axis=0) / UNIT
        # The kernel saturates on a bright mover, so the step's own value breaks ties.
        height = np.where(strength > _OWN_DEVIATIONS, evidence + 0.2 * strength, 0).astype(np.float32)
        top = (height == cv2.dilate(height, np.ones((7, 7), np.uint8))) & (height > 0)
        y, x = np.nonzero(top & (evidence >= self._scoring.least))
        order = np.argsort(-evidence[y, x])
        scores = self._scoring.score(evidence[y, x][order])
        self.crowded |= bool(np.count_nonzero(scores >= 0.5) > _MOST_PEAKS)
        first = max(lag - _VELOCITY_LAGS, 0)
        apart = history.ages[lag] - history.ages[first : lag + _VELOCITY_LAGS + 1]
        found = []
        for peak, score in zip(order[:_MOST_PEAKS], scores, strict=False):
            point, sign = (
                history.lattice.pitch * np.array([[x[peak], y[peak]]], np.float32),
                int(np.sign(own[y[peak], x[peak]])),
            )
            gathered = sign * history.values(point + apart[:, None] * self._bank[:, None], first).sum(1)
            velocity = self._bank[None, gathered.argmax()] / history.seconds
            found.append(Sighting(history.times[lag : lag + 1], point, velocity, float(score), sign, _SIZE))
        return found
