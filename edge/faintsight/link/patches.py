"""Cuts thumbnails and the aiming picture from a frame, and squeezes them into datagrams."""

from __future__ import annotations

from typing import NamedTuple

import cv2

from faintsight.core.arrays import Array
from faintsight.core.boxes import window
from faintsight.core.drawing import canvas
from faintsight.core.frame import Frame
from faintsight.core.scaling import to_grey
from faintsight.link import wire
from faintsight.mapping.pictures import is_colour, shrunk, stretched

LEAST_SIDE = 32
_THUMBNAIL_SIDE = 48
_THUMBNAIL_QUALITIES = (80, 60, 45, 30, 20, 10, 1)
_PICTURE_QUALITY = 35
_BLOCK = 8
"""The side of a JPEG's blocks."""


class Cut(NamedTuple):
    """A copy of some pixels. Taking it is quick; the sender's thread does the rest."""

    frame: int
    size: tuple[int, int]
    box: tuple[int, int, int, int]
    pixels: Array


def around(frame: Frame, x: float, y: float, side: float) -> Cut:
    """An object of this size with its surroundings."""
    return _cut(frame, window(x, y, max(round(2 * side), LEAST_SIDE), frame.pixels.shape), _THUMBNAIL_SIDE)


def whole(frame: Frame, width: int) -> Cut:
    return _cut(frame, (0, 0, frame.pixels.shape[1], frame.pixels.shape[0]), width)


def _cut(frame: Frame, box: tuple[int, int, int, int], width: int) -> Cut:
    left, top, w, h = box
    # Twice the pixels that will be sent are enough to average over.
    step = max(w // (2 * width), 1)
    pixels = frame.pixels[top : top + h : step, left : left + w : step].copy()
    return Cut(frame.index, (frame.pixels.shape[1], frame.pixels.shape[0]), box, pixels)


def close_up(cut: Cut) -> Array:
    shown = canvas(cut.pixels) if is_colour(cut.pixels) else stretched(to_grey(cut.pixels))
    return shrunk(shown, _THUMBNAIL_SIDE / max(shown.shape[:2]))


def thumbnail(cut: Cut, track: int, room: int) -> bytes:
    """A datagram's body, at the best quality that fits."""
    shown = close_up(cut)
    for quality in _THUMBNAIL_QUALITIES:
        if len(body := wire.patch(wire.Patch(cut.frame, cut.size, cut.box, _jpeg(shown, quality), track))) <= room:
            break
    return body


def tiles(cut: Cut, width: int) -> list[bytes]:
    """The picture as datagrams' bodies. Each shows a part by itself, so a loss costs only that part."""
    shown = canvas(cut.pixels)
    shown = shrunk(
        shown if is_colour(cut.pixels) else shown[..., 0], min(width / shown.shape[1], 2 * width / len(shown))
    )
    across, down = cut.size[0] / shown.shape[1], cut.size[1] / len(shown)

    def bodies(left: int, top: int, right: int, bottom: int) -> list[bytes]:
        x, y = round(left * across), round(top * down)
        box = x, y, round(right * across) - x, round(bottom * down) - y
        body = wire.patch(wire.Patch(cut.frame, cut.size, box, _jpeg(shown[top:bottom, left:right], _PICTURE_QUALITY)))
        if len(body) <= wire.ROOM:
            return [body]
        half = -(-max(right - left, bottom - top) // (2 * _BLOCK)) * _BLOCK
        if right - left > bottom - top:
            return bodies(left, top, left + half, bottom) + bodies(left + half, top, right, bottom)
        return bodies(left, top, right, top + half) + bodies(left, top + half, right, bottom)

    return bodies(0, 0, shown.shape[1], len(shown))


def _jpeg(picture: Array, quality: int) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1])[1].tobytes()
