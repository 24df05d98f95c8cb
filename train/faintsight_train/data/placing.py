"""Sets boxes on their picture as `run` sees it: upright, in pixels, and within its edges.

Some labelling tools apply a picture's EXIF rotation and others show it as stored, and no format records which.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from pathlib import Path

from faintsight.core.errors import InputError, log
from faintsight.files.orientation import MIRRORED_X, MIRRORED_Y, TRANSPOSED
from faintsight.files.pictures import Header, read_header, read_picture
from faintsight_train.data.labels import CORRECT, Annotation, Box, Faults

_UPRIGHT, _STORED = "upright", "stored"
_SAY_WHICH = "add --exif upright if the labelling tool showed it turned, as a photo viewer does, or --exif stored"
_EDGE_SLACK = 2.0


def place_all(annotations: Mapping[Path, Annotation], exif: str | None, faults: Faults) -> None:
    """Changes them in place. Afterwards `size` is the upright picture's, on those that have boxes or a mask."""
    headers: dict[Path, Header] = {}
    for picture, annotation in annotations.items():
        if annotation.boxes or annotation.mask:
            with faults:
                headers[picture] = _header(picture)
        else:
            annotation.size = None
    turned = {picture: header for picture, header in headers.items() if header.orientation > 1}
    views = _views(
        {picture: annotations[picture] for picture in turned if annotations[picture].drawn}, turned, exif, faults
    )
    drawn = [
        annotations[picture] for picture in headers if annotations[picture].drawn and not annotations[picture].relative
    ]
    boxes = [box for annotation in drawn for box in annotation.boxes]
    if boxes and all(box.x + box.w / 2 <= 0.75 and box.y + box.h / 2 <= 0.75 for box in boxes):
        faults.add(InputError(boxes[0].place, "every box lies within the first pixel", "give pixels, not fractions"))
    overhanging: list[Box] = []
    for picture, header in headers.items():
        if picture in views or picture not in turned or not annotations[picture].drawn:
            with faults:
                overhanging += _place(picture, annotations[picture], header, views.get(picture) == _STORED, faults)
    if len(overhanging) > max(len(boxes) / 10, 2):
        cause = f"this and {len(overhanging) - 1} more of {len(boxes)} boxes lie mostly outside their picture"
        faults.add(InputError(overhanging[0].place, cause, "check that widths and heights are not corners"))


def check_inside(box: Box, width: float, height: float, name: str) -> None:
    if not _centre_within(box, width, height):
        cause = f"({box.x:g}, {box.y:g}) is outside {name}, which is {width:g}x{height:g}"
        raise InputError(box.place, cause, CORRECT)


def _centre_within(box: Box, width: float, height: float) -> bool:
    return -_EDGE_SLACK <= box.x <= width + _EDGE_SLACK and -_EDGE_SLACK <= box.y <= height + _EDGE_SLACK


def _header(picture: Path) -> Header:
    if (header := read_header(picture)) is None:
        height, width = read_picture(picture).shape[:2]
        return Header(width, height)
    return header


def _size(header: Header, stored: bool) -> tuple[int, int]:
    transposed = header.orientation in TRANSPOSED and not stored
    return (header.height, header.width) if transposed else (header.width, header.height)


