"""Makes one detection of the several boxes that an object gets."""

from __future__ import annotations

import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.boxes import same_pairs, suppress_boxes, touching

_SAME_OBJECT = 0.5
_PART = 0.7
"""A box with this share of its area inside another is on a part of the same thing."""


def voting_nms(boxes: Array, scores: Array, classes: Array) -> tuple[Array, Array]:
    """The index of each object's best box, best first, and the mean of the boxes that agree with that one."""
    order = np.argsort(-scores, kind="stable")
    order = order[boxes[order, 2:].min(1) >= 1]
    keep = order[suppress_boxes(boxes[order], _SAME_OBJECT)]
    pairs = same_pairs(boxes, _SAME_OBJECT)
    pairs = pairs.compress(classes[pairs[0]] == classes[pairs[1]], axis=1)
    weights = scores[:, None] ** 2 + 1e-12
    votes = np.concatenate([boxes * weights, weights], axis=1)
    np.add.at(votes, pairs, votes[pairs[::-1]])
    sums = votes[keep]
    return keep, sums[:, :4] / sums[:, 4:]


def nested(boxes: Array) -> Array:
    """For boxes that are given best first: whether each lies in a better one, or around one."""
    one, other, shared = touching(boxes)
    areas, found = boxes[:, 2] * boxes[:, 3], np.zeros(len(boxes), bool)
    found[np.maximum(one, other)[shared > _PART * np.minimum(areas[one], areas[other])]] = True
    return found
