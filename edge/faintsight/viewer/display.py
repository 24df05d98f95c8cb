"""What the page shows: the finds with their verdicts, and the link or the footage that they come from."""

from __future__ import annotations

import hashlib
import itertools
import os
import secrets
import threading
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

from faintsight.core.errors import InputError
from faintsight.core.finds import Find, verdict_of
from faintsight.core.tracks import Verdict
from faintsight.mapping.exports import DOWNLOADS, export
from faintsight.mapping.search import Search
from faintsight.viewer.close_ups import CloseUp
from faintsight.viewer.label_file import Replayed
from faintsight.viewer.lesson import Lesson
from faintsight.viewer.marks import Marks

_Row = dict[str, Any]
_MOST_AT_ONCE = 2000
"""Finds in one answer. The page asks again for the rest."""
_SHOWN = ("label", "score", "last", "x", "y", "ended", "replayed", "utc", "name", "lat", "lon", "radius", "ground")


class Subject(Protocol):
    name: str
    bundle: str
    search: Search
    changes: int
    """Rises whenever a track or a picture may have changed."""
    filled: bool
    """False while footage is still being read."""
    trouble: str

    def state(self, finds: Mapping[str, str]) -> dict[str, Any]:
        """`finds` gives each track's find, by their ids."""

    def offers(self, download: str) -> bool: ...

    def view_of(self, find: Find) -> str | None:
        """Names its close-up, if it has one. Another name means another picture."""

    def close_up(self, find: Find) -> CloseUp: ...

    def replayed(self, tracks: Sequence[str]) -> list[Replayed]:
        """Those of them that come from the replay of a recording."""

    def add_pictures(self, finds: Sequence[Find]) -> None:
        """Gives `search` the pictures that a report of these finds needs."""


class Display:
    """Numbers every change, so that the page fetches only what it lacks. Threads may share it."""

    def __init__(self, subject: Subject, marks: Marks) -> None:
        self.subject, self.marks = subject, marks
        self.finds: Mapping[str, Find] = {}
        self.find_of: Mapping[str, str] = {}
        """The id of each track's find, by the track's id."""
        self._lesson = Lesson(marks, subject.bundle)
        self._lock, self._refreshing = threading.Lock(), threading.Lock()
        self._rows: OrderedDict[str, tuple[int, _Row | None]] = OrderedDict()
        """The least recently changed first. A find that has been merged into another has no row."""
        self._cursor, self._merged, self._marks_seen = 0, -1, -1
        self._ground: tuple[int, dict[str, Any]] = -1, {}
        self._instance = secrets.token_hex(4)
        self._key = hashlib.sha256(os.fsencode(f"{subject.name} {marks.folder.resolve()}")).hexdigest()[:16]

    def refresh(self) -> None:
        """Takes in new tracks, and another viewer's marks. With thousands of tracks this takes a while."""
        with self._refreshing:
            self.marks.refresh()
            if self._merged != (changes := self.subject.changes):
                finds = {find.id: find for find in self.subject.search.finds()}
                rows = [self._row(find) for find in finds.values()]
                with self._lock:
                    gone, self.finds = self.finds.keys() - finds.keys(), finds
                    self.find_of = {track.id: find.id for find in finds.values() for track in find.tracks}
                    for name in gone:
                        self._put(name, None)
                    self._put_with_verdicts(rows)
                self._merged = changes
            if self._marks_seen != (changes := self.marks.changes):
                with self._lock:
                    self._put_with_verdicts([row for _, row in self._rows.values() if row])
                self._marks_seen = changes
            if self._ground[0] != (frames := self.subject.search.frames):
                self._ground = frames, self._outline_ground()

    def state(self, since: int) -> dict[str, Any]:
        with self._lock:
            newer = itertools.takewhile(lambda item: item[1][0] > since, reversed(self._rows.items()))
            changed = list(newer)[::-1]
        sent = changed[:_MOST_AT_ONCE]
        return {
            **self.subject.state(self.find_of),
            "instance": self._instance,
            "key": self._key,
            "name": self.subject.name,
            "trouble": self.subject.trouble,
            "files": [name for name in DOWNLOADS if self.subject.offers(name)],
            "ground": self._ground[0],
            "lesson": self._lesson.state(),
            "cursor": sent[-1][1][0] if sent else since,
            "more": len(changed) > len(sent),
            "finds": [row for _, (_, row) in sent if row],
            "gone": [name for name, (_, row) in sent if not row],
        }

    def ground(self) -> dict[str, Any]:
        return self._ground[1]

    def set_verdict(self, tracks: Sequence[str], verdict: Verdict | None) -> dict[str, Any]:
        """The page names the tracks that the operator was shown: one that has joined the find since gets no verdict."""
        if unknown := set(tracks) - self.find_of.keys():
            if not self.subject.filled:
                # The page keeps a verdict from before a restart, and tries again.
                raise InputError(self.subject.name, "is still being read", "wait")
            raise LookupError(min(unknown))
        self.marks.set_verdict(tracks, verdict, self.subject.replayed(tracks))
        with self._lock:
            names = {self.find_of[track] for track in tracks}
            self._put_with_verdicts([row for name in names if (row := self._rows[name][1])])
            return {"finds": [self._rows[name][1] for name in names], "cursor": self._cursor}

    def file(self, name: str) -> bytes:
        """One of `DOWNLOADS`, with the verdicts so far."""
        if name.startswith("report"):
            self.subject.add_pictures(list(self.finds.values()))
        return export(self.subject.search, name, self.marks.verdicts)

    def _row(self, find: Find) -> _Row:
        return {
            **{name: getattr(find.summary, name) for name in _SHOWN},
            "id": find.id,
            "number": find.number,
            "sightings": find.sightings,
            "tracks": [track.id for track in find.tracks],
            "runs": list(dict.fromkeys(track.run for track in reversed(find.tracks))),
            "picture": self.subject.view_of(find),
        }

    def _put_with_verdicts(self, rows: Iterable[_Row]) -> None:
        verdicts = self.marks.verdicts
        for row in rows:
            verdict, known = verdict_of(map(verdicts.get, row["tracks"])), self._rows.get(row["id"], (0, None))[1]
            if row is not known or row["verdict"] != verdict:
                self._put(row["id"], {**row, "verdict": verdict})

    def _put(self, name: str, row: _Row | None) -> None:
        if row != self._rows.get(name, (0, None))[1]:
            self._cursor += 1
            self._rows[name] = self._cursor, row
            self._rows.move_to_end(name)

    def _outline_ground(self) -> dict[str, Any]:
        search = self.subject.search
        rings = [ring for polygon in search.coverage.polygons() for ring in polygon] if search.frames else []
        path = [list(leg) for leg in list(search.path) if leg]
        return {"path": path, "coverage": rings, "area": search.coverage.area if rings else 0}
