"""SER, astronomy's raw video. FFmpeg swaps the bytes of most such files, and drops their times."""

from __future__ import annotations

import math
import struct
from collections.abc import Generator
from pathlib import Path

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.errors import COPY_AGAIN, InputError, blame
from faintsight.core.frame import Frame
from faintsight.files.limits import check_size
from faintsight.sources.base import Source
from faintsight.sources.raw import raw_frames

SUFFIX = ".ser"
_HEADER = struct.Struct("<18xi4x4i136x")
"""The colour code, the width, the height, the bits of a channel and the number of frames."""
_RGB, _BGR = 100, 101
_MOSAICS = {8: cv2.COLOR_BayerBG2BGR, 9: cv2.COLOR_BayerGB2BGR, 10: cv2.COLOR_BayerGR2BGR, 11: cv2.COLOR_BayerRG2BGR}
"""RGGB, GRBG, GBRG and BGGR. OpenCV names a mosaic by its second row."""
_TICKS_A_SECOND = 10**7


def open_ser(path: Path) -> Source:
    with blame(path, COPY_AGAIN, struct.error), path.open("rb") as file:
        colour, width, height, bits, length = _HEADER.unpack(file.read(_HEADER.size))
        if min(width, height) < 1 or length < 0 or not 0 < bits <= 16:
            raise InputError(path, "its SER header is damaged", COPY_AGAIN)
        check_size(width, height, path)
        shape = (height, width, 3) if colour in (_RGB, _BGR) else (height, width)
        size, body = math.prod(shape) * (1 + (bits > 8)), path.stat().st_size - _HEADER.size
        # Capture programs write the number of frames last, so after a crash it is too low, and there are no times.
        stated, unfinished = length, body >= length * (size + 8) + size or not length
        length = max(body // size, 1) if unfinished else length
        file.seek(_HEADER.size + min(size * length, body))
        times = None if unfinished else _times(file.read(min(8 * length, body)), length)
    fps = None if times is None else float(1 / np.median(np.diff(times)))

    def frames() -> Generator[Frame, None, None]:
        dtype = "u1" if bits <= 8 else None
        for index, content in enumerate(raw_frames(path, _HEADER.size, size, length)):
            dtype = dtype or _byte_order(content)
            pixels = content.view(dtype or "<u2").reshape(shape)
            pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
            if colour == _RGB or colour in _MOSAICS:
                with blame(path, COPY_AGAIN, cv2.error):
                    pixels = cv2.cvtColor(pixels, _MOSAICS.get(colour, cv2.COLOR_RGB2BGR))
            yield Frame(pixels, index, 0.0 if times is None else float(times[index]), path=path)
        if unfinished:
            raise InputError(path, f"its header gives {stated} frames, but it holds {length}", COPY_AGAIN)

    return Source(str(path), frames(), length, fps)


def _times(trailer: bytes, length: int) -> Array | None:
    """Seconds since the first frame, if the file ends in time stamps that move on."""
    if len(trailer) < 8 * length or length < 2:
        return None
    ticks = np.frombuffer(trailer, "<i8")
    times: Array = (ticks - ticks[0]) / _TICKS_A_SECOND
    return times if np.diff(times).min() >= 0 and np.median(np.diff(times)) > 0 else None


def _byte_order(content: Array) -> str | None:
    """Programs disagree on what the header's flag means, so the pixels decide: the low byte is the restless one.

    None for a frame that does not tell.
    """
    first, second = (np.count_nonzero(np.diff(content[start::2])) for start in (0, 1))
    if not min(first, second):
        # One byte is unused, and either order gives the same picture.
        return None
    little, big = (np.abs(np.diff(content.view(order).astype(np.int32))).mean() for order in ("<u2", ">u2"))
    return "<u2" if little <= big else ">u2"
