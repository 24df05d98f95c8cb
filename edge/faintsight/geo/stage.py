"""The stage that gives detections and tracks their place on the ground."""

from __future__ import annotations

from itertools import repeat
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from faintsight.core.arrays import Array
from faintsight.core.frame import Frame
from faintsight.core.moments import Moments
from faintsight.core.report import Report
from faintsight.core.stage import Stage
from faintsight.core.tracks import CAMERA, Position, Track
from faintsight.geo.earth import apart
from faintsight.geo.locator import Locator
from faintsight.settings import Settings

_AS_GOOD = 1.2
"""A position whose radius is within this many times the track's least replaces the one that it has."""


class _Places(NamedTuple):
    """What is kept of a live track's positions."""

    first: Position
    best: Position
    t: float
    """Of `best`."""
    least: float
    travelled: bool = False

    def after(self, new: Position, t: float) -> _Places:
        """A worse position replaces a better one only if the object has left the place."""
        first = new if self.first.ground == CAMERA else self.first
        travelled = self.travelled or _apart(new, first) > new.radius + first.radius
        if _apart(new, self.best) > new.radius or (travelled and new.ground != CAMERA):
            return _Places(first, new, t, new.radius, travelled)
        if new.radius <= _AS_GOOD * self.least:
            return _Places(first, new, t, min(self.least, new.radius), travelled)
        return self


def _apart(one: Position, other: Position) -> float:
    return apart((one.lat, one.lon), (other.lat, other.lon))


class Geolocation(Stage):
    """After a tracker it locates the detections of confirmed tracks, and without one all of them."""

    def __init__(self, locator: Locator, settings: Settings, delay: float | None) -> None:
        self._locator, self._moments = locator, Moments(settings.fps, delay)
        self._posed = False
        self._places: dict[int, _Places] = {}

    def apply(self, frame: Frame, report: Report) -> None:
        self._posed = self._posed or frame.pose is not None
        if self._posed:
            self._moments.note(frame)
            self._locate(frame, report)

    def finish(self, frame: Frame, report: Report) -> None:
        if self._posed:
            self._locate(frame, report)
        self._moments.restart()

    def _locate(self, frame: Frame, report: Report) -> None:
        positions = self._locate_detections(frame, report) if len(report.detections) else {}
        report.tracks = [self._placed(track, positions.get((track.track, track.frame))) for track in report.tracks]

    def _placed(self, track: Track, new: Position | None) -> Track:
        places = self._places.pop(track.track, None)
        if new:
            places = places.after(new, track.last) if places else _Places(new, new, track.last, new.radius)
        if not places:
            return track
        if not track.ended:
            self._places[track.track] = places
        placed = None if places.t == track.last else places.t
        return replace(track.at(places.best), placed=placed, travelled=places.travelled)

    def _locate_detections(self, frame: Frame, report: Report) -> dict[tuple[int, int], Position | None]:
        """Adds the columns. Returns the positions by track and frame."""
        found, shape = report.detections, frame.grid.shape if frame.grid else frame.pixels.shape
        ids = found.extra.get("track")
        lat, lon, radius = np.full((3, len(found)), np.nan)
        ground: Array = np.empty(len(found), object)
        positions: dict[tuple[int, int], Position | None] = {}
        for some, moment, _ in self._moments.groups(found):
            which = np.arange(len(found)) if some is None else some
            if ids is not None:
                which = which[ids[which].nonzero()[0]]
            if len(which) and (located := self._locator.locate(moment.pose, shape, found.x[which], found.y[which])):
                lat[which], lon[which], radius[which] = located[:3]
                ground[which[np.isfinite(located.radius)]] = located.ground
                if ids is not None:
                    positions.update(
                        zip(zip(ids[which].tolist(), repeat(moment.frame)), located.positions(), strict=True)
                    )
        report.detections = found.with_columns(lat=lat, lon=lon, radius=radius, ground=ground)
        return positions
