"""Which row of a table is a picture's. Cameras start their numbers again in each folder, so folders count too."""

from __future__ import annotations

from collections import defaultdict
from itertools import takewhile
from pathlib import Path, PureWindowsPath

from faintsight.core.errors import InputError

_REMEDY = "give each picture one row, with its folder in the name"


class RowsByName:
    def __init__(self, table: Path) -> None:
        self._table, self._count = table, 0
        self._rows: dict[tuple[str, ...], dict[tuple[str, ...], int]] = defaultdict(dict)
        """By the file's own name, and then by its whole path."""
        self._pictures: dict[int, str] = {}

    def add(self, name: str) -> int:
        """Returns the row's number."""
        path = _backwards(name)
        if path in (namesakes := self._rows[path[:1]]):
            raise InputError(self._table, f"two rows are for {name!r:.200}", _REMEDY)
        namesakes[path], self._count = self._count, self._count + 1
        return namesakes[path]

    def row_of(self, name: str) -> int | None:
        """Of the rows with the file's name, the one that shares most of its folders."""
        path = _backwards(name)
        shared = {row: _shared(path, other) for other, row in self._rows.get(path[:1], {}).items()}
        if not (best := [row for row, length in shared.items() if length == max(shared.values())]):
            return None
        if best[1:]:
            raise InputError(self._table, f"several rows may be for {name}", _REMEDY)
        if (other := self._pictures.setdefault(best[0], name)) != name:
            raise InputError(self._table, f"one row fits both {other} and {name}", _REMEDY)
        return best[0]


def _shared(one: tuple[str, ...], other: tuple[str, ...]) -> int:
    return sum(takewhile(bool, map(str.__eq__, one, other)))


def _backwards(name: str) -> tuple[str, ...]:
    """The file's name, and then its folders. Windows's paths take either slash."""
    return PureWindowsPath(name.casefold()).parts[::-1]
