"""The one reader for tables that people type or save from a spreadsheet."""

from __future__ import annotations

import csv
import io
import itertools
import math
import re
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from faintsight.core.errors import InputError, blame
from faintsight.files.text import read_text

_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 1000
_LONGEST_HEADING = 200
_NUMBER = re.compile(r"[-+]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_PLAIN = {mark: re.compile(rf"-?[0-9]{{1,15}}([{mark}][0-9]*)?") for mark in ".,"}
"""By the table's decimal mark: the usual numbers, which need no further checks."""
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_GROUPED = re.compile(
    r"[-+]?[0-9]{1,3}(?:([.,])[0-9]{3})+(?!\1)[.,][0-9]+|[-+]?[0-9]{1,3}(?:([\s'])[0-9]{3})+([.,][0-9]+)?"
)
"""A thousands mark that cannot be the decimal mark: 1,200.5 or 1 200."""
_UNIT = re.compile(r"[(\[](.*?)[)\]]")
_COMMENT = re.compile(r"#(\s|$)")


@dataclass(frozen=True)
class Row:
    place: str
    """The file and the line, for messages."""
    cells: dict[str, str]
    """By the caller's own column names. Columns that the file lacks are left out."""
    decimal_mark: str
    units: Mapping[str, str]
    """What the headings give in brackets, by column."""

    def number(self, column: str) -> float:
        if _PLAIN[self.decimal_mark].fullmatch(text := self.cells[column]):
            return float(text.replace(",", "."))
        text = text.replace("\N{MINUS SIGN}", "-")
        if grouped := _GROUPED.fullmatch(text):
            return float(text.replace(grouped[1] or grouped[2], "").replace(",", "."))
        if not _NUMBER.fullmatch(text) or not math.isfinite(value := float(text.replace(",", "."))):
            raise InputError(
                self.place,
                f"{column} is {reprlib.repr(self.cells[column])}, which is not a number",
                "write digits with one decimal mark at most",
            )
        if _MAYBE_THOUSANDS.fullmatch(text) and self.decimal_mark not in text:
            raise InputError(
                self.place,
                f"{column} is {text}, which may be a decimal or have a thousands mark",
                "write numbers without thousands marks",
            )
        return value


def read_table(path: Path, columns: Mapping[str, Sequence[str]], needed: int = 2) -> list[Row]:
    """The rows below the header, which is the first line that names `needed` of the columns.

    `columns` gives the other spellings of each. Case, spaces, punctuation and a unit in brackets do not count.
    """
    text = read_text(path)
    known = {_plain(spelling): name for name, others in columns.items() for spelling in (name, *others)}
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        with blame(path, "save it as CSV", csv.Error):
            lines = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
            for _, cells in itertools.islice(lines, _MOST_TITLE_LINES):
                names = [known.get(_plain(cell)) for cell in cells]
                if len(set(names) - {None}) >= needed:
                    return _rows(path, names, cells, list(lines), delimiter)
    raise InputError(path, "no line names the columns", f"start with a header made from: {', '.join(columns)}")


def _rows(
    path: Path, names: list[str | None], header: list[str], lines: list[tuple[int, list[str]]], delimiter: str
) -> list[Row]:
    if twice := {name for name in names if name and names.count(name) > 1}:
        raise InputError(path, f"two columns both give {twice.pop()}", "rename or remove one")
    lines = [(line, cells) for line, cells in lines if any(cells) and cells != header and not _COMMENT.match(cells[0])]
    numbers = [cell for _, cells in lines for cell in cells if _NUMBER.fullmatch(cell)]
    sure = [cell for cell in numbers if not _MAYBE_THOUSANDS.fullmatch(cell)]
    commas = any("," in cell for cell in (numbers if delimiter == ";" else sure)) and not any(
        "." in cell for cell in sure
    )
    units = {
        name: unit[1].strip()
        for name, heading in zip(names, header, strict=True)
        if name and (unit := _UNIT.search(heading[:_LONGEST_HEADING]))
    }
    rows = []
    for line, cells in lines:
        place = f"{path}, line {line}"
        if any(cells[len(names) :]):
            raise InputError(place, "has more cells than the header", "quote any cell that holds the separator")
        padded = cells + [""] * (len(names) - len(cells))
        rows.append(
            Row(
                place,
                {name: cell for name, cell in zip(names, padded, strict=False) if name},
                "," if commas else ".",
                units,
            )
        )
    return rows


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", _UNIT.sub("", heading[:_LONGEST_HEADING]).casefold())
