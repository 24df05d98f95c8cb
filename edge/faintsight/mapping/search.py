"""All that a search has found and covered so far. A run, a recording and a live link each fill one."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from faintsight.core.coverage import Ring
from faintsight.core.finds import Find
from faintsight.core.frame import Frame
from faintsight.core.report import Report, Status
from faintsight.core.runs import TrackPublisher
from faintsight.core.tracks import Track
from faintsight.geo.earth import apart
from faintsight.mapping.coverage import Coverage
from faintsight.mapping.finds import NO_VERDICTS, Verdicts, merge
from faintsight.mapping.pictures import BestViews, picture_of

NO_POSE = "no pose"
_MOST_STRETCHES, _MOST_PATH_POINTS = 8, 4000
_LONGEST_HOP = 500.0
"""Metres. Places further apart are not joined by a line."""
_PUBLISH_FRAMES = 100


@dataclass
class Trouble:
    """The frames that one cause kept from counting as searched."""

    frames: int = 0
    stretches: list[tuple[str, str]] = field(default_factory=list)
    """The first few, each by its first and its last frame."""
    more: bool = False
    last: int = -2

    def add(self, number: int, name: str) -> None:
        """`number` counts the frames of the search."""
        self.frames += 1
        if number != self.last + 1 and len(self.stretches) == _MOST_STRETCHES:
            self.more = True
        elif number != self.last + 1:
            self.stretches.append((name, name))
        elif not self.more:
            self.stretches[-1] = self.stretches[-1][0], name
        self.last = number


class Search:
    """One thread may add to it while others read."""

    def __init__(self, title: str, bundle: str = "", run: str = "") -> None:
        self.title, self.bundle = title, bundle
        self.coverage = Coverage()
        self.path: list[Ring] = []
        """The camera's, in legs of longitudes and latitudes."""
        self.pictures: dict[str, bytes] = {}
        """A JPEG for each track, by id."""
        self.clocks: dict[str, float] = {}
        """The camera's own date and time at each picture, where that is all there is."""
        self.frames = self.detections = 0
        self.period: tuple[float, float] | None = None
        """UTC."""
        self.unsearched: dict[str, Trouble] = defaultdict(Trouble)
        """By cause: a report's status, what its pose lacks, or `NO_POSE`."""
        self.limits: set[str] = set()
        """Why parts of the other frames do not count."""
        self.notes: list[str] = []
        """What else was not searched, such as damaged files."""
        self.target_size: float | None = None
        self._tracks: dict[str, Track] = {}
        self._spacing, self._lock = 1.0, threading.Lock()
        self._run, self._publisher, self._views = run, TrackPublisher(run), BestViews()

    def begin(self, run: str) -> None:
        """Ends the tracks of the run so far. The frames that follow are another's."""
        self.end()
        self._run, self._publisher, self._views = run, TrackPublisher(run), BestViews()
        self.path.append([])

    def end(self) -> None:
        with self._lock:
            self._tracks.update((track.id, track) for track in self._publisher.end())

    def add(self, frame: Frame, report: Report) -> None:
        for name, track in self.note(frame, report).items():
            self.pictures[name] = picture_of(frame.pixels, track)

    def note(self, frame: Frame, report: Report) -> dict[str, Track]:
        """Like `add`, but reads no pixels. Returns, by id, the tracks whose picture should come from this frame."""
        self._publisher.put(report)
        self.frames, self.detections = self.frames + 1, self.detections + len(report.detections)
        if not self.frames % _PUBLISH_FRAMES:
            self._publish()
        if frame.pose:
            self.add_place(frame.pose.lat, frame.pose.lon)
        if frame.utc:
            first, last = self.period or (frame.utc, frame.utc)
            self.period = min(first, frame.utc), max(last, frame.utc)
        self._cover(frame, report)
        better = {f"{self._run}-{track.track}": track for track in self._views.better(report, frame.pixels.shape)}
        if frame.pose and frame.pose.clock:
            self.clocks.update(dict.fromkeys(better, frame.pose.clock))
        return better

    def add_tracks(self, tracks: Iterable[Track]) -> None:
        """Published ones, from a link or a log."""
        with self._lock:
            self._tracks.update((track.id, track) for track in tracks if track.follows(self._tracks.get(track.id)))

    def add_place(self, lat: float, lon: float) -> None:
        leg = self.path[-1] if self.path else []
        hop = apart((lat, lon), leg[-1][::-1]) if leg else _LONGEST_HOP
        if not self.path or hop > _LONGEST_HOP:
            self.path.append([(lon, lat)])
        elif hop >= self._spacing:
            leg.append((lon, lat))
            if len(leg) > _MOST_PATH_POINTS:
                self.path[-1], self._spacing = leg[::2], min(2 * self._spacing, _LONGEST_HOP / 4)

    def tracks(self) -> list[Track]:
        self._publish()
        with self._lock:
            return list(self._tracks.values())

    def finds(self, verdicts: Verdicts = NO_VERDICTS) -> list[Find]:
        return merge(self.tracks(), verdicts)

    def _publish(self) -> None:
        with self._lock:
            self._tracks.update((track.id, track) for track in self._publisher.take())

    def _cover(self, frame: Frame, report: Report) -> None:
        searched = report.searched
        cause = report.status if report.status != Status.OK else None if frame.pose else NO_POSE
        if searched and searched.polygons:
            self.coverage.add(searched)
            if searched.cause and searched.cause not in self.limits:
                self.limits = self.limits | {searched.cause}
        elif cause := cause or (searched.cause if searched else None):
            self.unsearched[cause].add(self.frames, _name(frame))


def _name(frame: Frame) -> str:
    return f"{frame.clip.name} {moment(frame.t)}" if frame.clip else frame.name or moment(frame.t)


def moment(t: float) -> str:
    """Seconds into the footage, as a player shows them."""
    return f"{int(t // 60)}:{int(t % 60):02}"
