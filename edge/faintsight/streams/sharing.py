"""Has frames searched on other threads and in other processes, with the same results in the same order."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from typing import cast

import cv2
import msgspec
import numpy as np

from faintsight.core.child import Answer, Child
from faintsight.core.copies import Copies
from faintsight.core.detections import Detections
from faintsight.core.frame import Frame
from faintsight.core.parallel import in_order, started_ahead
from faintsight.core.scaling import to_grey
from faintsight.detectors import (
    Detector,
    Findings,
    ForgetfulDetector,
    JoiningDetector,
    SequenceDetector,
    create_detector,
    search,
    searcher,
)
from faintsight.models.bundle import Bundle
from faintsight.models.runtime import NetworkLoader, Networks
from faintsight.settings import Settings
from faintsight.streams.steps import NOTHING, Detect, Prepared, Steps
from faintsight.streams.turns import Outcome, SequenceSearcher, Turn, take_turn

WORTH_A_PROCESS = 300
"""Frames. For fewer, another process may take longer to start than it saves."""
_MOST_AHEAD, _PIXELS_AHEAD = 12, 4_000_000
"""Frames that wait for another process, to even out the work of both: at most so many, and so many pixels."""
_LEAST_BACKLOG = 3
"""Frames that a copy of the detector is given ahead in any case, so that it has work while this process searches."""


class Searchers:
    """A pipeline's detector, and the copies of it that outlast a stream."""

    def __init__(self, bundle: Bundle, detector: Detector, networks: NetworkLoader) -> None:
        self._bundle, self._detector, self._networks = bundle, detector, networks
        self.own: Detect = partial(search, detector)
        self.copies: Copies[Frame, Findings] | None = None
        self.remote: Child[Turn, Outcome] | None = None
        self._first: SequenceDetector | None = None
        """The part of `remote`'s detector that runs here."""

    @property
    def _on_cpu(self) -> bool:
        return isinstance(self._networks, Networks) and self._networks.provider == "cpu"

    def send_away(self, settings: Settings) -> bool:
        """Gives a detector that works along time a `remote` process, if that pays and can be done."""
        if not (isinstance(self._detector, SequenceDetector) and self._on_cpu and settings.fps):
            return False
        # The pipeline finishes its own detector when it reports a frame, and the first part runs ahead of that.
        detector = cast(SequenceDetector, create_detector(self._bundle, settings, self._networks))
        # Where frames are summed into views, most of them cost the detector less than the sending would.
        if detector.schedule(settings.fps).frames > 1:
            return False
        self._first = detector.first if isinstance(detector, JoiningDetector) else None
        with suppress(OSError):
            alone = msgspec.structs.replace(settings, threads=1)
            self.remote = self.remote or Child(partial(SequenceSearcher, self._bundle, alone))
        if self.remote and self.remote.started.result().error:
            self.remote = None
        return self.remote is not None

    def with_first_part(self, turn: Turn) -> Turn:
        """Does here what can be done before the turn goes to `remote`, which evens out the work."""
        if self._first is None:
            return turn
        of_first, frame = take_turn(self._first, turn), turn.frame
        if frame and frame.view:
            frame = dataclasses.replace(frame, view=frame.view._replace(filtered=None))
        return turn._replace(frame=frame, of_first=of_first)

    def finish(self) -> Detections:
        """What the detector has pending, wherever it ran."""
        pending = self._detector.finish() if isinstance(self._detector, SequenceDetector) else NOTHING
        if (remote := self.remote) and remote.failed:
            self.remote = None  # Its failure has been told with the frame that met it.
        elif remote:
            return remote.ask(self.with_first_part(Turn(finish=True))).result().told().pending or pending
        return pending

    def shared(self, settings: Settings) -> Copies[Frame, Findings] | None:
        """None if the detector must see every frame itself."""
        forgets = isinstance(self._detector, ForgetfulDetector) and self._detector.forgets(bool(settings.fps))
        if not (self._on_cpu and forgets):
            return None
        alone = msgspec.structs.replace(settings, threads=1)
        self.copies = self.copies or Copies(partial(searcher, self._bundle, alone), settings.threads)
        return self.copies

    def slimmed(self, frame: Frame) -> Frame:
        """With no more than the detector uses, since it is sent to another process."""
        grey = frame.pixels.dtype == np.uint8 and not frame.interlaced and not self._bundle.manifest.uses_colour
        pixels = to_grey(frame.pixels) if grey else frame.pixels
        return dataclasses.replace(frame, pixels=pixels, counts=None, unrestored=None)


