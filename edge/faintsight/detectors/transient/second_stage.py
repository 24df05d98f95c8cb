"""Decides how much of a path's evidence is a mover's, and not that of a flash, an edge or a restless patch."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from faintsight.core.arrays import Array
from faintsight.detectors.transient.history import History
from faintsight.detectors.transient.paths import CAP, Paths, as_complex, as_points, window_weights
from faintsight.detectors.transient.plan import STRIDE, Band
from faintsight.detectors.transient.weights import Weights

RADII = np.array([2.0, 4.0, 6.5, 10.0], np.float32)
"""Rings of paths around each path. The first that clears the mover shows what its surroundings gather."""
STREAKING = 1.5 * STRIDE
"""Pixels a step from which a mover may be a streak."""

_TURN = np.arange(12, dtype=np.float32) * np.float32(2 * np.pi / 12)
_LUCK = 1.3
"""What the best pair of opposite paths on a ring gathers from noise alone."""
_CHANCE, _SPILL = 1.1, 0.05
"""The variance of a ring's sums that white noise explains, and the share of its own sum that a mover spills."""
_WHITE_ECHO = 0.03
"""The correlation between successive maps that white noise may show."""
_NOISE_WIDTH = 3.0
"""Pixels over which the smoothed noise loses its likeness to itself."""
_FAST_CHANCES = 5.0
"""The faster a path, the more others like it were tried. Its squared evidence loses this times the speed's log."""
_STAYING = (0.55, 0.9)
"""A path loses its evidence as the best fixed place on it gathers from this share of it to that."""
_WEAK, _DRIFT_CHANCE = 4.0, 0.35
"""Paths with less evidence are not tested for drift; and the excess of variance that chance explains there."""
_SURGE = 1.8
"""A step counts at most this many deviations above the path's mean."""
_LEAST_TRAVEL = (4.0, 9.0)
"""Pixels, in white noise and in noise that lingers: a codec drags specks along for a few pixels."""
_DRAGGED = ((1.0, 1.8), (0.5, 1.0))
"""A codec's motion vectors carry its own errors along, so those do not average out on a path. By a path's contrast in
grey levels after the spot filter, the share of its evidence that it keeps in compressed footage."""
_COMPRESSED = 0.25
"""`frozen` from which footage counts as that."""
_SPEED_SLACK = 0.75
_STREAK = np.linspace(-0.35, 0.35, 5, dtype=np.float32)
"""Where a streak is sampled, in steps from its middle."""


class Verdicts(NamedTuple):
    """One row for each path. Series are (n, steps), newest first."""

    paths: Paths
    evidence: Array
    steps: Array
    """The length of the best window."""
    series: Array
    radius: Array
    streak: Array
    """Whether the mover is drawn out along its path."""


def rescore(history: History, paths: Paths, band: Band, weights: Weights) -> Verdicts:
    ages, windows = history.ages, window_weights(len(history))
    sign = paths.sign[:, None]
    streak = np.zeros(len(sign), bool)
    if band.fastest > STRIDE and (np.hypot(*paths.terms[:, 1].T) > STREAKING).any():
        paths, streak, streaked = _streaks(history, paths, weights.spot)
    points, velocity = paths.at(ages), paths.velocity(ages)
    sharp = series = sign * history.values(points)
    if streak.any():
        series = sharp.copy()
        series[streak] = streaked
    lengths = np.count_nonzero(windows, axis=0)
    mean = np.minimum(series, CAP) @ windows / np.sqrt(lengths)
    own = (np.minimum(series[..., None], np.minimum(mean + _SURGE, CAP)[:, None]) * windows).sum(1)
    centre = np.maximum(sharp @ windows, 1.0)
    isolation, radius = _isolation(sign[..., None, None] * history.values(_rings(points, velocity)), centre, weights)
    # A lamp that comes on gathers as much by staying in one place as any path through it does.
    fixed = sign[..., None] * history.values(points[:, ::2, None].repeat(len(ages), axis=2))
    evidence = own * isolation * np.interp((fixed @ windows).max(1) / centre, _STAYING, (1, 0))

    travel = np.linalg.norm(points[:, lengths - 1] - points[:, :1], axis=2)
    speed, least = travel / ages[lengths - 1], np.interp(history.echo, (_WHITE_ECHO, 0.25), _LEAST_TRAVEL)
    in_band = (speed >= _SPEED_SLACK * band.slowest) & (_SPEED_SLACK * speed <= band.fastest)
    echo = echo_factor(history, speed)
    evidence *= (in_band & (travel >= np.maximum(least, radius))) / echo
    evidence = np.sqrt(np.maximum(np.square(evidence) - _FAST_CHANCES * np.log(np.maximum(speed / STRIDE, 1)), 0))
    if history.most_frozen:
        contrast = (series * history.levels(points)) @ windows / np.sqrt(lengths)
        evidence *= 1 - (1 - np.interp(contrast, *_DRAGGED)) * min(history.most_frozen / _COMPRESSED, 1)
    best = np.arange(len(sign)), evidence.argmax(1)
    evidence = evidence[best]
    if len(rows := np.flatnonzero(evidence > _WEAK)):
        evidence[rows] /= _drift(history.elsewhere(points[rows]), windows.T[best[1][rows]], echo[best][rows])
    return Verdicts(paths, evidence, lengths[best[1]], series, radius[best], streak)


