"""Where in a film each track and each detection belongs."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec.structs import replace

from faintsight.core.report import Report
from faintsight.core.tracks import LONGEST_LABEL, Track
from faintsight.mapping.pictures import is_whole
from faintsight.viewer.label_file import Box

Row = dict[str, Any]
_EXAMPLES = 8
"""The frames that a verdict labels. More of one track would teach little more."""
_LEAST_SIDE = 0.5


class Sighting(NamedTuple):
    position: int
    box: Box
    rank: tuple[bool, float]
    """Higher is better."""


@dataclass
class _Seen:
    best: Sighting
    last: Sighting
    sample: list[Sighting] = field(default_factory=list)
    """Every `stride`th, so that a long track takes no more room than a short one."""
    stride: int = 1
    count: int = 0

    def add(self, sighting: Sighting) -> None:
        if not self.count % self.stride:
            self.sample.append(sighting)
        if len(self.sample) == 2 * _EXAMPLES:
            self.sample, self.stride = self.sample[::2], 2 * self.stride
        self.count, self.last = self.count + 1, sighting
        self.best = sighting if sighting.rank > self.best.rank else self.best


def box_of(row: Row) -> Box:
    w, h = (max(row[side], _LEAST_SIDE) for side in "wh")
    return Box(row["x"], row["y"], w, h, row["label"][:LONGEST_LABEL] or "object")


class Sightings:
    """One thread adds the reports in their order, while others read."""

    def __init__(self) -> None:
        self._frames: list[int] = []
        self._positions: list[int] = []
        self._seen: dict[int, _Seen] = {}
        self._late: dict[int, list[Row]] = defaultdict(list)
        """By position: the detections in that frame which a later report told of."""
        self._linked: dict[int, list[int]] = {}
        """By position: the track of each detection in a photo."""

    def add(self, position: int, shape: tuple[int, ...], report: Report) -> None:
        self._positions.append(position)
        self._frames.append(report.frame)
        if "frame" in report.detections.extra:
            for row in report.detections.rows():
                frame = row.get("frame", report.frame)
                if frame != report.frame and (own := self.position_of(frame)) is not None:
                    self._late[own].append(row)
        # A track in photos names its best sighting. This one is the detection of the same rank.
        if linked := [track for track in report.tracks if track.until == report.frame and track.since is not None]:
            self._linked[position] = [track.track for track in linked]
            for track, row in zip(linked, report.detections.rows(), strict=False):
                own_place = {name: row[name] for name in ("x", "y", "w", "h", "score")}
                self._note(position, shape, replace(track, **own_place))
        for track in (track for track in report.tracks if track.since is None):
            if (own := self.position_of(track.frame)) is not None:
                self._note(own, shape, track)
            elif track.now and not track.ended:
                # The frame in which it was detected was not recorded.
                self._note(position, shape, replace(track, x=track.now[0], y=track.now[1]))

    def position_of(self, frame: int) -> int | None:
        index = bisect_left(self._frames, frame)
        return self._positions[index] if self._frames[index : index + 1] == [frame] else None

    def best(self, track: int) -> Sighting | None:
        return seen.best if (seen := self._seen.get(track)) else None

    def span(self, track: int) -> range:
        """The positions from its first sighting to its last."""
        return range(seen.sample[0].position, seen.last.position + 1) if (seen := self._seen.get(track)) else range(0)

    def examples(self, track: int) -> list[Sighting]:
        """A few from across its life, with the one that the operator was shown."""
        if not (seen := self._seen.get(track)):
            return []
        others = [each for each in dict.fromkeys([*seen.sample, seen.last]) if each != seen.best]
        ranks = {(len(others) - 1) * step // (_EXAMPLES - 2) for step in range(_EXAMPLES - 1)} if others else ()
        return sorted([seen.best, *(others[rank] for rank in ranks)], key=lambda each: each.position)

    def detections(self, position: int, report: Report) -> list[Row]:
        """Those that lie in the frame at `position`, whose own report is given, each with its track if it has one."""
        rows = [row for row in report.detections.rows() if row.get("frame", report.frame) == report.frame]
        for row, track in zip(rows, self._linked.get(position, ()), strict=False):
            row["track"] = track
        return rows + self._late.get(position, [])

    def _note(self, position: int, shape: tuple[int, ...], track: Track) -> None:
        seen = self._seen.get(track.track)
        if seen and seen.last.position == position:
            return
        box = box_of({name: getattr(track, name) for name in ("x", "y", "w", "h", "label")})
        sighting = Sighting(position, box, (is_whole(track, shape), track.score))
        seen = seen or _Seen(sighting, sighting)
        seen.add(sighting)
        self._seen[track.track] = seen
