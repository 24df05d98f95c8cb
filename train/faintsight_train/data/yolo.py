"""Labels in YOLO's text, a file for each picture."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from faintsight.core.errors import InputError, log
from faintsight.files.limits import SMALL_FILE
from faintsight.files.text import read_text
from faintsight_train.data.declarations import Declaration, Declarations
from faintsight_train.data.labels import Annotation, Box, Faults, unknown_class

_FORM = "write the class, then the centre's x and y, the width and the height, from 0 to 1"
_SLIGHTLY = 0.25
"""How far a value may stray beyond 0..1, to be clipped. Further out, it is in some other unit."""
_LOOKS_RIGHT = re.compile(r"\s*[0-9]+(\.0*)?([ \t;,]+[-+0-9.eE]+){4}")


class YoloFiles:
    def __init__(self, files: Sequence[Path], declarations: Declarations, faults: Faults) -> None:
        self._files, self._declarations, self._faults = files, declarations, faults

    @cached_property
    def _first_ids(self) -> dict[Path, int]:
        served = defaultdict(list)
        for file in self._files:
            if declared := self._declarations.of(file):
                served[declared.path].append(file)
        return {one.path: _first_id(one, served[one.path]) for one in self._declarations}

    def annotation(self, path: Path) -> Annotation:
        annotation, declared = Annotation(str(path), relative=True), self._declarations.of(path)
        first, lines = self._first_ids[declared.path] if declared else 0, list(_lines(path))
        keypoints = bool(declared and declared.keypoints) or all(_has_keypoints(words[1:]) for _, words in lines)
        for number, (word, *words) in lines:
            with self._faults:
                place = f"{path}, line {number}"
                box = _box(words[:4] if keypoints else words, _class(word, declared, first, place), place)
                annotation.boxes.append(
                    box._replace(note="boxes were read without their key points") if keypoints else box
                )
        return annotation


def looks_like_yolo(path: Path) -> bool:
    """Notes and lists lie among the labels too, and an empty file loses nothing by having no picture."""
    try:
        return bool(_LOOKS_RIGHT.match(read_text(path, SMALL_FILE)[:400]))
    except InputError:
        return False


def _lines(path: Path) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(read_text(path, SMALL_FILE).split("\n"), 1):
        words = line.partition("#")[0].replace(";", " ").split()
        # Commas lie between the numbers if nothing else does, or if they end them. Otherwise they are decimal marks.
        if len(words) == 1 or (words and words[0].endswith(",")):
            words = " ".join(words).replace(",", " ").split()
        if words:
            yield number, words


def _id(word: str) -> int | None:
    digits = re.fullmatch(r"([0-9]{1,9})([.,]0*)?", word)
    if not digits and re.fullmatch(r"[0-9]\.[0-9]+e\+0[0-8]", word) and float(word).is_integer():
        # As numpy.savetxt writes it.
        return int(float(word))
    return int(digits[1]) if digits else None


def _first_id(declared: Declaration, files: Sequence[Path]) -> int:
    """1 if the ids, in all splits, run from 1 to the length of a plain list of names. Otherwise 0."""
    if declared.numbered:
        return 0
    used: set[int | None] = set()
    for path in files:
        if looks_like_yolo(path):
            used.update(_id(words[0]) for _, words in _lines(path))
            if 0 in used:
                return 0
    ids = sorted(number for number in used if number is not None)
    if ids and (ids[0], ids[-1]) == (1, len(declared.classes)):
        log.info("%s: the labels use the ids 1 to %d, so 1 is %s", declared.path, ids[-1], declared.classes[0])
        return 1
    if ids and declared.classes and ids[-1] < len(declared.classes):
        log.warning(
            "%s: no label has id 0, %s; if the ids count from 1, number the names in a YAML",
            declared.path,
            declared.classes[0],
        )
    return 0


def _class(word: str, declared: Declaration | None, first: int, place: str) -> str:
    number = _id(word)
    if declared is None:
        if number is None and not word[0].isalpha():
            raise InputError(place, f"the class is {word!r}", _FORM)
        return word if number is None else str(number)
    if number is not None and number - first in declared.classes:
        return declared.classes[number - first]
    if number is None and word in declared.classes.values():
        return word
    known = (f"{key + first} {name}" for key, name in declared.classes.items())
    raise unknown_class(place, word, known, declared.path.name)


def _numbers(words: list[str]) -> list[float]:
    return [float(word.replace(",", ".")) for word in words]


def _has_keypoints(words: list[str]) -> bool:
    """Whether a box is followed by points inside it. As a polygon, its size would be a vertex far from the rest."""
    if len(words) < 6:
        return False
    try:
        x, y, w, h, *rest = _numbers(words)
    except ValueError:
        return False
    step = 3 if len(rest) % 3 == 0 and set(rest[2::3]) <= {0, 1, 2} else 2
    points = [point for point in zip(rest[::step], rest[1::step], strict=False) if any(point)]
    inside = [abs(across - x) <= 0.55 * w and abs(down - y) <= 0.55 * h for across, down in [(w, h), *points]]
    return (step == 3 or not inside[0]) and all(inside[1:])


def _box(words: list[str], label: str, place: str) -> Box:
    """From a box or a polygon. One number more, a confidence or a track's id, is passed over."""
    try:
        numbers = _numbers(words)
    except ValueError:
        raise InputError(place, "holds something that is not a number", _FORM) from None
    if len(numbers) < 4:
        raise InputError(place, f"has {len(words) + 1} of at least 5 numbers", _FORM)
    last = numbers.pop() if len(numbers) % 2 else None
    if min(numbers) < -_SLIGHTLY or max(numbers) > 1 + _SLIGHTLY:
        raise InputError(place, f"{max(numbers, key=lambda value: abs(value - 0.5)):g} is not from 0 to 1", _FORM)
    if last is not None and not (0 <= last <= 1 or (last.is_integer() and last >= -1)):
        raise InputError(place, f"ends in {last:g}, which may be an angle", "give a rotated box by its four corners")
    x, y, w, h = numbers[:4]
    box = (
        Box.around(numbers, label, place) if numbers[4:] else Box.from_corner(x - w / 2, y - h / 2, w, h, label, place)
    )
    return (
        box if last is None else box._replace(note="last columns were taken for a confidence or an id, and passed over")
    )
