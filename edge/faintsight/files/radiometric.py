"""The sensor's own counts in a DJI radiometric JPEG, which have no palette, text or sharpening."""

from __future__ import annotations

import math
from pathlib import Path

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.files.orientation import ORIENTATION, upright

_SUFFIXES = (".jpg", ".jpeg", ".jpe")
_SMALLEST_SENSOR = 160
_LEAST_CORRELATION = 0.15
"""The correlation between the edges of the picture and of the counts, below which they show different things."""
_COMPARED_WIDTH = 320
_LARGEST_SHIFT = 0.05
"""As a share of the width. The Mavic 2 Enterprise Advanced's counts lie five rows from its picture."""


def read_counts(path: Path, picture: Array) -> Array | None:
    """uint16, laid over the decoded `picture` pixel for pixel. None if the file holds no counts that fit it."""
    if path.suffix.lower() not in _SUFFIXES:
        return None
    from PIL import ExifTags, JpegImagePlugin

    try:
        with JpegImagePlugin.JpegImageFile(path) as jpeg:
            packed = b"".join(content for marker, content in jpeg.applist if marker == "APP3")
            width = math.isqrt(len(packed) // 2 * jpeg.width // jpeg.height)
            if width < _SMALLEST_SENSOR or len(packed) % (2 * width):
                return None
            exif = jpeg.getexif()
            orientation = exif.get(ORIENTATION)
            zoom = float(exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DigitalZoomRatio) or 1)
    except (OSError, SyntaxError, TypeError, ValueError):
        return None
    counts = upright(np.frombuffer(bytearray(packed), "<u2").reshape(-1, width), orientation)
    return _laid_over(counts, picture, zoom if 1 < zoom < math.inf else 1.0)


def _laid_over(counts: Array, picture: Array, zoom: float) -> Array | None:
    """Under digital zoom the counts cover a wider view than the picture, about the same centre."""
    size = np.array(picture.shape[1::-1])
    sensor = np.array(counts.shape[::-1])
    step = sensor[0] / size[0] / zoom
    to_counts = np.c_[step * np.eye(2), (sensor - 1) / 2 - step * (size - 1) / 2]

    def warped() -> Array:
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(counts, to_counts, size.tolist(), None, flags, cv2.BORDER_REFLECT)

    laid = counts if step == 1 and counts.shape == picture.shape[:2] else warped()
    wanted, edges = _edges(picture), _edges(laid)
    shift = np.array(cv2.phaseCorrelate(wanted.copy(), edges.copy())[0]) * size[0] / _COMPARED_WIDTH
    if 1 < np.abs(shift * step).max() < _LARGEST_SHIFT * sensor[0]:
        to_counts[:, 2] += (shift * step).round()
        laid = warped()
        edges = _edges(laid)
    wanted, edges = wanted - wanted.mean(), edges - edges.mean()
    return laid if np.vdot(wanted, edges) > _LEAST_CORRELATION * cv2.norm(wanted) * cv2.norm(edges) else None


def _edges(pixels: Array) -> Array:
    """Their strength, which is alike under any palette."""
    size = _COMPARED_WIDTH, max(_COMPARED_WIDTH * pixels.shape[0] // pixels.shape[1], 1)
    small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA).astype(np.float32)
    slopes = np.abs(cv2.Sobel(small, -1, 1, 0)) + np.abs(cv2.Sobel(small, -1, 0, 1))
    return cv2.sqrt(cv2.transform(slopes, np.ones((1, slopes.shape[2]))) if slopes.ndim == 3 else slopes)
