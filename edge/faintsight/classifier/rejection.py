"""Turns the share of known chips that may be lost into a limit on novelty."""

from __future__ import annotations

import math
from typing import Annotated

import msgspec
import numpy as np

from faintsight.arrays import Array

UNKNOWN = "unknown"
_QUANTILES = 201
_TAIL_SHARE, _FEWEST_IN_TAIL = 0.1, 8


class Rejection(msgspec.Struct, frozen=True):
    """The novelty of known chips that the model had not seen."""

    quantiles: Annotated[list[float], msgspec.Meta(min_length=2)]
    """Evenly spaced, ascending."""
    tail_share: Annotated[float, msgspec.Meta(gt=0, lt=1)]
    tail_scale: float
    """Beyond the top `tail_share`, novelty is taken to thin out exponentially at this scale."""

    @classmethod
    def measured(cls, novelty: Array) -> Rejection:
        quantiles = np.quantile(novelty, np.linspace(0, 1, _QUANTILES))
        share = min(max(_TAIL_SHARE, _FEWEST_IN_TAIL / len(novelty)), 0.5)
        excess = np.maximum(novelty - np.quantile(novelty, 1 - share), 0).mean() / share
        # Few chips give an uncertain tail, so it is widened by two standard errors.
        return cls(quantiles.tolist(), share, float(excess * (1 + 2 / math.sqrt(share * len(novelty)))))

    def limit(self, share: float) -> float:
        """At most `share` of known chips are more novel than this."""
        if not share:
            return math.inf
        seen, tail = np.quantile(self.quantiles, [1 - share, 1 - self.tail_share])
        if share >= self.tail_share:
            return float(seen)
        return float(max(seen, tail + self.tail_scale * math.log(self.tail_share / share)))
