"""Runs the proposer over a frame of any size, one tile at a time."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from faintsight.core.arrays import Array
from faintsight.detectors.region.proposals import CELL, Proposals, cells_above, read_cells
from faintsight.detectors.region.pyramid import Pyramid
from faintsight.models.runtime import NetworkLoader

USUAL_TILE = (512, 640)
TILES = {"proposer.onnx": USUAL_TILE, "proposer-small.onnx": (288, 384), "proposer-large.onnx": (608, 736)}
"""The same network at three sizes, since a graph's shapes are static: tile -> (maps, features).

The first two hold the usual thermal cores whole. The third covers PAL in one, 1280x1024 in four and 1920x1080 in six.
"""
LARGEST = 224
"""The longest side that one level of the search is trained to find."""
HALVINGS_A_LEVEL = 2
SMALLEST_ON_COARSE = 32
"""On a coarse level, what is shorter than this is left to the finer one."""

_OVERLAP = 128
GRID = 32
"""The network's coarsest stride. Tiles that start on it see an object alike."""


class Search:
    def __init__(self, networks: NetworkLoader, channels: int, levels: int) -> None:
        self._levels = levels
        self._tiles = [(networks(file), np.zeros((1, channels, *size), np.float32)) for file, size in TILES.items()]

    def propose(self, pyramid: Pyramid, logits: float, most_cells: int | None = None) -> Proposals:
        """All with more than these logits, best first. `most_cells` limits what is read from each tile."""
        parts = [part for level in range(self._levels) for part in self._search(pyramid, level, logits, most_cells)]
        return Proposals.merged(parts)

    def _search(self, pyramid: Pyramid, level: int, logits: float, most_cells: int | None) -> Iterator[Proposals]:
        halvings = level * HALVINGS_A_LEVEL
        height, width = pyramid.level(halvings)[0].shape

        def cost(tile: Array) -> int:
            return tile.size * len(spans(height, tile.shape[2])) * len(spans(width, tile.shape[3]))

        network, tile = min(self._tiles, key=lambda entry: cost(entry[1]))
        for (top, *rows), (left, *columns) in itertools.product(*map(spans, (height, width), tile.shape[2:])):
            pyramid.window(halvings, left, top, tile[0])
            maps, features = (output[0] for output in network(tile))
            row, column = cells_above(maps, logits, most_cells)
            y, x = row * CELL + top, column * CELL + left
            own = (rows[0] <= y) & (y < rows[1]) & (columns[0] <= x) & (x < columns[1])
            yield in_frame(read_cells(maps, features, row[own], column[own]), left, top, level)


def in_frame(found: Proposals, left: int, top: int, level: int) -> Proposals:
    """The distinct proposals of a tile that its level answers for, in the frame's own pixels."""
    found = found.distinct()
    if not (left or top or level):
        return found
    if level:
        found = found.take(found.boxes[:, 2:].max(1) >= SMALLEST_ON_COARSE)
    shifted = found.boxes + np.array([left + 0.5, top + 0.5, 0, 0])
    return found._replace(boxes=shifted * 2 ** (level * HALVINGS_A_LEVEL) - (0.5, 0.5, 0, 0))


@lru_cache(64)
def spans(length: int, tile: int) -> list[tuple[int, int, int]]:
    """Along one side: where each tile starts, and the stretch that it answers for. Those meet in mid-overlap."""
    last = max(math.ceil((length - tile) / GRID), 0)
    count = math.ceil(last * GRID / (tile - _OVERLAP))
    starts = [GRID * (last * number // max(count, 1)) for number in range(count + 1)]
    seams = [0, *((before + tile + after) // 2 for before, after in itertools.pairwise(starts)), length]
    return list(zip(starts, seams, seams[1:], strict=False))
