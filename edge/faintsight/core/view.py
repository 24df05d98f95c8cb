"""What registration hands to the later stages."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.geometry import IDENTITY, Box


class Average(NamedTuple):
    picture: Array
    """float32. It is overwritten by the next average. That of a single frame is not sent to other threads."""
    frames: int
    t: float
    """The mean of the frames' times."""
    middle: tuple[int, float]
    """The index and the time of the middle frame."""
    step: float
    """One grey level of a frame, on the picture's scale."""
    frozen: float
    """From 0 for a sensor's own noise, to 1 where a codec or a denoiser holds pixels still and then moves them."""


class Filtered(NamedTuple):
    """An average as a detector wants it, in the reference."""

    picture: Array
    """It is overwritten by the next one."""
    box: Box
    """The part of it that was seen."""


Filter = Callable[[Array, Array], Filtered]
"""Takes an average's picture and its pose. It may run on another thread than the rest of its detector."""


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
    filtered: Filtered | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A still camera's maps are `IDENTITY` itself, also in another process."""
        # Arrays would go through shared memory, which later views overwrite.
        pose, motion = (None if matrix is IDENTITY else matrix.tolist() for matrix in (self.pose, self.motion))
        moved = None if self.moved is None else self.moved.tolist()
        return _unpickled, (self.average, pose, moved, motion, self.lost, self.filtered)


def _unpickled(average: Average, pose: Any, moved: Any, motion: Any, lost: bool, filtered: Filtered | None) -> View:
    pose, motion = (IDENTITY if matrix is None else np.array(matrix) for matrix in (pose, motion))
    return View(average, pose, None if moved is None else np.array(moved), motion, lost, filtered)
