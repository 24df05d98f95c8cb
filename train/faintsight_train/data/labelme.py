"""Labels in LabelMe's JSON, a file for each picture. AnyLabeling and X-AnyLabeling write it too."""

from __future__ import annotations

import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import msgspec

from faintsight.core.errors import InputError, blame
from faintsight.files.limits import LARGE_FILE
from faintsight.files.text import read_text
from faintsight_train.data.labels import CORRECT, Annotation, Box, Faults, stated_size

_AREAS = ("rectangle", "rotation", "oriented_rectangle", "polygon")


class _Shape(msgspec.Struct):
    label: str | int
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | str | None = None
    difficult: bool | None = None


class _File(msgspec.Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str | None = None
    image_width: Any = None
    image_height: Any = None


def labelme_picture(path: Path) -> str:
    return _read(path).image_path or ""


def labelme_annotation(path: Path, faults: Faults) -> Annotation:
    content = _read(path)
    annotation = Annotation(str(path), size=stated_size(content.image_width, content.image_height), upright=True)
    with_area = {shape.group_id for shape in content.shapes if shape.shape_type != "point"} - {None}
    # The polygons of one group are the visible parts of one object.
    parts: dict[object, list[tuple[str, _Shape]]] = defaultdict(list)
    for number, shape in enumerate(content.shapes, 1):
        grouped = shape.group_id is not None and shape.shape_type in ("polygon", None)
        parts[(shape.group_id, shape.label) if grouped else number].append((f"{path}, shape {number}", shape))
    for (place, shape), *others in parts.values():
        if shape.shape_type == "point" and shape.group_id in with_area:
            annotation.notes.append("key points were passed over")
            continue
        annotation.notes += ["polygons were joined to another of their group"] * len(others)
        points = [*shape.points, *(point for _, other in others for point in other.points)]
        with faults:
            for box in _boxes(shape.shape_type or "polygon", points, str(shape.label).strip(), place):
                box = box._replace(label="", negative=True) if box.label == "_background_" else box
                annotation.boxes.append(box.to_ignore("`difficult`") if shape.difficult else box)
    return annotation


def _read(path: Path) -> _File:
    with blame(path, "save it again from LabelMe", msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(read_text(path, LARGE_FILE), type=_File, strict=False)


def _boxes(kind: str, points: list[tuple[float, float]], label: str, place: str) -> list[Box]:
    outline = [number for point in points for number in point]
    if kind in ("point", "points") and points:
        return [Box(x - 0.5, y - 0.5, label=label, place=place) for x, y in points]
    if kind == "circle" and len(points) == 2:
        (x, y), radius = points[0], math.dist(*points)
        return [Box.from_corner(x - radius, y - radius, 2 * radius, 2 * radius, label, place)]
    if kind == "mask" and len(points) == 2:
        # These are its first and its last pixel.
        return [Box.around([*points[0], points[1][0] + 1, points[1][1] + 1], label, place)]
    if kind in (*_AREAS, "line", "linestrip"):
        return [Box.around(outline, label, place, line=kind not in _AREAS)]
    raise InputError(place, f"a {kind!r} of {len(points)} points cannot be read", CORRECT)
