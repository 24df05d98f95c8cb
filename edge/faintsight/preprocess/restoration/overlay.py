"""Finds what a camera has burnt into its picture: lines of text, crosshairs and logos."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.indices import nonzero_pixels
from faintsight.preprocess.restoration.bars import Box

_BRIGHT, _BRIGHTEST, _STANDS_OUT = 185, 215, 40
"""Ink is at least this bright, in places that bright, and so much brighter than what lies beside its strokes."""
_OUTLINED = 130
"""A thin stroke on a dark outline is dimmer, but stands out by so much."""
_LINE_HEIGHTS = (7, 0.07)
"""In pixels, and as a share of the picture's longer side."""
_SHORTEST_ARM, _SHORTEST_RETICLE = 13, 6
_STEEP, _FEWEST_STEPS, _BAND_MARGIN = 65, 6, 14
_SEARCHED_SIDE = 1280
_RIM = 3
"""For an outline, and for a codec's ringing."""


class Overlay(NamedTuple):
    text: list[Box]
    """Text changes from frame to frame, so nothing in these boxes is reported."""
    symbols: list[tuple[Box, Array]]
    """Each with the mask of its strokes, which are painted over: a crosshair lies on what matters most."""

    def mask(self, shape: tuple[int, ...], *, with_symbols: bool = False) -> Array | None:
        boxes = self.text + ([box for box, _ in self.symbols] if with_symbols else [])
        if not boxes:
            return None
        mask = np.zeros(shape[:2], bool)
        for box in boxes:
            mask[area_of(box)] = True
        return mask

    def painted_over(self, pixels: Array) -> Array:
        if not self.symbols:
            return pixels
        pixels = np.array(pixels if pixels.ndim == 2 else pixels[..., :3])
        for box, strokes in self.symbols:
            pixels[area_of(box)] = cv2.inpaint(pixels[area_of(box)], strokes, 2, cv2.INPAINT_NS)
        return pixels


def area_of(box: Box) -> tuple[slice, slice]:
    left, top, width, height = box
    return slice(top, top + height), slice(left, left + width)


