"""A constant-velocity Kalman filter for each track, all in one table. Places and velocities are complex: x + iy.

Both axes share one covariance. A filter stays at the time of its last detection, so tracks need not keep in step.
With tens of tracks, the time goes by the number of numpy calls and not by their size.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from faintsight.core.arrays import Array

# Columns of `Filters.vectors`. Each takes two of the table's.
PLACE, VELOCITY = 0, 1
DRIFT = 2
"""The sum of the innovations since `adapt`, in deviations."""

# Columns of `Filters.numbers`.
TIME = 6
PP, PV, VV = 7, 8, 9
"""The covariance of place and velocity."""
JITTER = 10
"""The measurement noise: a detection's variance."""
AGILITY = 11
"""Half the density of white acceleration."""
NOISE = 12
"""The process noise: `AGILITY`, with an allowance for turning."""
SIZE = 13
"""The logarithm of the area."""
SCATTER = 14
"""The sum of the squares of what `DRIFT` sums."""
ADAPTED = 15
"""`HITS` at the last `adapt`."""
HITS = 16
OWN = 17
"""The first of the tracker's own columns."""
IN_SCENERY = range(12, 15)
"""Columns of `Filters.vectors`: further places that stay with the scenery when the camera moves."""
TRAVEL = 30
"""The first of the columns that `travel` keeps beside those."""
_WIDTH = 42

_FIRST_AGILITY, _LEAST_AGILITY = 150.0, 5.0
_TURN_RATE = 0.15
"""Radians a second that any object may turn by, however straight it has gone so far."""
_FIRST_JITTER, _LEAST_JITTER, _JITTER_OF_AREA = 0.7, 0.1, 0.005
_AGILITY_RATE, _RELAX, _JITTER_RATE, _SIZE_RATE = 0.07, 0.02, 0.03, 0.2
_MOST_LAG, _MOST_SCATTER = 30.0, 4.0


class Seen(NamedTuple):
    """Detections of one moment."""

    t: float
    places: Array
    sizes: Array
    """Logarithms of areas."""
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
    """`numbers[NAME]` and `vectors[NAME]` are views of the table's columns."""

    __slots__ = ("numbers", "table", "vectors")

    def __init__(self, table: Array) -> None:
        self.table, self.numbers, self.vectors = table, table.T, table.view(complex).T

    @classmethod
    def blank(cls, speed_variance: float) -> Filters:
        """One filter, for `started` to copy."""
        blank = cls(np.zeros((1, _WIDTH)))
        blank.numbers[[VV, AGILITY, NOISE, HITS, ADAPTED], 0] = speed_variance, _FIRST_AGILITY, _FIRST_AGILITY, 1, 1
        return blank

    def started(self, seen: Seen, which: Array) -> Filters:
        born = Filters(self.table.repeat(len(which), 0))
        vectors, numbers = born.vectors, born.numbers
        vectors[PLACE], numbers[TIME] = seen.places[which], seen.t
        numbers[SIZE] = sizes = seen.sizes[which]
        numbers[PP] = numbers[JITTER] = _FIRST_JITTER + _JITTER_OF_AREA * np.exp(sizes)
        if seen.velocities is not None:
            vectors[VELOCITY] = seen.velocities[which]
            numbers[VV] = velocity_variance(vectors[VELOCITY])
        return born

    def __len__(self) -> int:
        return len(self.table)

    def take(self, which: Array) -> Filters:
        return Filters(self.table.take(which, 0))

    def move(self, matrix: Array) -> None:
        """Into the next picture."""
        (a, b, x), (c, d, y), _ = matrix.tolist()
        both = self.table[:, :4]
        both[:] = both.dot(np.array((a, c, 0, 0, b, d, 0, 0, 0, 0, a, c, 0, 0, b, d), float).reshape(4, 4))
        place = self.vectors[PLACE]
        place += complex(x, y)
        marks = self.vectors[IN_SCENERY.start : IN_SCENERY.stop]
        marks[:] = marks.real * complex(a, c) + marks.imag * complex(b, d) + complex(x, y)

    def forecast(self, t: float) -> Forecast:
        numbers = self.numbers
        elapsed = t - numbers[TIME]
        dt = abs(elapsed)
        half = numbers[NOISE] * dt
        midway, before = numbers[VV] + half, numbers[PV]
        pv = before + dt * midway
        places = self.vectors[PLACE] + elapsed * self.vectors[VELOCITY]
        return Forecast(places, numbers[PP] + dt * (before + pv), pv, midway + half)

    def correct(self, ahead: Forecast, t: float, places: Array, sizes: Array, blend: Array) -> None:
        """Takes one detection into each filter. `blend` is variance to add where it may belong to another."""
        vectors, numbers = self.vectors, self.numbers
        velocity, drift, scatter, size = vectors[VELOCITY], vectors[DRIFT], numbers[SCATTER], numbers[SIZE]
        miss, error = places - ahead.places, numbers[JITTER] + blend
        spread = ahead.pp + error
        kept, to_velocity = error / spread, ahead.pv / spread
        vectors[PLACE] = places - kept * miss
        velocity += to_velocity * miss
        numbers[TIME], numbers[PP], numbers[PV] = t, kept * ahead.pp, kept * ahead.pv
        numbers[VV] = ahead.vv - to_velocity * ahead.pv
        size += _SIZE_RATE * (sizes - size)
        miss /= np.sqrt(spread)
        drift += miss
        scatter += np.square(abs(miss))

    def adapt(self) -> None:
        """Learns from the last few misses, which are random if a filter fits its object.

        Misses to one side mean that it is too stiff, and misses that alternate that it is too lively. Their scatter
        about their own mean is the detector's.
        """
        vectors, numbers = self.vectors, self.numbers
        count, jitter = numbers[HITS] - numbers[ADAPTED], numbers[JITTER]
        drift, scatter = np.square(abs(vectors[DRIFT])), numbers[SCATTER]
        change = _AGILITY_RATE * np.minimum(drift - scatter, _MOST_LAG) - _RELAX * count
        numbers[AGILITY] = agility = np.maximum(numbers[AGILITY] * np.exp(change), _LEAST_AGILITY)
        numbers[NOISE] = agility + np.square(_TURN_RATE * abs(vectors[VELOCITY]))
        count = np.maximum(count, 1)
        freedom = 2 * count - 2
        scatter = np.minimum(scatter - drift / count, _MOST_SCATTER * freedom)
        jitter += _JITTER_RATE * (jitter * (scatter - freedom) + _LEAST_JITTER * freedom)
        vectors[DRIFT], numbers[SCATTER], numbers[ADAPTED] = 0, 0, numbers[HITS]


def velocity_variance(velocities: Array) -> Array:
    """Of a detector's own estimate."""
    variance: Array = np.square(0.3 * np.abs(velocities) + 3)
    return variance