def _views(
    annotations: Mapping[Path, Annotation], headers: Mapping[Path, Header], exif: str | None, faults: Faults
) -> dict[Path, str]:
    """How each turned picture was shown. One tool made all the labels, so those that tell speak for the rest."""
    if exif:
        return dict.fromkeys(annotations, exif)
    views, doubtful = {}, []
    for picture, annotation in annotations.items():
        sizes = {view: _size(headers[picture], view == _STORED) for view in (_UPRIGHT, _STORED)}
        stated = [view for view, size in sizes.items() if size == annotation.size]
        fitting = [
            view
            for view, size in sizes.items()
            if annotation.relative or all(_centre_within(box, *size) for box in annotation.boxes)
        ]
        signs = {some[0] for some in (stated, fitting) if len(some) == 1}
        if len(signs) > 1:
            cause = f"{picture.name} has an EXIF rotation, and the stated size is the {stated[0]} picture's, "
            faults.add(InputError(annotation.place, f"{cause}but the boxes fit only the {fitting[0]} one", _SAY_WHICH))
        elif signs:
            views[picture] = signs.pop()
        elif annotation.upright:
            views[picture] = _UPRIGHT
        else:
            doubtful.append(picture)
    seen = set(views.values())
    if doubtful and len(seen) != 1:
        if not all(annotations[picture].relative for picture in doubtful):
            some = f"{doubtful[0].name}{f' and {len(doubtful) - 1} more have' if doubtful[1:] else ' has'}"
            cause = f"{some} an EXIF rotation, and nothing tells whether the boxes were drawn before or after it"
            faults.add(InputError(annotations[doubtful[0]].place, cause, _SAY_WHICH))
            return views
        # YOLO states no size, but its trainers all apply the rotation, so labels that ever worked are upright.
        log.info("%d pictures have an EXIF rotation, and their boxes are read as upright; see --exif", len(doubtful))
        seen = {_UPRIGHT}
    return views | dict.fromkeys(doubtful, next(iter(seen), _UPRIGHT))


def _place(picture: Path, annotation: Annotation, header: Header, stored: bool, faults: Faults) -> list[Box]:
    """Returns the boxes in pixels that lost more than half of a side to the edge."""
    width, height = _size(header, stored)
    if annotation.size and annotation.size not in (_size(header, annotation.drawn), _size(header, False)):
        cause = "the labels are for {:g}x{:g}".format(*annotation.size) + f", but {picture.name} is {width}x{height}"
        raise InputError(
            annotation.place, cause, "give the picture that was labelled, or correct the size and the boxes"
        )
    if stored:
        annotation.notes.append("pictures had their boxes turned with their EXIF rotation")
    across, down = (width, height) if annotation.relative else (1, 1)
    placed: dict[tuple[object, ...], Box] = {}
    overhanging = []
    for box in annotation.boxes:
        with faults:
            if not annotation.drawn or math.isnan(box.w):
                check_inside(box, width, height, picture.name)
            else:
                overhanging += [] if annotation.relative or _centre_within(box, width, height) else [box]
                box, whole = _clipped(box, across, down, width, height, picture.name), box
                if max(whole.w * across - box.w, whole.h * down - box.h) > _EDGE_SLACK:
                    annotation.notes.append("boxes were clipped at the picture's edge")
            box = _turned(box, header) if stored else box
            # Tools and merged exports repeat boxes, and the twin would count as an object missed.
            if placed.setdefault((*box[:5], box.negative), box) is not box:
                annotation.notes.append("repeats of a box were passed over")
    annotation.boxes, annotation.size, annotation.relative = list(placed.values()), _size(header, False), False
    return overhanging


def _clipped(box: Box, across: float, down: float, width: int, height: int, name: str) -> Box:
    x, y, half_w, half_h = (box.x + 0.5) * across, (box.y + 0.5) * down, box.w * across / 2, box.h * down / 2
    left, top, right, bottom = max(x - half_w, 0), max(y - half_h, 0), min(x + half_w, width), min(y + half_h, height)
    if not (left < right and top < bottom):
        raise InputError(box.place, f"the box at ({x:g}, {y:g}) is outside {name}, which is {width}x{height}", CORRECT)
    return Box((left + right - 1) / 2, (top + bottom - 1) / 2, right - left, bottom - top, *box[4:])


def _turned(box: Box, header: Header) -> Box:
    """From the picture as stored to the upright one."""
    x = header.width - 1 - box.x if header.orientation in MIRRORED_X else box.x
    y = header.height - 1 - box.y if header.orientation in MIRRORED_Y else box.y
    return box._replace(x=y, y=x, w=box.h, h=box.w) if header.orientation in TRANSPOSED else box._replace(x=x, y=y)
