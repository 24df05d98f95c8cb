"""Has the second network name each proposal and correct its box."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from faintsight.arrays import Array
from faintsight.detectors.region.picture import Picture
from faintsight.detectors.region.proposals import Proposals
from faintsight.runtime import Network

JUDGE = "judge.onnx"
"""(chips, context) -> (n, 4 + classes): the box's correction, then the log odds of each class."""
CORRECTION = 0.25
"""A correction of 1 moves the centre by this share of the box, or adds this to the log of its side."""
_CHIPS_AT_ONCE = 256


class Verdict(NamedTuple):
    boxes: Array
    odds: Array
    """(n, classes)."""


def judge(network: Network, picture: Picture, proposals: Proposals, channels: int) -> Verdict:
    boxes = proposals.boxes
    outputs = [
        network(picture.chips(boxes[some], channels), proposals.context[some])[0]
        for some in (slice(start, start + _CHIPS_AT_ONCE) for start in range(0, len(boxes), _CHIPS_AT_ONCE))
    ]
    said = np.concatenate(outputs).astype(np.float64)
    change = (CORRECTION * said[:, :4]).clip(-1, 1)
    corrected = [boxes[:, :2] + change[:, :2] * boxes[:, 2:], boxes[:, 2:] * np.exp(change[:, 2:])]
    return Verdict(np.concatenate(corrected, axis=1), said[:, 4:])
