"""Reads and writes single picture files, at their own bit depth."""

from __future__ import annotations

import os
import struct
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.errors import COPY_AGAIN, InputError, blame
from faintsight.files import fits, jpeg, mstar, tiff
from faintsight.files.limits import PICTURE_FILE, check_bytes, check_size
from faintsight.files.orientation import ORIENTATION

SUFFIXES = {
    ".bmp",
    ".jp2",
    ".jpe",
    ".jpeg",
    ".jpg",
    ".pbm",
    ".pfm",
    ".pgm",
    ".png",
    ".pnm",
    ".ppm",
    ".webp",
    *tiff.SUFFIXES,
    *fits.SUFFIXES,
    *mstar.SUFFIXES,
}
_QUICKLY_READ = 10_000_000
"""Bytes. Of a larger file, the size in its header is checked before the rest is read."""
_PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
"""The width and the height follow."""
_FULL_DEPTH = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
"""Keeps 16-bit and float pixels and applies EXIF rotation. Alpha is dropped."""


class Header(NamedTuple):
    """The size as stored, and the EXIF orientation, from 1 to 8."""

    width: int
    height: int
    orientation: int = 1


def read_header(path: Path) -> Header | None:
    """What a file says of itself without being decoded, if it is of a usual kind. Refuses one that is too large."""
    if (info := _checked_info(path)) is None:
        return None
    orientation = _orientation(path) if path.suffix.lower() in (".png", ".webp") else info.rotation
    return Header(info.width, info.height, int(orientation) if orientation in range(1, 9) else 1)


def _checked_info(path: Path) -> Any:
    """What imagesize reads from the header, or None. Refuses a picture that is too large."""
    import imagesize

    with blame(path, "check the path"), path.open("rb") as file:
        try:
            info = imagesize.get_info(file, dpi=False, colors=False, channels=False, exif_rotation=False)
        except (ValueError, OverflowError, OSError, struct.error):
            return None
    if min(info.width, info.height) <= 0:
        return None
    check_size(info.width, info.height, path)
    return info


def _orientation(path: Path) -> Any:
    """For the formats that OpenCV turns, but in which imagesize does not look for EXIF."""
    from PIL import Image

    from faintsight.files.tags import open_for_tags

    with blame(path, COPY_AGAIN, ValueError, SyntaxError), open_for_tags(path) as image:
        tags = Image.Exif()
        tags.load(image.info.get("exif", b""))
        return tags.get(ORIENTATION)


def read_picture(path: Path, holes: bool = True) -> Array:
    """A TIFF's transparent and no-data pixels are NaN. Without `holes` they stay as stored, as a mask's should."""
    return read_tagged(path, holes)[0]


def read_tagged(path: Path, holes: bool = True) -> tuple[Array, bool]:
    """Also whether the file may hold EXIF, XMP or a sensor's counts, which take long to look for."""
    if path.suffix.lower() in fits.SUFFIXES and not tiff.is_tiff(path):
        with closing(fits.read_planes(path)) as planes:
            return next(planes), False
    with blame(path, "check the path"), path.open("rb", buffering=0) as file:
        if file.read(4) in tiff.STARTS:
            return tiff.read_first(path, holes)
        if os.fstat(file.fileno()).st_size > _QUICKLY_READ:
            check_bytes(path, PICTURE_FILE)
            _checked_info(path)
        file.seek(0)
        content = file.read()
    if not content:
        raise InputError(path, "the file is empty", COPY_AGAIN)
    if mstar.is_mstar(content):
        with blame(path, COPY_AGAIN, ValueError):
            return mstar.decode_mstar(content), False
    if _is_cut_off(content):
        raise InputError(path, "the file is cut off", COPY_AGAIN)
    if content.startswith(jpeg.START) and (header := jpeg.read_header(content)):
        check_size(header.width, header.height, path)
        if fault := jpeg.fault_in(content, header.end, pixels := _decoded(path, content)):
            raise InputError(path, fault, COPY_AGAIN)
        return pixels, header.tagged
    if content.startswith(_PNG):
        check_size(int.from_bytes(content[16:20], "big"), int.from_bytes(content[20:24], "big"), path)
        return _decoded(path, content), False
    _checked_info(path)
    return _decoded(path, content), True


def _decoded(path: Path, content: bytes) -> Array:
    with blame(path, COPY_AGAIN, cv2.error):
        pixels: Array | None = cv2.imdecode(np.frombuffer(content, np.uint8), _FULL_DEPTH)
    if pixels is None:
        raise InputError(path, "is damaged, cut off or not a picture", COPY_AGAIN)
    check_size(pixels.shape[1], pixels.shape[0], path)
    return pixels


def _is_cut_off(content: bytes) -> bool:
    """For the formats whose decoders would print to the terminal."""
    if content.startswith(b"BM"):
        return len(content) < int.from_bytes(content[2:6], "little")
    return content.startswith(b"\x89PNG") and content.rfind(b"IEND") < 0


def encode_picture(pixels: Array, suffix: str = ".png") -> bytes:
    return cv2.imencode(suffix, pixels)[1].tobytes()
