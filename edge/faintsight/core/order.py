"""Order statistics. On a few thousand values, numpy's own take several times as long."""

from __future__ import annotations

import numpy as np

from faintsight.core.arrays import Array


def in_rising_order(values: Array) -> Array:
    # For bytes, the stable sort is a radix sort.
    return np.sort(values, None, "stable" if values.itemsize == 1 else None)


def quantile(values: Array, share: float) -> float:
    """One of the values, without interpolation. 0 if there are none."""
    if not values.size:
        return 0.0
    rank = int(share * values.size)
    return float((in_rising_order(values) if values.itemsize == 1 else np.partition(values, rank, None))[rank])


def median(values: Array) -> float:
    return quantile(values, 0.5)
