"""Track-before-detect: follows each peak back along a bank of velocities, and refines only the best few."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.geometry import apply, inverse
from faintsight.detectors.transient.background import UNIT
from faintsight.detectors.transient.history import History, Probe
from faintsight.detectors.transient.lattice import Lattice
from faintsight.detectors.transient.peaks import NO_PEAKS, PeakFinder, Peaks
from faintsight.detectors.transient.plan import DEPTH, STRIDE, Band

WINDOWS = (4, 6, 8, 12, 16, 24, DEPTH)
"""A path is scored on its newest steps, as many as suit it best: the mover may be new, or may have turned."""
CAP = 5.0
"""Deviations that one step can add, so that one flash is never enough."""

_SEED = 2.7
"""The least peak, in deviations."""
_BANK_LAGS = 3
_BANK_SPACING = 0.5
_PAIRED_PEAKS = 96
_CLEAR = 7.0
"""A path with this much evidence stays in the search even when the beam is full."""
_MOST_CLEAR = 200
_POWERS = np.arange(3, dtype=np.float32)

_FAR, _NEAR, _BEND, _SWING = (0, 1, 0), (1, -1, 0), (0, 4, -4), (0, -1, 2)
"""Ways to change a path, as polynomials in its age from 0 to 1."""


class _Nudge:
    """A grid of changes in x and y.

    `cost` is that of the largest, in deviations, so that noise alone does not bend a path.
    """

    def __init__(self, shape: tuple[int, int, int], spacing: float, count: int, cost: float = 0.02) -> None:
        pixels = (spacing * np.arange(-count, count + 1)).astype(np.float32)
        self._shape, self._grid = np.array(shape, np.float32), np.array(np.meshgrid(pixels, pixels)).reshape(2, -1)
        self._costs = np.hypot(*self._grid)[:, None] * (UNIT * cost / pixels[-1])
        self._for_ages = lru_cache(maxsize=8)(self._changes)

    def improve(self, history: History, paths: Paths, steps: int, first: int = 0) -> Paths:
        """Tries the changes on `steps` steps of every path from lag `first` on, and keeps the best of each."""
        ages = history.ages[first : first + steps]
        changes, probe = self._for_ages(ages.tobytes(), first)
        values = _capped(history.along(paths.terms, probe), paths.sign).reshape(len(ages), -1)
        gathered = (window_weights(len(ages)).T @ values).max(0).reshape(len(changes), -1)
        best = (gathered - self._costs).argmax(0)
        evidence = gathered[best, np.arange(len(best))] / UNIT
        return Paths(paths.terms + changes.take(best, 0), paths.sign, evidence)

    def _changes(self, packed_ages: bytes, first: int) -> tuple[Array, Probe]:
        """What is added to a path's terms (changes, 3, 2), and the places that each gives at each age."""
        ages = np.frombuffer(packed_ages, np.float32)
        shape = _ageing(float(ages[0])) @ (self._shape / max(ages[-1] - ages[0], 1) ** _POWERS)
        reach = ages[:, None] ** _POWERS @ shape
        lags, offsets = first + np.arange(len(ages)).repeat(len(self._costs)), reach[:, None] * self._grid[:, None]
        return shape[:, None] * self._grid.T[:, None], Probe(lags, offsets.reshape(2, -1))


_PAIR_NUDGE = _Nudge(_FAR, 1.3, 1)
_STAGES = (
    # Steps, the share of the seeds that are kept for them, and the nudges in turn.
    (8, 1 / 2, (_Nudge(_FAR, 1.1, 2),)),
    (16, 1 / 7, (_Nudge(_FAR, 1.1, 2), _Nudge(_SWING, 2.0, 2, 0.8), _Nudge(_NEAR, 0.7, 1))),
    (DEPTH, 1 / 24, (_Nudge(_FAR, 1.0, 2), _Nudge(_BEND, 0.8, 1, 0.2), _Nudge(_NEAR, 0.6, 2))),
)


