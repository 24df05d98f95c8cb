"""Weighs each candidate against the others of its frame."""

from __future__ import annotations

import math
from collections import Counter

import numpy as np

from faintsight.core.detections import logit_of, score_of
from faintsight.detectors.point.candidate import Candidate, Ramp, ramp
from faintsight.detectors.point.proposer import VIEW

SPECK = 2.5
"""An object narrower than this has no shape: it is the spread of a point."""

_DOUBT = ((0.0, 0.55, 0.8), (0.0, 0.55, 0.0))
"""How much of a look-alike a candidate is, by its score. Clear objects are none, so a flock does not hide itself."""
_CLEAN = ((math.log1p(8), math.log1p(14)), (1.0, 0.0))
"""Nor is a speck one, or a candidate whose contrast is this many times the roughness around it: a star."""
_LEAST_DOUBT, _MOST_DOUBT, _DOUBT_WEIGHT, _DOUBT_SIGMA = 0.02, 3.0, 2.0, 300.0
_FAINTER = 1.5
"""A look-alike that is fainter than the candidate counts as this power of the ratio."""
_LIKELY, _CROWD, _CROWD_LOGIT = 0.6, ((6, 24), (0.0, 1.0)), 2.0
"""Clutter gives a few likely candidates, and a flock gives dozens. As their number rises across `_CROWD`, look-alikes
turn from a reason for doubt into a reason to believe, worth `_CROWD_LOGIT`."""
_CROWD_OF_SPECKS = ((5, 12), (0.0, 1.0))
_View = tuple[float, float]
_LIKELY_LOGIT = float(logit_of(np.array(_LIKELY)))


def among_look_alikes(candidates: list[Candidate], least: float) -> list[Candidate]:
    """Those whose logit then reaches `least`, if only with its lift.

    Doubtful candidates around, as on rocky ground, lower a logit, and a crowd raises it.
    A crowd of specks, such as a star field, shows that the optics are that sharp. Its members get their lift at once.
    """
    likely = [each for each in candidates if each.logit > _LIKELY_LOGIT]
    crowds = _crowds(likely, _CROWD)
    specks = _crowds([each for each in likely if not _has_shape(each)], _CROWD_OF_SPECKS)
    in_crowd = [crowds.get(_view(each), 0.0) for each in candidates] if crowds else [0.0] * len(candidates)
    hopeful = [n for n, each in enumerate(candidates) if each.logit + each.lift + in_crowd[n] * _CROWD_LOGIT >= least]
    if not hopeful:
        return []
    for index, doubt in zip(hopeful, _doubt_around(candidates, in_crowd, hopeful), strict=True):
        candidate, crowd = candidates[index], in_crowd[index]
        penalty = _DOUBT_WEIGHT * math.log1p(min(doubt, _MOST_DOUBT))
        granted = candidate.lift * specks.get(_view(candidate), 0.0)
        candidate.logit += crowd * _CROWD_LOGIT - (1 - crowd) * penalty + granted
        candidate.lift -= granted
    return [each for each in map(candidates.__getitem__, hopeful) if each.logit + each.lift >= least]


def _view(candidate: Candidate) -> _View:
    return candidate.x // VIEW[1], candidate.y // VIEW[0]


def _crowds(members: list[Candidate], by_number: Ramp) -> dict[_View, float]:
    """How much of a crowd they are, in each view that has any."""
    if not ramp(len(members), by_number):
        return {}
    return {view: ramp(count, by_number) for view, count in Counter(map(_view, members)).items()}


def _has_shape(candidate: Candidate) -> bool:
    return candidate.w * candidate.h > SPECK**2


def _doubt(candidate: Candidate, by_score: float, crowd: float) -> float:
    doubt = by_score * ramp(candidate.scnr_far, _CLEAN)
    return doubt if doubt * (1 - crowd) > _LEAST_DOUBT and _has_shape(candidate) else 0.0


def _doubt_around(candidates: list[Candidate], in_crowd: list[float], chosen: list[int]) -> list[float]:
    """For each chosen candidate, the sum of the others' doubts. Those that are far away or fainter count less."""
    by_score = np.interp(score_of(np.array([each.logit for each in candidates])), *_DOUBT).tolist()
    doubts = map(_doubt, candidates, by_score, in_crowd)
    rows = [(each.x, each.y, each.log_amplitude, doubt) for each, doubt in zip(candidates, doubts, strict=True)]
    if not (doubtful := [row for row in rows if row[3]]):
        return [0.0] * len(chosen)
    others, own = np.array(doubtful).T, np.array([rows[index] for index in chosen]).T
    across, down, brighter = others[:3, None] - own[:3, :, None]
    exponent = _FAINTER * np.minimum(brighter, 0) - (across * across + down * down) * (0.5 / _DOUBT_SIGMA**2)
    around: list[float] = (np.exp(exponent) @ others[3] - own[3]).tolist()
    return around
