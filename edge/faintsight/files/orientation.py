"""The tag with which EXIF and TIFF say how a picture is to be turned or mirrored."""

from __future__ import annotations

import numpy as np

from faintsight.core.arrays import Array

ORIENTATION = 0x0112
TRANSPOSED = (5, 6, 7, 8)
MIRRORED_X, MIRRORED_Y = (2, 3, 7, 8), (3, 4, 6, 7)
"""The orientations that reverse each axis of the stored picture. Any transposing follows that."""


def upright(pixels: Array, orientation: object) -> Array:
    pixels = pixels[:: -1 if orientation in MIRRORED_Y else 1, :: -1 if orientation in MIRRORED_X else 1]
    return np.ascontiguousarray(pixels.swapaxes(0, 1) if orientation in TRANSPOSED else pixels)
