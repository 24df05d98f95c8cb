"""Sharpens a picture that is out of focus, or enlarged from a small sensor."""

from __future__ import annotations

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.scaling import Scale, normalise
from faintsight.detectors.region.pyramid import Pyramid

_SHARPNESS, _AMOUNT = (0.11, 0.13, 0.16, 0.19), (5.0, 3.5, 1.5, 0.0)
"""The unsharp mask's amount at each sharpness. Cameras in focus give 0.2 to 0.9, and a blur of 2 pixels gives 0.11."""
_RADIUS = 1.5
_LINES = 16
_LIMIT = 2.0
"""In spreads. The soft edge of a fire would outweigh all the scenery."""


def in_focus(pyramid: Pyramid) -> Pyramid:
    grey = pyramid.planes[0]
    if not (amount := float(np.interp(_sharpness(grey, pyramid.scale), _SHARPNESS, _AMOUNT))):
        return pyramid
    grey = grey.astype(np.float32)
    sharpened = cv2.addWeighted(grey, 1 + amount, cv2.GaussianBlur(grey, (0, 0), _RADIUS), -amount, 0)
    return Pyramid([sharpened], pyramid.scale, pyramid.invert)


def _sharpness(grey: Array, scale: Scale) -> float:
    """The power of second differences over 2 pixels, as a share of that over 4.

    Noise raises it, so a picture whose noise would drown the gain is left alone.
    """
    fine = coarse = 1e-12
    for lines in grey, grey.T:
        some = normalise(np.ascontiguousarray(lines[:: len(lines) // _LINES + 1]), scale).clip(-_LIMIT, _LIMIT)
        if some.shape[1] > 8:
            twice = 2 * some[:, 4:-4]
            fine += cv2.norm(twice, some[:, 2:-6] + some[:, 6:-2], cv2.NORM_L2SQR)
            coarse += cv2.norm(twice, some[:, :-8] + some[:, 8:], cv2.NORM_L2SQR)
    return fine / coarse
