"""Turns a stream into its reports: one sequence for each video, whose last report holds all that was pending."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator

from faintsight.core.arrays import Array
from faintsight.core.detections import Detections
from faintsight.core.errors import InputError
from faintsight.core.frame import Frame
from faintsight.core.report import Report
from faintsight.sources import Source
from faintsight.streams.sharing import Searchers, overlapped
from faintsight.streams.steps import Prepared, Steps
from faintsight.tracking.stage import wants_tracks

GIVE_A_SEQUENCE = "give a video, or a folder or stack of frames with its rate as --fps (in Python, fps=)"
Reports = Iterator[tuple[Frame, Report]]


def of_images(steps: Steps, images: Iterable[Array | Frame]) -> Reports:
    return _concluded(steps, map(steps.prepare, images), steps.decides_late)


def of_source(steps: Steps, source: Source, searchers: Searchers) -> Reports:
    for clip, frames in itertools.groupby(source, lambda frame: frame.clip):
        steps.enter(clip)
        live = source.live or steps.settings.realtime
        # Reading ahead tells which frame is the last, but would hold a camera's reports back by a frame.
        tracked = wants_tracks(steps.settings) and not live
        prepared: Iterator[Prepared] = map(steps.prepare, frames)
        if steps.settings.threads > 1 and source.length != 1:
            prepared = overlapped(steps, prepared, searchers, live, source.length)
        yield from _concluded(steps, prepared, steps.decides_late or tracked)


def join(report: Report, earlier: Report, later: Report) -> None:
    """Gives `report` the detections of both, and the last state of each of their tracks."""
    if len(earlier.detections) or len(later.detections):
        report.detections = Detections.concatenate([earlier.detections, later.detections]).best_first()
    report.tracks = list({track.track: track for track in [*earlier.tracks, *later.tracks]}.values())


def _concluded(steps: Steps, frames: Iterator[Prepared], read_ahead: bool) -> Reports:
    return _read_ahead(steps, frames) if read_ahead else ((each.given, steps.conclude(each)) for each in frames)


def _read_ahead(steps: Steps, frames: Iterator[Prepared]) -> Reports:
    """The last report also holds what was pending, and ends all tracks."""
    current, failure, first = next(frames, None), None, True
    while current:
        report = steps.conclude(current)
        try:
            following = next(frames, None)
        except Exception as error:
            following, failure = None, error
        if following is None:
            if left := steps.leftover():
                join(report, report, left[1])
            if steps.decides_late and first and report.name and not (failure or current.frame.clip):
                raise InputError(report.name, "is a single still, in which nothing moves", GIVE_A_SEQUENCE)
        yield current.given, report
        current, first = following, False
    if failure:
        raise failure
