"""Two rough searches for a key picture's shift. The fit of the landmarks needs a start within a pixel or two."""

from __future__ import annotations

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.geometry import IDENTITY
from faintsight.preprocess.registration.patches import INNER, Patches

_REACH = 7
_SHIFTS, _WINDOW = 2 * _REACH + 1, INNER + 2 * _REACH
_MOST_PATCHES = 16
_SAMPLES = INNER // 2
"""Every second row and column of a blurred patch is enough."""
_DIFFERENCES = np.diff(np.eye(_SAMPLES, dtype=np.float32), axis=0)
_CURVATURE = _DIFFERENCES.T @ _DIFFERENCES
_PEAK_PIXELS, _RIVAL = 2, 0.7
"""A peak is sharp if nothing beyond so many pixels has this share of its height."""
_COARSE_SIDE = 128


class NearShift:
    """Correlates the slopes of the strongest patches at all shifts of a few pixels. It is cheap, for every frame.

    `templates` are the key picture's soft patches at `centres`.
    """

    def __init__(self, key: Array, centres: Array, templates: Array) -> None:
        samples = templates.reshape(-1, INNER, INNER)[:, ::2, ::2]
        # A picture's product with these is the product of its slopes with the patches' slopes.
        filters = _CURVATURE @ samples + samples @ _CURVATURE
        energy = (filters * samples).sum((1, 2)) + 1e-30
        best = np.argsort(-energy)[:_MOST_PATCHES]
        self._filters = (filters[best].reshape(len(best), -1) / energy[best, None]).T
        self._windows = Patches(centres[best], _WINDOW)
        own = self._correlation(key, IDENTITY)
        self._bias = _summit(own)
        height, around = own[_REACH, _REACH], slice(_REACH - _PEAK_PIXELS, _REACH + _PEAK_PIXELS + 1)
        own[around, around] = 0
        self.sharp = bool(own.max() < _RIVAL * height)
        """False where the scene leaves the shift open, as a bare horizon or a fence does."""

    def find(self, picture: Array, pose: Array) -> Array:
        """(x, y): the shift, in the key picture's pixels, that `pose` lacks."""
        shift: Array = _summit(self._correlation(picture, pose)) - self._bias
        return shift

    def _correlation(self, picture: Array, pose: Array) -> Array:
        windows = self._windows.cut(picture, pose)
        products = self._filters @ windows.reshape(len(windows), -1)
        # Each sample of the filters has met every pixel of the windows. A shift needs one pixel for each.
        (sample, pixel), row = products.strides, _WINDOW * products.itemsize
        strides = _SAMPLES * sample + 2 * row, sample + 2 * pixel, pixel
        needed = np.ndarray((_SAMPLES, _SAMPLES, _SHIFTS * _WINDOW), np.float32, products, 0, strides)
        correlation: Array = needed.sum((0, 1)).reshape(_SHIFTS, _WINDOW)[:, :_SHIFTS]
        return correlation


def _summit(surface: Array) -> Array:
    """(x, y) of the highest place from the middle, between pixels by a parabola."""
    y, x = divmod(int(surface[1:-1, 1:-1].argmax()), _SHIFTS - 2)
    (_, above, _), (left, top, right), (_, below, _) = surface[y : y + 3, x : x + 3].tolist()
    x, y = x + 1 - _REACH, y + 1 - _REACH
    return np.array([x + _vertex(left, top, right), y + _vertex(above, top, below)])


def _vertex(before: float, top: float, after: float) -> float:
    return (after - before) / max(2 * (2 * top - before - after), abs(after - before), 1e-30)


class FarShift:
    """Phase correlation of whole pictures, for a jolt."""

    def __init__(self, key: Array) -> None:
        self._coarse = _coarse(key)
        self._zoom = np.divide(key.shape, self._coarse.shape)[::-1]

    def find(self, picture: Array) -> Array:
        """(x, y): the shift from the key picture to this one."""
        shift: Array = cv2.phaseCorrelate(self._coarse, _coarse(picture))[0] * self._zoom
        return shift


def _coarse(picture: Array) -> Array:
    """A small, tapered copy of the picture's detail, for phase correlation."""
    while max(picture.shape) > 1.5 * _COARSE_SIDE:
        picture = cv2.pyrDown(picture)
    taper = np.outer(*(np.hanning(side + 2)[1:-1] ** 0.5 for side in picture.shape)).astype(np.float32)
    small: Array = (picture - cv2.blur(picture, (15, 15))) * taper
    return small
