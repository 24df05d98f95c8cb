"""Confirmed tracks and their finds, to a file that is kept up to date."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

from msgspec.structs import replace

from faintsight.core.errors import InputError, log
from faintsight.core.frame import Frame
from faintsight.core.repeater import Repeater
from faintsight.core.report import Report
from faintsight.core.runs import TrackPublisher
from faintsight.core.tracks import Track
from faintsight.files.lock import locked
from faintsight.files.output import STANDARD_OUTPUT, Output, sync, write_file
from faintsight.files.track_files import is_json_lines, read_tracks
from faintsight.mapping.exports import check_names, finds_file, is_video, say_what_is_missing
from faintsight.mapping.finds import RecentFinds, merge
from faintsight.sinks.jsonl import JsonLines

_TURN_SECONDS = 0.25
_LIVE_SECONDS = 5.0
"""A live track gets a new JSON line when it is this much older than at its last."""
REST = 20.0
"""After a whole file has been written again, this many times as long passes before the next time."""


class _Lines:
    """Appends a line when a track is new, now and then while it lives, and when it ends.

    The tracks that `by_track` does not pick are held until the end, and written as finds.
    """

    def __init__(self, target: str, append: bool, by_track: Callable[[Track], bool]) -> None:
        self._lines, self._by_track = JsonLines(target, append), by_track
        self._path = None if target == STANDARD_OUTPUT else Path(target)
        self._written: dict[str, float] = {}
        self._held: dict[str, Track] = {}
        self._unlisted: dict[str, Track] = {}
        self._finds = RecentFinds()

    def add(self, entry: Track) -> None:
        (self._held if self._by_track(entry) else self._unlisted)[entry.id] = entry
        self._finds.add(entry)

    def flush(self, last: bool) -> None:
        due = [
            entry
            for name, entry in self._held.items()
            if last or entry.ended or entry.last >= self._written.get(name, -math.inf) + _LIVE_SECONDS
        ]
        for entry, find_id in zip(due, self._finds.of(due), strict=True):
            self._lines.write_line(replace(entry, find=find_id).to_dict())
            self._written[entry.id] = self._held.pop(entry.id).last
            if entry.ended:
                del self._written[entry.id]
        for find in merge(self._unlisted.values()) if last else ():
            self._lines.write_line(find.summary.to_dict())
        if (due or last) and self._path and self._path.is_file():
            sync(self._path)
        if last:
            self._lines.begin()
            self._lines.close()


class _Table:
    """Writes the whole file again, so that it is valid at every moment."""

    def __init__(self, path: Path, earlier: Iterable[Track], by_track: Callable[[Track], bool]) -> None:
        self._path, self._by_track = path, by_track
        self._tracks = {entry.id: entry for entry in earlier}
        self._changed, self._rested = False, 0.0

    def add(self, entry: Track) -> None:
        self._tracks[entry.id], self._changed = entry, True

    def flush(self, last: bool) -> None:
        begun = time.monotonic()
        if last or (self._changed and begun >= self._rested):
            finds = merge(self._tracks.values())
            write_file(self._path, finds_file(str(self._path), finds, self._by_track))
            self._changed, self._rested = False, begun + max(1.0, REST * (time.monotonic() - begun))
            if last:
                say_what_is_missing(str(self._path), finds)


class TrackFile:
    """A thread of its own does the writing, so that no disk holds the loop up. What fails is tried again.

    A run that fails before its first frame leaves nothing and replaces nothing. `earlier` are the tracks that the file
    holds and is to keep. A receiver has them, even if they are none; it lists the tracks of photos too, rather than
    their finds, so that it can go on from the file.
    """

    def __init__(self, target: str, run: str = "", earlier: Sequence[Track] | None = None) -> None:
        check_names(finds=target)
        self.earlier = {entry.id: entry for entry in earlier or ()}
        by_track = is_video if earlier is None else lambda _: True
        lines = is_json_lines(target)
        self._file = _Lines(target, bool(earlier), by_track) if lines else _Table(Path(target), earlier or (), by_track)
        self._publisher = TrackPublisher(run)
        self._target, self._detections, self._tracked = target, 0, False
        self._entries: deque[Track] = deque()
        self._writer = Repeater(self._write_tracks, _complain, _TURN_SECONDS)

    def write(self, frame: Frame, report: Report) -> None:
        self._publisher.put(report)
        self._detections += len(report.detections)
        self._tracked |= bool(report.tracks)
        self.add(())

    def add(self, entries: Iterable[Track]) -> None:
        """For tracks that come from the link."""
        self._entries.extend(entry for entry in entries if entry.follows(self.earlier.get(entry.id)))
        self._writer.start()
        if isinstance(self._writer.failure, BrokenPipeError):
            raise self._writer.failure

    def close(self) -> None:
        if not self._writer.started:
            return
        self._writer.stop()
        self._write_tracks(last=True)
        if self._detections and not self._tracked:
            cause = f"none of the {self._detections} detections became a track"
            log.warning("%s lists nothing, since %s; --jsonl gives them, and photos need no --fps", self._target, cause)

    def _write_tracks(self, last: bool = False) -> None:
        own = self._publisher.end() if last else self._publisher.take()
        for entry in own + [self._entries.popleft() for _ in range(len(self._entries))]:
            self._file.add(entry)
        self._file.flush(last)


def _complain(error: Exception) -> None:
    if not isinstance(error, BrokenPipeError):
        log.warning("%s; the tracks are kept, and writing is tried again", error)


def tracks_output(target: str | None, taken_up: bool = False) -> Output:
    """With `taken_up`, only a file that does not hold tracks is in the way."""
    check_names(finds=target)
    output = Output("--tracks", target, stream=bool(target and is_json_lines(target)))
    return output._replace(in_the_way=lambda path: _tracks_in(path) is None) if taken_up else output


@contextmanager
def take_up(target: str) -> Iterator[TrackFile]:
    """A file that goes on from the tracks that it holds, and that no other receiver may write meanwhile."""
    path = Path(target)
    streamed = target == STANDARD_OUTPUT or (path.exists() and not path.is_file())
    with nullcontext() if streamed else locked(path, wait=False):
        if earlier := None if streamed else _tracks_in(path):
            log.info("%s: going on from its %d tracks", path, len(earlier))
        with closing(TrackFile(target, earlier=earlier or ())) as file:
            yield file


def _tracks_in(path: Path) -> list[Track] | None:
    try:
        return read_tracks(path)
    except InputError:
        return None
