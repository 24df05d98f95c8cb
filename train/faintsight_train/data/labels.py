"""The form that every label reader gives."""

from __future__ import annotations

import math
import operator
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from faintsight.core.errors import InputError, first_few, log

IGNORED = "dontcare"
"""The class of areas in which nothing counts either way."""
CORRECT = "correct or remove it"
_IGNORED_SPELLINGS = {IGNORED, "ignore", "ignored", "ignoreregion", "ignoreregions", "ignoredregion", "ignoredregions"}
_FAULTS_SHOWN, _FAULTS_COUNTED = 20, 1000


@lru_cache(maxsize=4096)
def is_ignored(label: str) -> bool:
    return "".join(filter(str.isalnum, label.casefold())) in _IGNORED_SPELLINGS


def is_background(name: str) -> bool:
    """Some tools list it among the classes."""
    return name.casefold().strip("_") == "background"


@lru_cache(maxsize=4096)
def class_name(written: str) -> str:
    """macOS writes accents as characters of their own."""
    return unicodedata.normalize("NFC", written.strip())


class Box(NamedTuple):
    """The centre as in a report, and the size, which is NaN for a bare point."""

    x: float
    y: float
    w: float = math.nan
    h: float = math.nan
    label: str = ""
    place: str = ""
    """The file and the line, for messages."""
    negative: bool = False
    """Certainly not an object."""
    note: str = ""
    """Why it is an area to ignore, or else how it differs from what the file says."""

    @classmethod
    def from_corner(cls, left: float, top: float, w: float, h: float, label: str, place: str) -> Box:
        if not math.isfinite(left + top + w + h):
            raise InputError(place, "a coordinate is not a finite number", CORRECT)
        if not (w > 0 and h > 0):
            raise InputError(place, f"a box of {w:g}x{h:g} has no area", CORRECT)
        return cls(left + w / 2 - 0.5, top + h / 2 - 0.5, w, h, label, place)

    @classmethod
    def around(cls, outline: Sequence[float], label: str, place: str, line: bool = False) -> Box:
        """The box of a polygon, given as x, y, x, y and so on. A `line` is at least a pixel thick."""
        if len(outline) < 4 or len(outline) % 2 or not math.isfinite(sum(outline)):
            raise InputError(place, "its outline is not a list of points", CORRECT)
        left, top = min(outline[::2]), min(outline[1::2])
        w, h = max(outline[::2]) - left, max(outline[1::2]) - top
        more_w, more_h = (max(1 - side, 0) if line else 0 for side in (w, h))
        return cls.from_corner(left - more_w / 2, top - more_h / 2, w + more_w, h + more_h, label, place)

    def rotated(self, degrees: float, ellipse: bool = False) -> Box:
        """The upright box around this box, or the ellipse in it, when that is turned about its centre."""
        if not math.isfinite(degrees):
            raise InputError(self.place, "its rotation is not a finite number", CORRECT)
        if not degrees % 180:
            return self
        cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
        join = math.hypot if ellipse else operator.add
        w, h = join(self.w * cos, self.h * sin), join(self.w * sin, self.h * cos)
        return self._replace(w=w, h=h, note="rotated shapes became the upright box around them")

    def to_ignore(self, why: str) -> Box:
        return self._replace(label=IGNORED, note=why)

    @property
    def ignored(self) -> bool:
        return not self.negative and is_ignored(self.label)

    @property
    def is_object(self) -> bool:
        return not self.negative and not is_ignored(self.label)


@dataclass(slots=True)
class Annotation:
    """All that the labels say about one picture."""

    place: str
    boxes: list[Box] = field(default_factory=list)
    size: tuple[float, float] | None = None
    """The width and height that the labels state."""
    relative: bool = False
    """The boxes are in fractions of the width and height."""
    drawn: bool = True
    """The boxes come from a labelling tool. Others are in a report's coordinates, and stay as they are."""
    mask: Path | None = None
    """The picture that the boxes were read from."""
    upright: bool = False
    """The labelling tool is known to apply a picture's EXIF rotation."""
    partial: bool = False
    sequence: str = ""
    notes: list[str] = field(default_factory=list)
    """One for each thing that was changed or left out. Each reads as a sentence after a count."""


@dataclass
class Labels:
    annotations: dict[Path, Annotation] = field(default_factory=dict)
    """By picture. One without an annotation is unlabelled, which is not the same as empty."""
    classes: list[str] = field(default_factory=list)
    """As declared, in order."""
    formats: list[str] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)
    """Other labels of the same pictures."""


def stated_size(width: object, height: object) -> tuple[float, float] | None:
    """Tools write 0, or nothing, for a picture that they could not open."""
    try:
        size = float(str(width)), float(str(height))
    except ValueError:
        return None
    return size if all(0 < side < math.inf for side in size) else None


def unknown_class(place: str, label: object, known: Iterable[object], where: object) -> InputError:
    cause = f"unknown class {label}: {where} has {first_few(known, 12)}"
    return InputError(place, cause, "correct it, or add the class there")


class Faults:
    """Gathers the InputErrors of the blocks that it guards, so that one run names them all."""

    def __init__(self) -> None:
        self._errors: list[InputError] = []

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        if not isinstance(error, InputError) or len(self._errors) >= _FAULTS_COUNTED:
            return False
        self.add(error)
        return True

    def add(self, error: InputError) -> None:
        self._errors.append(error.with_traceback(None))
        if len(self._errors) >= _FAULTS_COUNTED:
            self.raise_any()

    def raise_any(self) -> None:
        if len(self._errors) <= 1:
            for error in self._errors:
                raise error
            return
        first, *others = self._errors
        for error in others[: _FAULTS_SHOWN - 1]:
            log.error("%s", error)
        count = f"{len(self._errors)}{' or more' * (len(self._errors) >= _FAULTS_COUNTED)}"
        listed = "the others are" if len(others) < _FAULTS_SHOWN else f"{_FAULTS_SHOWN - 1} more are"
        raise InputError(first.subject, first.cause, f"{first.remedy} (one of {count} faults; {listed} named above)")
