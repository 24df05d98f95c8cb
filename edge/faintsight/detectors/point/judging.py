"""Turns the verifier's view of each proposal into a score, a centre and a size."""

from __future__ import annotations

import math

import numpy as np

from faintsight.arrays import Array
from faintsight.detections import score_of
from faintsight.detectors.point.chips import cut
from faintsight.detectors.point.proposer import Proposals
from faintsight.detectors.point.pyramid import Pyramid
from faintsight.detectors.point.ranking import FEATURES
from faintsight.runtime import Network

SPECK = 2.5
"""An object narrower than this has no shape: it is the spread of a point."""

_CLOSE_CALL = (-0.5, 2.5)
"""Between these log odds, a chip is judged again in three more orientations."""
_DOUBT = ((0.0, 0.75, 0.9), (0.0, 0.75, 0.0))
"""How much of a look-alike a candidate is, by its score. Clear objects are none, so a flock does not hide itself."""
_CLEAN = (np.log1p([12.0, 20.0]), (1.0, 0.0))
"""Nor is a speck one, or a candidate whose contrast is this many times the roughness around it: a star."""
_DOUBT_SIGMA = 140.0
_DOUBT_WEIGHT, _MOST_DOUBT = 0.8, 5.0


def judge(verifier: Network, pyramid: Pyramid, proposals: Proposals) -> Array:
    """(n, 5): log odds, the centre's offset in x and y, and the logs of width and height."""
    views, context = cut(pyramid, proposals)
    (verdict,) = verifier(views, context)
    close = np.flatnonzero((verdict[:, 0] > _CLOSE_CALL[0]) & (verdict[:, 0] < _CLOSE_CALL[1]))
    if len(close):
        upright = views[close]
        turned = upright.swapaxes(2, 3)
        others = np.concatenate([upright[:, :, ::-1, ::-1], turned[:, :, ::-1], turned[..., ::-1]])
        (again,) = verifier(others, np.tile(context[close], (3, 1)))
        verdict[close, 0] = (verdict[close, 0] + again[:, 0].reshape(3, -1).sum(0)) / 4
    return verdict


def among_look_alikes(verdict: Array, features: Array, x: Array, y: Array) -> Array:
    """Lowers the odds of candidates that have doubtful ones around them, as on rocky ground or in a town."""
    odds, shaped = verdict[:, 0], verdict[:, 3] + verdict[:, 4] > 2 * math.log(SPECK)
    doubt = np.interp(score_of(odds), *_DOUBT) * np.interp(features[FEATURES.index("scnr_far")], *_CLEAN) * shaped
    some = np.flatnonzero(doubt > 0.02)
    nearness = np.exp(((x[:, None] - x[some]) ** 2 + (y[:, None] - y[some]) ** 2) * (-0.5 / _DOUBT_SIGMA**2))
    around = (nearness * doubt[some]).sum(1)
    around[some] -= doubt[some]
    lowered: Array = odds - _DOUBT_WEIGHT * np.log1p(np.minimum(around, _MOST_DOUBT))
    return lowered
