"""Pairs tracks with detections. Only pairs that are near each other are ever looked at."""

from __future__ import annotations

import heapq
import math

import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.indices import range_members

_OUTWEIGHS = 3 - 1e-9
"""A pair counts in both its row's and its column's sum. The margin keeps rounding from breaking a tie both ways."""


def near_pairs(centres: Array, reach: Array, points: Array) -> tuple[Array, Array, Array]:
    """Indices of each complex centre and point within the centre's reach, and their distance as a share of it."""
    order = points.real.argsort(kind="stable")
    across, x = points.real[order], centres.real
    rows, ranks = range_members(across.searchsorted(x - reach), across.searchsorted(x + reach))
    columns = order[ranks]
    shares = abs(points[columns] - centres[rows]) / reach[rows]
    near = (shares < 1.0).nonzero()[0]
    return rows[near], columns[near], shares[near]


def best_pairs(rows: Array, columns: Array, gains: Array) -> Array:
    """Indices of the pairs with the largest total gain, with no row or column twice. No gain may be negative."""
    # A pair that outweighs all its rivals together is in the best choice, and most do.
    in_row, in_column = np.bincount(rows, gains), np.bincount(columns, gains)
    sure = _OUTWEIGHS * gains > in_row[rows] + in_column[columns]
    pairs: Array = sure.nonzero()[0]
    if len(pairs) == len(gains):
        return pairs
    in_row[rows[pairs]] = in_column[columns[pairs]] = 0.0
    rest = (gains * in_row[rows] * in_column[columns]).nonzero()[0]
    if not len(rest):
        return pairs
    edges: dict[int, list[tuple[int, float, int]]] = {}
    for row, column, gain, pair in zip(
        rows[rest].tolist(), columns[rest].tolist(), gains[rest].tolist(), rest.tolist(), strict=True
    ):
        # A negative column is the row's own way of staying unpaired.
        edges.setdefault(row, [(-1 - row, 0.0, -1)]).append((column, gain, pair))
    return np.concatenate([pairs, _solve(edges)])


def _solve(edges: dict[int, list[tuple[int, float, int]]]) -> list[int]:
    """Shortest augmenting paths: each row in turn takes a column, and moves others on at the least loss."""
    price: dict[int, float] = {}
    holder: dict[int, tuple[int, float, int]] = {}
    """For each taken column: its row, the gain, and the pair."""
    for first in edges:
        settled: dict[int, tuple[float, int | None, tuple[int, float, int]]] = {}
        queue: list[tuple[float, int, int | None, tuple[int, float, int]]] = []
        best: dict[int, float] = {}
        row, base, through = first, 0.0, None
        while True:
            for column, gain, pair in edges[row]:
                loss = base + price.get(column, 0.0) - gain
                if column not in settled and loss < best.get(column, math.inf):
                    best[column] = loss
                    heapq.heappush(queue, (loss, column, through, (row, gain, pair)))
            while (entry := heapq.heappop(queue))[1] in settled:
                pass
            loss, column = entry[:2]
            settled[column] = loss, entry[2], entry[3]
            if column not in holder:
                break
            row, gain, _ = holder[column]
            base, through = loss + gain - price.get(column, 0.0), column
        for other, (reached, _, _) in settled.items():
            price[other] = price.get(other, 0.0) + loss - reached
        step: int | None = column
        while step is not None:
            _, before, holder[step] = settled[step]
            step = before
    return [pair for _, _, pair in holder.values() if pair >= 0]
