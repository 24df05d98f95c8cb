"""The life of tracks: which detection continues which, and when one is confirmed, found again, or given up.

Each choice weighs how well a detection fits a track against how dense the clutter is, as a likelihood ratio.
"""

from __future__ import annotations

import math

import numpy as np

from faintsight.core.arrays import Array
from faintsight.settings.track import TrackSettings
from faintsight.tracking import travel
from faintsight.tracking.assignment import best_pairs, near_pairs
from faintsight.tracking.filters import (
    ADAPTED,
    HITS,
    JITTER,
    OWN,
    PLACE,
    PP,
    PV,
    SIZE,
    TIME,
    VELOCITY,
    VV,
    Filters,
    Forecast,
    Seen,
    velocity_variance,
)

# The tracker's part of `Filters.numbers`. ID is 0 until a track is confirmed. LABEL leads the other labels by HITS less
# AGAINST. BEST is the best score, EVIDENCE the product of the likelihood ratios, and STEP that of the last detection.
ID, LABEL, AGAINST, FIRST, BEST, EVIDENCE, STEP = range(OWN, OWN + 7)

_GATE = 6.0
"""Deviations."""
_FRAME_PIXELS = 20
_TAILS, _LINK_TAILS = 6.0, 4.0
"""Degrees of freedom of the t distributions that misses follow: from frame to frame, and across a gap."""
_MISS_EXPONENT = 1.2
"""The chance of being seen falls as this power of the frames since the last time."""
_SIZE_WEIGHT = 5.0
_YOUNG, _SURE, _PROVEN = math.exp(5), math.exp(10), math.exp(20)
"""Evidence. A young track's detection also starts another; a sure one is confirmed; a proven one yields to none."""
_YIELDING, _POOREST_FIT = 0.3, 0.3
_BLEND_VARIANCE = 30.0
"""Square pixels. A detection that two tracks want may be the blend of both objects."""
_CLUTTER_STEPS, _LEAST_CLUTTER = 30, 0.02
_SHORTEST_TRIAL, _LONGEST_TRIAL = 2, 10
"""Frames that an unconfirmed track waits for its next detection."""
_TIDY_STEPS = 4
_NEW_OBJECTS = 0.3
"""How many are expected to appear while a track is lost. More makes a lost track slower to claim a new one."""
_LINK_SLACK = 4.0
"""Square pixels."""
_LONGEST_CUT, _CUT_FRAMES, _CUT_COST = 1.0, 4.5, 1.5
"""Seconds that may be missing from the footage; how soon after that the mover must be seen again; its cost."""
_NO_ROWS = np.zeros(0, int)


