"""The stage that gives detections their track, and keeps the list of tracks."""

from __future__ import annotations

from itertools import repeat
from typing import Any

import numpy as np
from msgspec.structs import replace

from faintsight.core.arrays import Array
from faintsight.core.detections import Detections
from faintsight.core.frame import Frame
from faintsight.core.geometry import IDENTITY
from faintsight.core.moments import Moment, Moments
from faintsight.core.report import Report, Status
from faintsight.core.stage import Stage
from faintsight.core.tracks import Track
from faintsight.preprocess.registration.camera import CameraMotion
from faintsight.settings import Settings
from faintsight.tracking import travel
from faintsight.tracking.filters import HITS, TIME, Seen
from faintsight.tracking.tracker import BEST, FIRST, LABEL, Tracker

_IDLE_SECONDS = 1.0
"""With nothing to track for this long, the camera is not followed."""


def wants_tracks(settings: Settings) -> bool:
    wanted = bool(settings.min_score) if settings.track.enabled is None else settings.track.enabled
    wanted |= settings.track.only_moving
    return wanted and bool(settings.fps)


class Tracking(Stage):
    """It depends on nothing but the frames and their times, so a replay gives the same tracks.

    `delay` is how late the detector may be, in seconds; None for one that works on single frames.
    """

    def __init__(self, settings: Settings, delay: float | None = None, last_id: int = 0) -> None:
        self._settings, self._fps, self._delay = settings.track, settings.fps or 1.0, delay or 0.0
        self._moments = Moments(settings.fps, delay)
        self._last_id = last_id
        self._labels: dict[str, int] = {}
        self._restart()

    def _restart(self) -> None:
        self._moments.restart()
        self._tracker: Tracker | None = None
        self._camera: CameraMotion | None = None
        self._live: dict[int, Track] = {}
        self._busy = -np.inf

    def apply(self, frame: Frame, report: Report) -> None:
        self._moments.note(frame)
        if self._tracker is None:
            self._tracker = Tracker(self._settings, self._fps, frame.pixels.shape, self._last_id)
        tracker, late = self._tracker, self._moments.late
        if len(tracker) and (frame.view or not late):
            expired = tracker.expire(self._moments.now.t - self._delay, late=late)
            report.tracks = [replace(self._live.pop(number), ended=True) for number in expired]
            if frame.view and frame.view.motion is not IDENTITY and self._settings.stabilise:
                tracker.move(frame.view.motion)
        if self._settings.stabilise and report.status != Status.FLAT and not (late or frame.view):
            self._follow_camera(tracker, frame, len(report.detections))
        if len(report.detections):
            self._associate(tracker, report)
        elif not late:
            tracker.skip()

    def finish(self, frame: Frame, report: Report) -> None:
        """Ends all tracks. The next sequence's ids carry on from these."""
        if self._tracker is not None:
            if len(report.detections):
                self._associate(self._tracker, report)
            self._last_id = self._tracker.last_id
        ids = dict.fromkeys([*(track.track for track in report.tracks), *self._live])
        report.tracks = [replace(self._live[number], ended=True) for number in ids]
        self._restart()

    def _follow_camera(self, tracker: Tracker, frame: Frame, count: int) -> None:
        now = self._moments.now.t
        if count or len(tracker):
            self._busy = now
        if now - self._busy > _IDLE_SECONDS:
            self._camera = None
            return
        self._camera = self._camera or CameraMotion(self._fps, frame.pixels.shape)
        if (motion := self._camera.follow(frame)) is not IDENTITY:
            tracker.move(motion)

    def _associate(self, tracker: Tracker, report: Report) -> None:
        """Adds the columns `track` and, for what moves, `speed`; and the tracks that the detections continue."""
        found, column = report.detections, np.empty(len(report.detections), object)
        tracks: list[Track] = []
        for which, moment, to_now in self._moments.groups(found):
            tracks += self._update(tracker, found, which, moment, to_now, column)
        if self._moments.late:
            places = tracker.places(self._moments.now.t)
            ids = dict.fromkeys(track.track for track in tracks)
            tracks = [replace(self._live[number], now=places[number]) for number in ids]
        speeds = {track.track: track.speed for track in tracks if track.moving}
        moving = {"speed": np.array([speeds.get(number) for number in column.tolist()], float)} if speeds else {}
        report.detections = found.with_columns(track=column, **moving)
        report.tracks += tracks

    def _update(
        self, tracker: Tracker, found: Detections, which: Array | None, moment: Moment, to_now: Array, column: Array
    ) -> list[Track]:
        """Takes the detections of one moment, and writes their ids into `column`."""
        taken, numbers = tracker.update(self._seen(found, which, moment.t, to_now))
        if not len(taken):
            return []
        taken = taken if which is None else which[taken]
        hits, ids, labels = numbers[HITS : LABEL + 1].astype(int).tolist()
        column[taken] = ids
        # In the order of Track's fields.
        fields: list[Any] = [repeat(""), ids, map(list(self._labels).__getitem__, labels), numbers[BEST].tolist(), hits]
        fields += [numbers[FIRST].tolist(), repeat(moment.t), repeat(moment.frame)]
        fields += [values[taken].tolist() for values in (found.x, found.y, found.w, found.h)]
        fields += [repeat(False), repeat(False), repeat(moment.utc)]
        # On a column, older numpy's last digits depend on where the result lies in memory. A replay's must not.
        motions = zip(
            map(Track, *fields), travel.moves(numbers).tolist(), numbers[travel.SPEED].round(3).tolist(), strict=True
        )
        tracks = [replace(track, moving=moving, speed=speed) for track, moving, speed in motions]
        if self._moments.late:
            tracks = self._newest(tracks, numbers[TIME].tolist())
        self._live.update(zip(ids, tracks, strict=True))
        return tracks

    def _seen(self, found: Detections, which: Array | None, t: float, to_now: Array) -> Seen:
        part = slice(None) if which is None else which
        places, velocities = found.x[part].astype(complex), None
        places.imag = found.y[part]
        if self._moments.late:
            velocities = found.extra["vx"][part] + 1j * found.extra["vy"][part]
            if to_now is not IDENTITY and self._settings.stabilise:
                x, y, shift = to_now[0] + 1j * to_now[1]
                places, velocities = (
                    x * places.real + y * places.imag + shift,
                    x * velocities.real + y * velocities.imag,
                )
        names = found.label[part].tolist()
        for name in sorted(set(names) - self._labels.keys()):
            self._labels[name] = len(self._labels)
        labels = np.array([self._labels[name] for name in names]) if len(self._labels) > 1 else None
        return Seen(t, places, np.log1p(found.w * found.h)[part], found.score[part], labels, velocities)

    def _newest(self, tracks: list[Track], times: list[float]) -> list[Track]:
        """A late detection may be older than its track's newest, which then stays."""
        return [
            track
            if track.last >= newest
            else replace(self._live.get(track.track, track), score=track.score, hits=track.hits)
            for track, newest in zip(tracks, times, strict=True)
        ]
