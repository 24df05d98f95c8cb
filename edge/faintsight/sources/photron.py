"""Photron's high-speed raw: frames end to end in a .mraw file, described by the .cih or .cihx beside it."""

from __future__ import annotations

import math
import re
from collections.abc import Generator
from pathlib import Path

import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.errors import COPY_AGAIN, InputError, blame
from faintsight.core.frame import Frame
from faintsight.files.folders import files_in
from faintsight.files.limits import SMALL_FILE, check_size
from faintsight.sources.base import Source
from faintsight.sources.raw import raw_frames

RAW, HEADERS = ".mraw", {".cih", ".cihx"}
SUFFIXES = {RAW, *HEADERS}
_FIELDS = {
    # The key in a .cih, and the tags in a .cihx.
    "Image Width": ("imageDataInfo", "width"),
    "Image Height": ("imageDataInfo", "height"),
    "Color Bit": ("colorInfo", "bit"),
    "Total Frame": ("frameInfo", "totalFrame"),
    "Record Rate(fps)": ("recordInfo", "recordRate"),
    "Save Step": ("frameInfo", "skipFrame"),
}
_LAYOUTS = {8: (1, 8), 12: (1, 12), 16: (1, 16), 24: (3, 8), 36: (3, 12), 48: (3, 16)}
"""By the bits of a pixel: its channels, and the bits of each."""


def open_photron(path: Path) -> Source:
    raw, header = (_beside(path, suffixes) for suffixes in ({RAW}, HEADERS))
    fields = {"Save Step": 1.0} | _read_header(header)
    if missing := [key for key in _FIELDS if not 0 < fields.get(key, 0) < math.inf]:
        raise InputError(header, f"does not give {missing[0]}", COPY_AGAIN)
    width, height, bits, length = (math.ceil(fields[key]) for key in list(_FIELDS)[:4])
    check_size(width, height, raw)
    if bits not in _LAYOUTS or width * height * bits % 8:
        raise InputError(header, f"{width}x{height} pixels of {bits} bits cannot be read", "save it with 16 bits")
    channels, depth = _LAYOUTS[bits]
    size = width * height * bits // 8
    # A file that keeps every nth frame has a rate that much lower than the camera's.
    fps = fields["Record Rate(fps)"] / fields["Save Step"]

    def frames() -> Generator[Frame, None, None]:
        for index, content in enumerate(raw_frames(raw, 0, size, length)):
            pixels = _unpacked(content, depth).reshape(height, width, channels)
            yield Frame(pixels[..., 0] if channels == 1 else pixels[..., ::-1].copy(), index, index / fps, path=raw)

    return Source(str(path), frames(), length, fps, files=[raw, header])


def _beside(path: Path, suffixes: set[str]) -> Path:
    if path.suffix.lower() in suffixes:
        return path
    for other in files_in(path.parent, suffixes):
        if other.stem.casefold() == path.stem.casefold():
            return other
    raise InputError(path, f"there is no {path.stem}{min(suffixes)} beside it", "copy both files of the recording")


def _read_header(path: Path) -> dict[str, float]:
    """A .cihx is XML amid binary data, and both kinds hold comments in the camera PC's code page."""
    with blame(path, COPY_AGAIN), path.open("rb") as file:
        text = file.read(SMALL_FILE).decode("latin-1")
    fields = {}
    for key, (section, tag) in _FIELDS.items():
        number = r"[ \t]*([0-9]+(?:[.,][0-9]+)?)"
        within = text.partition(f"<{section}>")[2]
        if found := re.search(f"<{tag}>{number}", within) or re.search(f"(?m)^{re.escape(key)} ?:{number}", text):
            fields[key] = float(found[1].replace(",", "."))
    return fields


def _unpacked(content: Array, depth: int) -> Array:
    if depth != 12:
        return content.view(f"<u{depth // 8}")
    # Three bytes hold two values, high bits first.
    pixels = np.empty(len(content) * 2 // 3, np.uint16)
    pixels[0::2] = np.ndarray(len(pixels[0::2]), ">u2", content, 0, (3,)) >> 4
    pixels[1::2] = np.ndarray(len(pixels[1::2]), ">u2", content, 1, (3,)) & 0xFFF
    return pixels
