"""Labels as a CSV of points or boxes."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from faintsight.core.errors import InputError
from faintsight.files.table import Row, read_table
from faintsight_train.data.catalogue import Catalogue
from faintsight_train.data.folder_names import Key, split_in, split_of
from faintsight_train.data.labels import Annotation, Box, Faults, Labels
from faintsight_train.data.tree import Tree, has_usual_name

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
    "rotation": ("angle", "theta"),
    "label": ("class", "class name", "category"),
}
BEYOND_THE_END = "rows for a frame just beyond the last were passed over"
_PAIRS = (("left", "top"), ("cx", "cy"), ("x", "y"))


def frame_labels(path: Path, xy: str | None, faults: Faults) -> dict[int, list[Box]]:
    """A clip's boxes, by frame. `xy` says what x, y mean beside w, h."""
    found: dict[int, list[Box]] = defaultdict(list)
    for row, boxes in _rows(path, xy, faults):
        with faults:
            found[_frame_of(row)] += boxes
    return dict(found)


def table_labels(
    files: Sequence[Path],
    tree: Tree,
    catalogue: Catalogue,
    stills: Sequence[Path],
    wanted: set[Path],
    xy: str | None,
    faults: Faults,
) -> Labels:
    """Each picture goes by the table nearest above it. Where each split has one, by that of its own split."""
    by_folder: dict[Key, list[Path]] = defaultdict(list)
    for file in files:
        by_folder[tree.key(file.parent)].append(file)
    chosen: dict[Path, Path | None] = {}
    served: dict[Path | None, list[Path]] = defaultdict(list)
    for still in stills:
        if still.parent not in chosen:
            key = tree.key(still.parent)
            near = next(filter(None, (by_folder.get(key[:n]) for n in range(len(key), -1, -1))), [])
            split = split_in(key)
            fitting = [file for file in near if split_of(file.stem) in (split, None) or not split]
            chosen[still.parent] = _only([file for file in fitting if split and split_of(file.stem)] or fitting)
        served[chosen[still.parent]].append(still)
    labels = Labels(formats=["CSV"])
    for table, pictures in served.items():
        if table and not wanted.isdisjoint(pictures):
            labels.annotations |= picture_labels(table, pictures, catalogue, xy, faults)
    return labels


def _only(files: Sequence[Path]) -> Path | None:
    usual = [file for file in files if has_usual_name(file)]
    if len(files) > 1 and len(usual) != 1:
        by_split = all(split_of(file.stem) for file in files)
        raise InputError(
            files[0].parent,
            f"both {files[0].name} and {files[1].name} may hold the labels",
            "put each split's pictures in a folder of its name" if by_split else f"name one labels{files[0].suffix}",
        )
    return next(iter(usual or files), None)


def picture_labels(
    path: Path, pictures: Sequence[Path], catalogue: Catalogue, xy: str | None, faults: Faults
) -> dict[Path, Annotation]:
    """An annotation for each of the pictures that the table speaks for, since those without a row are empty."""
    annotations = {picture: Annotation(str(path), drawn=False) for picture in pictures}
    named: dict[str, Path | None] = {}
    for row, boxes in _rows(path, xy, faults):
        with faults:
            frame = row.cells.get("frame", "")
            if "name" in row.cells or (not frame.isdigit() and catalogue.find(frame, path)):
                if (name := row.cells.get("name", frame)) not in named:
                    named[name] = catalogue.require(name, path, row.place, split_of(path.stem))
                picture = named[name]
            elif (index := _frame_of(row)) < len(pictures):
                picture = pictures[index]
            # Label tools often write one row more than there are frames.
            elif index == len(pictures):
                annotations[pictures[-1]].notes += [BEYOND_THE_END] * len(boxes)
                continue
            else:
                raise InputError(row.place, f"names frame {index} of {len(pictures)}", "count frames from 0")
            if picture in annotations:
                annotations[picture].boxes += boxes
    return annotations


def _rows(path: Path, xy: str | None, faults: Faults) -> Iterator[tuple[Row, list[Box]]]:
    rows = read_table(path, _COLUMNS)
    if not rows:
        return
    columns = rows[0].cells.keys()
    pair = next((pair for pair in _PAIRS if columns >= set(pair)), None)
    if pair is None:
        raise InputError(path, "has no columns x and y", "add them")
    if not columns & {"name", "frame"}:
        raise InputError(path, "does not say which frame a row is for", "add a column `name`, or `frame` from 0")
    sized = next((row for row in rows if row.cells.get("w") and row.cells.get("h")), None)
    if sized and pair[0] == "x" and xy is None:
        cause = "beside w and h, x and y may be a box's centre or its top-left corner"
        raise InputError(sized.place, cause, "add --xy centre or --xy corner, or name the columns cx, cy or left, top")
    for row in rows:
        boxes = []
        with faults:
            # A row with a name and no place marks a frame as empty.
            boxes = [_box(row, pair, xy)] if any(row.cells[column] for column in pair) else []
        yield row, boxes


def _frame_of(row: Row) -> int:
    if "frame" not in row.cells:
        raise InputError(row.place, "does not say which frame it is for", "add a column `frame`, counted from 0")
    frame = row.number("frame")
    if frame < 0 or frame % 1:
        raise InputError(row.place, f"there is no frame {frame:g}", "count frames from 0")
    return int(frame)


def _box(row: Row, pair: tuple[str, str], xy: str | None) -> Box:
    x, y = map(row.number, pair)
    label = row.cells.get("label", "")
    if row.cells.get("rotation") and row.number("rotation") and {"w", "right"} & row.cells.keys():
        raise InputError(row.place, "gives a box an angle, whose unit is unknown", "give the upright box around it")
    if pair[0] == "left" and "right" in row.cells and "bottom" in row.cells:
        return Box.from_corner(x, y, row.number("right") - x, row.number("bottom") - y, label, row.place)
    if not (row.cells.get("w") and row.cells.get("h")):
        size = row.number("size") if row.cells.get("size") else math.nan
        if size <= 0:
            raise InputError(row.place, f"an object of size {size:g} has no area", "correct it, or leave size empty")
        return Box(x, y, size, size, label, row.place)
    w, h = row.number("w"), row.number("h")
    if pair[0] == "left" or (pair[0] == "x" and xy == "corner"):
        return Box.from_corner(x, y, w, h, label, row.place)
    return Box.from_corner(x + 0.5 - w / 2, y + 0.5 - h / 2, w, h, label, row.place)
