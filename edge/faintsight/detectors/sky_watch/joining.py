"""Links `point`'s candidates into paths, adds `transient`'s places to them, and gives one place for each path and view.

A view's places wait for a moment, so that they are scored with what follows as well as with what went before.
"""

from __future__ import annotations

from collections import OrderedDict, deque
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.detections import Detections, logit_of, score_of
from faintsight.core.geometry import IDENTITY
from faintsight.core.view import View
from faintsight.detectors.point.search import Candidates, least_logit
from faintsight.detectors.sky_watch.evidence import Evidence, lone_mover, lone_point
from faintsight.settings.track import TrackSettings
from faintsight.tracking import travel
from faintsight.tracking.assignment import near_pairs
from faintsight.tracking.filters import VELOCITY, Seen
from faintsight.tracking.tracker import ID, Tracker

LAG_SECONDS = 0.5
HOPELESS = least_logit(0.005)
"""No path could raise a candidate with a lower logit to an even chance."""
_OTHER_POLARITY = 100.0
_WORTH_LOOKING = -2.0
"""From this logit, `point` is told where to expect a path."""
_MOST_EXPECTED = 8
_SAME_PIXELS, _SAME_OF_SIZE = 3.0, 0.7
_SAME_OF_SPEED = 0.75
_HALO_PIXELS = 4.0
_SIZE_RATE = 0.3
_LONGEST_GAP = 10
"""Views without a hit, after which a path ends. Shorter gaps are filled in."""


@dataclass(slots=True)
class _Path:
    sign: int
    w: float
    h: float
    serial: int
    """Of the view with its last hit."""
    velocity: complex = 0j
    evidence: Evidence = field(default_factory=Evidence)
    gap: list[tuple[_Slot, complex]] = field(default_factory=list)
    """Where it was expected in the views since then."""


@dataclass(slots=True)
class _Place:
    at: complex
    w: float
    h: float
    sign: int
    velocity: complex
    path: _Path | None
    logit: float = -np.inf
    """Its own, which counts if it is above its path's."""

    def reach(self, size: float = 0.0) -> float:
        """Within this, another place of that size is the same object."""
        return _SAME_PIXELS + _SAME_OF_SIZE * max(self.w, self.h, size - _SAME_PIXELS)

    def covers(self, at: complex, size: float) -> bool:
        return abs(at - self.at) < self.reach(size)

    def keeps_up(self, velocity: complex) -> bool:
        """A lamp gains nothing from a mover that passes it."""
        return abs(velocity - self.velocity) < _SAME_OF_SPEED * abs(velocity)


@dataclass(slots=True)
class _Slot:
    """The places in one view's middle frame."""

    index: int
    t: float
    places: list[_Place] = field(default_factory=list)
    sent: bool = False


