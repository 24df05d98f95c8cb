"""The report's map, as SVG: the searched ground, the path and the numbered finds. It needs no tiles."""

from __future__ import annotations

import cmath
import math
from collections.abc import Iterator, Sequence

import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.coverage import Ring
from faintsight.core.tracks import CAMERA, Track
from faintsight.geo.earth import metres_per_degree, offsets

_WIDTH, _LEAST_HEIGHT, _MOST_HEIGHT, _MARGIN = 1000, 460, 820, 70
_LEAST_METRES = 40.0
_BADGE = 13
"""The radius of the disc that holds a number."""
_MOST_CIRCLES = 12
"""The error circles of more finds would hide the map."""


class _Projection:
    """North is up. Places on it are complex numbers, with y downwards."""

    def __init__(self, points: Array) -> None:
        self.origin = lat, lon = float(points[0, 1]), float(points[0, 0])
        places = offsets((lat, lon), points[:, 1], points[:, 0])
        low, high = (complex(end(places.real), end(places.imag)) for end in (np.min, np.max))
        across, up = max((high - low).real, _LEAST_METRES), max((high - low).imag, _LEAST_METRES / 2)
        self.scale = min((_WIDTH - 2 * _MARGIN) / across, (_MOST_HEIGHT - 2 * _MARGIN) / up)
        self.height = max(round(up * self.scale) + 2 * _MARGIN, _LEAST_HEIGHT)
        self._middle = (low + high) / 2

    def at(self, points: Sequence[tuple[float, float]]) -> Array:
        lon, lat = np.array(points, np.float64).reshape(-1, 2).T
        places: Array = np.conj(offsets(self.origin, lat, lon) - self._middle) * self.scale
        return places + complex(_WIDTH, self.height) / 2

    def degrees(self, place: complex) -> tuple[float, float]:
        """The latitude and longitude, which may lie beyond 180."""
        away = ((place - complex(_WIDTH, self.height) / 2) / self.scale).conjugate() + self._middle
        north, east = metres_per_degree(self.origin[0])
        return self.origin[0] + away.imag / north, self.origin[1] + away.real / east

    def line(self, points: Ring) -> str:
        return "M" + " ".join(f"{place.real:.1f},{place.imag:.1f}" for place in self.at(points).tolist())


def map_of(polygons: list[list[Ring]], path: list[Ring], finds: Sequence[Track]) -> str:
    """Empty if nothing has a position."""
    located = [(find, position) for find in finds if (position := find.position)]
    spots = [(position.lon, position.lat) for _, position in located]
    points = [*spots, *(point for line in (*path, *(rings[0] for rings in polygons)) for point in line)]
    if not points:
        return ""
    chart = _Projection(np.array(points))
    parts = [
        f'<path class="searched" d="{"".join(chart.line(ring) + "Z" for rings in polygons for ring in rings)}"/>',
        *_graticule(chart),
        f'<path class="flown" d="{"".join(chart.line(leg) for leg in path if leg)}"/>',
    ]
    places = chart.at(spots).tolist()
    for (find, position), place in zip(located, places, strict=True):
        if len(located) <= _MOST_CIRCLES or find.verdict == "right":
            size = position.radius * chart.scale
            parts.append(f'<circle class="radius" cx="{place.real:.1f}" cy="{place.imag:.1f}" r="{size:.1f}"/>')
    badges = list(_badges(places, chart.height))
    for place, badge in zip(places, badges, strict=True):
        start = f"M{place.real:.1f},{place.imag:.1f}"
        parts.append(f'<path class="leader" d="{start} {badge.real:.1f},{badge.imag:.1f}"/>')
        parts.append(f'<path class="spot" d="{start}h0"/>')
    for (find, _), badge in zip(located, badges, strict=True):
        kind = f"badge {find.verdict or ''} {'rough' if find.ground == CAMERA else ''}"
        parts.append(
            f'<a href="#find-{find.number}" class="{kind}"><g transform="translate({badge.real:.1f} {badge.imag:.1f})">'
            f'<circle r="{_BADGE}"/><text dy=".35em">{find.number}</text></g></a>'
        )
    body = "\n".join([*parts, _scale_bar(chart)])
    return f'<svg viewBox="0 0 {_WIDTH} {chart.height}" role="img" aria-label="Map of the search">\n{body}\n</svg>'


def _badges(places: list[complex], height: int) -> Iterator[complex]:
    """For each find, the nearest free spot for its number."""
    pitch = 2 * _BADGE + 3
    steps = sorted((complex(x, y) for x in range(-6, 7) for y in range(-6, 7)), key=lambda s: (abs(s), cmath.phase(s)))
    squares = [complex(round(place.real / pitch), round(place.imag / pitch)) for place in places]
    taken = set(squares)
    for square in squares:
        spots = (square + step for step in steps)
        inside = (spot for spot in spots if 1 <= spot.real < _WIDTH / pitch - 1 and 1 <= spot.imag < height / pitch - 1)
        taken.add(free := next((spot for spot in inside if spot not in taken), square))
        yield pitch * free


def _round_step(most: float) -> float:
    """The largest of 1, 2, 5, 10 and so on that is no more than `most`."""
    power = 10.0 ** math.floor(math.log10(most))
    return power * max(factor for factor in (1, 2, 5) if factor == 1 or factor * power <= most)


def _graticule(chart: _Projection) -> Iterator[str]:
    (north, west), (south, east) = chart.degrees(0j), chart.degrees(complex(_WIDTH, chart.height))
    for upright, low, high in (False, south, north), (True, west, east):
        step = _round_step((high - low) / 3)
        decimals = max(-math.floor(math.log10(step)), 0)
        for count in range(math.ceil(low / step), math.floor(high / step) + 1):
            share, angle = (count * step - low) / (high - low), f"{math.remainder(count * step, 360):.{decimals}f}°"
            x, y = (share * _WIDTH, 0.0) if upright else (0.0, (1 - share) * chart.height)
            yield f'<path class="grid" d="M{x:.1f},{y:.1f}{f"v{chart.height}" if upright else f"h{_WIDTH}"}"/>'
            yield f'<text class="degrees" x="{x + 4:.1f}" y="{y + 15:.1f}">{angle}</text>'


def _scale_bar(chart: _Projection) -> str:
    metres = _round_step(_WIDTH / 4 / chart.scale)
    length, words = metres * chart.scale, f"{metres / 1000:g} km" if metres >= 1000 else f"{metres:g} m"
    x, y = _WIDTH - 20 - length, chart.height - 16
    return (
        f'<path class="bar" d="M{x:.1f},{y - 7}v7h{length:.1f}v-7"/>'
        f'<text class="scale" x="{x + length / 2:.1f}" y="{y - 8}">{words}</text>'
        f'<text class="scale" x="{_WIDTH - 30}" y="44">N ↑</text>'
    )
