"""The stages between a frame and its report. A camera, a file and training all take this one way."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from faintsight.arrays import Array
from faintsight.blindness import BlindnessWatch
from faintsight.bundle import Bundle, open_bundle
from faintsight.detections import Detections
from faintsight.detectors import create_detector
from faintsight.errors import InputError
from faintsight.frame import Frame
from faintsight.report import Report, Status
from faintsight.runtime import NetworkLoader, Networks
from faintsight.scaling import check_pixels
from faintsight.settings import Layer, Settings, bundle_layer, config_layer, resolve
from faintsight.site.mask import masked, read_mask
from faintsight.site.pattern import FixedPattern


class Pipeline:
    """Holds buffers and, for sequences, state: use one for each stream, from one thread at a time."""

    def __init__(self, bundle: Bundle, settings: Settings, networks: NetworkLoader | None = None) -> None:
        self.bundle = bundle
        self.min_score = _threshold(bundle, settings)
        self.settings = settings = msgspec.structs.replace(settings, min_score=self.min_score)
        self.status = Status.OK
        """The status of the last frame. Check it before taking no detections to mean nothing there."""
        self._detector = create_detector(bundle, settings, networks or Networks(bundle, settings))
        self.needs_every_frame = self._detector.needs_every_frame
        self.notes: list[str] = []
        """What a run should tell its user before it starts."""
        self._classifier = None
        if settings.classify:
            from faintsight.classifier import load_classifier

            self._classifier = load_classifier(settings.classify, settings)
        self._watch = BlindnessWatch(settings.polarity == "dark")
        self._pattern = FixedPattern.of(bundle)
        self._user_mask = read_mask(Path(settings.ignore)) if settings.ignore else None
        self.ignore = self._pattern.ignore if self._pattern and self._pattern.ignore.any() else None
        if self._user_mask is not None:
            if self._pattern:
                self._pattern.check_size(self._user_mask, settings.ignore)
            self.ignore = self._user_mask if self.ignore is None else self.ignore | self._user_mask
        self._indices = itertools.count()

    def process(self, image: Array | Frame) -> Detections:
        """The detections in one image, best first."""
        if not isinstance(image, Frame):
            index = next(self._indices)
            image = Frame(np.asarray(image), index, index / self.settings.fps if self.settings.fps else 0.0)
        return self.report(image).detections

    def report(self, frame: Frame) -> Report:
        subject = frame.name or f"frame {frame.index}"
        check_pixels(frame.pixels, subject)
        if self._user_mask is not None and self._user_mask.shape != frame.pixels.shape[:2]:
            sizes = (f"{shape[1]}x{shape[0]}" for shape in (self._user_mask.shape, frame.pixels.shape))
            cause = f"the mask is {next(sizes)}, but {subject} is {next(sizes)}"
            raise InputError(self.settings.ignore, cause, "draw the mask on a frame from this source")
        blind = self._watch.status(frame)
        pixels = self._pattern.remove(frame.pixels, subject) if self._pattern else frame.pixels
        found, status = self._detector.detect(replace(frame, pixels=pixels, ignore=self.ignore))
        if len(found):
            keep = found.score >= self.min_score
            if self.ignore is not None:
                keep &= ~masked(self.ignore, found.x, found.y)
            found = found[np.argsort(np.where(keep, -found.score, np.inf), kind="stable")[: np.count_nonzero(keep)]]
        if self._classifier and len(found):
            found = self._classifier.label(pixels, found)
        self.status = status if blind == Status.OK else blind
        return Report(frame.index, frame.t, frame.name, found, self.status)

    def reports(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, Report]]:
        """Each frame of a stream with its report."""
        for frame in frames:
            yield frame, self.report(frame)


def settings_for(bundle: Bundle, layers: Iterable[Layer] = ()) -> Settings:
    """The bundle's own settings under the given ones."""
    return resolve([bundle_layer(bundle.name, bundle.manifest.settings), *layers])


def load(bundle: str | Path, config: str | Path | None = None, **settings: Any) -> Pipeline:
    """A pipeline for a bundle's folder, or for the name of a shipped bundle.

    Settings are those of the command line: `load("point", polarity="dark", point={"threshold": 4})`.
    """
    opened = open_bundle(bundle)
    layers = [config_layer(Path(config))] if config else []
    return Pipeline(opened, settings_for(opened, [*layers, ("faintsight.load", settings)]))


def _threshold(bundle: Bundle, settings: Settings) -> float:
    if settings.false_alarms is None:
        return settings.min_score or 0.0
    curve = bundle.manifest.curve
    if curve is None or not curve.supports(settings.false_alarms):
        known = f"rates down to {curve.lowest_rate:.2g} ({curve.frames} frames)" if curve else "no rates"
        cause = f"{settings.false_alarms:g} false alarms a frame were asked for, but it has measured {known}"
        raise InputError(bundle.name, cause, "run `faintsight calibrate` on enough empty footage")
    return curve.threshold(settings.false_alarms)
