"""The default method: track-before-detect and a second stage. Of each path it keeps the stretch with the mover."""

from __future__ import annotations

import numpy as np

from faintsight.core.arrays import Array
from faintsight.detectors.transient.history import History
from faintsight.detectors.transient.lattice import Lattice
from faintsight.detectors.transient.paths import CAP, WINDOWS, Paths, PathSearch, as_complex, as_points
from faintsight.detectors.transient.plan import Band
from faintsight.detectors.transient.second_stage import STREAKING, Verdicts, echo_factor, heading, rescore
from faintsight.detectors.transient.sighting import Scoring, Sighting
from faintsight.detectors.transient.weights import Weights

_SEEDS, _MOST_SEEDS = 200, 768
"""Peaks that are followed in a step: so many for each frame of a view, up to a limit."""
_SPARSE_SEEDS = 1600
"""The same in a very large frame. Between nodes a mover peaks lower, and has more noise to compete with."""
_FOLLOWED, _MOST_FOLLOWED, _WORTH_FOLLOWING = 6, 32, 7.0
"""So many of the best paths get another look in the next round, and more if they have this much evidence."""
_ROUND = 3
"""Steps whose paths are started, refined and rescored together, which costs little more than those of one."""
_STREAK_GAIN = 1.2
"""The search sees a streak as a spot, so the second stage may find this much more evidence than it did."""
_SAME_PIXELS = 2.0
_HALO_PIXELS = 6.0
"""How far beyond a strong mover the filters leave a rim."""
_PROOF = 5.0
"""The logit that the mover was there, which the first and the last reported step must each have."""
_BRIGHT = 4.0
"""From this many deviations, one step places a mover better than the fitted path does."""
_GRID = np.stack(np.meshgrid(np.linspace(-1, 1, 9), np.linspace(-1, 1, 7)), -1).reshape(-1, 2).astype(np.float32)
_VELOCITY_STEPS = 4.0


class BankMethod:
    def __init__(
        self, band: Band, weights: Weights, scoring: Scoring, signs: tuple[int, ...], lattice: Lattice, frames: int
    ) -> None:
        """`frames` are those of a view. The more there are, the more time a step may take."""
        self._band, self._weights, self._scoring = band, weights, scoring
        self._summed = frames * band.views > 1
        seeds = min(_SEEDS * frames, _MOST_SEEDS) if lattice.pitch == 1 else _SPARSE_SEEDS
        self._search = PathSearch(band, seeds, signs, lattice)
        self._waiting = self._unseeded = 0
        """Steps since the last round, and those of them whose peaks are still to be found."""
        self.crowded = False

    def move(self, history: History, matrix: Array) -> None:
        self._seed(history)
        self._search.move(matrix)

    def sightings(self, history: History, last: bool) -> list[Sighting]:
        if not last:
            self._waiting, self._unseeded = self._waiting + 1, self._unseeded + 1
        if not (len(history) if last else self._waiting == _ROUND):
            return []
        self._waiting = 0
        self._seed(history)
        paths = _distinct(self._search.refine(history), history.ages)
        self.crowded = self._search.crowded
        followed = min(max(int(np.count_nonzero(paths.evidence > _WORTH_FOLLOWING)), _FOLLOWED), _MOST_FOLLOWED)
        self._search.follow(history, paths.take(np.arange(len(paths.sign))[:followed]))
        speed = np.hypot(*paths.terms[:, 1].T)
        hoped = paths.evidence * np.where(speed > STREAKING, _STREAK_GAIN, 1) / echo_factor(history, speed)
        (promising,) = (hoped >= self._scoring.least).nonzero()
        if not len(promising):
            return []
        verdicts = rescore(history, paths.take(promising), self._band, self._weights)
        verdicts = verdicts._replace(evidence=np.minimum(verdicts.evidence, hoped[promising]))
        found = []
        for row, steps, evidence in self._stretches(history, verdicts):
            if self._summed:
                # A mover may have been there for only part of its first and last steps, unless the footage ends there.
                # A faint one's newest proven step has later ones that vouch for it.
                newest = (last and not steps.start) or verdicts.series[row, steps].mean() < _BRIGHT
                oldest = steps.stop == len(history) < history.depth
                steps = slice(steps.start + (not newest), steps.stop - (not oldest))
            if steps.start < steps.stop:
                found.append(self._sighting(history, verdicts, row, steps, evidence))
        return found

    def _seed(self, history: History) -> None:
        if self._unseeded:
            self._search.seed(history, self._unseeded)
            self._unseeded = 0

    def _stretches(self, history: History, verdicts: Verdicts) -> list[tuple[int, slice, float]]:
        """Each mover's row, its proven steps and its evidence. What a better path explains does not count again."""
        rows = np.argsort(-verdicts.evidence)[: np.count_nonzero(verdicts.evidence >= self._scoring.least)]
        points, sign = verdicts.paths.at(history.ages), verdicts.paths.sign
        speed = np.hypot(*verdicts.paths.terms[:, 1].T)
        taken, found = np.zeros(verdicts.series.shape, bool), []
        for row in rows:
            steps = verdicts.steps[row]
            series = np.clip(verdicts.series[row], -CAP, CAP)
            whole, series = series[:steps].sum(), np.where(taken[row], 0, series)
            evidence = float(verdicts.evidence[row] * min(series[:steps].sum() / max(whole, 1e-6), 1))
            if evidence < self._scoring.least:
                continue
            reach = verdicts.radius[row] + 0.5 * speed[row] * verdicts.streak[row]
            weaker = (sign != sign[row]) | (verdicts.evidence < 0.6 * evidence)
            near = np.linalg.norm(points[:, :steps] - points[row, :steps], axis=2)
            taken[:, :steps] |= near < (reach + _HALO_PIXELS * weaker)[:, None]
            if proven := _proven(series[:steps]):
                found.append((int(row), proven, evidence))
        return found

    def _sighting(self, history: History, verdicts: Verdicts, row: int, steps: slice, evidence: float) -> Sighting:
        path, ages = verdicts.paths.take(np.array([row])), history.ages[steps]
        points, velocity = path.at(ages)[0], path.velocity(ages)[0]
        sign, radius = int(path.sign[0]), float(verdicts.radius[row])
        if verdicts.series[row, steps].mean() > _BRIGHT:
            centred = points
            for _ in range(2):
                centred = _centroids(history, centred, velocity, steps.start, sign, radius, verdicts.streak[row])
            velocity = velocity - _slopes(ages, centred - points)
            points = centred
        score = float(self._scoring.score(np.array(evidence)))
        size = max(1.5 * (radius - 2), 3 * self._weights.spot)
        return Sighting(history.times[steps][::-1], points[::-1], velocity[::-1] / history.seconds, score, sign, size)


