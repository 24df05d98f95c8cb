"""Labels in CVAT's own XML, for images or for the exported frames of a video."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from faintsight.core.errors import InputError
from faintsight_train.data.folder_names import split_of
from faintsight_train.data.labels import Annotation, Box, Faults, stated_size, unknown_class
from faintsight_train.data.markup import number, place_of, read_xml
from faintsight_train.data.naming import short_name

_NOT_SHAPES = ("tag", "attribute")


class CvatFile:
    FORMAT = "CVAT"

    def __init__(self, path: Path) -> None:
        self.path, self._root = path, read_xml(path)
        self.classes = [
            label.findtext("name", "").strip()
            for label in self._root.iterfind("meta//labels/label")
            if label.findtext("type") != "tag"
        ]
        self._known, self._sequence = set(self.classes), short_name(path)

    def names(self) -> Iterator[tuple[str, str | None]]:
        """Each picture's name and split."""
        for image in self._root.iterfind("image"):
            yield image.get("name", ""), split_of(image.get("subset", ""))

    def annotations(self, faults: Faults) -> Iterator[tuple[str, str | None, Annotation]]:
        for image, (name, split) in zip(self._root.iterfind("image"), self.names(), strict=True):
            annotation = Annotation(
                place_of(self.path, image), size=stated_size(image.get("width"), image.get("height"))
            )
            annotation.notes += ["tags of whole pictures were passed over"] * len(image.findall("tag"))
            for shape in image:
                with faults:
                    annotation.boxes += self._boxes(shape, shape.get("label", ""))
            yield name, split, annotation
        frames: dict[str, Annotation] = {}
        for track in self._root.iterfind("track"):
            for shape in track:
                if shape.get("outside") != "1" and shape.tag not in _NOT_SHAPES:
                    annotation = Annotation(place_of(self.path, shape), sequence=self._sequence)
                    annotation = frames.setdefault(f"frame_{shape.get('frame', ''):0>6}", annotation)
                    with faults:
                        annotation.boxes += self._boxes(shape, track.get("label", ""))
        yield from ((name, None, annotation) for name, annotation in frames.items())

    def fill(self, annotations: dict[Path, Annotation], pictures: Iterable[Path]) -> None:
        """Tracks say nothing of the frames in which nothing was seen, so those get empty annotations."""
        if self._root.find("track") is not None:
            for picture in pictures:
                if picture.stem.startswith("frame_") and self.path.parent in picture.parents:
                    annotations.setdefault(picture, Annotation(str(self.path), sequence=self._sequence))

    def _boxes(self, shape: Element, label: str) -> list[Box]:
        place, label = place_of(self.path, shape), label.strip()

        def numbers(*names: str) -> list[float]:
            return [number(shape.get(name), name, place) for name in names]

        if shape.tag in _NOT_SHAPES:
            return []
        if self._known and label not in self._known:
            raise unknown_class(place, repr(label), self.classes, "its <meta>")
        if shape.tag in ("polygon", "polyline", "points"):
            outline = [number(text, "a point", place) for text in shape.get("points", "").replace(";", ",").split(",")]
            if shape.tag != "points" or len(outline) % 2:
                return [Box.around(outline, label, place, line=shape.tag == "polyline")]
            pairs = zip(outline[::2], outline[1::2], strict=True)
            return [Box(x - 0.5, y - 0.5, label=label, place=place) for x, y in pairs]
        if shape.tag == "box":
            left, top, right, bottom = numbers("xtl", "ytl", "xbr", "ybr")
            w, h = right - left, bottom - top
        elif shape.tag == "ellipse":
            x, y, across, down = numbers("cx", "cy", "rx", "ry")
            left, top, w, h = x - across, y - down, 2 * across, 2 * down
        elif shape.tag == "mask":
            left, top, w, h = numbers("left", "top", "width", "height")
        else:
            raise InputError(place, f"a <{shape.tag}> cannot be read", "export it as boxes or polygons")
        degrees = number(shape.get("rotation", "0"), "rotation", place)
        return [Box.from_corner(left, top, w, h, label, place).rotated(degrees, ellipse=shape.tag == "ellipse")]