class Joiner:
    """For each view: `begin`, `add_points`, `add_movers` and `release`.

    `rate` is in views a second, and `memory` is how late a mover may be, in seconds.
    """

    def __init__(self, rate: float, shape: tuple[int, ...], memory: float, label: str, min_score: float) -> None:
        self._tracker = Tracker(TrackSettings(coast=_LONGEST_GAP / rate), rate, shape, other_label=_OTHER_POLARITY)
        self._shape, self._memory, self._label, self._min_score = shape, memory, label, min_score
        self._paths: dict[int, _Path] = {}
        self._slots: OrderedDict[int, _Slot] = OrderedDict()
        self._waiting: deque[_Slot] = deque()
        self._late: list[tuple[int, _Place]] = []
        self._ahead: dict[int, complex] = {}
        self._movers: list[tuple[float, _Place]] = []
        """The newest places of `transient` that lie on no path, with their times."""
        self._serial = 0

    def begin(self, view: View) -> Array:
        """(n, 5): x, y, reach, sign and size of the places where `point` should look in this view."""
        slot = _Slot(*view.average.middle)
        self._serial += 1
        self._slots[slot.index] = slot
        self._waiting.append(slot)
        while next(iter(self._slots.values())).t < slot.t - self._memory:
            self._slots.popitem(last=False)
        for number in self._tracker.expire(slot.t):
            del self._paths[number]
        if view.motion is not IDENTITY:
            self._tracker.move(view.motion)
            for _, mover in self._movers:
                mover.at = complex(*(view.motion @ (mover.at.real, mover.at.imag, 1))[:2])
        self._ahead = {number: complex(*place) for number, place in self._tracker.places(slot.t).items()}
        self._movers = [(t, mover) for t, mover in self._movers if slot.t - t < LAG_SECONDS]
        hopes = [
            (logit, self._ahead[number], max(path.w, path.h), path.sign)
            for number, path in self._paths.items()
            if (logit := path.evidence.logit) > _WORTH_LOOKING
        ]
        hopes += [
            (mover.logit, mover.at + (slot.t - t) * mover.velocity, mover.w, mover.sign) for t, mover in self._movers
        ]
        best = sorted(hopes, key=lambda hope: -hope[0])[:_MOST_EXPECTED]
        return np.reshape(
            [(at.real, at.imag, _SAME_PIXELS + size / 4, sign, size) for _, at, size, sign in best], (-1, 5)
        )

    def add_points(self, found: Candidates) -> None:
        found = _without_halos(found)
        slot, places = self._waiting[-1], found.x + 1j * found.y
        seen = Seen(slot.t, places, np.log1p(found.w * found.h), found.logit, found.sign)
        taken, numbers = self._tracker.update(seen)
        velocities = numbers[2 * VELOCITY] + 1j * numbers[2 * VELOCITY + 1]
        states = zip(numbers[ID].astype(int).tolist(), velocities.tolist(), travel.moves(numbers).tolist(), strict=True)
        linked = dict(zip(taken.tolist(), states, strict=True))
        columns = (column.tolist() for column in (places, found.w, found.h, found.logit, found.lift, found.sign))
        for row, (at, w, h, logit, lift, sign) in enumerate(zip(*columns, strict=True)):
            if row not in linked:
                slot.places.append(_Place(at, w, h, sign, 0j, None, lone_point(logit)))
                continue
            number, velocity, moved = linked[row]
            path = self._paths.get(number)
            # What is lost, and comes back with the other polarity, is something else.
            if path is None or (path.gap and path.sign != sign):
                path = self._paths[number] = _Path(sign, w, h, self._serial)
            path.evidence.add_look(slot.t, logit, lift, max(self._serial - path.serial - 1, 0))
            path.evidence.moved, path.velocity, path.sign = moved, velocity, sign
            path.w, path.h = path.w + _SIZE_RATE * (w - path.w), path.h + _SIZE_RATE * (h - path.h)
            _fill_gap(path, at - self._ahead.get(number, at))
            path.serial, path.gap = self._serial, []
            slot.places.append(_Place(at, path.w, path.h, sign, velocity, path))
        for number, path in self._paths.items():
            if path.serial < self._serial:
                path.gap.append((slot, self._ahead[number]))

    def add_movers(self, found: Detections) -> None:
        if not len(found):
            return
        extra, logits = found.extra, logit_of(found.score)
        columns = (
            extra["frame"],
            found.x + 1j * found.y,
            found.w,
            extra["vx"] + 1j * extra["vy"],
            extra["polarity"],
            logits,
        )
        for index, at, size, velocity, polarity, logit in zip(*(column.tolist() for column in columns), strict=True):
            if (slot := self._slots.get(index)) is None:
                continue
            mover = _Place(at, size, size, 1 if polarity == "bright" else -1, velocity, None, lone_mover(logit))
            near = [
                place for place in slot.places if place.path and place.covers(at, size) and place.keeps_up(velocity)
            ]
            if path := min(near, key=lambda place: abs(place.at - at)).path if near else None:
                path.evidence.add_mover(logit)
            elif logit > 0:
                others = [(t, old) for t, old in self._movers if not old.covers(at + (t - slot.t) * velocity, size)]
                self._movers = [*others, (slot.t, _Place(at, size, size, mover.sign, velocity, None, mover.logit))]
            if not slot.sent:
                slot.places.append(mover)
            elif not any(place.covers(at, size) for place in slot.places):
                slot.places.append(mover)
                self._late.append((index, mover))

    def release(self, last: bool = False) -> Detections | None:
        """The places that have waited long enough, or with `last` all that are left."""
        ready, self._late = self._late, []
        while self._waiting and (last or self._waiting[-1].t - self._waiting[0].t > LAG_SECONDS - 1e-6):
            slot = self._waiting.popleft()
            slot.places, slot.sent = _distinct(slot.places), True
            ready += [(slot.index, place) for place in slot.places]
        scores = score_of(np.array([place.logit for _, place in ready]))
        kept = (scores >= self._min_score).nonzero()[0]
        if not len(kept):
            return None
        frames, places = zip(*(ready[row] for row in kept.tolist()), strict=True)
        at, velocity = np.array([(place.at, place.velocity) for place in places]).T
        w, h = np.array([(place.w, place.h) for place in places]).T
        polarity = np.array(["bright" if place.sign > 0 else "dark" for place in places], object)
        x, y = at.real.clip(0, self._shape[1] - 1), at.imag.clip(0, self._shape[0] - 1)
        return Detections(
            x, y, w, h, scores[kept], self._label, frame=frames, vx=velocity.real, vy=velocity.imag, polarity=polarity
        )


def _without_halos(found: Candidates) -> Candidates:
    """Sharpening and codecs put a weaker spot of the other polarity beside an object. It would start a rival path."""
    order = np.argsort(-found.logit - found.lift, kind="stable")
    found = found.take(order)
    places = found.x + 1j * found.y
    rows, columns, _ = near_pairs(places, _HALO_PIXELS + np.maximum(found.w, found.h) / 2, places)
    halos = columns[(columns > rows) & (found.sign[rows] != found.sign[columns])]
    return found.take(np.delete(np.arange(len(order)), halos)) if len(halos) else found


def _fill_gap(path: _Path, miss: complex) -> None:
    """Gives the path its places in the views that missed it. `miss` is how far off the forecast has proved."""
    for step, (slot, expected) in enumerate(path.gap, 1):
        if not slot.sent:
            at = expected + miss * step / (len(path.gap) + 1)
            slot.places.append(_Place(at, path.w, path.h, path.sign, path.velocity, path))


def _distinct(places: list[_Place]) -> list[_Place]:
    """Scores the places, and keeps the best for each object."""
    for place in places:
        if place.path:
            place.logit = place.path.evidence.logit
    places = sorted(places, key=lambda place: -place.logit)
    at, kept = np.array([place.at for place in places], complex), [True] * len(places)
    rows, columns, _ = near_pairs(at, np.array([place.reach() for place in places]), at)
    for better, worse in zip(rows.tolist(), columns.tolist(), strict=True):
        if better < worse and kept[better]:
            kept[worse] = False
    return list(compress(places, kept))
