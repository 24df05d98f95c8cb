"""Labels as a CSV of points or boxes."""

from __future__ import annotations

import math
from collections import defaultdict
from pathlib import Path

from faintsight.errors import InputError
from faintsight.table import Row, read_table
from faintsight_train.data.labels import Box, Labels, Names

_COLUMNS = {
    "name": ("file", "filename", "image", "image name", "path"),
    "frame": ("index", "frame number"),
    "x": ("col", "column"),
    "y": ("row",),
    "cx": ("x centre", "x center", "centre x", "center x"),
    "cy": ("y centre", "y center", "centre y", "center y"),
    "left": ("xmin", "x1"),
    "top": ("ymin", "y1"),
    "right": ("xmax", "x2"),
    "bottom": ("ymax", "y2"),
    "w": ("width",),
    "h": ("height",),
    "size": ("diameter",),
    "label": ("class",),
}
_PAIRS = (("left", "top"), ("cx", "cy"), ("x", "y"))


def csv_labels(path: Path, names: Names | None, xy: str | None) -> tuple[Labels, int]:
    """The labels, and the highest frame number that they use. `xy` says what x, y mean beside w, h."""
    found: dict[int | str, list[Box]] = defaultdict(list)
    for row in read_table(path, _COLUMNS):
        pair = next((pair for pair in _PAIRS if row.cells.keys() >= set(pair)), None)
        if pair is None:
            raise InputError(path, "has no columns x and y", "add them")
        # A row with a name and no place marks a frame as empty.
        boxes = [_box(row, pair, xy)] if any(row.cells[column] for column in pair) else []
        found[_frame_of(row, names)] += boxes
    last = max((key for key in found if isinstance(key, int)), default=0)
    return lambda index, name, shape: found.get(name or "", []) + found.get(index, []), last


def _frame_of(row: Row, names: Names | None) -> int | str:
    if names and "name" in row.cells:
        return names.require(row.cells["name"], row.place)
    if "frame" not in row.cells:
        raise InputError(
            row.place, "does not say which frame it is for", "add a column `name`, or `frame` counted from 0"
        )
    if names and not row.cells["frame"].isdigit() and (name := names.find(row.cells["frame"])):
        return name
    frame = row.number("frame")
    if frame < 0 or frame % 1:
        raise InputError(row.place, f"there is no frame {frame:g}", "count frames from 0")
    return int(frame)


def _box(row: Row, pair: tuple[str, str], xy: str | None) -> Box:
    x, y = map(row.number, pair)
    label = row.cells.get("label", "")
    if pair[0] == "left" and "right" in row.cells and "bottom" in row.cells:
        return Box.from_corner(x, y, row.number("right") - x, row.number("bottom") - y, label, row.place)
    if not (row.cells.get("w") and row.cells.get("h")):
        size = row.number("size") if row.cells.get("size") else math.nan
        return Box(x, y, size, size, label, row.place)
    w, h = row.number("w"), row.number("h")
    if pair[0] == "x" and xy is None:
        cause = "beside w and h, x and y may be a box's centre or its top-left corner"
        raise InputError(row.place, cause, "add --xy centre or --xy corner, or name the columns cx, cy or left, top")
    if pair[0] == "left" or (pair[0] == "x" and xy == "corner"):
        return Box.from_corner(x, y, w, h, label, row.place)
    return Box.from_corner(x + 0.5 - w / 2, y + 0.5 - h / 2, w, h, label, row.place)
