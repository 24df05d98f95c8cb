"""Joins the tracks of one thing, from different passes over it, into a find. In doubt, it keeps both."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType

import numpy as np
from msgspec.structs import replace

from faintsight.core.arrays import Array
from faintsight.core.finds import Find, verdict_of
from faintsight.core.tracks import CAMERA, Track, Verdict
from faintsight.geo.earth import offsets
from faintsight.mapping.linking import FARTHEST_APART, SAME_SPOT

Verdicts = Mapping[str, Verdict]
"""By track id."""
NO_VERDICTS: Verdicts = MappingProxyType({})
_LONGEST_SECONDS = 3600.0
"""What is seen at the same place after longer than this may be something else."""
_MOST_COMPANIONS, _MOST_NEIGHBOURS = 8, 200
_LEAST_SUPPORT = 0.6
"""The share of a track's companions that must fall on earlier finds when it is moved onto one."""
_TWIST = 0.2
"""Errors of the compass and the height also turn and stretch a group, by up to this share of its size."""
_REACH = 2 * FARTHEST_APART
_MOST_RECENT = 2000


def merge(tracks: Iterable[Track], verdicts: Verdicts = NO_VERDICTS) -> list[Find]:
    """`tracks` holds one state of each, as published. `verdicts` do not change what is joined."""
    ordered = _in_order(tracks)
    joined, groups = _find_ids(filter(_can_join, ordered), {}), defaultdict(list)
    for track in ordered:
        groups[joined.get(track.id, track.id)].append(track)
    return [_find(number, group, verdicts) for number, group in enumerate(groups.values(), 1)]


class RecentFinds:
    """Names the finds of tracks as they come. Neither its size nor the cost of a name grows in a run of weeks."""

    def __init__(self) -> None:
        self._tracks: dict[str, Track] = {}
        self._finds: dict[str, str] = {}

    def add(self, track: Track) -> None:
        if not _can_join(track):
            self._forget(track.id)
            return
        self._tracks[track.id] = track
        if len(self._tracks) > _MOST_RECENT:
            self._forget(next(iter(self._tracks)))

    def of(self, tracks: Sequence[Track]) -> list[str]:
        """The id of each one's find, among the tracks that were added. All others stay in the finds that they have."""
        if asked := {track.id for track in tracks} & self._tracks.keys():
            settled = {name: find for name, find in self._finds.items() if name not in asked}
            self._finds = _find_ids(_in_order(self._tracks.values()), settled)
        return [self._finds.get(track.id, track.id) for track in tracks]

    def _forget(self, name: str) -> None:
        self._tracks.pop(name, None)
        self._finds.pop(name, None)


def _in_order(tracks: Iterable[Track]) -> list[Track]:
    runs: dict[str, int] = {}
    return sorted(tracks, key=lambda track: (runs.setdefault(track.run, len(runs)), track.track))


def _can_join(track: Track) -> bool:
    return track.lat is not None and track.lon is not None and track.ground != CAMERA and not track.travelled


def _find_ids(tracks: Iterable[Track], settled: Mapping[str, str]) -> dict[str, str]:
    """The id of each track's find, by the track's id. Those of `settled` are taken as they are."""
    labels, finds = defaultdict(list), dict(settled)
    for track in tracks:
        labels[track.label].append(track)
    for alike in labels.values():
        names = [track.id for track in alike]
        if not (unsettled := [index for index, name in enumerate(names) if name not in settled]):
            continue
        indices = {name: index for index, name in enumerate(names)}
        joiner = _Joiner(alike, [indices.get(settled.get(name, name), index) for index, name in enumerate(names)])
        for index in unsettled:
            first = names[joiner.join(index)]
            finds[names[index]] = finds.get(first, first)
    return finds


def _find(number: int, tracks: list[Track], verdicts: Verdicts) -> Find:
    first = tracks[0]
    members = [
        replace(track, find=first.id, number=number, verdict=verdicts.get(track.id, track.verdict)) for track in tracks
    ]
    verdict = verdict_of(track.verdict for track in members)
    if len(members) == 1:
        return Find(number, members[0], tuple(members), verdict)
    kept = [track for track in members if track.verdict != "wrong"] or members
    summary = replace(
        max(kept, key=lambda track: track.score).at(min(kept, key=lambda track: track.radius or 0.0).position),
        run=first.run,
        track=first.track,
        hits=sum(track.hits for track in members),
        ended=all(track.ended for track in members),
        verdict=verdict,
    )
    return Find(number, summary, tuple(members), verdict)


