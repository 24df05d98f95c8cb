"""Finds an unknown palette from a picture's own colours.

A false-colour picture holds only colours on its palette's path through the colour cube. That path is the longest one
through the minimum spanning tree of the picture's colours.
"""

from __future__ import annotations

import numpy as np

from faintsight.core.arrays import Array
from faintsight.preprocess.restoration.palette import cells_of

_CELL_BITS, _MOST_CELLS = 4, 700
_LONGEST_STEP = 70.0


def path_through(colours: Array) -> Array | None:
    """(n, 3): BGR, from cold to warm. None if the colours are too many for a palette."""
    cells = cells_of(colours, _CELL_BITS).astype(np.intp)
    counts = np.bincount(cells)
    used = np.flatnonzero(counts >= min(2, counts.max()))
    if len(used) > _MOST_CELLS:
        return None
    sums = np.stack([np.bincount(cells, channel)[used] for channel in colours.T], axis=1)
    nodes, counts = (sums / counts[used, None]).astype(np.float32), counts[used]
    gaps = np.linalg.norm(nodes[:, None] - nodes, axis=2)
    parents, order = _spanning_tree(gaps, counts)
    # A well-filled stretch counts for more than a spur of stray colours as long.
    lengths = gaps[np.arange(len(nodes)), parents] * np.log1p(counts) ** 0.5
    path = nodes[_longest_path(parents, order, lengths)]
    if len(path) > 4:
        path[1:-1] = (path[:-2] + 2 * path[1:-1] + path[2:]) / 4
    if len(path) < 2:
        return None
    return _cold_to_warm(np.concatenate([path[:-1][:: 2 + len(path) // 250], path[-1:]]))


def _spanning_tree(gaps: Array, counts: Array) -> tuple[Array, list[int]]:
    """By Prim's method from the fullest cell: each node's parent, and the nodes that were reached, parents first."""
    costs = np.where(gaps < _LONGEST_STEP, gaps**2 / np.sqrt(np.minimum.outer(counts, counts)), np.inf)
    order = [int(counts.argmax())]
    parents, cheapest = np.full(len(counts), order[0]), np.full(len(counts), np.inf)
    while True:
        costs[:, order[-1]] = cheapest[order[-1]] = np.inf
        better = costs[order[-1]] < cheapest
        parents[better], cheapest[better] = order[-1], costs[order[-1], better]
        if not np.isfinite(cheapest.min()):
            return parents, order
        order.append(int(cheapest.argmin()))


def _longest_path(parents: Array, order: list[int], lengths: Array) -> list[int]:
    """The tree's diameter. `lengths` are those from each node to its parent."""
    deepest = {node: (0.0, [node]) for node in order}
    longest = deepest[order[0]]
    for node in reversed(order[1:]):
        parent = int(parents[node])
        (depth, branch), (other_depth, other) = deepest[node], deepest[parent]
        depth += float(lengths[node])
        longest = max(longest, (depth + other_depth, branch + other[::-1]))
        deepest[parent] = max(deepest[parent], (depth, [*branch, parent]))
    return longest[1]


def _cold_to_warm(path: Array) -> Array:
    """Palettes get redder or brighter with warmth."""
    blue, green, red = path.T
    warm = 1.5 * red + 0.3 * green - blue
    return path if np.polyfit(np.arange(len(path)), warm, 1)[0] > 0 else path[::-1]
