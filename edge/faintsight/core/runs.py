"""A run's identity, and its tracks on their way out of the loop."""

from __future__ import annotations

import secrets
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from faintsight.core.report import Report
from faintsight.core.tracks import Track


@dataclass(frozen=True)
class Run:
    """What tells one start of the loop from every other."""

    id: str = field(default_factory=lambda: secrets.choice("abcdf") + secrets.token_hex(6)[1:])
    """It begins with a letter, so that no spreadsheet takes it for a number."""
    earlier: Sequence[Track] = ()
    """The tracks of runs that have just ended, which a receiver may not have heard."""


def is_replayed(report: Report) -> bool:
    return bool(report.extra.get("replayed"))


class TrackPublisher:
    """Turns a run's reports into published tracks. `put` costs the loop next to nothing; another thread may `take`."""

    def __init__(self, run: str) -> None:
        self._run = run
        self._waiting: deque[list[Track]] = deque()
        self._replayed = False
        self._live: dict[int, Track] = {}

    def put(self, report: Report) -> None:
        self._replayed = self._replayed or is_replayed(report)
        if report.tracks:
            self._waiting.append(report.tracks)

    def take(self) -> list[Track]:
        """The newest state of each track that has changed. A track that has lost its position keeps the last."""
        latest: dict[int, Track] = {}
        located: dict[int, Track] = {}
        for _ in range(len(self._waiting)):
            for track in self._waiting.popleft():
                latest[track.track] = track
                if track.lat is not None:
                    located[track.track] = track
        entries = []
        for number, track in latest.items():
            entry = track.published(self._run, self._replayed)
            before = self._live.pop(number, None)
            if track.lat is None:
                entry = entry.placed_as(located[number].published(self._run) if number in located else before)
            if not entry.ended:
                self._live[number] = entry
            entries.append(entry)
        return entries

    def end(self) -> list[Track]:
        """Like `take`, at the end of the run, which no track outlives."""
        ended = [entry for entry in self.take() if entry.ended]
        live, self._live = self._live, {}
        return ended + [replace(entry, ended=True) for entry in live.values()]