class _Joiner:
    """Takes located tracks of one label in turn. A find is known by its first track, and lies where that does."""

    def __init__(self, tracks: list[Track], firsts: list[int]) -> None:
        """`firsts` gives the index of the first track of each one's find so far."""
        self._lat, self._lon, self._radius, self._utc = np.array(
            [(track.lat, track.lon, track.radius or 0.0, track.utc) for track in tracks], np.float64
        ).T
        # Photos have no times, and each video of a card has its own.
        clocks: dict[tuple[str, bool, str | None], int] = {}
        keys = [(t.run, t.since is None, t.name if t.since is None else None) for t in tracks]
        self._clock = np.array([clocks.setdefault(key, len(clocks)) for key in keys])
        self._run = np.array([track.run for track in tracks])
        self._start, self._end = np.array(
            [(t.first, t.last) if t.since is None else (t.since, t.until or t.since) for t in tracks], np.float64
        ).T
        self._first = np.array(firsts)
        self._squares: dict[tuple[int, int], list[int]] = defaultdict(list)
        places = offsets((self._lat[0], self._lon[0]), self._lat, self._lon) / _REACH
        self._square_of = [(math.floor(place.real), math.floor(place.imag)) for place in places.tolist()]
        for index, square in enumerate(self._square_of):
            self._squares[square].append(index)

    def join(self, index: int) -> int:
        """Puts a track in its find, and returns that find's first track."""
        x, y = self._square_of[index]
        around = (self._squares.get(square, ()) for square in itertools.product((x - 1, x, x + 1), (y - 1, y, y + 1)))
        near = list(itertools.chain.from_iterable(around))
        if min(near) < index and (first := self._earlier_find(index, np.array(near))) is not None:
            self._first[index] = first
        return int(self._first[index])

    def _earlier_find(self, index: int, near: Array) -> int | None:
        places = offsets((self._lat[index], self._lon[index]), self._lat[near], self._lon[near])
        order = np.abs(places).argsort(kind="stable")
        near, places = near[order], places[order]
        beside = (self._clock[near] == self._clock[index]) & (near != index)
        beside &= (self._start[near] <= self._end[index]) & (self._end[near] >= self._start[index])
        is_find = (near < index) & (self._first[near] == near)
        gap = np.abs(self._utc[near] - self._utc[index])
        gates = np.hypot(self._radius[near], self._radius[index]).clip(SAME_SPOT, FARTHEST_APART)
        possible = is_find & (np.abs(places) <= gates) & ~np.isin(near, self._first[near[beside]])
        possible &= np.where(np.isnan(gap), self._run[near] == self._run[index], gap <= _LONGEST_SECONDS)
        if not possible.any():
            return None
        choice = _choice(places[possible][:_MOST_NEIGHBOURS], places[beside], places[is_find][:_MOST_NEIGHBOURS])
        return None if choice is None else int(near[possible][choice])


def _choice(candidates: Array, beside: Array, finds: Array) -> int | None:
    """Which of the finds that a track at 0 may be, if that is clear. All places are nearest first.

    An error of the pose moves a whole group alike, so the pattern of the track's companions tells which one it is.
    """
    if len(companions := beside[np.abs(beside) < FARTHEST_APART][:_MOST_COMPANIONS]):
        misses = np.abs((candidates[:, None] + companions)[..., None] - finds)
        # The candidate itself cannot also be one of the companions.
        misses[np.broadcast_to((candidates[:, None] == finds)[:, None], misses.shape)] = np.inf
        support = np.maximum(1 - (misses.min(2) / np.hypot(SAME_SPOT, _TWIST * np.abs(companions))) ** 2, 0).sum(1)
        best, *others = np.argsort(-support, kind="stable")
        clear = not others or support[others[0]] < support[best] - 0.5
        if clear and support[best] >= _LEAST_SUPPORT * len(companions):
            return int(best)
    rivals = np.abs(np.r_[candidates[1:], beside - candidates[0]])
    return 0 if (rivals > 2 * abs(candidates[0]) + SAME_SPOT / 3).all() else None