class Paths(NamedTuple):
    terms: Array
    """(n, 3, 2): x and y as quadratics in the age, which counts steps back from the newest."""
    sign: Array
    """1 for bright movers, -1 for dark ones."""
    evidence: Array
    """The sum along the path, in deviations."""

    def take(self, rows: Array) -> Paths:
        return Paths(self.terms.take(rows, 0), self.sign[rows], self.evidence[rows])

    def at(self, ages: Array) -> Array:
        """(n, ages, 2)."""
        points: Array = ages[:, None] ** _POWERS @ self.terms
        return points

    def velocity(self, ages: Array) -> Array:
        """(n, ages, 2), in pixels a step."""
        velocity: Array = -(self.terms[:, 1:2] + 2 * ages[:, None] * self.terms[:, 2:])
        return velocity

    def later(self, steps: float) -> Paths:
        return Paths(_ageing(steps) @ self.terms, self.sign, self.evidence)

    def moved(self, matrix: Array) -> Paths:
        """`matrix` maps the old reference to the new."""
        terms = self.terms @ matrix[:2, :2].T.astype(np.float32)
        terms[:, 0] += matrix[:2, 2]
        return self._replace(terms=terms)


def as_complex(points: Array) -> Array:
    """Points (..., 2) as x + iy, without a copy. Numpy is slow over so short a last axis."""
    return points.view(np.complex64 if points.dtype == np.float32 else np.complex128)[..., 0]


def as_points(places: Array) -> Array:
    return places[..., None].view(places.real.dtype)


def _ageing(steps: float) -> Array:
    """The matrix that makes a path's terms count from so many steps later."""
    return np.array([[1, -steps, steps**2], [0, 1, -2 * steps], [0, 0, 1]], np.float32)


def joined(*parts: Paths) -> Paths:
    return Paths(*map(np.concatenate, zip(*parts, strict=True)))


def _straight(places: Array, velocities: Array, age: float) -> Array:
    """The terms of paths that were at `places` at that age."""
    terms = np.zeros((len(places), 3, 2), np.float32)
    terms[:, 0], terms[:, 1] = places + age * velocities, -velocities
    return terms


NO_PATHS = Paths(np.empty((0, 3, 2), np.float32), *np.empty((2, 0), np.float32))


def velocity_bank(slowest: float, fastest: float, spacing: float = 0.0) -> Array:
    """(n, 2): rings of velocities, in pixels a step."""
    spacing = max(spacing, _BANK_SPACING)
    rings = max(round((fastest - slowest) / spacing), 1)
    speeds = slowest + (np.arange(rings) + 0.5) * (fastest - slowest) / rings
    turns = [np.arange(count) / count for count in np.ceil(2 * np.pi * speeds / spacing)]
    bank = np.concatenate([speed * np.exp(2j * np.pi * turn) for speed, turn in zip(speeds, turns, strict=True)])
    return np.c_[bank.real, bank.imag].astype(np.float32)  # type: ignore[no-any-return]


@lru_cache(maxsize=DEPTH)
def window_weights(steps: int) -> Array:
    """(steps, windows): sums over each window that fits, scaled to unit noise."""
    lengths = np.array(sorted({min(window, steps) for window in WINDOWS}))
    weights: Array = ((np.arange(steps)[:, None] < lengths) / np.sqrt(lengths)).astype(np.float32)
    return weights


