"""Drives a detector that works along time by messages, so that it can be in another process."""

from __future__ import annotations

from typing import NamedTuple, cast

from faintsight.core.detections import Detections
from faintsight.core.frame import Frame
from faintsight.detectors import Findings, JoiningDetector, SequenceDetector, create_detector
from faintsight.models.bundle import Bundle
from faintsight.models.runtime import Networks
from faintsight.settings import Settings


class Turn(NamedTuple):
    """What a `SequenceSearcher` is to do, in this order."""

    finish: bool
    frame: Frame | None = None
    fps: float | None = None
    """The frame's rate."""
    of_first: Outcome | None = None
    """For a `JoiningDetector`: what its `first` has made of the same turn."""


class Outcome(NamedTuple):
    pending: Detections | None = None
    findings: Findings | None = None


def take_turn(detector: SequenceDetector, turn: Turn) -> Outcome:
    pending = detector.finish() if turn.finish else None
    return Outcome(pending, detector.detect(turn.frame) if turn.frame else None)


class SequenceSearcher:
    """A `SequenceDetector` of its own, behind one call."""

    def __init__(self, bundle: Bundle, settings: Settings) -> None:
        detector = create_detector(bundle, settings, Networks(bundle, settings))
        assert isinstance(detector, SequenceDetector)
        self._detector, self._fps = detector, 0.0

    def __call__(self, turn: Turn) -> Outcome:
        # The rate changes only between sequences, when nothing is pending.
        if turn.fps and turn.fps != self._fps:
            self._detector.schedule(turn.fps)
            self._fps = turn.fps
        if turn.of_first is None:
            return take_turn(self._detector, turn)
        joining, (pending, findings) = cast(JoiningDetector, self._detector), turn.of_first
        return Outcome(
            None if pending is None else joining.finish_joining(pending),
            joining.join(turn.frame, findings) if turn.frame and findings else None,
        )
