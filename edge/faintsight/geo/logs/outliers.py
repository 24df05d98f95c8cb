"""Keeps a log from giving a confident wrong place: a lone outlier is dropped, and what is ambiguous is refused."""

from __future__ import annotations

import itertools
import math
from pathlib import Path

import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.errors import InputError, log
from faintsight.geo.earth import EQUATOR_METRES
from faintsight.geo.logs.records import Timed, is_placed
from faintsight.geo.timeline import Channel, Timeline

_JITTER = 0.3
"""Seconds by which rows may be out of order."""
_SHUFFLED = 0.2
"""With this share of the steps going each way, the rows were sorted by another column."""
_GLITCH_SECONDS = 1.5
"""Samples that are out of line for no longer than this are a glitch."""
_PLACE = 15.0, 35.0
_CHANGES: dict[Channel, tuple[float, float]] = {
    "altitude": (10.0, 25.0),
    "above_takeoff": (10.0, 25.0),
    "attitude": (25.0, 120.0),
    "gimbal": (25.0, 120.0),
}
"""Of an outlier, as `_PLACE` is: the least step, in metres or degrees, and so much more for each second."""
_LEAST_LEAP, _FLYING = 2.0, 3.0
"""Seconds, and metres a second."""


def in_order(path: Path, timed: Timed) -> Timed:
    """Sorted by time, if that is safe."""
    placed = [number for number, (_, record) in enumerate(timed) if is_placed(record)]
    times = np.array([timed[number][0] for number in placed])
    steps = np.diff(times)
    if np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0):
        times, steps = -times, -steps
    back, strays = np.flatnonzero(steps < -_JITTER).tolist(), set()
    for step in back if len(back) < max(_SHUFFLED * len(steps), 3) else ():
        before, after = times[step - 1] if step else -math.inf, times[step + 2] if step + 2 < len(times) else math.inf
        if before > times[step + 1] and after < times[step]:
            cause = f"its clock steps back from {abs(times[step]):.10g} to {abs(times[step + 1]):.10g}"
            raise InputError(path, f"{cause}, or it holds two flights", "keep only the rows of this footage's flight")
        strays.add(placed[step if before <= times[step + 1] else step + 1])
    return sorted((entry for number, entry in enumerate(timed) if number not in strays), key=lambda entry: entry[0])


def drop_outliers(path: Path, timeline: Timeline) -> None:
    times, places = map(np.array, timeline.samples("place"))
    if len(times) > 1:
        if not (np.abs(places) <= (90, 360)).all():
            raise InputError(path, "has a place that is not on Earth", "copy it again")
        lat, lon = np.radians(places.T)
        points = EQUATOR_METRES * np.c_[np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]
        keep, jump = _in_line(times, points, *_PLACE)
        if jump:
            cause = f"its place jumps by {jump[1]:.0f} m at {jump[0]:.10g} s and stays there, as if it held two flights"
            raise InputError(path, cause, "keep only the rows of this footage's flight")
        _refuse_leaps(path, times[keep], points[keep])
        if dropped := np.count_nonzero(~keep):
            log.warning("%s: %d of its places are far off the path, and are left out", path, dropped)
            timeline.keep("place", keep)
    for channel, limits in _CHANGES.items():
        times, values = map(np.array, timeline.samples(channel))
        if len(times) > 2:
            if values.shape[1] > 1:
                # A quaternion's outer product has no sign. A small turn moves it by its angle / sqrt(2).
                values = math.degrees(math.sqrt(2)) * (values[:, :, None] * values[:, None]).reshape(len(values), -1)
            timeline.keep(channel, _in_line(times, values, *limits, lone=True)[0])


def _refuse_leaps(path: Path, times: Array, points: Array) -> None:
    """A gap in the times across which a moving aircraft gets nowhere is no gap: the clock was set forward."""
    seconds = np.diff(times)
    for gap in np.flatnonzero(seconds > max(_LEAST_LEAP, 5 * np.median(seconds))) if len(seconds) else ():
        first, last = np.searchsorted(times, (times[gap] - 1, times[gap + 1] + 1)).clip(0, len(times) - 1)
        first, last = max(min(first, gap - 1), 0), min(max(last, gap + 2), len(times) - 1)
        before, across, after = (
            np.linalg.norm(points[end] - points[start]) / max(times[end] - times[start], 1e-3)
            for start, end in itertools.pairwise((first, gap, gap + 1, last))
        )
        if (speed := min(before, after)) > _FLYING and across * seconds[gap] < speed * min(seconds[gap] / 2, 2.0):
            cause = f"its clock leaps from {times[gap]:.10g} to {times[gap + 1]:.10g} while the aircraft gets nowhere"
            raise InputError(path, cause, "correct the times, or keep only the rows of one side")


def _in_line(
    times: Array, points: Array, least: float, rate: float, lone: bool = False
) -> tuple[Array, tuple[float, float] | None]:
    """Which samples to keep, and the time and size of the first jump that is no glitch.

    With `lone`, only a single sample is a glitch: between two that agree, or at an end.
    """
    steps, seconds = np.linalg.norm(np.diff(points, axis=0), axis=1), np.diff(times)
    if not lone:
        # Logs repeat a value until the next one comes, which may be a second later.
        changed = np.maximum.accumulate(np.where(np.r_[True, steps > 0], times, -np.inf))
        seconds = np.maximum(seconds, np.minimum(times[1:] - changed[:-1], 1.0))
    moving = np.flatnonzero(steps > 0)
    rates = np.full(len(steps), rate)
    if len(moving) > 4:
        around = np.lib.stride_tricks.sliding_window_view(np.pad((steps / seconds)[moving], 4, "reflect"), 9)
        rates[moving] = np.clip(2 * np.median(around, axis=1), rate, 10 * rate)
    edges = [0, *(np.flatnonzero(steps > least + rates * seconds) + 1).tolist(), len(times)]
    pieces, keep, jump = list(itertools.pairwise(edges)), np.ones(len(times), bool), None

    def is_brief(piece: tuple[int, int]) -> bool:
        count = piece[1] - piece[0]
        brief = count == 1 or (not lone and times[piece[1] - 1] - times[piece[0]] <= _GLITCH_SECONDS)
        return brief and 2 * count < len(times)

    def joins(first: int, second: int) -> bool:
        allowed = least + rates[first] * max(times[second] - times[first], seconds[first])
        return bool(np.linalg.norm(points[second] - points[first]) <= allowed)

    def is_spike(index: int) -> bool:
        # The last row of a log that was cut off may end within a number.
        return index in (0, len(times) - 1) or joins(index - 1, index + 1)

    # From the longest piece outwards, each piece either joins what is kept or is brief enough to be a glitch.
    main = max(range(len(pieces)), key=lambda number: pieces[number][1] - pieces[number][0])
    for others, forwards in (pieces[main + 1 :], True), (pieces[:main][::-1], False):
        edge = pieces[main][1] - 1 if forwards else pieces[main][0]
        for start, end in others:
            first, second = (edge, start) if forwards else (end - 1, edge)
            if not joins(first, second):
                if is_brief((start, end)) and (not lone or is_spike(start)):
                    keep[start:end] = False
                    continue
                jump = jump or (float(times[second]), float(np.linalg.norm(points[second] - points[first])))
            edge = end - 1 if forwards else start
    return keep, jump
