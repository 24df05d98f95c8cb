"""What registration hands to the later stages."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.geometry import IDENTITY


class Average(NamedTuple):
    picture: Array
    """float32. It is overwritten by the next average."""
    frames: int
    t: float
    """The mean of the frames' times."""
    middle: tuple[int, float]
    """The index and the time of the middle frame."""
    step: float
    """One grey level of a frame, on the picture's scale."""
    frozen: float
    """From 0 for a sensor's own noise, to 1 where a codec or a denoiser holds pixels still and then moves them."""


class View(NamedTuple):
    """Scenery keeps its place in the *reference*, a grid of the frame's size that stays near the picture.

    All maps are relative, so none grows without bound on a long flight.
    """

    average: Average
    pose: Array
    """From the reference to this picture."""
    moved: Array | None
    """From the reference to that of the last view, if they differ."""
    motion: Array
    """From the last view's picture to this one."""
    lost: bool
    """The picture could not be matched to the last, so the maps assume that the camera held still."""

    def __reduce__(self) -> tuple[Any, ...]:
        """A still camera's maps are `IDENTITY` itself, also in another process."""
        # Arrays would go through shared memory, which later views overwrite.
        pose, motion = (None if matrix is IDENTITY else matrix.tolist() for matrix in (self.pose, self.motion))
        return _unpickled, (self.average, pose, None if self.moved is None else self.moved.tolist(), motion, self.lost)


def _unpickled(average: Average, pose: Any, moved: Any, motion: Any, lost: bool) -> View:
    pose, motion = (IDENTITY if matrix is None else np.array(matrix) for matrix in (pose, motion))
    return View(average, pose, None if moved is None else np.array(moved), motion, lost)
