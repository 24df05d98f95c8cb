"""Turns false colour back into warmth: a palette is a path through the colour cube, and warmth a place on it."""

from __future__ import annotations

from functools import cache, cached_property

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.order import median

LUMA = np.array([0.114, 0.587, 0.299], np.float32)
_COMMON = (
    cv2.COLORMAP_JET,
    cv2.COLORMAP_TURBO,
    cv2.COLORMAP_RAINBOW,
    cv2.COLORMAP_HSV,
    cv2.COLORMAP_TWILIGHT,
    cv2.COLORMAP_HOT,
)
"""Those that viewers for thermal cores offer, and whose brightness does not rise evenly with warmth."""
_TRIED = 400
_MEDIAN_DISTANCE, _FARTHEST, _STRAYS = 7.0, 24.0, 0.04
"""From the path, after a codec. So large a share of the colours may be farther still: an overlay's, for one."""
_LEAST_SPAN = 40
"""Of 255. Less might be a patch of one real colour."""
_DARKER_AGAIN = 12
_TABLE_BITS = 5
_LUMA_TRUST = 1.5
"""Codecs keep brightness better than colour, so it counts for more in the search for a pixel's place on the path."""
_MARGIN = 8
"""Grey levels by which a pixel may lie beyond its step of the path."""


class Palette:
    def __init__(self, path: Array, *, evenly: bool = False) -> None:
        """`path` is (n, 3): BGR, from cold to warm. With `evenly`, each step of it is the same change of warmth."""
        self._path = path.astype(np.float32)
        self._lengths = np.linalg.norm(np.diff(self._path, axis=0), axis=1) + 1e-6
        rises = np.ones(len(self._lengths)) if evenly else self._lengths
        self._warmths = np.append(0, np.cumsum(rises)) * (255 / rises.sum())

    @classmethod
    def of_opencv(cls, number: int) -> Palette:
        ramp = np.linspace(0, 255, 52).round().astype(np.uint8)
        return cls(cv2.applyColorMap(ramp, number).reshape(-1, 3), evenly=True)

    @property
    def only_brightens(self) -> bool:
        brightness = self._path @ LUMA
        falls = (np.maximum.accumulate(way) - way for way in (brightness, brightness[::-1]))
        return bool(min(fall.max() for fall in falls) < _DARKER_AGAIN)

    @property
    def is_pure(self) -> bool:
        """Palettes keep to the colour cube's faces and to grey, which the colours of a real scene seldom do."""
        pure = (self._path.min(1) < 60) | (self._path.max(1) > 225) | (np.ptp(self._path, axis=1) < 12)
        return bool(pure.mean() > 0.4)

    @property
    def changes_hue(self) -> bool:
        """A blue sky with clouds lies on one path too, but has one hue."""
        tints = self._path - self._path.mean(1, keepdims=True)
        tints = tints[np.ptp(tints, axis=1) > 60]
        tints /= np.linalg.norm(tints, axis=1, keepdims=True)
        return bool((tints @ tints.T).min(initial=1) < 0)

    def misfit(self, colours: Array, slack: float = 1.0) -> float:
        """How far a picture's (n, 3) colours lie from the path. Infinite if the picture was not drawn with it."""
        few = colours[:: len(colours) // _TRIED + 1].astype(np.float32)
        nearest, distances = _nearest(few, self._dense)
        span = np.ptp(nearest) * 255 / len(self._dense)
        close = median(distances) < slack * _MEDIAN_DISTANCE and np.mean(distances > slack * _FARTHEST) < _STRAYS
        return float(distances.mean()) if close and span > _LEAST_SPAN else np.inf

    def warmth(self, pixels: Array) -> Array:
        """uint8. On each step of the path it is linear in the three channels."""
        step = self._nearest_steps.take(cells_of(pixels, _TABLE_BITS))
        looked_up: list[Array] = [cv2.LUT(step, table) for table in self._tables]
        *gains, offset, low, high = looked_up
        for gain, plane in zip(gains, cv2.split(pixels), strict=False):
            offset += gain * plane
        return cv2.convertScaleAbs(cv2.min(cv2.max(offset, low), high))

    @cached_property
    def _dense(self) -> Array:
        places = np.linspace(0, 255, 400)
        return np.stack([np.interp(places, self._warmths, channel) for channel in self._path.T], 1).astype(np.float32)

    @cached_property
    def _nearest_steps(self) -> Array:
        cells = np.indices((2**_TABLE_BITS,) * 3, np.float32).reshape(3, -1).T
        centres = (cells + 0.5) * 2 ** (8 - _TABLE_BITS)
        middles = (self._path[:-1] + self._path[1:]) / 2
        return _nearest(_weighted(centres), _weighted(middles))[0].astype(np.uint8)

    @cached_property
    def _tables(self) -> Array:
        """By step: the three gains, the offset, and the lowest and highest warmth."""
        starts, ends = self._warmths[:-1], self._warmths[1:]
        gains = np.diff(self._path, axis=0) * ((ends - starts) / self._lengths**2)[:, None]
        offsets = starts - (gains * self._path[:-1]).sum(1)
        tables = np.zeros((6, 256), np.float32)
        tables[:, : len(starts)] = [*gains.T, offsets, (starts - _MARGIN).clip(0), ends + _MARGIN]
        return tables


@cache
def common_palettes() -> list[Palette]:
    return [Palette.of_opencv(number) for number in _COMMON]


def cells_of(colours: Array, bits: int) -> Array:
    """The number of each colour's cell in a cube of 2**bits cells a side."""
    blue, green, red = ((colours[..., channel] >> (8 - bits)).astype(np.uint16) for channel in range(3))
    cells: Array = (blue << (2 * bits)) | (green << bits) | red
    return cells


def _weighted(colours: Array) -> Array:
    return np.column_stack([colours, _LUMA_TRUST * (colours @ LUMA)]).astype(np.float32)


def _nearest(points: Array, among: Array) -> tuple[Array, Array]:
    """The index of each point's nearest, and the distance."""
    distances = points @ (-2 * among.T)
    distances += (among**2).sum(1)
    nearest = distances.argmin(1)
    return nearest, np.linalg.norm(points - among[nearest], axis=1)
