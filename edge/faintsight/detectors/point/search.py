"""The search of one frame: the matched filter alone, or with the verifier network behind it."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.detections import SCORE_DECIMALS, logit_of
from faintsight.detectors.point.candidate import Candidate, ramp, suppress
from faintsight.detectors.point.look_alikes import among_look_alikes
from faintsight.detectors.point.measure import level_for, measure
from faintsight.detectors.point.proposer import FilterWeights, Proposals, Proposer
from faintsight.detectors.point.pyramid import LEVELS
from faintsight.detectors.point.second_stage import SecondStage
from faintsight.settings import Settings

_SIGNS = {"bright": (1,), "dark": (-1,), "both": (1, -1)}
_FURTHER, _SHORTEST_TAIL = 8, 7
_WORTH_GOING_ON = (0.15, 0.5)
"""For going further down the ranking, the user's threshold counts within these bounds."""
_UNLIKELY = -2.0
"""A logit."""
_AGREEMENT = ((2.5, 4.0), (2.0, 1.0))
"""By the object's size: within so many pixels of the network's centre, the measured centroid is the finer."""


class Candidates(NamedTuple):
    """Parallel arrays, with the fields of `Candidate`."""

    x: Array
    y: Array
    w: Array
    h: Array
    scnr: Array
    logit: Array
    lift: Array
    sign: Array

    @classmethod
    def of(cls, found: list[Candidate]) -> Candidates:
        rows = [(each.x, each.y, each.w, each.h, each.scnr, each.logit, each.lift, each.sign) for each in found]
        return cls(*np.array(rows, np.float64).reshape(-1, len(cls._fields)).T)

    def take(self, which: Array) -> Candidates:
        return Candidates(*(column[which] for column in self))

    def joined(self, other: Candidates) -> Candidates:
        return Candidates(*map(np.concatenate, zip(self, other, strict=True)))


def least_logit(min_score: float) -> float:
    """Nothing below it gets that score, not even by being rounded."""
    return float(logit_of(np.array(min_score - 10.0**-SCORE_DECIMALS))) if min_score else -math.inf


class Search:
    def __init__(self, weights: FilterWeights, second: SecondStage | None, settings: Settings) -> None:
        self._proposer = Proposer(weights, settings.point.threshold)
        self._gate, self._cap = weights.gate, settings.point.max_proposals
        # One object can peak on every level.
        self._most_peaks = LEVELS * self._cap + 1
        self._second, self._signs = second, _SIGNS[settings.polarity or "bright"]
        self._found_logit = float(logit_of(np.clip(settings.min_score or 0.0, *_WORTH_GOING_ON)))
        self.crowded = False
        """Whether the cap cut some of the last frame's candidates off."""

    def candidates(self, grey: Array, ignore: Array | None, least: float, expected: Array | None = None) -> Candidates:
        """Those whose logit reaches `least`, if only with its lift.

        Rows of `expected` begin with x, y, reach and sign. The best peak there is scored, whatever its rank.
        """
        found: list[Candidate] = []
        self.crowded = False
        for sign in self._signs:
            if sign == self._signs[0]:
                every = self._proposer.propose(grey, invert=sign < 0, ignore=ignore)
            else:
                every = self._proposer.propose_opposite(ignore)
            places = None if expected is None else expected[expected[:, 3] == sign]
            some = self._verified(every, self._second, least, places) if self._second else self._ranked(every, least)
            for candidate in some:
                candidate.sign = sign
            found += some
        if len(self._signs) > 1:
            # A sharpened bright object has a dark halo, and the reverse: the better of the two stays.
            found.sort(key=lambda candidate: -candidate.logit - candidate.lift)
            found = _apart(found, lambda size: size / 2 + 1)
        return Candidates.of(found)

    def _ranked(self, every: Proposals, least: float) -> list[Candidate]:
        passing = int(np.count_nonzero(every.logits >= least))
        best = every.best(min(passing, self._most_peaks))
        self.crowded |= len(best.logits) > self._cap
        peaks, _, logits = best.take(slice(self._cap))
        found = []
        for *place, logit in zip(
            peaks.x.tolist(), peaks.y.tolist(), peaks.level.tolist(), logits.tolist(), strict=True
        ):
            seen = measure(self._proposer.pyramid, *place)
            found.append(Candidate(seen.x, seen.y, seen.w, seen.h, logit, scnr=seen.scnr))
        # Peaks of different levels can lead to the same object.
        return _apart(found, _reach)

    def _verified(self, every: Proposals, second: SecondStage, least: float, expected: Array | None) -> list[Candidate]:
        """Rescores the shortlist, and goes on down the ranking for as long as the verifier keeps finding objects."""
        pyramid = self._proposer.pyramid
        ranked = self._proposer.shortlist(every, self._most_peaks)
        wanted = len(ranked)
        found = second.rescore(pyramid, every.take(ranked[: self._cap]))
        if self._still_finding(found):
            further = islice(every.distinct(self._most_peaks), wanted, None)
            while self._still_finding(found) and len(found) == wanted:
                wanted += _FURTHER + wanted // 4
                ranked += islice(further, wanted - len(ranked))
                found += second.rescore(pyramid, every.take(ranked[len(found) : self._cap]))
        # The shortlist of a very large frame can pass the cap with nothing but noise beyond it.
        if len(ranked) > self._cap:
            self.crowded |= every.logits.item(ranked[self._cap]) > self._gate or self._still_finding(found)
        if expected is not None and (rows := every.best_at(expected, every.take(ranked[: len(found)]))):
            found += second.rescore(pyramid, every.take(rows))
        # Several proposals can lead to the same object.
        found = _apart(sorted(found, key=_promise, reverse=True), _reach)
        return [self._measured(each) for each in among_look_alikes(found, least)]

    def _still_finding(self, found: list[Candidate]) -> bool:
        """Whether the lowest-ranked of those scored still hold objects, as in a field of faint stars."""
        if len(found) <= _SHORTEST_TAIL:
            return False
        tail = found[-max(len(found) // 4, _SHORTEST_TAIL) :]
        return 2 * sum([candidate.logit > self._found_logit for candidate in tail]) >= len(tail)

    def _measured(self, candidate: Candidate) -> Candidate:
        seen = measure(self._proposer.pyramid, round(candidate.x), round(candidate.y), level_for(candidate.size))
        candidate.scnr = seen.scnr
        if math.hypot(seen.x - candidate.x, seen.y - candidate.y) < ramp(candidate.size, _AGREEMENT):
            candidate.x, candidate.y = seen.x, seen.y
        return candidate


def _apart(best_first: list[Candidate], reach: Callable[[float], float]) -> list[Candidate]:
    """Those that lie clear of every better one. `reach` is how far an object of a given size keeps others away."""
    return [best_first[index] for index in suppress([(each.x, each.y, reach(each.size)) for each in best_first])]


def _promise(candidate: Candidate) -> tuple[float, float]:
    """Among unlikely candidates the lift decides, or a coarse level's vague view of a speck would suppress it."""
    return max(candidate.logit, _UNLIKELY), candidate.logit + candidate.lift


def _reach(size: float) -> float:
    return max(0.3 * size, 1.1)
