"""The life of tracks: which detection continues which, and when one is confirmed, found again, or given up.

Each choice weighs how well a detection fits a track against how dense the clutter is, as a log likelihood ratio.
"""

from __future__ import annotations

import math

import numpy as np

from faintsight.arrays import Array
from faintsight.settings.track import TrackSettings
from faintsight.tracking.assignment import best_pairs, near_pairs
from faintsight.tracking.filters import (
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

# The tracker's rows of `Filters.numbers`. ID is 0 until a track is confirmed. STEP is that of its last detection, and
# BEST its best score. LABEL leads the other labels by LEAD, in summed scores.
ID, HITS, LABEL, FIRST, BEST, LEAD, EVIDENCE, STEP, _ROWS = range(OWN, OWN + 9)

_GATE = 6.0
"""Deviations."""
_TAILS, _LINK_TAILS = 6.0, 4.0
"""Degrees of freedom of the t distributions that misses follow: from frame to frame, and across a gap."""
_FADING = 1.2
"""The odds of being seen fall as this power of the frames since the last time."""
_SEEN = 1.0
"""The log odds of being seen in the very next frame."""
_SIZE_WEIGHT, _MOST_LOSS, _LABEL_LOSS = 10.0, 3.0, 1.0
_SURE = 10.0
"""The evidence that confirms a track."""
_UNPROVEN = 0.3
_CLUTTER_STEPS, _LEAST_CLUTTER = 30, 0.02
_SHORTEST_TRIAL, _LONGEST_TRIAL = 3, 12
"""Frames that an unconfirmed track waits for its next detection."""
_DOUBT = 30.0
"""Square pixels. A detection that two tracks want may be the blend of both objects."""
_NEW_OBJECTS = 0.3
"""How many are expected to appear while a track is lost. More makes a lost track slower to claim a new one."""
_SLACK = 4.0
_OVERLAP = 1.0
_FRAME_PIXELS = 20
_NO_ROWS = np.zeros(0, int)


class Tracker:
    def __init__(self, settings: TrackSettings, fps: float, shape: tuple[int, ...], last_id: int = 0) -> None:
        self._hits, self._fps, self._area = settings.hits, fps, shape[0] * shape[1]
        self._coast = max(settings.coast, 2.5 / fps)
        fastest = settings.speed or max(*shape[:2], _FRAME_PIXELS * fps)
        self._speed_variance = (fastest / _GATE) ** 2
        self._filters = Filters(np.zeros((3, 0), complex), np.zeros((_ROWS, 0)))
        self._step, self._clutter = 0, 0.0
        self.last_id = last_id

    def __len__(self) -> int:
        """Live tracks, confirmed or not."""
        return len(self._filters)

    def move(self, motion: Array) -> None:
        """Follows the camera: `motion` maps the last picture to the one that detections are now given in."""
        self._filters.move(motion)

    def update(self, seen: Seen) -> tuple[Array, Array]:
        """The indices of the detections that belong to confirmed tracks, and those tracks' columns of numbers."""
        self._step += 1
        free = np.zeros(len(seen.places))
        rows = columns = _NO_ROWS
        if len(self._filters):
            rows, columns = self._continue(seen)
        numbers = self._filters.numbers
        evidence = free[columns] = numbers[EVIDENCE][rows]
        if len(trying := (numbers[ID][rows] == 0).nonzero()[0]):
            ripe = rows[trying[evidence[trying] >= _SURE]]
            if len(ripe := ripe[numbers[HITS][ripe] >= self._hits]):
                self._confirm(ripe, seen.t)
            known = numbers[ID][rows].nonzero()[0]
            rows, columns = rows[known], columns[known]
        # While a track has little to show, its detection may as well be the first of another.
        if len(new := (free < _SURE / 2).nonzero()[0]):
            self._filters = self._filters.joined(self._started(seen, new))
        self._clutter += (len(new) - self._clutter) / min(self._step, _CLUTTER_STEPS)
        return columns, numbers.take(rows, 1)

    def skip(self) -> None:
        """In place of `update`, for a frame without detections."""
        self._step += 1
        self._clutter -= self._clutter / min(self._step, _CLUTTER_STEPS)

    def expire(self, t: float, late: bool = False) -> list[int]:
        """Drops the tracks that no detection from `t` on could continue. Returns the ids of the confirmed ones."""
        numbers = self._filters.numbers
        alive = numbers[TIME] >= t - self._coast
        if not late:
            # The denser the clutter, the sooner a link across missed frames stops meaning anything.
            patience = max(_LONGEST_TRIAL / math.sqrt(1 + self._clutter), _SHORTEST_TRIAL)
            alive &= np.logical_or(numbers[ID], numbers[STEP] > self._step - patience)
        if len(kept := alive.nonzero()[0]) == len(alive):
            return []
        self._filters = self._filters.take(kept)
        return [int(number) for number in numbers[ID][~alive].tolist() if number]

    def places(self, t: float) -> dict[int, complex]:
        """Where each confirmed track is expected."""
        ids = self._filters.numbers[ID].astype(int).tolist()
        return dict(zip(ids, self._filters.forecast(t).places.tolist(), strict=True))

    def _continue(self, seen: Seen) -> tuple[Array, Array]:
        """Gives each track the detection that suits it. Returns both their indices."""
        filters = self._filters
        ahead = filters.forecast(seen.t)
        rows, columns, fit = self._fits(ahead, seen)
        # An unproven track yields to a proven one, but takes what nothing else wants.
        proof = np.minimum(filters.numbers[EVIDENCE], 2 * _SURE) * _UNPROVEN + (_SEEN - 2 * _SURE * _UNPROVEN)
        odds = np.exp(fit + proof[rows])
        chosen = best_pairs(rows, columns, np.log1p(odds) * (fit > -_SEEN))
        wanted = np.bincount(columns, odds)
        rows, columns = rows[chosen], columns[chosen]
        doubt = _DOUBT - _DOUBT * odds[chosen] / wanted[columns]
        hit = filters.take(rows)
        hit.correct(ahead.take(rows), seen.t, seen.places[columns], seen.sizes[columns], doubt)
        if seen.velocities is not None and (old := (filters.numbers[TIME][rows] >= seen.t).nonzero()[0]).size:
            hit.put(old, filters.take(rows[old]))
        numbers, scores = hit.numbers, seen.scores[columns]
        numbers[HITS] += 1
        numbers[EVIDENCE] += fit[chosen]
        numbers[STEP] = self._step
        np.maximum(numbers[BEST], scores, out=numbers[BEST])
        if seen.labels is None:
            numbers[LEAD] += scores
        else:
            lead = numbers[LEAD] + np.where(seen.labels[columns] == numbers[LABEL], scores, -scores)
            numbers[LABEL], numbers[LEAD] = np.where(lead < 0, seen.labels[columns], numbers[LABEL]), np.abs(lead)
        filters.put(rows, hit)
        return rows, columns

    def _fits(self, ahead: Forecast, seen: Seen) -> tuple[Array, Array, Array]:
        """Pairs of a track and a detection, and how much likelier the track makes the detection than clutter does."""
        numbers = self._filters.numbers
        spread = ahead.pp + numbers[JITTER]
        reach = _GATE * np.sqrt(spread)
        if seen.velocities is not None:
            reach *= np.abs(seen.t - numbers[TIME]) <= self._coast
        rows, columns = near_pairs(ahead.places, reach, seen.places)
        blur = spread * (2 * math.pi * (self._clutter + _LEAST_CLUTTER) / self._area)
        miss = np.square(np.abs(seen.places[columns] - ahead.places[rows])) / spread[rows]
        loss = (_TAILS / 2 + 1) * np.log1p(miss / _TAILS) + _unlike(seen.sizes[columns], numbers[SIZE][rows])
        if seen.labels is not None:
            loss += _LABEL_LOSS * (seen.labels[columns] != numbers[LABEL][rows])
        if seen.velocities is None:
            blur *= (self._step - numbers[STEP]) ** _FADING
        else:
            given = seen.velocities[columns]
            apart = np.square(np.abs(given - self._filters.vectors[VELOCITY][rows]))
            loss += (_TAILS / 2 + 1) * np.log1p(apart / (ahead.vv[rows] + velocity_variance(given)) / _TAILS)
        return rows, columns, -np.log(blur)[rows] - loss

    def _started(self, seen: Seen, which: Array) -> Filters:
        born = Filters.started(seen, which, self._speed_variance, _ROWS)
        numbers = born.numbers
        numbers[HITS], numbers[FIRST], numbers[STEP] = 1, seen.t, self._step
        numbers[BEST] = numbers[LEAD] = seen.scores[which]
        if seen.labels is not None:
            numbers[LABEL] = seen.labels[which]
        return born

    def _confirm(self, ripe: Array, t: float) -> None:
        """A new track that carries on where a lost one was heading takes its place. The others get new ids."""
        numbers = self._filters.numbers
        lost = (
            (numbers[ID] > 0) & (numbers[TIME] < t) & (numbers[TIME] >= numbers[FIRST][ripe].min() - self._coast)
        ).nonzero()[0]
        if len(lost):
            rows, columns, gains = self._links(self._filters.take(lost), self._filters.take(ripe), t)
            chosen = best_pairs(rows, columns, np.maximum(gains, 0))
            old, new = lost[rows[chosen]], ripe[columns[chosen]]
            for row in ID, FIRST, LABEL, LEAD:
                numbers[row, new] = numbers[row, old]
            numbers[HITS, new] += numbers[HITS, old]
            numbers[EVIDENCE, new] += numbers[EVIDENCE, old]
            numbers[BEST, new] = np.maximum(numbers[BEST, new], numbers[BEST, old])
            numbers[ID, old], numbers[TIME, old] = 0, t - 2 * self._coast - 1e6
        unnamed = ripe[numbers[ID, ripe] == 0]
        numbers[ID, unnamed] = self.last_id + 1 + np.arange(len(unnamed))
        self.last_id += len(unnamed)

    def _links(self, lost: Filters, new: Filters, t: float) -> tuple[Array, Array, Array]:
        """Pairs of a lost and a new track, and how much likelier they are one object than two."""
        ahead = lost.forecast(t)
        rows, columns = near_pairs(ahead.places, _GATE * np.sqrt(ahead.pp + 6 * _SLACK), new.vectors[PLACE])
        ahead, lost, new = ahead.take(rows), lost.take(rows), new.take(columns)
        pp, pv, vv = ahead.pp + new.numbers[PP] + _SLACK, ahead.pv + new.numbers[PV], ahead.vv + new.numbers[VV]
        dp, dv = new.vectors[PLACE] - ahead.places, new.vectors[VELOCITY] - lost.vectors[VELOCITY]
        volume = pp * vv - pv**2
        miss = (vv * np.abs(dp) ** 2 - 2 * pv * (dp * dv.conj()).real + pp * np.abs(dv) ** 2) / volume
        gains = np.log(self._area * self._speed_variance / (2 * math.pi * _NEW_OBJECTS * volume))
        gains -= (_LINK_TAILS / 2 + 2) * np.log1p(miss / _LINK_TAILS) + _unlike(lost.numbers[SIZE], new.numbers[SIZE])
        # One object is not seen twice at once, but the lost track may have ended on a false alarm or two.
        gains -= _OVERLAP * np.maximum((lost.numbers[TIME] - new.numbers[FIRST]) * self._fps + 1, 0)
        return rows, columns, gains


def _unlike(sizes: Array, others: Array) -> Array:
    loss: Array = np.minimum(_SIZE_WEIGHT * np.square(sizes - others), _MOST_LOSS)
    return loss
