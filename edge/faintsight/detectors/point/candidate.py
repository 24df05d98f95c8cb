"""What the search knows of one possible object, and the choice among those that overlap.

A frame has about ten of them. For so few, plain numbers are several times faster than arrays.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

Ramp = tuple[tuple[float, float], tuple[float, float]]
"""Two inputs in rising order, and the two outputs that they give."""


@dataclass(slots=True)
class Candidate:
    x: float
    y: float
    w: float
    h: float
    logit: float
    lift: float = 0.0
    """What the logit gains once the candidate is known to be no defect of the sensor."""
    log_amplitude: float = 0.0
    scnr_far: float = 0.0
    """The ranker's feature of that name."""
    scnr: float = 0.0
    sign: int = 1
    """1 for bright, -1 for dark."""

    @property
    def size(self) -> float:
        return max(self.w, self.h)


def ramp(value: float, ends: Ramp) -> float:
    """Linear between the ends, and level beyond them."""
    (start, stop), (first, last) = ends
    if value <= start:
        return first
    return last if value >= stop else first + (last - first) * (value - start) / (stop - start)


def suppress(squares: Iterable[tuple[float, float, float]]) -> Iterator[int]:
    """NMS: the indices of the squares that touch no better one. They are (x, y, half the side), best first."""
    # Those kept are in order of x, so that only a strip of them is compared.
    across: list[float] = []
    kept: list[tuple[float, float, float]] = []
    widest = 0.0
    for index, square in enumerate(squares):
        x, y, reach = square
        strip = kept[bisect_left(across, x - reach - widest) : bisect_left(across, x + reach + widest)]
        for other_x, other_y, other_reach in strip:
            if abs(y - other_y) < reach + other_reach > abs(x - other_x):
                break
        else:
            place = bisect_left(across, x)
            across.insert(place, x)
            kept.insert(place, square)
            widest = max(widest, reach)
            yield index
