"""Describes each peak by a few contrasts, which a logistic regression turns into the logit that it is real."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from faintsight.core.arrays import Array
from faintsight.detectors.point.filter_bank import Peaks
from faintsight.detectors.point.pyramid import Pyramid

FEATURES = (
    "over_local_clutter",
    "over_frame_clutter",
    "over_frame_spread",
    "sharpness",
    "isolation_near",
    "isolation_far",
    "scnr_near",
    "scnr_far",
    "bias",
)
_RING_RADII = (3, 6)
_RING_POINTS = 20


@lru_cache(maxsize=8)
def _offsets(stride: int) -> tuple[Array, Array]:
    """Flat offsets of the four neighbours, and of the rings as (point, ring, 1)."""
    angle = np.arange(_RING_POINTS)[:, None] * (2 * np.pi / _RING_POINTS)
    rings = np.rint(np.sin(angle) * _RING_RADII) * stride + np.rint(np.cos(angle) * _RING_RADII)
    return np.array([[-stride], [-1], [1], [stride]]), rings.astype(np.intp)[..., None]


def describe(pyramid: Pyramid, peaks: Peaks) -> Array:
    """(len(FEATURES), n) features. None depends on the frame's gain or pedestal."""
    flat = pyramid.atlas.ravel()
    neighbours, rings = _offsets(pyramid.atlas.shape[1])
    centre, response = flat.take(peaks.place), peaks.response
    # No index is out of range. To wrap them is quicker than to check them.
    ring = flat.take(peaks.place + rings, mode="wrap")
    # Beyond the frame's edge, a ring counts as no brighter than its darkest point inside.
    np.fmax(ring, np.fmin(np.fmin.reduce(ring), centre), out=ring)
    # Averaging opposite points cancels a sloping background and keeps a line or an edge.
    pairs = ring[: _RING_POINTS // 2] + ring[_RING_POINTS // 2 :]
    mean, top = np.add.reduce(pairs) / _RING_POINTS, np.maximum.reduce(pairs) / 2
    pairs -= 2 * mean
    roughness = np.add.reduce(np.abs(pairs, out=pairs)) / _RING_POINTS + 0.5 * peaks.typical
    contrast = centre - mean
    features = np.empty((len(FEATURES), len(centre)), np.float32)
    features[0] = response / peaks.clutter
    features[1] = np.minimum(response / peaks.typical, 100.0)
    features[2] = np.minimum(response, 0.5)
    np.log(features[:3], out=features[:3])
    features[3] = np.fmin((centre - np.fmax.reduce(flat.take(peaks.place + neighbours))) / response, 1.5)
    features[4:6] = (centre - top) / np.maximum(contrast, response)
    np.maximum(features[3:6], -1.0, out=features[3:6])
    features[6:8] = np.log1p(np.maximum(contrast, 0.0) / roughness)
    features[8] = 1.0
    return features


def logits(features: Array, level: Array, weights: Array) -> Array:
    """Applies `weights`, which holds one row of len(FEATURES) for each level."""
    logits: Array = (weights @ features).take(level * len(level) + np.arange(len(level)))
    return logits
