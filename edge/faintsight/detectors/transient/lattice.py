"""The pixels of the reference that the tiers keep: all of them, or in a very large frame every second one."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from faintsight.core.arrays import Array
from faintsight.detectors.transient.plan import DEPTH

_MOST_DENSE = 2**22
"""Pixels. Three tiers need about 140 bytes for each that they keep."""
_SPARSE_DEPTH = 24
_LONGEST_SIDE = 32_766
"""Of a picture that OpenCV can read at given places."""


class Lattice(NamedTuple):
    """The spot filter runs on every pixel, and makes neighbours so alike that those between can be interpolated."""

    pitch: int
    """Pixels from one node to the next."""
    shape: tuple[int, int]
    """In nodes."""

    @property
    def depth(self) -> int:
        """Maps that a tier keeps. What stands out among so many pixels in one step needs fewer steps to prove it."""
        return DEPTH if self.pitch == 1 else _SPARSE_DEPTH

    @property
    def sheet(self) -> tuple[int, int]:
        """The rows and columns in which a tier's maps are laid out as one picture."""
        columns = -(-self.depth // (_LONGEST_SIDE // self.shape[0]))
        return -(-self.depth // columns), columns

    @property
    def to_pixels(self) -> Array:
        return np.diag([self.pitch, self.pitch, 1.0])

    def in_nodes(self, matrix: Array) -> Array:
        """The same map, from nodes to nodes."""
        scaled = matrix.copy()
        scaled[:2, 2] /= self.pitch
        return scaled


@lru_cache(maxsize=8)
def lattice_for(shape: tuple[int, ...]) -> Lattice:
    pitch = 1 if shape[0] * shape[1] <= _MOST_DENSE else 2
    while True:
        lattice = Lattice(pitch, (-(-shape[0] // pitch), -(-shape[1] // pitch)))
        if max(lattice.shape) <= _LONGEST_SIDE and lattice.sheet[1] * lattice.shape[1] <= _LONGEST_SIDE:
            return lattice
        pitch += 1
