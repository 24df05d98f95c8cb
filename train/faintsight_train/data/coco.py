"""Labels in COCO's JSON, with the keys that the viewer adds."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from faintsight.core.errors import InputError, blame
from faintsight.files.limits import LARGE_FILE
from faintsight.files.text import read_text
from faintsight_train.data.labels import CORRECT, Annotation, Box, Faults, is_background, stated_size, unknown_class
from faintsight_train.data.markup import number

_Id = int | str
_Flag = bool | float | None
_T = TypeVar("_T")
_CROWD_ATTRIBUTES = ("iscrowd", "is_crowd")
_Side = Annotated[int, msgspec.Meta(ge=1, le=65535)]


class _Image(msgspec.Struct):
    id: _Id
    file_name: str | None = None
    filename: str | None = None
    width: Any = None
    height: Any = None
    partial: _Flag = None
    sequence: _Id | None = None
    video_id: _Id | None = None


class _Object(msgspec.Struct):
    image_id: _Id
    bbox: list[float] | None = None
    segmentation: msgspec.Raw = msgspec.Raw(b"null")
    category_id: _Id | None = None
    iscrowd: _Flag = None
    ignore: _Flag = None
    negative: _Flag = None
    attributes: Any = None


class _Runs(msgspec.Struct):
    """A mask in run-length code."""

    size: tuple[_Side, _Side]
    counts: list[Annotated[int, msgspec.Meta(ge=0, lt=2**32)]] | Annotated[str, msgspec.Meta(pattern="^[0-o]*[0-O]$")]


class _Category(msgspec.Struct):
    id: _Id
    name: _Id
    supercategory: Any = None


class _Coco(msgspec.Struct):
    """Entries are decoded one by one, so that each fault has its line. Some sets spell two keys another way."""

    images: list[msgspec.Raw]
    categories: list[_Category] = []
    annotations: list[msgspec.Raw] | None = None
    annotation: list[msgspec.Raw] | None = None


class CocoFile:
    FORMAT = "COCO"

    def __init__(self, path: Path) -> None:
        self.path, self._content = path, read_text(path, LARGE_FILE).encode()
        with blame(path, "give labels in COCO's format", RecursionError):
            try:
                self._coco = msgspec.json.decode(self._content, type=_Coco, strict=False)
            except msgspec.DecodeError as error:
                byte = re.search(r"\(byte ([0-9]+)\)", str(error))
                line = self._content.count(b"\n", 0, int(byte[1])) + 1 if byte else None
                place = f"{path}, line {line}" if line else path
                raise InputError(place, str(error), "give labels in COCO's format") from error
        self._classes = {str(category.id): str(category.name).strip() for category in self._coco.categories}
        self._used: set[str] = set()

    @property
    def classes(self) -> list[str]:
        """Without an unused background, or the unused parent that Roboflow puts above all classes."""
        categories = self._coco.categories
        parents = {str(one.supercategory) for one in categories if one.supercategory != one.name}
        rootless = {str(one.id) for one in categories if one.supercategory == "none"}
        return [
            name
            for key, name in self._classes.items()
            if key in self._used or not ((key in rootless and name in parents) or is_background(name))
        ]

    def names(self) -> Iterator[tuple[str, str | None]]:
        """Each picture's name. The format gives it no split."""
        for _, image in self._decoded(self._coco.images, _Image, "image", None):
            yield image.file_name or image.filename or "", None

    def annotations(self, faults: Faults) -> Iterator[tuple[str, str | None, Annotation]]:
        entries = self._coco.annotations or self._coco.annotation or []
        if self._coco.annotations is None and self._coco.annotation is None:
            raise InputError(self.path, "has no `annotations`", "give them, as [] if the pictures hold no objects")
        by_id: dict[str, tuple[str, Annotation]] = {}
        for place, image in self._decoded(self._coco.images, _Image, "image", faults):
            if str(image.id) in by_id:
                faults.add(InputError(place, f"two images have the id {image.id}", "give each its own"))
            sequence = image.sequence if image.sequence is not None else image.video_id
            annotation = Annotation(place, size=stated_size(image.width, image.height), partial=bool(image.partial))
            annotation.sequence = "" if sequence is None else str(sequence)
            by_id[str(image.id)] = image.file_name or image.filename or "", annotation
        decoded = list(self._decoded(entries, _Object, "annotation", faults))
        # No one labels crowds alone.
        brushed = all(entry.iscrowd and _is_mask(entry) for _, entry in decoded)
        for place, entry in decoded:
            with faults:
                if (owner := by_id.get(str(entry.image_id))) is None:
                    raise InputError(place, f"there is no image with id {entry.image_id}", CORRECT)
                owner[1].boxes.append(self._box(entry, place, brushed))
        return ((name, None, annotation) for name, annotation in by_id.values())

    def _box(self, entry: _Object, place: str, brushed: bool) -> Box:
        """With `brushed`, `iscrowd` only says that a shape is a mask."""
        key = "" if entry.category_id is None else str(entry.category_id)
        attributes = entry.attributes if isinstance(entry.attributes, dict) else {}
        box = _shape(entry, attributes, place)
        if entry.negative:
            return box._replace(negative=True)
        # CVAT, which is known by its `attributes`, sets `iscrowd` on all that is drawn with its brush.
        one_object = entry.iscrowd and _is_mask(entry) and (brushed or entry.attributes is not None)
        crowd = (entry.iscrowd and not one_object) or any(attributes.get(name) is True for name in _CROWD_ATTRIBUTES)
        if crowd or entry.ignore:
            return box.to_ignore("`iscrowd`" if crowd else "`ignore`")
        if self._classes and key not in self._classes:
            raise unknown_class(place, key or "(none)", self._classes, "`categories`")
        self._used.add(key)
        note = "masks count as objects, though the tool set their `iscrowd`" if one_object else box.note
        return box._replace(label=self._classes.get(key, key), note=note)

    def _decoded(
        self, entries: list[msgspec.Raw], kind: type[_T], word: str, faults: Faults | None
    ) -> Iterator[tuple[str, _T]]:
        decoder, start, line = msgspec.json.Decoder(kind, strict=False), 0, 1
        for count, raw in enumerate(entries, 1):
            # Entries are in the file's order, so each is the next stretch with its text.
            end = max(self._content.find(raw, start), start)
            line += self._content.count(b"\n", start, end)
            start = end + 1
            place = f"{self.path}, line {line}, {word} {count}"
            try:
                entry = decoder.decode(raw)
            except (msgspec.DecodeError, RecursionError) as error:
                if faults:
                    faults.add(InputError(place, str(error), CORRECT))
            else:
                yield place, entry


