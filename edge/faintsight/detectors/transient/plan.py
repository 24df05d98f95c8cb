"""Splits a range of speeds into tiers, each of which sums as many frames as its speeds allow."""

from __future__ import annotations

from typing import NamedTuple

DEPTH = 32
"""Steps of a tier that are kept. No detection is later than this."""
STRIDE = 2.1
"""Pixels that a mover may cross in one step before the sum smears it."""

_RATIO = 3
_SLOWEST_STRIDE = 0.55
"""Pixels a step, below which a mover is left to the next tier."""
LONGEST_VIEW = 16
"""Frames. A mover is reported at least this often."""


class Band(NamedTuple):
    """What one tier searches."""

    views: int
    """Views in a step."""
    seconds: float
    """The length of a step."""
    slowest: float
    """Pixels a step."""
    fastest: float

    @property
    def delay(self) -> float:
        """Seconds by which a detection may be late."""
        return (DEPTH + 1) * self.seconds


class Plan(NamedTuple):
    frames: int
    """Frames in a view."""
    bands: list[Band]
    """From the fastest to the slowest."""

    def describe(self, fps: float) -> str:
        first, last = self.bands[0], self.bands[-1]
        sums = ", ".join(str(band.views * self.frames) for band in self.bands)
        speeds = f"{last.slowest / last.seconds:g} to {first.fastest / first.seconds:g} pixels a second"
        delays = [f"{band.delay:.2g} s" for band in (first, last)]
        delay = delays[0] if first is last else f"{delays[0]} for the fastest and {delays[1]} for the slowest"
        each = f"{last.slowest / last.seconds / fps:.2g} to {first.fastest / first.seconds / fps:.2g} a frame"
        return f"searching {speeds} ({each}) in sums of {sums} frames; the delay is at most {delay}"


def plan_for(slowest: float, fastest: float, fps: float) -> Plan:
    """Speeds are in pixels a second."""
    longest = max(int(STRIDE * fps / fastest), 1)
    views = -(-longest // LONGEST_VIEW)
    frames = longest // views
    bands: list[Band] = []
    while True:
        seconds = views * frames / fps
        if slowest * seconds >= _SLOWEST_STRIDE:
            return Plan(frames, [*bands, Band(views, seconds, slowest * seconds, fastest * seconds)])
        handed_on = min(STRIDE / _RATIO / seconds, fastest)
        if handed_on < fastest:
            bands.append(Band(views, seconds, handed_on * seconds, fastest * seconds))
        views, fastest = views * _RATIO, handed_on
