"""Labels in Pascal VOC's XML, a file for each picture, with what CVAT, roLabelImg and MIT's LabelMe add to it."""

from __future__ import annotations

import math
from pathlib import Path
from xml.etree.ElementTree import Element

from faintsight_train.data.declarations import Declaration
from faintsight_train.data.labels import Annotation, Box, Faults, is_ignored, stated_size, unknown_class
from faintsight_train.data.markup import number, place_of, read_xml
from faintsight_train.data.naming import plain


def voc_picture(path: Path) -> str:
    return read_xml(path).findtext("filename", "")


def voc_annotation(path: Path, declared: Declaration | None, faults: Faults) -> Annotation:
    root, names = read_xml(path), declared.classes.values() if declared else ()
    annotation = Annotation(str(path), size=stated_size(root.findtext("size/width"), root.findtext("size/height")))
    for entry in root.iterfind(".//object"):
        if _is_set(entry, "deleted"):
            annotation.notes.append("objects marked `deleted` were passed over")
            continue
        with faults:
            box = _box(entry, place_of(path, entry))
            box = box.to_ignore("`difficult`") if _is_set(entry, "difficult") else box
            if declared and not is_ignored(box.label) and plain(box.label) not in map(plain, names):
                raise unknown_class(box.place, repr(box.label), names, declared.path.name)
            annotation.boxes.append(box)
    return annotation


def _is_set(entry: Element, flag: str) -> bool:
    return entry.findtext(flag, "").strip().casefold() in ("1", "true")


def _box(entry: Element, place: str) -> Box:
    label = entry.findtext("name", "").strip()

    def numbers(shape: str, *names: str) -> list[float]:
        return [number(entry.findtext(f"{shape}/{name}"), name, place) for name in names]

    if entry.find("robndbox") is not None:
        x, y, w, h, radians = numbers("robndbox", "cx", "cy", "w", "h", "angle")
        return Box.from_corner(x - w / 2, y - h / 2, w, h, label, place).rotated(math.degrees(radians))
    if entry.find("bndbox") is None and (points := entry.findall("polygon/pt")):
        return Box.around(
            [number(point.findtext(axis), axis, place) for point in points for axis in "xy"], label, place
        )
    left, top, right, bottom = numbers("bndbox", "xmin", "ymin", "xmax", "ymax")
    degrees = entry.findtext("attributes/attribute[name='rotation']/value", "0")
    return Box.from_corner(left, top, right - left, bottom - top, label, place).rotated(
        number(degrees, "rotation", place)
    )
