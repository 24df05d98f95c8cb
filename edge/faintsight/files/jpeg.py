"""Notices damage in a JPEG's compressed data. Its decoders fill in what is missing, and say nothing."""

from __future__ import annotations

import io
import re
from typing import NamedTuple

import numpy as np

from faintsight.core.arrays import Array

START = b"\xff\xd8"
_END = b"\xff\xd9"
_NEXT_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7]")
_AFTER_A_SCAN = re.compile(rb"\xff{1,64}[\xc4\xcc\xd9-\xdd\xfe]")
_BAD_BLOCK = bytes(500)
_FLAT_PIXELS = 2000
"""A sound file has that many zeros only where at least this many pixels in a row are alike."""


class Header(NamedTuple):
    width: int
    height: int
    end: int
    """Where the picture's own data starts, which lies beyond any thumbnail's."""
    tagged: bool
    """It has a segment of the kinds that hold EXIF, XMP or a sensor's counts."""


def read_header(content: bytes) -> Header | None:
    from PIL.JpegImagePlugin import JpegImageFile

    stream = io.BytesIO(content)
    try:
        jpeg = JpegImageFile(stream)
    except (OSError, SyntaxError, ValueError):
        return None
    return Header(*jpeg.size, stream.tell(), any(marker in ("APP1", "APP3") for marker, _ in jpeg.applist))


def fault_in(content: bytes, start: int, pixels: Array) -> str | None:
    """What is wrong with the file that gave these pixels, if anything. Its compressed data begins at `start`."""
    if not (marker := _NEXT_MARKER.search(content, start)) or content.find(_END, marker.start()) < 0:
        return "the file is cut off"
    blank = content.find(_BAD_BLOCK, start, marker.start()) >= 0 and not _has_flat_line(pixels)
    return "a part of the picture is damaged" if blank or not _AFTER_A_SCAN.match(content, marker.start()) else None


def _has_flat_line(pixels: Array) -> bool:
    """Along either axis, since EXIF may have turned the picture."""
    plane = np.atleast_3d(pixels)[..., 0]
    return any(
        np.count_nonzero(lines[:, 1:] == lines[:, :-1], axis=1).max() >= 0.98 * min(lines.shape[1] - 1, _FLAT_PIXELS)
        for lines in (plane, plane.T)
    )
