"""Matches the spot, and brings the picture to the reference in the same filter."""

from __future__ import annotations

import math
from functools import lru_cache

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.geometry import IDENTITY, Box, centre_shift, distortion, interior, translation, whole
from faintsight.core.view import Filtered
from faintsight.detectors.transient.lattice import Lattice, lattice_for

_PLAIN_SHIFT_PIXELS = 0.03
_PHASES = 128
"""A shift is rounded to so many parts of a pixel."""
_BAND_PIXELS, _HALO_ROWS = 2**20, 26
"""The halo covers the widest filter, and how far a picture can be from the reference."""
_LINEAR_BLUR = 1 / 6
"""The variance, in square pixels, that linear interpolation adds to a filter on average."""

_Taps = tuple[Array, int]
"""A filter along one axis, with the index of the tap that lies on the pixel itself; -1 for the middle one."""


class SpotFilter:
    """A `Filter` for the registration stage."""

    def __init__(self, sigma: float) -> None:
        self._sigma, self._centred, self._before_warp = sigma, spot_taps(sigma), spot_taps(sigma, _LINEAR_BLUR)
        self._picture = np.empty((0, 0), np.float32)

    def __call__(self, picture: Array, pose: Array) -> Filtered:
        lattice, shape = lattice_for(picture.shape), picture.shape
        if self._picture.shape != lattice.shape:
            self._picture = np.empty(lattice.shape, np.float32)
        if pose is IDENTITY:  # The camera has never moved, so shorter taps will do.
            self._at_nodes(picture, lattice, (self._centred, -1), (self._centred, -1))
            return Filtered(self._picture, whole(lattice.shape))
        if distortion(pose, shape) < _PLAIN_SHIFT_PIXELS:
            x, y = centre_shift(pose, shape).tolist()
            across, down = _shifting(x, self._sigma), _shifting(y, self._sigma)
            self._at_nodes(picture, lattice, across, down)
            return Filtered(self._picture, _seen_when_shifted(shape, lattice, round(x), round(y)))
        self._at_nodes(picture, lattice, (self._before_warp, -1), (self._before_warp, -1), pose)
        return Filtered(self._picture, _seen(shape, lattice, pose))

    def _at_nodes(
        self, picture: Array, lattice: Lattice, across: _Taps, down: _Taps, warp: Array | None = None
    ) -> None:
        """A large picture is filtered in bands, so that no second copy of it is needed."""
        pitch, height = lattice.pitch, _BAND_PIXELS // picture.shape[1] + 1
        if pitch == 1 and warp is None:
            _filtered(picture, across, down, self._picture)
            return
        for top in range(0, len(self._picture), height):
            band, first = self._picture[top : top + height], pitch * top
            start = max(first - _HALO_ROWS, 0)
            smooth = _filtered(picture[start : first + pitch * height + _HALO_ROWS], across, down)
            if warp is None:
                band[:] = smooth[first - start :: pitch, ::pitch][: len(band)]
            else:
                # Unlike OpenCV's cubic interpolation, the linear one puts an edge exactly in its place.
                matrix = translation(0, -start) @ warp @ translation(0, first) @ lattice.to_pixels
                flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
                cv2.warpAffine(smooth, matrix[:2], band.shape[::-1], band, flags, cv2.BORDER_REPLICATE)


def _seen(shape: tuple[int, ...], lattice: Lattice, pose: Array) -> Box:
    """The nodes that a picture of `shape` covers."""
    return interior(shape).seen_through(pose @ lattice.to_pixels, lattice.shape)


@lru_cache(512)
def _seen_when_shifted(shape: tuple[int, ...], lattice: Lattice, x: int, y: int) -> Box:
    return _seen(shape, lattice, translation(x, y))


def _shifting(pixels: float, sigma: float) -> _Taps:
    """Taps that are off centre shift the picture without the blur of an interpolation."""
    steps, phase = divmod(round(pixels * _PHASES), _PHASES)
    bell = _bells(sigma)[phase]
    first = steps + 1 - len(bell) // 2
    # The taps must reach the pixel itself. Zeros cost nothing.
    before, after = max(first, 0), max(1 - first - len(bell), 0)
    taps = np.zeros(before + len(bell) + after, np.float32)
    taps[before : before + len(bell)] = bell
    return taps, before - first


@lru_cache
def _bells(sigma: float) -> Array:
    """(_PHASES, taps): Gaussians whose middle moves from the tap before the centre to the one after it."""
    reach = math.ceil(2.9 * sigma)
    offsets = np.arange(1 - reach, 1 + reach) - np.arange(_PHASES)[:, None, None] / _PHASES
    bells, powers = np.exp(-0.5 * np.square(offsets / sigma)), offsets ** np.arange(3)[:, None]
    # Cutting off the tails must not change the middle or the width, or edges would flicker as the camera shakes.
    corrections = np.array([[1, 0, sigma**2]]) @ np.linalg.inv((powers * bells) @ powers.transpose(0, 2, 1))
    corrected: Array = (bells * (corrections @ powers))[:, 0].astype(np.float32)
    return corrected


def spot_taps(sigma: float, later_blur: float = 0.0) -> Array:
    """A Gaussian along one axis. `later_blur` is a variance that something else will add."""
    reach = math.ceil(1.9 * sigma)
    taps = np.exp(np.arange(-reach, reach + 1) ** 2 * (-0.5 / (sigma**2 - later_blur)))
    unit: Array = (taps / taps.sum()).astype(np.float32)
    return unit


def _filtered(picture: Array, across: _Taps, down: _Taps, out: Array | None = None) -> Array:
    """Two plain passes are quicker than `sepFilter2D`, most of all with taps that are not symmetric."""
    rows = cv2.filter2D(picture, -1, across[0][None], out, (across[1], 0))
    return cv2.filter2D(rows, -1, down[0][:, None], rows, (0, down[1]))
