"""A frame as the two networks see it. Only the part that is asked for is turned into floats."""

from __future__ import annotations

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.scaling import Scale, measure_scale, normalise, to_grey
from faintsight.detectors.region.dead_pixels import repaired
from faintsight.detectors.region.local_scaling import locally_scaled, parts_of

CHIP = 32
"""The side of what the second stage sees of each proposal."""
_CHIP_GROWTH, _CHIP_MARGIN = 1.5, 8.0
_AS_THEY_ARE = (np.uint8, np.uint16)
_UNIT = Scale(0.0, 1.0, 0.0)


class Pyramid:
    """Planes of one size: the grey, then blue and red if colour is used. The networks get those two less the grey."""

    def __init__(self, planes: list[Array], scale: Scale = _UNIT, invert: bool = False) -> None:
        self.planes, self.scale, self.invert = planes, scale, invert
        self.height, self.width = planes[0].shape
        self._levels = [planes]

    @classmethod
    def of(cls, pixels: Array, colour: bool, invert: bool) -> Pyramid:
        grey = to_grey(pixels)
        scale = measure_scale(grey, trimmed=True)
        planes = [grey]
        if colour and pixels.ndim == 3 and pixels.shape[2] >= 3:
            planes += [to_grey(pixels[..., 0]), to_grey(pixels[..., 2])]
        # Eight bits have no room for a scene beside a fire.
        if len(planes) == 1 and grey.dtype != np.uint8 and (parts := parts_of(grey, scale)):
            return cls([locally_scaled(repaired(normalise(grey, parts.calm), 1.0), parts)], _UNIT, invert)
        if grey.dtype not in _AS_THEY_ARE:
            planes, scale = [normalise(plane, scale) for plane in planes], _UNIT
        return cls([repaired(np.ascontiguousarray(plane), scale.spread) for plane in planes], scale, invert)

    def negative(self) -> Pyramid:
        return Pyramid(self.planes, self.scale, not self.invert)

    def level(self, halvings: int) -> list[Array]:
        """The planes at 1 / 2**halvings of their size."""
        while len(self._levels) <= halvings:
            self._levels.append([_halved(plane) for plane in self._levels[-1]])
        return self._levels[halvings]

    def window(self, halvings: int, left: int, top: int, out: Array) -> Array:
        """Fills `out`, which is (channels, height, width), from one level. Beyond the frame it is 0."""
        x, y = max(left, 0), max(top, 0)
        bottom, right = max(top + out.shape[1], 0), max(left + out.shape[2], 0)
        parts = [plane[y:bottom, x:right] for plane in self.level(halvings)]
        if (len(parts), *parts[0].shape) != out.shape:
            out.fill(0)
        if parts[0].size:
            inner = out[: len(parts), y - top :, x - left :][:, : parts[0].shape[0], : parts[0].shape[1]]
            for part, channel in zip(parts, inner, strict=True):
                normalise(part, self.scale, invert=self.invert, out=channel)
            inner[1:] -= inner[0]
        return out

    def chips(self, boxes: Array, channels: int) -> Array:
        """(n, channels, CHIP, CHIP): each box with its surroundings, from the level that has enough detail."""
        chips = np.full((len(boxes), channels, CHIP, CHIP), self.scale.level, np.float32)
        sides = chip_sides(boxes)
        levels = np.log2(sides.prod(1) / CHIP**2 * 1.5).clip(0).astype(int) // 2
        shrink = 2.0 ** levels[:, None]
        steps = sides / shrink / CHIP
        firsts = (boxes[:, :2] + 0.5) / shrink - 0.5 - steps * (CHIP - 1) / 2
        starts = firsts.clip(0).astype(int)
        ends = (firsts + steps * CHIP + 2).clip(0).astype(int)
        maps = np.zeros((len(boxes), 2, 3))
        maps[:, (0, 1), (0, 1)], maps[:, :, 2] = steps, firsts - starts
        flags, beyond = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (self.scale.level,)
        self.level(levels.max(initial=0))
        rows = zip(chips, levels.tolist(), starts.tolist(), ends.tolist(), maps, strict=True)
        for chip, level, (left, top), (right, bottom), to_part in rows:
            for plane, channel in zip(self._levels[level], chip, strict=False):
                if (part := plane[top:bottom, left:right].astype(np.float32)).size:
                    cv2.warpAffine(part, to_part, (CHIP, CHIP), channel, flags, cv2.BORDER_CONSTANT, beyond)
        normalise(chips, self.scale, invert=self.invert, out=chips)
        chips[:, 1 : len(self.planes)] -= chips[:, :1]
        return chips


def chip_sides(boxes: Array) -> Array:
    """The width and height of the frame that each chip covers."""
    sides: Array = _CHIP_GROWTH * boxes[:, 2:] + _CHIP_MARGIN
    return sides


def _halved(plane: Array) -> Array:
    if plane.shape[0] % 2 or plane.shape[1] % 2:
        plane = cv2.copyMakeBorder(plane, 0, plane.shape[0] % 2, 0, plane.shape[1] % 2, cv2.BORDER_REPLICATE)
    return cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
