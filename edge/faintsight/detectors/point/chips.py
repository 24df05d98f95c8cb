"""Cuts the views that the verifier network sees. Training and flight both call this."""

from __future__ import annotations

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.detectors.point.proposer import Proposals
from faintsight.detectors.point.pyramid import Pyramid
from faintsight.detectors.point.ranking import FEATURES

SIDE = 25
VIEW_LEVELS = np.array([0, 2])
"""A near view of 25 pixels, and a wide one of 100 that shows what the object stands in."""
CONTEXT = len(FEATURES) + 1
"""The ranker's features go with the views, then the level of the peak in place of the bias, then the amplitude."""

_FRAME = np.concatenate(
    [np.arange(0, SIDE, 3) + row * SIDE for row in (4, 20)]
    + [np.arange(6, 19, 3) * SIDE + column for column in (4, 20)]
)
"""Flat indices, in a near view, of the points whose median is the background."""
_CORE = np.arange(SIDE * SIDE).reshape(SIDE, SIDE)[10:15, 10:15].ravel()


def cut(pyramid: Pyramid, proposals: Proposals) -> tuple[Array, Array]:
    """Views (n, 2, SIDE, SIDE), with the background at 0 and the object near 1, and context (n, CONTEXT)."""
    peaks = proposals.peaks
    count = len(peaks.x)
    views = pyramid.chips(VIEW_LEVELS, peaks.x[:, None], peaks.y[:, None], SIDE)
    flat = views.reshape(count, len(VIEW_LEVELS) * SIDE * SIDE)
    top = np.fmax.reduce(flat.take(_CORE, 1), 1)
    around = flat.take(_FRAME, 1)
    # NaN, beyond the frame's edge, sorts last.
    around.sort()
    middle = around[np.arange(count), (around == around).sum(1) // 2]
    background = np.fmin(middle, top - peaks.response)
    amplitude = top - background
    flat -= background[:, None]
    flat /= amplitude[:, None]
    cv2.patchNaNs(flat, 0.0)
    context = np.empty((count, CONTEXT), np.float32)
    context[:, :-1] = proposals.features.T
    context[:, -2] = peaks.level
    context[:, -1] = np.log(np.minimum(amplitude, 1.0))
    return flat.reshape(views.shape), context