class PathSearch:
    """`seeds` is the most peaks that are followed in a step. It bounds the time that a step takes."""

    def __init__(self, band: Band, seeds: int, signs: tuple[int, ...], lattice: Lattice) -> None:
        self._band, self._seeds = band, seeds
        self._peaks = PeakFinder(lattice, _SEED, seeds, signs)
        self._bank = _Bank(velocity_bank(band.slowest, min(band.fastest, STRIDE))) if band.slowest < STRIDE else None
        self._last_peaks = NO_PEAKS
        self._started: list[tuple[float, Paths]] = []
        self._followed: list[tuple[float, Paths]] = []
        """Both hold the time that the paths' ages count from."""
        self.crowded = False

    def move(self, matrix: Array) -> None:
        forward = inverse(matrix)
        for some in self._started, self._followed:
            some[:] = [(t, paths.moved(forward)) for t, paths in some]
        self._last_peaks = self._last_peaks._replace(places=apply(forward, self._last_peaks.places))

    def seed(self, history: History, steps: int) -> None:
        """Starts paths at the peaks of the newest `steps`, which must be in today's reference."""
        lags, started = range(min(steps, len(history)))[::-1], []
        for lag, peaks in zip(lags, self._peaks.find([history.map(lag) for lag in lags]), strict=True):
            before, self._last_peaks = self._last_peaks, peaks.part(0, _PAIRED_PEAKS)
            if len(history) > lag + _BANK_LAGS and len(peaks.sign):
                if self._bank:
                    started.append(self._bank.start(history, peaks, lag))
                if self._band.fastest > STRIDE:
                    started.append(self._through_pairs(history, self._last_peaks, before, lag))
        self._started += [(float(history.times[0]), paths) for paths in started]

    def refine(self, history: History) -> Paths:
        """The best of the paths that were started or followed since the last call, carried on to the newest step."""
        now = float(history.times[0])
        started, followed = (
            joined(NO_PATHS, *[paths if t == now else paths.later((now - t) / history.seconds) for t, paths in some])
            for some in (self._started, self._followed)
        )
        paths, self._started, self._followed, self.crowded = started, [], [], False
        if len(history) <= _BANK_LAGS:
            return NO_PATHS
        for steps, share, nudges in _STAGES:
            clear = int(np.count_nonzero(paths.evidence > _CLEAR))
            self.crowded = clear > _MOST_CLEAR
            paths = paths.take((-paths.evidence).argsort()[: round(share * self._seeds) + min(clear, _MOST_CLEAR)])
            if steps == DEPTH:
                paths = joined(followed, paths)
            for nudge in nudges if len(paths.sign) else ():
                paths = nudge.improve(history, paths, steps)
        return paths

    def follow(self, history: History, paths: Paths) -> None:
        """Gives paths another look in the next round, even if they show no new peak."""
        self._followed = [(float(history.times[0]), paths)]

    def _through_pairs(self, history: History, peaks: Peaks, before: Peaks, lag: int) -> Paths:
        """Movers too fast for the bank: each peak is joined to those of the step before that are within reach."""
        age, earlier_age = history.ages[lag : lag + 2].tolist()
        gap, band = max(earlier_age - age, 0.01), self._band
        across, down = (peaks.places[:, axis, None] - before.places[:, axis] for axis in (0, 1))
        distance = (across * across + down * down).ravel()
        (near,) = (distance <= (band.fastest * gap + 1) ** 2).nonzero()
        new, old = np.divmod(near, max(len(before.sign), 1))
        fits = (distance[near] >= (max(band.slowest - 1, STRIDE) * gap) ** 2) & (peaks.sign[new] == before.sign[old])
        if not len(new := new[fits]):
            return NO_PATHS
        places, sign = peaks.places.take(new, 0), peaks.sign[new]
        terms = _straight(places, (places - before.places.take(old[fits], 0)) / gap, age)
        return _PAIR_NUDGE.improve(history, Paths(terms, sign, np.zeros_like(sign)), _BANK_LAGS + 1, lag)


class _Bank:
    """Velocities (n, 2) to try on every peak."""

    def __init__(self, velocities: Array) -> None:
        self._velocities = velocities
        self._for_ages = lru_cache(maxsize=64)(self._places)

    def start(self, history: History, peaks: Peaks, lag: int) -> Paths:
        """Each peak of that lag with the velocity that gathers the most from the steps before it."""
        age, *earlier = history.ages[lag : lag + _BANK_LAGS + 1].tolist()
        # Eighths of a step place so slow a mover well enough, and a camera's jitter seldom changes them.
        probe, visits = self._for_ages(tuple([round(8 * (other - age)) / 8 for other in earlier]), lag)
        staying = np.zeros((len(peaks.sign), 3, 2), np.float32)
        staying[:, 0] = peaks.places
        sums = _capped(history.along(staying, probe), peaks.sign).T @ visits
        best = sums.argmax(1)
        gathered = np.minimum(peaks.counts, np.float32(CAP * UNIT)) + sums[np.arange(len(best)), best]
        terms = _straight(peaks.places, self._velocities.take(best, 0), age)
        return Paths(terms, peaks.sign, gathered / (UNIT * (_BANK_LAGS + 1) ** 0.5))

    def _places(self, gaps: tuple[float, ...], lag: int) -> tuple[Probe, Array]:
        """The pixels that any velocity visits, and (pixels, velocities): which visits which."""
        offsets = np.rint(-np.array(gaps, np.float32)[:, None, None] * self._velocities)
        lags = np.broadcast_to(lag + np.arange(1, _BANK_LAGS + 1)[:, None], offsets.shape[:2])
        places, which = np.unique(np.dstack([lags, offsets[..., ::-1]]).reshape(-1, 3), axis=0, return_inverse=True)
        visits = np.zeros((len(places), len(self._velocities)), np.float32)
        visits[which.reshape(lags.shape), np.arange(lags.shape[1])] = 1
        return Probe(places[:, 0].astype(np.intp), places[:, :0:-1].T), visits


def _capped(counts: Array, sign: Array) -> Array:
    """What paths of `sign` gather from `counts` (places, paths)."""
    values = counts.astype(np.float32)
    values *= sign
    return cv2.threshold(values, CAP * UNIT, 0, cv2.THRESH_TRUNC, values)[1]
