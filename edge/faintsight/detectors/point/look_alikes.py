"""Weighs each candidate against the others of its frame."""

from __future__ import annotations

import math
from collections import Counter

import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.detections import score_of
from faintsight.detectors.point.candidate import Candidate, ramp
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


def weigh_look_alikes(candidates: list[Candidate]) -> None:
    """Doubtful candidates around, as on rocky ground, lower a logit, and a crowd raises it.

    A crowd of specks, such as a star field, shows that the optics are that sharp. Its members get their lift at once.
    """
    scores = score_of(np.array([candidate.logit for candidate in candidates]))
    views = [(candidate.x // VIEW[1], candidate.y // VIEW[0]) for candidate in candidates]
    likely = [index for index, score in enumerate(scores.tolist()) if score > _LIKELY]
    objects = Counter([views[index] for index in likely])
    specks = Counter([views[index] for index in likely if not _has_shape(candidates[index])])
    crowds = [ramp(objects.get(view, 0), _CROWD) for view in views]
    doubts = [
        _doubt(candidate, by_score, crowd)
        for candidate, by_score, crowd in zip(candidates, np.interp(scores, *_DOUBT).tolist(), crowds, strict=True)
    ]
    around = _doubt_around(candidates, doubts).tolist() if any(doubts) else doubts
    for candidate, view, crowd, doubt in zip(candidates, views, crowds, around, strict=True):
        penalty = _DOUBT_WEIGHT * math.log1p(min(doubt, _MOST_DOUBT))
        granted = candidate.lift * ramp(specks.get(view, 0), _CROWD_OF_SPECKS)
        candidate.logit += crowd * _CROWD_LOGIT - (1 - crowd) * penalty + granted
        candidate.lift -= granted


def _has_shape(candidate: Candidate) -> bool:
    return candidate.w * candidate.h > SPECK**2


def _doubt(candidate: Candidate, by_score: float, crowd: float) -> float:
    doubt = by_score * ramp(candidate.scnr_far, _CLEAN)
    return doubt if doubt * (1 - crowd) > _LEAST_DOUBT and _has_shape(candidate) else 0.0


def _doubt_around(candidates: list[Candidate], doubts: list[float]) -> Array:
    """For each candidate, the sum of the others' doubts. Those that are far away or fainter count less."""
    rows = [(each.x, each.y, each.log_amplitude, doubt) for each, doubt in zip(candidates, doubts, strict=True)]
    every, doubtful = np.array(rows).T, np.array([row for row in rows if row[3]]).T
    across, down, brighter = doubtful[:3, None] - every[:3, :, None]
    exponent = _FAINTER * np.minimum(brighter, 0) - (across * across + down * down) * (0.5 / _DOUBT_SIGMA**2)
    around: Array = np.exp(exponent) @ doubtful[3] - every[3]
    return around