def overlapped(
    steps: Steps, frames: Iterator[Prepared], searchers: Searchers, live: bool, length: int | None
) -> Iterator[Prepared]:
    """Searches elsewhere, while this thread reads, prepares and reports. The results do not change."""
    interval = 1 / (steps.settings.fps or 1)
    next_due = (lambda prepared: prepared.given.captured + interval) if live else None
    frames = map(_detached, map(steps.register, frames))
    if copies := searchers.shared(steps.settings):
        if (length or 0) >= WORTH_A_PROCESS:
            copies.start_children()
        return _shared_out(steps, frames, searchers, copies, next_due)
    # A camera would lose frames while the process starts.
    if not (live or steps.under_way or (length or math.inf) < WORTH_A_PROCESS) and searchers.send_away(steps.settings):
        return _sent_away(steps, frames, searchers)
    return in_order(partial(steps.search, searchers.own), map(_with_own_view, frames), 1, next_due)


def _sent_away(steps: Steps, frames: Iterator[Prepared], searchers: Searchers) -> Iterator[Prepared]:
    remote = searchers.remote
    assert remote
    frames, ahead = _with_room(frames)

    def with_turn(prepared: Prepared) -> tuple[Prepared, Turn]:
        frame = searchers.slimmed(prepared.frame) if prepared.searchable else None
        return prepared, searchers.with_first_part(Turn(bool(prepared.change), frame, steps.settings.fps))

    with _opencv_on_one_thread():
        for (prepared, _), started in started_ahead(lambda pair: remote.ask(pair[1]), map(with_turn, frames), ahead):
            pending, findings = started.result().told()
            steps.search(partial(_known, findings), prepared)
            prepared.pending = pending or NOTHING
            yield prepared


def _with_room(frames: Iterator[Prepared]) -> tuple[Iterator[Prepared], int]:
    """The same frames, and how many of the first one's size may wait."""
    first = next(frames)
    height, width = first.frame.pixels.shape[:2]
    return itertools.chain([first], frames), min(max(_PIXELS_AHEAD // (height * width), 1), _MOST_AHEAD)


def _known(findings: Findings, frame: Frame) -> Findings:
    return findings


def _shared_out(
    steps: Steps,
    frames: Iterator[Prepared],
    searchers: Searchers,
    copies: Copies[Frame, Findings],
    next_due: Callable[[Prepared], float] | None,
) -> Iterator[Prepared]:
    threads, (frames, room) = steps.settings.threads, _with_room(frames)
    backlog = 1 if next_due else max(room // 2, _LEAST_BACKLOG)
    in_hand = threads - 1 if next_due else (backlog + 1) * threads
    unsearched = Future[Answer]()
    unsearched.set_result(Answer())

    def start(prepared: Prepared) -> Future[Answer]:
        return copies.start(searchers.slimmed(prepared.frame), backlog) if prepared.searchable else unsearched

    with _opencv_on_one_thread():
        for prepared, started in started_ahead(start, frames, in_hand, next_due):
            yield steps.search(partial(copies.finish, started), prepared)


@contextmanager
def _opencv_on_one_thread() -> Iterator[None]:
    """Its idle threads spin, on the cores that the other processes need."""
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(before)


def _detached(prepared: Prepared) -> Prepared:
    """With its own copy of the pixels and the mask, which a stage may overwrite for the next frame."""
    frame = prepared.frame
    if frame.pixels is not prepared.given.pixels:
        frame.pixels = frame.pixels.copy()
    if frame.ignore is not None:
        frame.ignore = frame.ignore.copy()
    if (view := frame.view) and view.average.frames == 1:
        prepared.given.view = frame.view = view._replace(average=view.average._replace(picture=np.empty((0, 0))))
    return prepared


def _with_own_view(prepared: Prepared) -> Prepared:
    if (view := prepared.frame.view) and view.filtered:
        average = view.average._replace(picture=view.average.picture.copy())
        filtered = view.filtered._replace(picture=view.filtered.picture.copy())
        prepared.given.view = prepared.frame.view = view._replace(average=average, filtered=filtered)
    return prepared
