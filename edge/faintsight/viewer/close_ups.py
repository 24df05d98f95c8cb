"""Frames, and the parts of them around a find, as a browser takes them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.boxes import window
from faintsight.core.drawing import canvas
from faintsight.core.scaling import to_grey
from faintsight.files.pictures import encode_picture
from faintsight.mapping.pictures import is_colour, shrunk
from faintsight.viewer.label_file import Box

_MOST_LOSSLESS_PIXELS = 1_000_000
"""Larger pictures go as JPEG, which is several times quicker to make."""
_LEAST_SIDE, _SURROUNDINGS = 96, 6
"""A close-up's fewest pixels a side, and how many times its object's size it shows."""
_LARGEST_SIDE, _THUMBNAIL_SIDE = 768, 104


class CloseUp(NamedTuple):
    picture: bytes
    thumbnail: bytes
    place: dict[str, Any]
    """For the page: the `area` of the frame that it shows, as left, top, width and height, and what else is known."""


def whole(pixels: Array) -> bytes:
    shown = canvas(pixels) if pixels.ndim == 3 else canvas(pixels)[..., 0]
    return encode_picture(shown, ".png" if len(shown) * shown.shape[1] <= _MOST_LOSSLESS_PIXELS else ".jpg")


def close_up(pixels: Array, box: Box, **place: Any) -> CloseUp:
    side = max(_SURROUNDINGS * max(box.w, box.h), _LEAST_SIDE)
    area, shown = _cut(pixels, box, round(side), _LARGEST_SIDE)
    _, small = _cut(pixels, box, round(side / 3), _THUMBNAIL_SIDE)
    return CloseUp(encode_picture(shown), encode_picture(small), {"area": area, "box": box, **place})


def _cut(pixels: Array, box: Box, side: int, longest: int) -> tuple[list[int], Array]:
    left, top, w, h = window(box.x, box.y, side, pixels.shape)
    cut = pixels[top : top + h, left : left + w]
    if is_colour(cut):
        shown = canvas(cut)
    else:
        # Stretched over the range near the object, or a faint one would not show beside a warm roof.
        grey = to_grey(cut).astype(np.float64)
        x, y = min(max(round(box.x) - left, 0), w - 1), min(max(round(box.y) - top, 0), h - 1)
        reach = max(side // 4, 1)
        near = grey[max(y - reach, 0) : y + reach, max(x - reach, 0) : x + reach]
        shown = (16 + (grey - near.min()) * (232 / (np.ptp(near) or 1))).clip(0, 255).astype(np.uint8)
    return [left, top, w, h], shrunk(shown, longest / max(w, h))
