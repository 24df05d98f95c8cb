"""What the pilot is told in an unmodified ground station. It has no connection and no clock of its own."""

from __future__ import annotations

import math
import re
from collections import OrderedDict, deque
from collections.abc import Sequence
from typing import NamedTuple

from faintsight.core.report import SEEING, Status
from faintsight.core.tracks import Track
from faintsight.mapping.finds import RecentFinds

LONGEST_TEXT = 50
# MAVLink's severities. Stations read the first two aloud; anything graver is the autopilot's.
WARNING, NOTICE, INFO = 4, 5, 6

_TEXT_SECONDS, _MARKER_SECONDS = 4.0, 2.0
"""The least time from one to the next."""
_MOST_WAITING = 5
"""When more finds wait, the best one's text counts the others."""
_MOST_KEPT = 200
_SPOKEN_SECONDS = 30.0
"""Reading a find aloud takes a while, and the autopilot's warnings would queue behind a row of them."""
_NOT_BLIND = {*SEEING, Status.ENDED}
_BLIND_SECONDS, _WARM_UP_SECONDS, _RECOVERED_SECONDS = 1.0, 30.0, 3.0
_SIGHT_SECONDS, _REMINDER_SECONDS = 10.0, 60.0


class Text(NamedTuple):
    severity: int
    text: str


class Notices:
    """`slowness` stretches the pauses, for a radio that has less room than usual."""

    def __init__(self, markers: bool) -> None:
        self.slowness = 1.0
        self._markers = markers
        self._live: set[int] = set()
        self._finds = RecentFinds()
        self._untold: OrderedDict[int, Track] = OrderedDict()
        self._others = 0
        """Finds that wait for a text, but are no longer kept."""
        self._unmarked: OrderedDict[int, Track] = OrderedDict()
        self._told: deque[tuple[float, Track]] = deque(maxlen=_MOST_KEPT)
        self._marked: deque[tuple[float, Track]] = deque(maxlen=_MOST_KEPT)
        self._sight = _Sight()
        self._last_text = self._last_marker = self._last_spoken = -math.inf

    def add(self, entries: Sequence[Track]) -> None:
        """A track of something that an earlier pass has found is no news."""
        for entry in entries:
            self._finds.add(entry)
        unknown = [entry for entry in entries if entry.track not in self._live]
        finds = set(self._finds.of(unknown))
        for entry in entries:
            new = entry.id in finds and entry.track not in self._live
            if new or entry.track in self._untold:
                self._untold[entry.track] = entry
            # A recording's finds are no marks on today's map.
            if self._markers and not entry.replayed and (new or entry.track in self._unmarked):
                self._unmarked[entry.track] = entry
            (self._live.discard if entry.ended else self._live.add)(entry.track)
            if entry.ended and not entry.position:
                self._unmarked.pop(entry.track, None)
        while len(self._untold) > _MOST_KEPT:
            self._untold.popitem(last=False)
            self._others += 1
        while len(self._unmarked) > _MOST_KEPT:
            self._unmarked.popitem(last=False)

    def note_status(self, status: str, now: float) -> None:
        self._sight.note(status, now)

    def repeat(self, since: float) -> None:
        """The ground has not heard what was sent after this time."""
        for sent, waiting in (self._told, self._untold), (self._marked, self._unmarked):
            while sent and sent[-1][0] >= since:
                entry = sent.pop()[1]
                waiting[entry.track] = entry
                waiting.move_to_end(entry.track, last=False)
        self._sight.repeat()

    def text(self, now: float) -> Text | None:
        if now < self._last_text + _TEXT_SECONDS * self.slowness:
            return None
        if text := self._sight.text(now) or self._find(now, len(self._untold) > _MOST_WAITING):
            self._last_text = now
        return text

    def marker(self, now: float) -> Track | None:
        if now < self._last_marker + _MARKER_SECONDS * self.slowness:
            return None
        if entry := next((entry for entry in self._unmarked.values() if entry.position), None):
            self._last_marker = now
            self._marked.append((now, self._unmarked.pop(entry.track)))
        return entry

    def at_end(self, now: float) -> list[Text]:
        """No find goes uncounted, and the pilot must not fly on in the belief that something watches."""
        return [*filter(None, [self._find(now, together=True)]), Text(WARNING, "faintsight has stopped")]

    def _find(self, now: float, together: bool) -> Text | None:
        if not self._untold:
            return None
        entries = list(self._untold.values())[: None if together else 1]
        for entry in entries:
            self._told.append((now, self._untold.pop(entry.track)))
        best = max(entries, key=lambda entry: entry.score)
        others, self._others = len(entries) - 1 + self._others, 0
        if spoken := now >= self._last_spoken + _SPOKEN_SECONDS:
            self._last_spoken = now
        return Text(NOTICE if spoken else INFO, describe(best, others))


def describe(entry: Track, others: int = 0) -> str:
    """Such as `Find 12 person 47.39774,8.54559 14m +3`. It is the label that gives way, never the place."""
    head = f"{'Replay' if entry.replayed else 'Find'} {entry.track}"
    place = f"{at.lat:.5f},{at.lon:.5f} {math.ceil(at.radius)}m" if (at := entry.position) else "no position"
    tail = f"{place} +{others}" if others else place
    return f"{head} {_plain(entry.label)[: max(LONGEST_TEXT - len(head) - len(tail) - 2, 0)]} {tail}"[:LONGEST_TEXT]


def _plain(text: str) -> str:
    """Stations differ in their character sets, and some show text as HTML."""
    return re.sub(r"[^A-Za-z0-9 _.-]", "?", text)


class _Sight:
    """Says when the detector goes blind and when it sees again. A status that flickers counts as blind."""

    def __init__(self) -> None:
        self._cause: str | None = None
        self._blind_since = self._last_blind = self._last_told = -math.inf
        self._told_blind = self._again = False

    def note(self, status: str, now: float) -> None:
        if status not in _NOT_BLIND:
            if self._cause is None or (self._cause == Status.WARMING_UP != status and not self._told_blind):
                self._blind_since = now
            self._cause, self._last_blind = status, now
        elif now > self._last_blind + _RECOVERED_SECONDS:
            self._cause = None

    def repeat(self) -> None:
        self._again = self._told_blind or math.isfinite(self._last_told)

    def text(self, now: float) -> Text | None:
        patience = _WARM_UP_SECONDS if self._cause == Status.WARMING_UP else _BLIND_SECONDS
        blind = bool(self._cause) and (self._told_blind or self._last_blind >= self._blind_since + patience)
        due = blind != self._told_blind or self._again or (blind and now >= self._last_told + _REMINDER_SECONDS)
        if not due or now < self._last_told + _SIGHT_SECONDS:
            return None
        self._told_blind, self._last_told, self._again = blind, now, False
        if blind:
            return Text(WARNING, f"faintsight is blind: {_plain(self._cause or '')}"[:LONGEST_TEXT])
        return Text(INFO, "faintsight sees again")
