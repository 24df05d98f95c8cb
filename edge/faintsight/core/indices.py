"""Arrays of indices, made without a loop in Python."""

from __future__ import annotations

import cv2
import numpy as np

from faintsight.core.arrays import Array


def nonzero_pixels(picture: Array) -> Array:
    """(2, n): their columns and rows, row by row. Quicker than numpy's `nonzero` where they are few."""
    found = cv2.findNonZero(picture)
    return np.empty((2, 0), np.intp) if found is None else found.reshape(-1, 2).T.astype(np.intp)


def range_members(starts: Array, stops: Array) -> tuple[Array, Array]:
    """For every member of each `range(start, stop)` in turn: the index of its range, and the member."""
    counts = stops - starts
    ranges = np.arange(len(counts)).repeat(counts)
    return ranges, np.arange(len(ranges)) + (stops - np.add.accumulate(counts))[ranges]
