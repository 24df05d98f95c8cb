"""A constant-velocity Kalman filter for each track, all in one table. Places and velocities are complex: x + iy.

Both axes share one covariance. A filter stays at the time of its last detection, so tracks need not keep in step.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from faintsight.arrays import Array

# Rows of `Filters.vectors`. DRIFT is the mean of the recent misses, in deviations.
PLACE, VELOCITY, DRIFT = range(3)
# Rows of `Filters.numbers`. PP, PV and VV are the covariance of place and velocity; JITTER is a detection's variance,
# and AGILITY the density of white acceleration. SIZE is a logarithm. The rows from OWN on are the tracker's.
TIME, PP, PV, VV, JITTER, AGILITY, SIZE, OWN = range(8)

_FIRST_AGILITY, _LEAST_AGILITY = 300.0, 10.0
_TURN_RATE = 0.2
"""Radians a second that any object may turn by, however straight it has gone so far."""
_AGILITY_RATE, _JITTER_RATE, _DRIFT_RATE, _SIZE_RATE = 0.2, 0.1, 0.3, 0.2
"""How far each moves with one detection."""
_FIRST_JITTER, _LEAST_JITTER, _JITTER_OF_AREA = 0.7, 0.1, 0.005
_USUAL_SCATTER, _MOST_SCATTER = 2.3, 9.0
_MOST_LAG, _RELAX = 3.0, 0.02


class Seen(NamedTuple):
    """Detections of one moment."""

    t: float
    places: Array
    sizes: Array
    """Logarithms."""
    scores: Array
    labels: Array | None = None
    """Numbers. None means that all are 0."""
    velocities: Array | None = None
    """From a detector that works along time. It reports each mover at its own pace, and not in order."""


class Forecast(NamedTuple):
    places: Array
    pp: Array
    pv: Array
    vv: Array

    def take(self, which: Array) -> Forecast:
        return Forecast(self.places[which], self.pp[which], self.pv[which], self.vv[which])


class Filters:
    def __init__(self, vectors: Array, numbers: Array) -> None:
        self.vectors, self.numbers = vectors, numbers

    @classmethod
    def started(cls, seen: Seen, which: Array, speed_variance: float, rows: int) -> Filters:
        vectors, numbers = np.zeros((3, len(which)), complex), np.zeros((rows, len(which)))
        vectors[PLACE], numbers[SIZE] = seen.places[which], seen.sizes[which]
        numbers[TIME], numbers[VV], numbers[AGILITY] = seen.t, speed_variance, _FIRST_AGILITY
        numbers[PP] = numbers[JITTER] = _FIRST_JITTER + _JITTER_OF_AREA * np.exp(2 * numbers[SIZE])
        if seen.velocities is not None:
            vectors[VELOCITY] = seen.velocities[which]
            numbers[VV] = velocity_variance(vectors[VELOCITY])
        return cls(vectors, numbers)

    def __len__(self) -> int:
        return int(self.numbers.shape[1])

    def take(self, which: Array) -> Filters:
        return Filters(self.vectors.take(which, 1), self.numbers.take(which, 1))

    def put(self, which: Array, others: Filters) -> None:
        self.vectors[:, which], self.numbers[:, which] = others.vectors, others.numbers

    def joined(self, others: Filters) -> Filters:
        vectors = np.concatenate([self.vectors, others.vectors], 1)
        return Filters(vectors, np.concatenate([self.numbers, others.numbers], 1))

    def move(self, matrix: Array) -> None:
        """Into the next picture."""
        self.vectors[:2] = turned(matrix, self.vectors[:2])
        self.vectors[PLACE] += complex(matrix[0, 2], matrix[1, 2])

    def forecast(self, t: float) -> Forecast:
        numbers, velocity = self.numbers, self.vectors[VELOCITY]
        elapsed, turning = t - numbers[TIME], _TURN_RATE * abs(velocity)
        dt = abs(elapsed)
        noise = (numbers[AGILITY] + turning * turning) * dt
        vv, pv = numbers[VV], numbers[PV]
        pp = numbers[PP] + dt * (pv + pv + dt * (vv + noise / 3))
        return Forecast(self.vectors[PLACE] + elapsed * velocity, pp, pv + dt * (vv + noise / 2), vv + noise)

    def correct(self, ahead: Forecast, t: float, places: Array, sizes: Array, doubt: Array) -> None:
        """Takes one detection into each filter. `doubt` is variance to add where it may belong to another."""
        vectors, numbers = self.vectors, self.numbers
        miss, jitter = places - ahead.places, numbers[JITTER]
        error = jitter + doubt
        spread = ahead.pp + error
        kept, to_velocity = error / spread, ahead.pv / spread
        vectors[PLACE] = places - kept * miss
        vectors[VELOCITY] += to_velocity * miss
        numbers[TIME], numbers[PP], numbers[PV] = t, kept * ahead.pp, kept * ahead.pv
        numbers[VV] = ahead.vv - to_velocity * ahead.pv
        numbers[SIZE] += _SIZE_RATE * (sizes - numbers[SIZE])
        # A filter that fits its object misses at random. Misses to one side mean that it is too stiff, and misses
        # that alternate that it is too lively. Their scatter about the drift is the detector's own.
        scaled, drift = miss / np.sqrt(spread), vectors[DRIFT]
        lag = np.minimum((scaled * drift.conj()).real, _MOST_LAG)
        numbers[AGILITY] = np.maximum(numbers[AGILITY] * np.exp(_AGILITY_RATE * lag - _RELAX), _LEAST_AGILITY)
        scaled -= drift
        scatter = np.minimum(np.square(abs(scaled)), _MOST_SCATTER)
        jitter += kept * (jitter * (scatter - _USUAL_SCATTER) + _LEAST_JITTER * _USUAL_SCATTER) * (_JITTER_RATE / _USUAL_SCATTER)
        drift += _DRIFT_RATE * scaled


def velocity_variance(velocities: Array) -> Array:
    """Of a detector's own estimate."""
    variance: Array = np.square(0.3 * np.abs(velocities) + 3)
    return variance


def turned(matrix: Array, vectors: Array) -> Array:
    """Contiguous complex vectors under the linear part of an affine map."""
    mapped: Array = vectors.view(float).reshape(-1, 2).dot(matrix[:2, :2].T).view(complex).reshape(vectors.shape)
    return mapped
