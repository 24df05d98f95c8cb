"""Frames that can be read in any order: those of a recording, or the photos of a folder."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.errors import InputError, blame
from faintsight.core.frame import Frame
from faintsight.core.report import Report
from faintsight.core.scaling import to_grey
from faintsight.files import pictures
from faintsight.files.folders import name_of
from faintsight.files.pictures import encode_picture, read_header, read_picture
from faintsight.geo.photo import read_photo_pose
from faintsight.recording import Recording
from faintsight.settings import Settings
from faintsight.sources import open_with
from faintsight.sources.stills import stack_in
from faintsight.viewer.marks import IMAGES, Encoded, Picture

PHOTOS = "photos"
"""The run id of any folder of photos."""
RECORD_IT = "record it with `faintsight run BUNDLE SOURCE --record DIR`, and view that"
_HASHED_BYTES = 1 << 17
_LONGEST_STEM = 40


class Film(Protocol):
    """Its methods raise IndexError for a position that is not there."""

    run: str
    name: str
    bundle: str
    """Empty if nothing has searched it."""
    fps: float | None

    def __len__(self) -> int: ...

    def frame(self, position: int) -> Frame: ...

    def report(self, position: int) -> Report: ...

    def picture(self, position: int) -> Picture: ...


class RecordedFilm:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.run, self.bundle, self.fps = recording.heading.run, recording.heading.bundle, recording.fps
        self.name = name_of(recording.path.resolve())

    def __len__(self) -> int:
        return len(self.recording)

    def frame(self, position: int) -> Frame:
        return self.recording.frame(position)

    def report(self, position: int) -> Report:
        return self.recording.report(position)

    def picture(self, position: int) -> Picture:
        key = _safe(f"{self.run}-{self.recording.notes(position).frame}")
        return Picture(key, self.run, lambda: _lossless(self.frame(position).pixels))


class Photos:
    """Those that `run` would search, of a folder or a card, or a single one."""

    fps: float | None = None

    def __init__(self, path: Path, marks: Path, bundle: str = "") -> None:
        """The folder `marks` may lie among them, and holds copies of some."""
        self.run, self.name, self.bundle = PHOTOS, name_of(path.resolve()), bundle
        self.folder = path if path.is_dir() else path.parent
        with open_with(path, Settings()) as source:
            files = [file for file in dict.fromkeys(source.files) if file.is_file()]
        photos = [file for file in files if _is_photo(file)]
        unshown = len(photos) < (source.length or 0) or any(map(_is_stack, files))
        self.paths: Sequence[Path] = [file for file in photos if file.parent == self.folder or not _in(file, marks)]
        if not self.paths:
            raise InputError(path, "is neither a recording nor photos", RECORD_IT)
        self.left_out = list(source.left_out)
        if unshown:
            self.left_out.append("its videos or stacks, which `view` shows only from a recording")
        self.reports: dict[int, Report] = {}
        """By position, once they have been searched."""

    def __len__(self) -> int:
        return len(self.paths)

    def frame(self, position: int) -> Frame:
        path = self._path(position)
        pose, utc = read_photo_pose(path)
        return Frame(read_picture(path), position, name=name_of(path, self.folder), pose=pose, utc=utc)

    def report(self, position: int) -> Report:
        return self.reports.get(position) or Report(position)

    def picture(self, position: int) -> Picture:
        """Its key comes from its content, since every card has a DJI_0001.JPG."""
        path = self._path(position)
        with blame(path, "check the path"), path.open("rb") as file:
            digest = hashlib.sha256(b"%d %b" % (path.stat().st_size, file.read(_HASHED_BYTES))).hexdigest()
        key = f"{_safe(path.stem)[-_LONGEST_STEM:]}-{digest[:10]}"
        return Picture(key, name_of(path.resolve().parent), lambda: _copied(path))

    def _path(self, position: int) -> Path:
        if position < 0:
            raise IndexError(position)
        return self.paths[position]


def _in(path: Path, marks: Path) -> bool:
    return path.resolve().parent == marks.resolve() / IMAGES


def _is_stack(path: Path) -> bool:
    try:
        return stack_in(path) is not None
    except InputError:
        return False


def _is_photo(path: Path) -> bool:
    return path.suffix.lower() in pictures.SUFFIXES and not _is_stack(path)


def _safe(name: str) -> str:
    return re.sub(r"[^\w-]", "_", name)


def _copied(path: Path) -> Encoded:
    """The file itself, which may hold a sensor's counts. One that EXIF turns is stored upright, as it was labelled."""
    pixels, header = read_picture(path), read_header(path)
    if header is None or header.orientation != 1:
        return _lossless(pixels)
    with blame(path, "check the path"):
        return Encoded(path.suffix.lower(), path.read_bytes(), pixels.shape[1], pixels.shape[0])


def _lossless(pixels: Array) -> Encoded:
    """What PNG cannot hold goes to a TIFF, as the one channel that the detectors see."""
    if pixels.dtype not in (np.uint8, np.uint16) or pixels.shape[2:] == (2,):
        pixels = to_grey(pixels)
    suffix = ".png" if pixels.dtype in (np.uint8, np.uint16) else ".tif"
    if pixels.dtype not in (np.uint8, np.uint16, np.int16, np.float32):
        pixels = pixels.astype(np.float64)
    return Encoded(suffix, encode_picture(pixels, suffix), pixels.shape[1], pixels.shape[0])