def _isolation(around: Array, centre: Array, weights: Weights) -> tuple[Array, Array]:
    """For each path and window: the share of its evidence that its rings leave it, and the ring that clears it.

    `around` is (n, radii, turns, steps), and `centre` what the paths themselves gather.
    """
    windows = window_weights(around.shape[-1])
    rings = around @ windows
    fill = rings.mean(2) / centre[:, None]
    which = 1 + (fill[:, 0] > 0.6) + ((fill[:, 0] > 0.6) & (fill[:, 1] > 0.35))
    ring = np.take_along_axis(rings, which[:, None, None], 1)[:, 0]
    # An edge or a line fills two opposite points of the ring. What stays behind fills one, along the path.
    beside = np.maximum((ring[:, :6] + ring[:, 6:]).max(1) / 2, ring[:, ::6].max(1) - 0.5)
    ridge = np.maximum(beside - _LUCK, 0) / centre
    # Restless surroundings show in single steps, and noise that lingers shows in the rings' sums.
    tails = np.square(np.square(around - around.mean(2, keepdims=True))).mean(2) / 3
    beyond = np.arange(len(RADII))[:, None] >= which[:, None]
    single, summed = ((spread * beyond).sum(1) / beyond.sum(1) for spread in (tails @ np.square(windows), rings.var(2)))
    lingering = np.maximum(summed - _CHANCE - np.square(_SPILL * centre), 0)
    return np.maximum(1 - weights.ridge * ridge, 0) / np.sqrt(np.maximum(single, 1) ** 0.5 + lingering), RADII[which]


def _drift(elsewhere: Array, window: Array, echo: Array) -> Array:
    """If a path gathers wherever it is put, it is the scenery that moves: clouds, or a pan too faint to follow.

    The scenery's strongest specks would pass for movers, so this divisor is the variance and not the deviation.
    """
    variance = np.minimum(np.square(elsewhere @ window[..., None]), 25).mean((1, 2)) / np.square(echo)
    divisor: Array = np.maximum(variance - _DRIFT_CHANCE, 1)
    return divisor


def echo_factor(history: History, speed: Array) -> Array:
    """How much more a path gathers from noise that lingers than from white noise. `speed` is in pixels a step."""
    lags = np.arange(1, 5)
    overlap = np.exp(-np.square(speed[..., None] * lags / _NOISE_WIDTH))
    echo = max(history.echo - _WHITE_ECHO, 0.0)
    # Such noise also has longer tails, at any speed, and most of all after a codec.
    factor: Array = np.sqrt(1 + 0.5 * echo + 2 * overlap @ echo**lags) * (1 + 0.15 * history.frozen)
    return factor


def heading(velocity: Array) -> tuple[Array, Array]:
    """The speed, and the direction as a complex number of length 1."""
    speed = np.maximum(np.abs(as_complex(velocity)), np.float32(1e-6))
    return speed, as_complex(velocity) / speed


def _rings(points: Array, velocity: Array) -> Array:
    """(n, radii, turns, steps, 2). A fast mover's rings reach whole steps along its path, clear of its streak."""
    speed, along = (part[:, None, None] for part in heading(velocity))
    radii = RADII[:, None, None]
    reach = np.where((speed > STRIDE) & (radii > RADII[0]), speed * np.ceil(radii / speed + 0.3), radii)
    cos, sin = np.cos(_TURN)[:, None], np.sin(_TURN)[:, None]
    return as_points(as_complex(points)[:, None, None] + cos * (reach * along) + sin * (radii * (1j * along)))


def _streaks(history: History, paths: Paths, spot: float) -> tuple[Paths, Array, Array]:
    """Where a streak gathers more than a spot: the paths moved to its middle, which those are, and their series."""
    ages, count = history.ages, len(_STREAK)
    speed = np.hypot(*paths.terms[:, 1].T)
    fast = np.flatnonzero(speed > STREAKING)
    some, spacing = paths.take(fast), _STREAK[1] - _STREAK[0]
    offsets = spacing * np.arange(1 - count, count, dtype=np.float32)
    points = some.at((offsets[:, None] + ages).ravel()).reshape(len(fast), len(offsets), len(ages), 2)
    profile = some.sign[:, None, None] * history.values(points)
    apart = speed[fast, None, None] * (_STREAK[:, None] - _STREAK)
    noise = np.sqrt(np.exp(-np.square(apart / (2 * spot))).sum((1, 2)))
    boxes = np.stack([profile[:, start : start + count].sum(1) for start in range(count)], 1) / noise[:, None, None]
    windows = window_weights(len(ages))
    gathered = (boxes @ windows).max(2)
    best, better = gathered.argmax(1), gathered.max(1) > (profile[:, count - 1] @ windows).max(1)
    streak, terms = np.zeros(len(speed), bool), paths.terms.copy()
    streak[fast[better]] = True
    terms[streak, 0] += terms[streak, 1] * _STREAK[best[better], None]
    return paths._replace(terms=terms), streak, boxes[better, best[better]]