class Tracker:
    """For each frame, call `expire`, `move` if the camera did, and `update` or `skip`."""

    def __init__(
        self, settings: TrackSettings, fps: float, shape: tuple[int, ...], last_id: int = 0, other_label: float = 3.0
    ) -> None:
        """A detection with another label than a track's is `other_label` times less likely to continue it."""
        self._other_label = other_label
        self._hits, self._fps, self._area = settings.hits, fps, shape[0] * shape[1]
        self._coast = max(settings.coast, 2.5 / fps)
        self._speed_variance = ((settings.speed or max(*shape[:2], _FRAME_PIXELS * fps)) / _GATE) ** 2
        self._blank = Filters.blank(self._speed_variance)
        self._blank.numbers[EVIDENCE] = 1
        self._filters = self._blank.take(_NO_ROWS)
        self._step, self._clutter = 0, 0.0
        self._tidied, self._oldest = 0, -math.inf
        self.last_id = last_id

    def __len__(self) -> int:
        """Live tracks, confirmed or not."""
        return len(self._filters.table)

    def move(self, motion: Array) -> None:
        """`motion` maps the last picture to the one that detections are now given in."""
        self._filters.move(motion)

    def update(self, seen: Seen) -> tuple[Array, Array]:
        """The indices of the detections that belong to confirmed tracks, and those tracks' `numbers`."""
        self._step += 1
        filters, claims, rows, columns = self._filters, np.zeros(len(seen.places)), _NO_ROWS, _NO_ROWS
        if len(filters.table):
            rows, columns = self._continue(seen)
        numbers = filters.numbers
        evidence = claims[columns] = numbers[EVIDENCE][rows]
        if len(known := numbers[ID][rows].nonzero()[0]) < len(rows):
            if len(sure := (evidence >= _SURE).nonzero()[0]) > len(known):
                self._confirm(rows[sure], seen.t)
                known = numbers[ID][rows].nonzero()[0]
            rows, columns = rows[known], columns[known]
        if len(new := (claims < _YOUNG).nonzero()[0]):
            self._filters = Filters(np.concatenate((filters.table, self._started(seen, new).table)))
        self._clutter += (len(new) - self._clutter) / min(self._step, _CLUTTER_STEPS)
        if self._step % _TIDY_STEPS == 0:
            self._filters.adapt()
        return columns, filters.table.take(rows, 0).T

    def skip(self) -> None:
        """In place of `update`, for a frame without detections."""
        self._step += 1
        self._clutter -= self._clutter / min(self._step, _CLUTTER_STEPS)

    def expire(self, t: float, late: bool = False) -> list[int]:
        """Drops the tracks that no detection from `t` on could continue. Returns the ids of the confirmed ones."""
        if self._step < self._tidied + _TIDY_STEPS and t - self._coast <= self._oldest:
            return []
        numbers = self._filters.numbers
        alive = numbers[TIME] >= t - self._coast
        if not late:
            # The denser the clutter, the sooner a link across missed frames stops meaning anything.
            patience = max(_LONGEST_TRIAL / math.sqrt(1 + self._clutter), _SHORTEST_TRIAL)
            alive &= np.logical_or(numbers[ID], numbers[STEP] > self._step - patience)
        self._filters = self._filters.take(alive.nonzero()[0])
        self._tidied, self._oldest = self._step, min(self._filters.numbers[TIME].tolist(), default=t)
        return [int(number) for number in numbers[ID][~alive].tolist() if number]

    def places(self, t: float) -> dict[int, tuple[float, float]]:
        """By id, where each confirmed track is expected."""
        pairs = zip(self._filters.numbers[ID].tolist(), self._filters.forecast(t).places.tolist(), strict=True)
        return {int(number): (place.real, place.imag) for number, place in pairs if number}

    def _continue(self, seen: Seen) -> tuple[Array, Array]:
        """Gives each track the detection that suits it. Returns both their indices."""
        filters = self._filters
        ahead = filters.forecast(seen.t)
        rows, columns, fit = self._fits(ahead, seen)
        # An unproven track yields to a proven one, but takes what nothing else wants.
        ratios = fit * filters.numbers[EVIDENCE][rows] ** _YIELDING * (math.e / _PROVEN**_YIELDING)
        chosen = best_pairs(rows, columns, np.log1p(ratios))
        wanted = np.bincount(columns, ratios)
        rows, columns = rows[chosen], columns[chosen]
        blend = _BLEND_VARIANCE - _BLEND_VARIANCE * ratios[chosen] / wanted[columns]
        hit = filters.take(rows)
        hit.correct(ahead.take(rows), seen.t, seen.places[columns], seen.sizes[columns], blend)
        travel.advance(hit, seen.places[columns], seen.t)
        if seen.velocities is not None:
            outdated = filters.numbers[TIME][rows] >= seen.t
            hit.table[outdated] = filters.table[rows[outdated]]
        numbers = hit.numbers
        numbers[HITS], numbers[STEP] = numbers[HITS] + 1.0, self._step
        numbers[EVIDENCE] = np.minimum(numbers[EVIDENCE] * fit[chosen], _PROVEN)
        numbers[BEST] = np.maximum(numbers[BEST], seen.scores[columns])
        if seen.labels is not None:
            numbers[AGAINST] += 2 * (seen.labels[columns] != numbers[LABEL])
            lost = numbers[AGAINST] > numbers[HITS]
            numbers[LABEL, lost], numbers[AGAINST, lost] = seen.labels[columns[lost]], numbers[HITS, lost] - 1
        filters.table[rows] = hit.table
        return rows, columns

    def _fits(self, ahead: Forecast, seen: Seen) -> tuple[Array, Array, Array]:
        """Pairs of a track and a detection, and how much likelier the track makes the detection than clutter does."""
        numbers = self._filters.numbers
        spread = ahead.pp + numbers[JITTER]
        reach = _GATE * np.sqrt(spread)
        peak = self._area / (2 * math.pi * (self._clutter + _LEAST_CLUTTER)) / spread
        if seen.velocities is None:
            peak /= (self._step - numbers[STEP]) ** _MISS_EXPONENT
        else:
            reach *= np.abs(seen.t - numbers[TIME]) <= self._coast
        rows, columns, shares = near_pairs(ahead.places, reach, seen.places)
        misfit = _falloff(shares * shares, _GATE**2) * _unlike(seen.sizes[columns], numbers[SIZE][rows])
        if seen.labels is not None:
            misfit[seen.labels[columns] != numbers[LABEL][rows]] *= self._other_label
        if seen.velocities is not None:
            given = seen.velocities[columns]
            apart = np.square(np.abs(given - self._filters.vectors[VELOCITY][rows]))
            misfit *= _falloff(apart / (ahead.vv[rows] + velocity_variance(given)))
        fit = peak[rows] / misfit
        fit[fit < _POOREST_FIT] = 0.0
        return rows, columns, fit

    def _started(self, seen: Seen, which: Array) -> Filters:
        born = self._blank.started(seen, which)
        travel.set_out(born)
        numbers = born.numbers
        numbers[FIRST], numbers[STEP], numbers[BEST] = seen.t, self._step, seen.scores[which]
        if seen.labels is not None:
            numbers[LABEL] = seen.labels[which]
        return born

    def _confirm(self, sure: Array, t: float) -> None:
        """A new track that carries on where a lost one was heading takes its place. The others get new ids."""
        numbers = self._filters.numbers
        ready = sure[(numbers[ID, sure] == 0) & (numbers[HITS, sure] >= self._hits)]
        if not len(ready):
            return
        if len(lost := ((numbers[ID] > 0) & (numbers[TIME] < t)).nonzero()[0]):
            rows, columns, gains = self._links(self._filters.take(lost), self._filters.take(ready), t)
            chosen = best_pairs(rows, columns, np.maximum(gains, 0))
            old, new = lost[rows[chosen]], ready[columns[chosen]]
            numbers[AGAINST, new] = numbers[AGAINST, old] + numbers[HITS, new]
            for name in ID, FIRST, LABEL:
                numbers[name, new] = numbers[name, old]
            for name in BEST, EVIDENCE, travel.LEGS:
                numbers[name, new] = np.maximum(numbers[name, new], numbers[name, old])
            for name in ADAPTED, HITS:
                numbers[name, new] += numbers[HITS, old]
            # The next `expire` drops the old entries without a word.
            numbers[ID, old], numbers[TIME, old], self._oldest = 0, t - 1e6, -math.inf
        unnamed = ready[numbers[ID, ready] == 0]
        numbers[ID, unnamed] = self.last_id + 1 + np.arange(len(unnamed))
        self.last_id += len(unnamed)

    def _links(self, lost: Filters, new: Filters, t: float) -> tuple[Array, Array, Array]:
        """Pairs of a lost and a new track, and the log likelihood ratio that they are one object."""
        ahead = lost.forecast(t)
        gate = _GATE * np.sqrt(ahead.pp + 6 * _LINK_SLACK)
        leap = _LONGEST_CUT * abs(lost.vectors[VELOCITY]) * travel.moves(lost.numbers)
        rows, columns, _ = near_pairs(ahead.places, gate + leap, new.vectors[PLACE])
        ahead, lost, new = ahead.take(rows), lost.take(rows), new.take(columns)
        pp, pv, vv = ahead.pp + new.numbers[PP] + _LINK_SLACK, ahead.pv + new.numbers[PV], ahead.vv + new.numbers[VV]
        dp, dv = new.vectors[PLACE] - ahead.places, new.vectors[VELOCITY] - lost.vectors[VELOCITY]
        gap = new.numbers[FIRST] - lost.numbers[TIME]
        # Frames may be missing without a trace in the times. A mover then vanishes, and is at once further on its way.
        heading = np.exp(1j * np.angle(lost.vectors[VELOCITY]))
        cut = (abs(gap) * self._fps < _CUT_FRAMES) * np.clip((dp / heading).real, 0, leap[rows])
        dp -= cut * heading
        volume = pp * vv - pv**2
        miss = (vv * np.abs(dp) ** 2 - 2 * pv * (dp * dv.conj()).real + pp * np.abs(dv) ** 2) / volume
        peak = self._area * self._speed_variance / (2 * math.pi * _NEW_OBJECTS * volume)
        gains = np.log(peak / _unlike(lost.numbers[SIZE], new.numbers[SIZE]))
        gains -= (_LINK_TAILS / 2 + 2) * np.log1p(miss / _LINK_TAILS)
        # One object is not seen twice at once, but the lost track may have ended on a false alarm or two.
        gains -= np.maximum(1 - gap * self._fps, 0) + _CUT_COST * np.log1p(cut**2 / pp)
        return rows, columns, gains * (gap <= self._coast) * (abs(dp) < gate[rows])


def _falloff(misses: Array, unit: float = 1.0) -> Array:
    """How many times less likely than none a miss is. `misses` times `unit` are squared deviations."""
    falloff: Array = (misses * (unit / _TAILS) + 1.0) ** (_TAILS / 2 + 1)
    return falloff


def _unlike(sizes: Array, others: Array) -> Array:
    apart = sizes - others
    falloff: Array = _SIZE_WEIGHT * apart * apart + 1.0
    return falloff
