"""The stage that gives a grey detector the sensor's own picture, as nearly as that can be had."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.errors import log
from faintsight.core.frame import Frame
from faintsight.core.report import Report, Status
from faintsight.core.scaling import sample, to_grey
from faintsight.core.stage import Stage
from faintsight.models.bundle import Bundle
from faintsight.preprocess.resampling import resample
from faintsight.preprocess.restoration.bars import Box, picture_box
from faintsight.preprocess.restoration.colours import (
    Colours,
    brightest_channel,
    colours_of,
    darkest_channel,
    with_red_as_warmest,
)
from faintsight.preprocess.restoration.enlargement import sensor_size, shrunk
from faintsight.preprocess.restoration.logos import Logos
from faintsight.preprocess.restoration.overlay import Overlay, area_of, find_overlay
from faintsight.preprocess.restoration.palette import Palette
from faintsight.settings import Settings

_REVIEW_SECONDS = 0.5
_CONVINCED = 3
"""Reviews in a row that must ask for another size before a sequence gets it, since that restarts its tracks."""


class _Cut(NamedTuple):
    box: Box
    size: tuple[int, int]


class Restoration(Stage):
    """A still is looked at on its own. A sequence is looked at twice a second, and its other frames treated alike."""

    def __init__(self, bundle: Bundle, settings: Settings) -> None:
        self._name = bundle.name
        self._thermal = bundle.manifest.thermal_only
        # Any other `region` bundle has learned its objects at the size of its user's own frames.
        self._shrinks = self._thermal or bundle.manifest.kind != "region"
        self._dark = settings.polarity == "dark"
        self._said: set[str] = set()
        self._reviewed: tuple[float, tuple[int, ...], np.dtype[np.generic]] | None = None
        self._cut, self._doubts = _Cut((0, 0, 0, 0), (0, 0)), 0
        self._colours: Colours | Palette = Colours.GREY
        self._overlay, self._logos = Overlay([], []), Logos()
        self._text: Array | None = None
        """The mask of the overlay's text."""

    @classmethod
    def of(cls, bundle: Bundle, settings: Settings) -> Restoration | None:
        return cls(bundle, settings) if settings.restore and not bundle.manifest.uses_colour else None

    def apply(self, frame: Frame, report: Report) -> None:
        given = frame.pixels
        if frame.counts is not None:
            self._say("searching the sensor's counts, which the radiometric photos hold")
            frame.pixels = self._counts(frame.counts, given)
        self._review_if_due(frame)
        if self._colours is Colours.PHOTO and self._thermal:
            self._say(f"{frame.subject} is a colour photo; those get the status {Status.NOT_THERMAL}", "photo")
            report.status = Status.NOT_THERMAL
            return
        self._restore(frame)
        if frame.pixels is not given:
            frame.unrestored = given

    def _counts(self, counts: Array, picture: Array) -> Array:
        """They are white-hot, but `polarity` speaks of the picture."""
        if self._dark and np.cov(sample(counts).ravel(), sample(to_grey(picture)).ravel())[0, 1] < 0:
            return ~counts
        return counts

    def _review_if_due(self, frame: Frame) -> None:
        pixels, last = frame.pixels, self._reviewed
        goes_on = bool(last and frame.t > last[0] and last[1:] == (pixels.shape, pixels.dtype))
        if last and goes_on and frame.t - last[0] < _REVIEW_SECONDS:
            return
        self._reviewed = frame.t, pixels.shape, pixels.dtype
        if not goes_on:
            self._logos = Logos()
        box = picture_box(pixels)
        self._look_at(pixels[area_of(self._cut.box if goes_on else box)], goes_on)
        cut = _Cut(box, self._size_of(pixels[area_of(box)]))
        self._doubts = self._doubts + 1 if goes_on and not _alike(cut, self._cut) else 0
        if not goes_on or self._doubts >= _CONVINCED:
            self._cut, self._doubts = cut, 0
            if goes_on:
                self._look_at(pixels[area_of(box)], False)

    def _look_at(self, picture: Array, goes_on: bool) -> None:
        self._colours = colours_of(picture)
        self._overlay, self._text = Overlay([], []), None
        # An overlay is drawn on 8 bits, for people to read.
        if picture.dtype != np.uint8 or (self._colours is Colours.PHOTO and self._thermal):
            return
        ink = _ink(picture, self._colours)
        self._overlay = find_overlay(ink)
        if goes_on:
            self._logos.learn(ink)
            self._overlay.text.extend(self._logos.boxes)
        self._text = self._overlay.mask(picture.shape)

    def _size_of(self, picture: Array) -> tuple[int, int]:
        own = picture.shape[1], picture.shape[0]
        if not self._shrinks or self._colours is Colours.PHOTO:
            return own
        drawn = self._overlay.mask(picture.shape, with_symbols=True)
        return sensor_size(picture, drawn, thermal=self._thermal) or own

    def _restore(self, frame: Frame) -> None:
        box, size = self._cut
        if box[2:] != frame.pixels.shape[1::-1]:
            self._say("cutting off the bars beside the picture")
            resample(frame, frame.pixels[area_of(box)], box)
        if self._overlay.text or self._overlay.symbols:
            self._say("leaving out burnt-in text and symbols")
            frame.pixels = self._overlay.painted_over(frame.pixels)
        if self._text is not None:
            frame.ignore = self._text if frame.ignore is None else frame.ignore | self._text
        if isinstance(self._colours, Palette):
            self._say("turning false colour back into warmth")
            frame.pixels = self._colours.warmth(frame.pixels)
        elif self._colours is Colours.SPOTS and self._thermal:
            frame.pixels = with_red_as_warmest(frame.pixels)
        if size != box[2:]:
            self._say(f"searching the enlarged picture at {size[0]}x{size[1]}", "enlarged")
            resample(frame, shrunk(to_grey(frame.pixels), size), (0, 0, *box[2:]))

    def _say(self, message: str, topic: str = "") -> None:
        if (topic or message) not in self._said:
            self._said.add(topic or message)
            log.info("%s: %s", self._name, message)


def _ink(picture: Array, colours: Colours | Palette) -> Array:
    """One channel, in which an overlay is bright."""
    if colours is Colours.SPOTS:
        return brightest_channel(picture)
    if isinstance(colours, Palette):
        return darkest_channel(picture)
    return np.ascontiguousarray(to_grey(picture))


def _alike(one: _Cut, other: _Cut) -> bool:
    """A codec moves the edge of a bar by a pixel or two."""
    return bool(np.abs(np.subtract([*one.box, *one.size], [*other.box, *other.size])).max() <= 4)
