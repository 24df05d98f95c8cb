"""The stages between a frame and its report. A camera, a file and training all take this one way."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from faintsight.classifier import load_classifier
from faintsight.classifier.stage import Labelling
from faintsight.core.arrays import Array
from faintsight.core.detections import Detections
from faintsight.core.errors import InputError, log
from faintsight.core.frame import Clip, Frame
from faintsight.core.report import Report, Status
from faintsight.core.scaling import check_pixels
from faintsight.core.stage import Stage
from faintsight.detectors import SequenceDetector, create_detector
from faintsight.geo.footprint import Footprints
from faintsight.geo.locator import Locator
from faintsight.geo.stage import Geolocation
from faintsight.models.bundle import Bundle, open_bundle, settings_for
from faintsight.models.runtime import NetworkLoader, Networks
from faintsight.postprocess.specks import MovingSpecks
from faintsight.postprocess.threshold import Threshold, min_score_of
from faintsight.preprocess.blindness import BlindnessWatch
from faintsight.preprocess.defects import RunningDefects
from faintsight.preprocess.mask import Mask
from faintsight.preprocess.pattern import FixedPattern
from faintsight.preprocess.registration.stage import Registration
from faintsight.preprocess.resampling import ToSourcePixels
from faintsight.preprocess.restoration.stage import Restoration
from faintsight.settings import Settings, config_layer
from faintsight.sources import Source
from faintsight.streams.reports import GIVE_A_SEQUENCE, join, of_images, of_source
from faintsight.streams.sharing import Searchers
from faintsight.streams.steps import NOTHING, Detect, Prepared
from faintsight.tracking.only_moving import OnlyMoving
from faintsight.tracking.stage import Tracking, wants_tracks


class Pipeline:
    """Holds buffers and, for sequences, state: use one for each stream, from one thread at a time."""

    def __init__(self, bundle: Bundle, settings: Settings, networks: NetworkLoader | None = None) -> None:
        self.bundle = bundle
        self.min_score = min_score_of(bundle, settings)
        self.settings = settings = msgspec.structs.replace(settings, min_score=self.min_score)
        self.status = Status.OK
        """The status of the last frame. Check it before taking no detections to mean nothing there."""
        self.notes: list[str] = []
        """What a run should tell its user before it starts."""
        self._before = [stage for stage in self._stages_before() if stage]
        networks = networks or Networks(bundle, settings)
        detector = create_detector(bundle, settings, networks)
        self._searchers = Searchers(bundle, detector, networks)
        self._sequence = detector if isinstance(detector, SequenceDetector) else None
        self.decides_late = self._sequence is not None
        self.needs_every_frame = detector.needs_every_frame
        self._classifier = load_classifier(settings.classify, settings) if settings.classify else None
        self._locator = Locator(settings.geo)
        self._given_fps = settings.fps
        self._indices = itertools.count()
        self._last: Frame | None = None
        """The newest frame of the sequence that is under way."""
        self._newest: Array | None = None
        """The pixels of the newest one that has gone to the detector. With threads, that may be a later frame."""
        self._clip: Clip | None = None
        self.last_track = 0
        """The highest track id given so far. Those of the next video follow it."""
        self._set_rate(settings.fps)

    def _stages_before(self) -> list[Stage | None]:
        """They give the detector its pixels. Registration follows them, if the detector works along time."""
        settings = self.settings
        return [
            BlindnessWatch.of(self.bundle, settings),
            FixedPattern.of(self.bundle),
            RunningDefects(),
            Mask(Path(settings.ignore), self.bundle.manifest.site) if settings.ignore else None,
            Restoration.of(self.bundle, settings),
        ]

    def _stages_after(self, delay: float | None) -> list[Stage | None]:
        """They make its candidates into the report. `delay` is how late the detector may be, in seconds."""
        settings = self.settings
        return [
            MovingSpecks(settings.fps),
            Threshold(self.min_score),
            Labelling(self._classifier, settings.fps) if self._classifier else None,
            Tracking(settings, delay, self.last_track) if wants_tracks(settings) else None,
            OnlyMoving(settings.fps) if settings.track.only_moving else None,
            ToSourcePixels(),
            Geolocation(self._locator, settings, delay),
            Footprints(self._locator, settings, self.bundle.manifest.kind),
        ]

    @property
    def under_way(self) -> bool:
        """Whether a sequence has begun and not ended."""
        return self._last is not None

    def report(self, image: Array | Frame) -> Report:
        return self.conclude(self.prepare(image))

    def process(self, image: Array | Frame) -> Detections:
        """The detections in one image, best first. After the last image of a sequence, call `finish`."""
        return self.report(image).detections

    def leftover(self) -> tuple[Frame, Report] | None:
        """Ends the sequence: its last frame, with a report of what was pending and the tracks that now end.

        None if there is neither. The next image starts a new sequence.
        """
        self._indices, last = itertools.count(), self._last
        report = self._end(self._searchers.finish() if last else NOTHING)
        self._newest = None
        if self._registration:
            self._registration.restart()
        return (last, report) if last and (len(report.detections) or report.tracks) else None

    def finish(self) -> Detections:
        """Like `leftover`, but gives only the detections."""
        left = self.leftover()
        return left[1].detections if left else Detections()

    def reports(self, images: Iterable[Array | Frame]) -> Iterator[tuple[Frame, Report]]:
        """Each frame of a stream with its report. A `Source` brings its own frame rate, unless `fps` is set.

        With a detector that decides late, a report comes out when the next frame has arrived, and the last one,
        also of a stream that fails, holds all that was pending and ends all tracks. So it is with a file's `Source`.
        After any other stream, call `leftover`. Each video of a folder or a card is a sequence of its own.
        """
        if not isinstance(images, Source):
            return of_images(self, images)
        fps = images.settle_rate(self._given_fps, self.needs_every_frame)
        if fps != self.settings.fps:
            self.leftover()
            self._set_rate(fps)
        return of_source(self, images, self._searchers)

    def enter(self, clip: Clip | None) -> None:
        """Each video of a folder or a card starts afresh, at its own frame rate."""
        if clip and clip != self._clip:
            self.leftover()
            self._set_rate(self._given_fps or clip.fps)
            self._before = [stage for stage in self._stages_before() if stage]
        self._clip = clip

    def prepare(self, image: Array | Frame) -> Prepared:
        given = image if isinstance(image, Frame) else self._numbered(image)
        check_pixels(given.pixels, given.subject)
        if self._sequence and not self._registration:
            cause = "looks for movers, but this is a still, or footage whose frame rate is unknown"
            raise InputError(self.bundle.name, cause, GIVE_A_SEQUENCE)
        frame = dataclasses.replace(given, ignore=None, view=None, unrestored=None, grid=None)
        report = Report(frame.index, frame.t, frame.name, NOTHING)
        for stage in self._before:
            stage.apply(frame, report)
        return Prepared(given, frame, report)

    def register(self, prepared: Prepared) -> Prepared:
        frame = prepared.frame
        prepared.change = None if self._newest is None else _change(self._newest, frame.pixels)
        self._newest = frame.pixels if self.settings.fps else None
        if self._registration and prepared.change:
            self._registration.restart()
        # A frame without a picture, such as a closed shutter, is passed over like a dropped one.
        if self._registration and prepared.report.status != Status.FLAT:
            prepared.given.view = frame.view = self._registration.view(frame)
        return prepared

    def search(self, detect: Detect, prepared: Prepared) -> Prepared:
        """It may run on another thread, so of the pipeline it touches only the detector."""
        frame, report = prepared.frame, prepared.report
        if prepared.change and self._sequence:
            prepared.pending = self._sequence.finish()
        if prepared.searchable:
            report.detections, status = detect(frame)
            if report.status == Status.OK:
                report.status = Status.DAMAGED if frame.damaged else status
        prepared.searched = True
        return prepared

    def conclude(self, prepared: Prepared) -> Report:
        if not prepared.searched:
            self.search(self._searchers.own, self.register(prepared))
        frame, report = prepared.frame, prepared.report
        earlier = self._end(prepared.pending) if prepared.change else None
        if prepared.change and self._sequence:
            log.warning("frame %d: %s, so the detector restarts", frame.index, prepared.change)
            report.extra["restarted"] = prepared.change
        self._last = frame if self.settings.fps else None
        for stage in self._after:
            stage.apply(frame, report)
        if earlier:
            join(report, earlier, report)
        self.status = report.status
        self.last_track = max([self.last_track, *(track.track for track in report.tracks)])
        return report

    def _set_rate(self, fps: float | None) -> None:
        self.settings = msgspec.structs.replace(self.settings, fps=fps)
        self._registration, delay = None, None
        if self._sequence and fps:
            schedule = self._sequence.schedule(fps)
            self._registration = Registration(fps, schedule.frames, schedule.stabilise, schedule.filter)
            self.notes, delay = [schedule.note], schedule.delay
        self._after = [stage for stage in self._stages_after(delay) if stage]

    def _numbered(self, image: Array) -> Frame:
        """Bare arrays are numbered in turn, and timed by the frame rate."""
        if image is None or isinstance(image, str | Path):
            cause = f"{'None' if image is None else 'a path'} was given in place of pixels"
            raise InputError("the image", cause, "read files with faintsight.open_source")
        index = next(self._indices)
        return Frame(np.asarray(image), index, index / self.settings.fps if self.settings.fps else 0.0)

    def _end(self, pending: Detections) -> Report:
        """Ends the sequence. The report holds what the detector had `pending`, and the tracks."""
        last, self._last = self._last, None
        if last is None:
            return Report(0)
        report = Report(last.index, last.t, last.name, pending, self.status)
        for stage in self._after:
            stage.finish(last, report)
        self.last_track = max([self.last_track, *(track.track for track in report.tracks)])
        return report


def _change(before: Array, now: Array) -> str | None:
    if before.shape[:2] != now.shape[:2]:
        return f"the frame size changed from {before.shape[1]}x{before.shape[0]} to {now.shape[1]}x{now.shape[0]}"
    return f"the pixel type changed from {before.dtype} to {now.dtype}" if before.dtype != now.dtype else None


def load(bundle: str | Path, config: str | Path | None = None, **settings: Any) -> Pipeline:
    """A pipeline for a bundle's folder, or for the name of a shipped bundle.

    Settings are those of the command line: `load("point", polarity="dark", point={"threshold": 4})`.
    """
    opened = open_bundle(bundle)
    layers = [config_layer(Path(config))] if config else []
    return Pipeline(opened, settings_for(opened, [*layers, ("faintsight.load", settings)]))
