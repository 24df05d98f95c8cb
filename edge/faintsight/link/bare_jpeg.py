"""A JPEG without its 300 to 600 bytes of tables, which follow from its size and quality."""

from __future__ import annotations

import struct

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.mapping.pictures import shrunk

_HEAD = struct.Struct("BBB")
"""Width, height, and the quality with a bit for colour."""
_COLOUR = 0x80
_CHOICES = {32: (80, 60, 45, 35, 25, 18), 24: (45, 35, 25, 18, 12), 16: (45, 25, 12, 6, 1), 8: (25, 1)}
"""Sides and their qualities, best first."""
_START_OF_SCAN, _END = b"\xff\xda", b"\xff\xd9"


def encode(picture: Array, room: int) -> bytes:
    """The best that fits."""
    for side, qualities in _CHOICES.items():
        small = shrunk(picture, side / max(picture.shape[:2]))
        for quality in qualities:
            head = _HEAD.pack(small.shape[1], len(small), quality | _COLOUR * (small.ndim == 3))
            if len(bare := head + _split(small, quality)[1]) <= room:
                return bare
    return bare


def whole(bare: bytes) -> bytes:
    """The JPEG file again."""
    width, height, quality = _HEAD.unpack_from(bare)
    if not (0 < min(width, height) <= max(width, height) <= max(_CHOICES) and 0 < quality & ~_COLOUR <= 100):
        raise ValueError("not a thumbnail")
    blank = np.zeros((height, width, 3) if quality & _COLOUR else (height, width), np.uint8)
    return _split(blank, quality & ~_COLOUR)[0] + bare[_HEAD.size :] + _END


def _split(picture: Array, quality: int) -> tuple[bytes, bytes]:
    """The headers and the scan. Unless it is told to optimise, libjpeg uses the standard's own tables."""
    file = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
    length = file.index(_START_OF_SCAN) + len(_START_OF_SCAN)
    scan = length + int.from_bytes(file[length : length + 2], "big")
    return file[:scan], file[scan : -len(_END)]