def _is_mask(entry: _Object) -> bool:
    return bytes(memoryview(entry.segmentation)[:1]) == b"{"


def _shape(entry: _Object, attributes: dict[str, Any], place: str) -> Box:
    outlined = re.search(rb"[0-9]", memoryview(entry.segmentation)) is not None
    if entry.bbox and len(entry.bbox) != 4:
        raise InputError(place, f"its bbox has {len(entry.bbox)} numbers", "write left, top, width and height")
    if entry.bbox and (any(entry.bbox) or not outlined):
        left, top, w, h = entry.bbox
        # CVAT gives a rotated box as it was before turning. The box of an outline already holds all of it.
        degrees = 0.0 if outlined else number(str(attributes.get("rotation") or 0), "rotation", place)
        return Box.from_corner(left, top, w, h, "", place).rotated(degrees)
    try:
        shape = msgspec.json.decode(entry.segmentation, type=list[list[float]] | _Runs)
    except msgspec.DecodeError:
        raise InputError(place, "has no bbox, polygon or mask", CORRECT) from None
    if isinstance(shape, list):
        return Box.around([value for outline in shape for value in outline], "", place)
    from pycocotools import mask

    runs = {"size": list(shape.size), "counts": shape.counts}
    left, top, w, h = mask.toBbox(runs if isinstance(shape.counts, str) else mask.frPyObjects(runs, *shape.size))
    return Box.from_corner(float(left), float(top), float(w), float(h), "", place)
