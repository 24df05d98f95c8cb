"""What a detector is. Each kind is a package here, with `detector.create(bundle, settings, networks)`."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import NamedTuple, Protocol, runtime_checkable

from faintsight.core.detections import Detections
from faintsight.core.discovery import parts_of
from faintsight.core.errors import InputError
from faintsight.core.frame import Frame
from faintsight.core.report import Status
from faintsight.core.view import Filter
from faintsight.models.bundle import Bundle
from faintsight.models.runtime import NetworkLoader, Networks
from faintsight.preprocess import fields
from faintsight.settings import Settings

IF_NO_DEFECT = "if_no_defect"
"""A column that a detector may add: the score of a detection that proves to be no defect of the sensor."""
LEAST_SPECK = 0.25
"""In a sequence, a detector that adds it hands on all that have this much there, whatever the threshold."""


class Findings(NamedTuple):
    detections: Detections
    status: str = Status.OK


class Detector(Protocol):
    needs_every_frame: bool
    """True if it works along time. Otherwise a camera hands it the newest frame only."""

    def detect(self, frame: Frame) -> Findings:
        """Every candidate that scores at least `settings.min_score`. The pipeline drops any below it."""


@runtime_checkable
class ForgetfulDetector(Detector, Protocol):
    """Where it remembers nothing from frame to frame, several copies of it can share the frames."""

    def forgets(self, timed: bool) -> bool:
        """`timed` is True for a sequence, and False for unrelated stills."""


class Schedule(NamedTuple):
    """What a detector that works along time asks of the registration stage."""

    frames: int
    """Frames to average into each view."""
    stabilise: bool
    note: str
    """What it will search, for the user."""
    delay: float
    """Seconds by which a detection may be late."""
    filter: Filter
    """Makes `View.filtered`. Run with the registration, it evens out the work of two threads."""


@runtime_checkable
class SequenceDetector(Detector, Protocol):
    """Works on `Frame.view` and decides late: its detections have `frame`, and `vx`, `vy` in pixels a second."""

    def schedule(self, fps: float) -> Schedule:
        """Called before the first frame."""

    def finish(self) -> Detections:
        """What is still pending. The next frame starts a new sequence."""


@runtime_checkable
class JoiningDetector(SequenceDetector, Protocol):
    """It builds on what `first` finds. That one needs nothing back, so the two can run in different processes."""

    first: SequenceDetector

    def join(self, frame: Frame, of_first: Findings) -> Findings:
        """The rest of `detect`."""

    def finish_joining(self, of_first: Detections) -> Detections:
        """The rest of `finish`."""


def create_detector(bundle: Bundle, settings: Settings, networks: NetworkLoader) -> Detector:
    kind, kinds = bundle.manifest.kind, parts_of(__name__)
    if kind not in kinds:
        remedy = f"give a bundle of kind {' or '.join(kinds)}, or upgrade faintsight"
        raise InputError(bundle.name, f"a bundle of kind {kind} is not a detector", remedy)
    detector: Detector = import_module(f"{kinds[kind]}.detector").create(bundle, settings, networks)
    return detector


def search(detector: Detector, frame: Frame) -> Findings:
    """An interlaced frame is searched by fields too, unless the detector works along time."""
    whole = detector.detect(frame)
    if not frame.interlaced or detector.needs_every_frame or (frame.grid and frame.grid.down != 1):
        return whole
    first = round(frame.grid.top) if frame.grid else 0
    pictures = (dataclasses.replace(frame, pixels=fields.field(frame.pixels, row % 2)) for row in (first, first + 1))
    top, bottom = (detector.detect(picture).detections for picture in pictures)
    return whole._replace(detections=fields.merge(top, bottom, whole.detections, frame.pixels.shape[1]))


def searcher(bundle: Bundle, settings: Settings) -> Callable[[Frame], Findings]:
    """`search`, with a detector of its own."""
    return partial(search, create_detector(bundle, settings, Networks(bundle, settings)))
