"""The COCO file of a folder of marks: verdicts, and boxes by frame. Every later release must read it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from faintsight.core.errors import InputError
from faintsight.core.tracks import LONGEST_LABEL, Track, Verdict
from faintsight.files.limits import LARGE_FILE
from faintsight.files.text import read_text

_Row = dict[str, Any]
_Place = Annotated[float, Meta(ge=-1e7, le=1e7)]
_Side = Annotated[float, Meta(gt=0, le=1e7)]


class Box(msgspec.Struct, frozen=True):
    """Centred, as a detection is."""

    x: _Place
    y: _Place
    w: _Side
    h: _Side
    label: Annotated[str, Meta(min_length=1, max_length=LONGEST_LABEL)]

    def is_on(self, other: Box) -> bool:
        """Whether each holds the other's centre, and so both mean one object."""
        return 2 * abs(self.x - other.x) <= min(self.w, other.w) and 2 * abs(self.y - other.y) <= min(self.h, other.h)


class Replayed(msgspec.Struct, frozen=True):
    """A track that was marked while a recording was played into the link, under a run id of its own."""

    run: str
    """The recording's."""
    track: Track


@dataclass
class ImageLabels:
    """The labels of one picture."""

    image: _Row
    """As COCO has it."""
    drawn: list[Box] = field(default_factory=list)
    marked: dict[str, Box] = field(default_factory=dict)
    """The detector's own boxes, by their track's id. Its verdict says whether each is an object."""

    @property
    def complete(self) -> bool:
        return not self.image.get("partial")

    def add_marked(self, track: str, box: Box) -> None:
        """A drawn box overrules a verdict, and a verdict overrules an earlier one on the same object."""
        if not any(map(box.is_on, self.drawn)):
            kept = {name: other for name, other in self.marked.items() if not box.is_on(other)}
            self.marked = kept | {track: box}


class Own(msgspec.Struct):
    """What COCO has no place for. Its presence shows that the file is ours to change."""

    v: Literal[1, 2] = 2
    marks: dict[str, Verdict] = {}
    labelled: set[str] = set()
    """The marked tracks whose frames have been added."""
    replayed: dict[str, Replayed] = {}
    """Those that wait for their recording."""


class _Annotation(msgspec.Struct, omit_defaults=True, gc=False):
    id: int
    image_id: int
    category_id: int
    bbox: tuple[_Place, _Place, _Place, _Place]
    area: float
    iscrowd: int
    negative: bool
    track: str | None = None


class _Category(msgspec.Struct):
    id: int
    name: str


class _Coco(msgspec.Struct):
    faintsight: Own
    images: list[_Row] = []
    annotations: list[_Annotation] = []
    categories: list[_Category] = []


def read_labels(path: Path) -> tuple[Own, dict[str, ImageLabels]]:
    """The labels are keyed by their picture's name without its ending."""
    if not path.exists():
        return Own(), {}
    try:
        coco = msgspec.json.decode(read_text(path, LARGE_FILE), type=_Coco)
        images = _images_of(coco)
        keyed = {Path(labels.image["file_name"]).stem: labels for labels in images}
    except (msgspec.DecodeError, LookupError, TypeError, RecursionError) as error:
        cause = f"is damaged, or was not written by this release of `view` ({error})"
        raise InputError(path, cause, "name another folder with --marks") from error
    if coco.faintsight.v == 1:
        coco.faintsight.v, coco.faintsight.labelled = 2, {name for labels in images for name in labels.marked}
    return coco.faintsight, keyed


def _images_of(coco: _Coco) -> list[ImageLabels]:
    images = {image["id"]: ImageLabels(image) for image in coco.images}
    names = {category.id: category.name for category in coco.categories}
    for row in coco.annotations:
        (left, top, w, h), labels = row.bbox, images[row.image_id]
        box = Box(left + w / 2 - 0.5, top + h / 2 - 0.5, w, h, names[row.category_id])
        # Format 1 gave each track pictures of its own.
        if track := msgspec.convert(labels.image.get("sequence"), str | None) if coco.faintsight.v == 1 else row.track:
            labels.marked[track] = box
        else:
            labels.drawn.append(box)
    return list(images.values())


def encode_labels(own: Own, images: Iterable[ImageLabels]) -> bytes:
    coco, categories = _Coco(own), dict[str, int]()
    for number, labels in enumerate(images, 1):
        labels.image["id"] = number
        coco.images.append(labels.image)
        for track, box in *((None, box) for box in labels.drawn), *labels.marked.items():
            # To a hundredth of a pixel. Rounding to whole numbers is several times quicker than to decimals.
            w, h = round(100 * box.w), round(100 * box.h)
            left, top = round(100 * box.x + 50 - 50 * box.w), round(100 * box.y + 50 - 50 * box.h)
            category = categories.setdefault(box.label, len(categories) + 1)
            bbox, negative = (left / 100, top / 100, w / 100, h / 100), own.marks.get(track or "") == "wrong"
            coco.annotations.append(
                _Annotation(
                    len(coco.annotations) + 1, number, category, bbox, round(w * h / 100) / 100, 0, negative, track
                )
            )
    coco.categories = [_Category(number, name) for name, number in categories.items()]
    return msgspec.json.encode(coco)
