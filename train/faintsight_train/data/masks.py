"""Labels as masks: white blobs on black, or objects that are told apart by an id or a colour."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.errors import InputError
from faintsight.core.scaling import to_grey
from faintsight.files.painting import read_layer
from faintsight_train.data.labels import Annotation, Box

_WHITE = 127
"""In an 8-bit mask with anything brighter, an object's outline runs at this level."""
_VOC_VOID = (192, 224, 224)
_HIGHEST_CLASS_ID = 32
_UNEVEN = 0.04
"""Of the range: what JPEG does to a flat background."""
_COLOURFUL = 32


def mask_annotation(path: Path) -> Annotation:
    pixels, opaque = read_layer(path)
    annotation = Annotation(str(path), size=(pixels.shape[1], pixels.shape[0]), drawn=False, mask=path)
    values, coloured = _values(pixels, opaque, annotation)
    if not values.any():
        return annotation
    blobs = cv2.connectedComponents((values > 0).view(np.uint8))[1]
    if values[values > 0].min() == values.max():
        annotation.boxes = _boxes(blobs, annotation.place)
        return annotation
    from skimage.measure import label

    pieces = label(np.searchsorted(np.unique(values), values), connectivity=2)  # type: ignore[no-untyped-call]
    soft = path.suffix.lower() in (".jpg", ".jpeg") or _is_soft(blobs, pieces)
    if coloured and soft:
        values = cv2.absdiff(pixels, np.full_like(pixels, np.median(pixels[::4, ::4], (0, 1)))).max(2)
        values = values if opaque is None else opaque.view(np.uint8)
    whitish = not coloured and pixels.dtype == np.uint8 and values.max() > _WHITE
    if not (soft or whitish):
        annotation.boxes = _boxes(pieces, annotation.place)
        return annotation
    bright = values > (_WHITE if whitish else values.max() / 2)
    if not soft:
        bright &= ~_outlined(values, blobs)
    objects = cv2.connectedComponents(bright.view(np.uint8))[1]
    apart = (blobs > 0) & ~np.isin(blobs, blobs[bright])
    if soft:
        lost = len(np.unique(blobs[apart & (values > values.max() / 4)]))
        annotation.notes += ["faint patches in masks with soft edges were passed over"] * lost
    else:
        ids = apart & ~((values > _WHITE) & _outlined(values, blobs))
        specks = ids & (np.bincount(pieces.ravel()) == 1)[pieces]
        annotation.notes += ["single grey pixels in masks were passed over"] * np.count_nonzero(specks)
        objects = np.where(ids & ~specks, pieces + objects.max(), objects)
    annotation.boxes = _boxes(objects, annotation.place)
    return annotation


def _values(pixels: Array, opaque: Array | None, annotation: Annotation) -> tuple[Array, bool]:
    """One number for each pixel, which is 0 on the background, and whether the numbers stand for colours."""
    planes = cv2.split(pixels[..., :3]) if pixels.ndim == 3 and pixels.dtype == np.uint8 else ()
    if planes and (opaque is not None or max(cv2.norm(planes[0], p, cv2.NORM_INF) for p in planes[1:]) > _COLOURFUL):
        values = pixels[..., :3] @ np.array([1, 1 << 8, 1 << 16]) + 1
        values[(pixels[..., :3] == _VOC_VOID).all(2) if opaque is None else ~opaque] = 0
        grey = to_grey(pixels[..., :3]) if opaque is None else opaque.view(np.uint8)
        coloured = True
    else:
        values = grey = to_grey(pixels) if opaque is None else opaque.view(np.uint8)
        coloured = False
    few = grey[::3, ::3].astype(np.float64)
    background = np.median(few)
    if np.mean(np.abs(few - background) <= _UNEVEN * np.ptp(few)) < 0.5:
        cause = "is not a mask: no one value fills its background"
        raise InputError(annotation.place, cause, "save the objects alone, as white on black")
    usual = np.sort(values[::3, ::3], axis=None)[few.size // 2]
    if coloured:
        return np.where(values == usual, 0, values), True
    if usual > _WHITE and usual >= values.max() - _UNEVEN * 255:
        annotation.notes.append("masks have a white background, and were read as negatives")
        return values.max() - values, False
    return np.where(values <= usual, 0, values), False


def _is_soft(blobs: Array, pieces: Array) -> bool:
    """Whether blobs fade out through many values, as a brush or a resize leaves them, or hold a few flat areas."""
    inside = blobs > 0
    _, firsts, areas = np.unique(pieces[inside], return_index=True, return_counts=True)
    owners = blobs[inside][firsts]
    shared = areas[np.bincount(owners)[owners] > 1]
    return bool(len(shared) and np.median(shared) <= 2)


def _outlined(values: Array, blobs: Array) -> Array:
    """The blobs that are class ids inside a white outline, which VOC draws around each object."""
    ids = (values > 0) & (values <= _HIGHEST_CLASS_ID)
    bare = ids & (cv2.erode(values, np.ones((3, 3), np.uint8)) == 0)
    return np.isin(blobs, np.setdiff1d(blobs[ids], blobs[bare]))


def _boxes(objects: Array, place: str) -> list[Box]:
    """For each number above 0, the centroid of its pixels and the size of the box around them."""
    y, x = np.divmod(np.flatnonzero(objects > 0), objects.shape[1])
    order = np.argsort(objects[y, x], kind="stable")
    _, starts, areas = np.unique(objects[y, x][order], return_index=True, return_counts=True)
    points = np.c_[x, y][order]
    centres = np.add.reduceat(points, starts) / areas[:, None]
    sizes = np.maximum.reduceat(points, starts) - np.minimum.reduceat(points, starts) + 1
    return [Box(x, y, w, h, place=place) for (x, y), (w, h) in zip(centres.tolist(), sizes.tolist(), strict=True)]
