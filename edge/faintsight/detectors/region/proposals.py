"""Reads boxes from the proposer's maps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.boxes import same_pairs, suppress_boxes

CELL = 4
"""Pixels between the positions of the proposer's maps. Its features have half as many each way."""
FEATURES = 32
CONTEXT = FEATURES + 2
"""What the second stage is told beside the chip: the proposer's features there, and the box's size."""
USUAL_SIDE = 20.0
"""The side of a box whose predicted size is 0."""
_LARGEST_LOG = 3.0
_SAME_PROPOSAL = 0.5


class Proposals(NamedTuple):
    boxes: Array
    logits: Array
    """The proposer's logits."""
    context: Array

    def take(self, which: Array | slice) -> Proposals:
        return Proposals(self.boxes[which], self.logits[which], self.context[which])

    def distinct(self) -> Proposals:
        """Best first, without those that repeat a better one."""
        order = np.argsort(-self.logits, kind="stable")
        return self.take(order[suppress_boxes(self.boxes[order], _SAME_PROPOSAL)])

    @classmethod
    def merged(cls, parts: Sequence[Proposals]) -> Proposals:
        """`distinct`, for parts that each are so already. Only the few that repeat another's need comparing."""
        if len(parts) == 1:
            return parts[0]
        every = cls(*map(np.concatenate, zip(*parts, strict=True)))
        every = every.take(np.argsort(-every.logits, kind="stable"))
        repeated, kept = np.unique(same_pairs(every.boxes, _SAME_PROPOSAL)), np.ones(len(every.logits), bool)
        kept[np.delete(repeated, suppress_boxes(every.boxes[repeated], _SAME_PROPOSAL))] = False
        return every.take(kept)


def cells_above(maps: Array, logits: float, most: int | None = None) -> tuple[Array, Array]:
    """Their rows and columns. With `most`, only so many of the best."""
    cells = np.flatnonzero(maps[0] > logits)
    if most is not None and len(cells) > most:
        cells = cells[np.argpartition(maps[0].ravel()[cells], -most)[-most:]]
    return np.divmod(cells, maps.shape[2])


def read_cells(maps: Array, features: Array, row: Array, column: Array) -> Proposals:
    """The five maps hold the logits, the centre's offset in cells, and the logs of width and height."""
    values = maps[:, row, column].astype(np.float64)
    values[1] += column
    values[2] += row
    values[1:3] = (values[1:3] + 0.5) * CELL - 0.5
    values[3:] = USUAL_SIDE * np.exp(np.minimum(np.maximum(values[3:], -_LARGEST_LOG), _LARGEST_LOG))
    boxes = np.ascontiguousarray(values[1:].T)
    seen = features.reshape(len(features), -1).take(row // 2 * features.shape[2] + column // 2, 1)
    context = np.concatenate([seen.T, size_context(boxes)], axis=1)
    return Proposals(boxes, values[0], context)


def size_context(boxes: Array) -> Array:
    return np.log(boxes[:, 2:] / USUAL_SIDE).astype(np.float32)
