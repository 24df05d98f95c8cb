"""Puts split reports back together and counts what was lost. It has no socket and no clock of its own."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from faintsight.link import wire

_PATIENCE_SECONDS = 0.25
_MOST_PENDING = 256
_MOST_RUNS = 64
_REMEMBERED = 4096
"""How many sequence numbers of a run are kept, to tell a duplicate from a late datagram."""

Line = dict[str, Any]


@dataclass
class _Run:
    lowest: int
    highest: int
    received: int = 0
    recent: dict[int, None] = field(default_factory=dict)

    @property
    def lost(self) -> int:
        return max(self.highest - self.lowest + 1 - self.received, 0)

    def is_new(self, seq: int) -> bool:
        if seq in self.recent:
            return False
        self.recent[seq] = None
        if len(self.recent) > 2 * _REMEMBERED:
            self.recent = dict.fromkeys(list(self.recent)[-_REMEMBERED:])
        self.lowest, self.highest = min(self.lowest, seq), max(self.highest, seq)
        self.received += 1
        return True


@dataclass
class _Pending:
    expected: int
    heard: float
    parts: dict[int, Line] = field(default_factory=dict)

    def line(self) -> Line:
        parts = [self.parts[number] for number in sorted(self.parts)]
        line = {key: value for key, value in parts[0].items() if key not in wire.ENVELOPE_KEYS}
        line["detections"] = [row for part in parts for row in part["detections"]]
        return line if len(parts) >= self.expected else {**line, "incomplete": True}


class Joiner:
    def __init__(self) -> None:
        self.received = self.garbage = 0
        self.heartbeat: Line | None = None
        """The latest."""
        self._runs: dict[str, _Run] = {}
        self._lost_in_forgotten_runs = 0
        self._pending: dict[tuple[str, int], _Pending] = {}

    @property
    def lost(self) -> int:
        """Gaps in the sequence numbers, from the first datagram heard of each run."""
        return self._lost_in_forgotten_runs + sum(run.lost for run in self._runs.values())

    def add(self, datagram: bytes, now: float) -> list[Line]:
        """The report lines that this datagram finishes."""
        if (parsed := wire.parse(datagram)) is None:
            self.garbage += 1
            return []
        envelope, content = parsed
        # Taken out and put back, so that the runs stand in the order in which they were last heard.
        run = self._runs.pop(envelope.run, _Run(envelope.seq, envelope.seq))
        self._runs[envelope.run] = run
        if len(self._runs) > _MOST_RUNS:
            self._lost_in_forgotten_runs += self._runs.pop(next(iter(self._runs))).lost
        if not run.is_new(envelope.seq):
            return []
        self.received += 1
        if envelope.type == wire.HEARTBEAT:
            self.heartbeat = content
        if envelope.type != "report":
            return []
        key = envelope.run, envelope.seq - envelope.part
        pending = self._pending.setdefault(key, _Pending(envelope.parts, now))
        pending.parts[envelope.part], pending.heard = content, now
        if len(pending.parts) >= pending.expected:
            return [self._pending.pop(key).line()]
        return [self._pending.pop(next(iter(self._pending))).line()] if len(self._pending) > _MOST_PENDING else []

    def overdue(self, now: float) -> list[Line]:
        """The lines, marked incomplete, of frames whose other parts are not coming."""
        keys = [key for key, pending in self._pending.items() if now - pending.heard > _PATIENCE_SECONDS]
        return [self._pending.pop(key).line() for key in keys]
