"""Labels as boxes: COCO, Pascal VOC and YOLO."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

import msgspec

from faintsight.errors import InputError, blame
from faintsight.pictures import name_of
from faintsight.text import read_text
from faintsight_train.data.labels import IGNORED, Box, Labels, Names


class _Image(msgspec.Struct):
    id: int | str
    file_name: str = ""
    filename: str = ""


class _Annotation(msgspec.Struct):
    image_id: int | str
    bbox: tuple[float, float, float, float]
    category_id: int | str = ""
    iscrowd: int | bool = 0


class _Category(msgspec.Struct):
    id: int | str
    name: str


class _Coco(msgspec.Struct):
    """Some published sets spell two of the keys another way."""

    images: list[_Image]
    categories: list[_Category] = []
    annotations: list[_Annotation] = []
    annotation: list[_Annotation] = []


def is_coco(path: Path) -> bool:
    return '"images"' in read_text(path)


def coco_labels(path: Path, names: Names) -> Labels:
    with blame(path, "give labels in COCO's format", msgspec.DecodeError):
        coco = msgspec.json.decode(read_text(path), type=_Coco, strict=False)
    pictures = {image.id: names.require(image.file_name or image.filename, str(path)) for image in coco.images}
    classes = {category.id: category.name for category in coco.categories}
    found: dict[str | None, list[Box]] = {name: [] for name in pictures.values()}
    for number, entry in enumerate(coco.annotations + coco.annotation):
        place = f"{path}, annotation {number}"
        if entry.image_id not in pictures:
            raise InputError(place, f"there is no image with id {entry.image_id}", "correct or remove it")
        label = IGNORED if entry.iscrowd else classes.get(entry.category_id, str(entry.category_id))
        found[pictures[entry.image_id]].append(Box.from_corner(*entry.bbox, label, place))
    return lambda index, name, shape: found.get(name)


def voc_labels(files: Sequence[Path], names: Names) -> Labels:
    found: dict[str | None, list[Box]] = {}
    for path in files:
        with blame(path, "give labels in Pascal VOC's format", ElementTree.ParseError, ValueError):
            boxes = found[names.require(name_of(path), str(path))] = []
            for number, entry in enumerate(ElementTree.parse(path).iterfind("object"), 1):
                left, top, right, bottom = (
                    float(entry.findtext(f"bndbox/{side}", "")) for side in ("xmin", "ymin", "xmax", "ymax")
                )
                label = entry.findtext("name", "").strip()
                boxes.append(Box.from_corner(left, top, right - left, bottom - top, label, f"{path}, object {number}"))
    return lambda index, name, shape: found.get(name)


def yolo_labels(files: Sequence[Path], names: Names, root: Path) -> Labels:
    classes = _yolo_classes(root)
    paths = {names.require(name_of(path), str(path)): path for path in files}

    def boxes(index: int, name: str | None, shape: tuple[int, ...]) -> list[Box] | None:
        if name not in paths:
            return None
        found = []
        for number, line in enumerate(read_text(paths[name]).splitlines(), 1):
            place = f"{paths[name]}, line {number}"
            if line.strip():
                with blame(place, "write: class, then x, y, width and height from 0 to 1", ValueError):
                    kind, *numbers = line.split()
                    x, y, w, h = (float(text) * side for text, side in zip(numbers, shape[1::-1] * 2, strict=True))
                found.append(Box.from_corner(x - w / 2, y - h / 2, w, h, classes.get(kind, kind), place))
        return found

    return boxes


def _yolo_classes(root: Path) -> dict[str, str]:
    import yaml

    for path in sorted(root.glob("[!.]*.y*ml")):
        with blame(path, "correct the YAML", yaml.YAMLError):
            content = yaml.safe_load(read_text(path))
        if isinstance(content, dict) and isinstance(listed := content.get("names"), (dict, list)):
            return {
                str(key): str(name) for key, name in (listed.items() if isinstance(listed, dict) else enumerate(listed))
            }
    return {}
