"""The pictures that a step is worked on in, at four resolutions. All tiers share them."""

from __future__ import annotations

import cv2
import numpy as np

from faintsight.core.arrays import Array

FULL, HALF, QUARTER, EIGHTH = range(4)

_KEPT_BYTES = 8_000_000


class Scratch:
    def __init__(self, shape: tuple[int, ...]) -> None:
        # Once glibc has seen a block this large freed, it keeps twice as much for the next step's small arrays. It
        # would otherwise hand them back to the system after each step, and fault them in again.
        np.empty(_KEPT_BYTES // 2, np.uint8)
        self.shapes = [(-(-shape[0] // part), -(-shape[1] // part)) for part in (1, 2, 4, 8)]
        self.detail, self.spare = np.empty((2, *shape), np.float32)
        self.energy, self.ratio, self.spare_half = np.empty((3, *self.shapes[HALF]), np.float32)

    def resized(self, picture: Array, level: int, out: Array | None = None) -> Array:
        """In halving, linear interpolation averages 2x2 pixels too, and copes with odd sizes."""
        return cv2.resize(picture, self.shapes[level][::-1], out)
