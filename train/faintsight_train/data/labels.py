"""The form that every label reader gives."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from faintsight.errors import InputError
from faintsight.pictures import name_of

IGNORED = "dontcare"
"""The class of areas in which nothing counts either way."""
_IGNORED_SPELLINGS = {IGNORED, "dont_care", "don't care", "ignore", "ignored", "ignored regions"}


class Box(NamedTuple):
    """The centre as in a report, and the size, which is NaN for a bare point."""

    x: float
    y: float
    w: float = math.nan
    h: float = math.nan
    label: str = ""
    place: str = ""
    """The file and the line, for messages."""

    @classmethod
    def from_corner(cls, left: float, top: float, w: float, h: float, label: str, place: str) -> Box:
        if not (w > 0 and h > 0):
            raise InputError(place, f"a box of {w:g}x{h:g} has no area", "correct or remove it")
        return cls(left + w / 2 - 0.5, top + h / 2 - 0.5, w, h, label, place)

    @property
    def ignored(self) -> bool:
        return self.label.casefold() in _IGNORED_SPELLINGS


Labels = Callable[[int, str | None, tuple[int, ...]], list[Box] | None]
"""From a frame's index, name and shape to its boxes, or to None if it has no label file."""


def key_of(name: str) -> str:
    """What a picture and its labels have in common, whatever system wrote the path."""
    return unicodedata.normalize("NFC", PureWindowsPath(name).name).casefold()


class Names:
    """Finds which of a folder's pictures a label means: by its name, or else by its name without the ending."""

    def __init__(self, pictures: Sequence[Path]) -> None:
        names = [name_of(path) for path in pictures]
        self._known = {key_of(Path(name).stem): name for name in names} | {key_of(name): name for name in names}
        self._known |= {name: name for name in names}

    def find(self, written: str) -> str | None:
        key = key_of(written)
        return self._known.get(written) or self._known.get(key) or self._known.get(key.rpartition(".")[0])

    def require(self, written: str, place: str) -> str:
        if (name := self.find(written)) is None:
            raise InputError(place, f"there is no picture named {written!r}", "correct the name or add the picture")
        return name