def find_overlay(plane: Array) -> Overlay:
    """`plane` is uint8, and ink is bright in it."""
    if (step := max(plane.shape) // _SEARCHED_SIDE) < 2:
        return _overlay_in(plane)
    # An overlay grows with its picture, so a large one has pixels to spare.
    text, symbols = _overlay_in(np.ascontiguousarray(plane[step - 1 :: step, step - 1 :: step]))

    def enlarged(box: Box) -> Box:
        return step * box[0], step * box[1], step * box[2], step * box[3]

    return Overlay(
        [enlarged(box) for box in text],
        [(enlarged(box), strokes.repeat(step, 0).repeat(step, 1)) for box, strokes in symbols],
    )


def _overlay_in(plane: Array) -> Overlay:
    unit = max(round(max(plane.shape) / 640), 1)
    symbols, sure, doubtful = list[tuple[Box, Array]](), list[Box](), list[Box]()
    for top, bottom in _bands_with_drawn_edges(plane, unit):
        ink = _ink(band := plane[top:bottom], unit)
        joined = cv2.dilate(ink, np.ones((1, 8 * unit + 1), np.uint8))
        for outline in cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            x, y, w, h = cv2.boundingRect(outline)
            area = area_of((x, y, w, h))
            if max(w - 8 * unit, h) < _SHORTEST_RETICLE or band[area].max() < _BRIGHTEST:
                continue
            if _is_text(ink[area], joined[area], _LINE_HEIGHTS[1] * max(plane.shape)):
                sure.append((x, top + y, w, h))
            elif _is_symbol(ink[area], (x + w / 2, top + y + h / 2), plane.shape, unit):
                x, y, w, h = around = _grown((x, y, w, h), _RIM, _RIM + 1, band.shape)
                symbols.append(((x, top + y, w, h), cv2.dilate(ink[area_of(around)], np.ones((3, 3), np.uint8))))
            else:
                doubtful.append((x, top + y, w, h))
    words = sure + [box for box in doubtful if any(_is_like(box, word, plane, unit) for word in sure)]
    return Overlay([_grown(box, box[3] // 3, _RIM, plane.shape) for box in words], symbols)


def _bands_with_drawn_edges(plane: Array, unit: int) -> list[tuple[int, int]]:
    """Top and bottom of each. Optics seldom give a step as steep as the side of a drawn stroke."""
    rows = plane[:: 2 * unit]
    if rows.shape[1] <= unit:
        return []
    raised = cv2.threshold(rows[:, unit:], _BRIGHT, 0, cv2.THRESH_TOZERO)[1]
    steps = cv2.threshold(cv2.subtract(raised, rows[:, :-unit], raised), _STEEP, 0, cv2.THRESH_TOZERO, raised)[1]
    if cv2.countNonZero(steps) < _FEWEST_STEPS:
        return []
    steep, margin = nonzero_pixels(steps)[1] * 2 * unit, _BAND_MARGIN * unit
    bands = np.split(steep, np.flatnonzero(np.diff(steep) > 2 * margin) + 1)
    return [(max(int(band[0]) - margin, 0), int(band[-1]) + margin) for band in bands if len(band) >= _FEWEST_STEPS]


def _ink(plane: Array, unit: int) -> Array:
    """255 on thin bright strokes."""
    ridges = cv2.morphologyEx(plane, cv2.MORPH_TOPHAT, np.ones((4 * unit + 1,) * 2, np.uint8))
    least = np.where(np.arange(256) >= _BRIGHT, _STANDS_OUT, _OUTLINED).astype(np.uint8)
    return cv2.compare(ridges, cv2.LUT(plane, least), cv2.CMP_GE)


def _is_like(box: Box, word: Box, plane: Array, unit: int) -> bool:
    """Short words and plain letters are known by a sure word's height: on its line, or elsewhere if long and sharp."""
    (x, y, w, h), (left, top, width, height) = box, word
    if not 0.7 * height <= h <= 1.5 * height:
        return False
    on_its_line = min(abs(y - top), abs(y + h - top - height)) <= unit
    beside = max(x - left - width, left - x - w) < 2 * height
    steps = np.abs(np.diff(plane[area_of(box)][:, ::unit].astype(np.int16), axis=1)) > _STEEP
    strokes = np.count_nonzero(steps) / h
    return bool(strokes >= 1) if on_its_line and beside else bool(w - 8 * unit >= 1.6 * h and strokes >= 4)


def _is_text(ink: Array, word: Array, tallest: float) -> bool:
    """Letters stand between two straight lines, and a column through one mostly crosses several strokes."""
    height, width = ink.shape
    if not _LINE_HEIGHTS[0] <= height <= tallest or width < 2 * height + 6:
        return False
    filled = np.count_nonzero(word, axis=1) > 0.75 * width
    if filled.sum() < max(0.55 * height, _LINE_HEIGHTS[0] - 1):
        return False
    strokes = np.count_nonzero(np.diff(ink, axis=0, prepend=np.uint8(0)) == 255, axis=0)
    across = np.count_nonzero(np.diff(ink[filled], axis=1) == 255, axis=1).mean()
    return bool(np.mean(strokes[strokes > 0] > 1) > 0.3 and across > 0.9 * width / height)


def _is_symbol(ink: Array, centre: tuple[float, float], shape: tuple[int, ...], unit: int) -> bool:
    """A few thin strokes, exactly level or upright: a cross, a bracket, a frame, or an arm of the central reticle."""
    x, y, width, height = cv2.boundingRect(ink)
    drawn, thickest = ink[y : y + height, x : x + width] > 0, 3 * unit
    if min(width, height) <= thickest:
        off_axis = abs(centre[1] - shape[0] / 2) if width > height else abs(centre[0] - shape[1] / 2)
        near = max(abs(centre[0] - shape[1] / 2), abs(centre[1] - shape[0] / 2)) < 0.15 * max(shape)
        return near and off_axis <= 1.5 * unit and max(width, height) >= 3 * min(width, height) and drawn.mean() > 0.8
    if min(width, height) < _SHORTEST_ARM:
        return False
    rows, columns = drawn.mean(1) > 0.6, drawn.mean(0) > 0.6
    thin = 0 < rows.sum() <= min(2 * thickest, height / 4) and 0 < columns.sum() <= min(2 * thickest, width / 4)
    return bool(thin and drawn[~rows][:, ~columns].sum() < 0.15 * drawn.sum())


def _grown(box: Box, across: int, down: int, shape: tuple[int, ...]) -> Box:
    left, top = max(box[0] - across, 0), max(box[1] - down, 0)
    right, bottom = min(box[0] + box[2] + across, shape[1]), min(box[1] + box[3] + down, shape[0])
    return left, top, right - left, bottom - top