def _distinct(paths: Paths, ages: Array) -> Paths:
    """Best first, without those that start as a better one does."""
    paths = paths.take(np.argsort(-paths.evidence))
    ends = paths.at(ages[: WINDOWS[1]][[0, -1]]).reshape(-1, 4).T
    same = (np.abs(ends[:, :, None] - ends[:, None]).max(0) < _SAME_PIXELS) & (paths.sign[:, None] == paths.sign)
    return paths.take(np.flatnonzero(same.argmax(1) == np.arange(len(same)))) if len(same) else paths


def _proven(series: Array) -> slice | None:
    """The steps from which the evidence rises clearly towards both ends of its best run."""
    level = min(max(float(series.mean()), 1.0), 3.0)
    total = np.concatenate([[0.0], np.cumsum(level * series - level**2 / 2)])
    end = int(np.argmax(total - np.minimum.accumulate(total)))
    start = int(np.argmin(total[: end + 1]))
    run = total[start : end + 1]
    ahead, behind = np.minimum.accumulate(run[::-1])[::-1][1:] - run[0], run[-1] - np.maximum.accumulate(run)[:-1]
    proven = start + np.flatnonzero((ahead >= _PROOF) & (behind >= _PROOF))
    return slice(int(proven[0]), int(proven[-1]) + 1) if len(proven) else None


def _centroids(
    history: History, points: Array, velocity: Array, first: int, sign: int, radius: float, streak: bool
) -> Array:
    speed, along = heading(velocity)
    half = 0.75 * radius
    offsets = _GRID[:, :1] * ((half + 0.6 * speed * streak) * along) + _GRID[:, 1:] * (1j * half * along)
    samples = np.rint(as_points(as_complex(points) + offsets))
    values = sign * history.values(samples, first)
    peak = values.max(0)
    weight = np.maximum(values - 0.4 * peak, 0)
    centre = (weight * as_complex(samples)).sum(0) / np.maximum(weight.sum(0), 1e-6)
    return as_points(np.where(peak > _BRIGHT - 1, centre, as_complex(points)))


def _slopes(ages: Array, errors: Array) -> Array:
    """The slope of a straight line through the errors (steps, 2) around each age."""
    apart = ages - ages[:, None]
    weight = np.exp(-0.5 * np.square(apart / _VELOCITY_STEPS))
    apart -= (weight * apart).sum(1, keepdims=True) / weight.sum(1, keepdims=True)
    slopes: Array = (weight * apart) @ errors / ((weight * apart * apart).sum(1, keepdims=True) + 0.1)
    return slopes
