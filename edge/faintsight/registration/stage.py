"""The registration stage: frames in, and for each run of them a view that says where the camera pointed."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from faintsight.arrays import Array
from faintsight.frame import Frame
from faintsight.registration.geometry import IDENTITY, apply, distortion, translation
from faintsight.registration.landmarks import FEWEST, Landmarks
from faintsight.registration.summing import Average, FrameSum
from faintsight.registration.view import View
from faintsight.scaling import sample, to_grey

_DRIFT_PIXELS = 3.0
"""The reference follows the camera once they are this far apart."""
_DISTORTION_PIXELS = 6.0
_KEY_VIEWS, _BARE_VIEWS = 200, 12
"""How many checks a key picture serves for, with landmarks and without."""
_STILL_VIEWS, _CHECK_EVERY, _CALM = 12, 4, 1.08
_KEY_SHARE = 0.7
"""A key picture is replaced when less than this share of the landmarks that it first matched are found."""


@dataclass
class _Key:
    landmarks: Landmarks
    from_reference: Array
    to_picture: Array
    views: int = 0
    first_found: int = 0


class Registration:
    """`frames` are averaged into each view: at a high frame rate, one frame is too noisy and too brief to register.

    Without `follow`, the camera is taken to be fixed.
    """

    def __init__(self, fps: float, frames: int = 1, follow: bool = True) -> None:
        self._fps, self._frames, self._follow = fps, frames, follow
        self.restart()

    def restart(self) -> None:
        """Begins a new sequence, whose frames may have another size or type."""
        self._sum: FrameSum | None = None
        self._key: _Key | None = None
        self._pose: Array = IDENTITY
        self._motion: Array = IDENTITY
        self._few: Array | None = None
        self._still, self._usual_change = 0, math.inf
        self._last: tuple[int, float] | None = None

    def view(self, frame: Frame) -> View | None:
        """The view that this frame completes, if it does."""
        grey = to_grey(frame.pixels)
        self._sum = self._sum or FrameSum(grey, self._frames, self._fps)
        t = frame.t
        if self._last and t <= self._last[1]:
            t = self._last[1] + max(frame.index - self._last[0], 1) / self._fps
        self._last = frame.index, t
        average = self._sum.add(grey, frame.index, t)
        if average is None:
            return None
        lost = self._follow and not self._calm(average) and not self._locate(average)
        moved = self._move_reference(average.picture.shape)
        return View(average, self._pose, moved, self._motion, lost)

    def _calm(self, average: Average) -> bool:
        """Whether this view can go unchecked: the camera has been still, and the picture changed no more than then."""
        few, before = sample(average.picture).copy(), self._few
        change = math.inf if before is None else cv2.norm(few, before, cv2.NORM_L2SQR)
        self._still = self._still + 1 if self._motion is IDENTITY else 0
        calm = self._still > _STILL_VIEWS and self._still % _CHECK_EVERY > 0 and change < _CALM * self._usual_change
        self._few = few
        if not calm:
            self._usual_change = min(change, 1.5 * self._usual_change + 1e-12)
        return calm

    def _locate(self, average: Average) -> bool:
        key, located = self._key, True
        renew = key is None or key.views >= (_KEY_VIEWS if key.landmarks.count >= FEWEST else _BARE_VIEWS)
        motion, self._motion = self._motion, IDENTITY
        if key and key.landmarks.count >= FEWEST:
            expected = key.to_picture if motion is IDENTITY else motion @ key.to_picture
            to_picture = key.landmarks.locate(average.picture, key.to_picture, expected)
            if to_picture is None:
                located, renew = not key.landmarks.certain, True
            else:
                if to_picture is not key.to_picture:
                    self._motion = to_picture @ np.linalg.inv(key.to_picture)
                    key.to_picture, self._pose = to_picture, to_picture @ key.from_reference
                key.first_found = key.first_found or key.landmarks.found
                renew |= key.landmarks.found < max(_KEY_SHARE * key.first_found, 0.45 * key.landmarks.count)
        if key is None or renew:
            self._key = _Key(Landmarks(average.picture, average.step), self._pose, IDENTITY)
        else:
            key.views += 1
        return located

    def _move_reference(self, shape: tuple[int, ...]) -> Array | None:
        """Keeps the reference near the picture: by whole pixels where that will do, since those lose nothing."""
        if self._motion is IDENTITY or self._key is None:
            return None
        centre = np.array([shape[1], shape[0]]) / 2
        drift = apply(self._pose, centre) - centre
        if distortion(self._pose, shape) > _DISTORTION_PIXELS:
            moved, self._pose = np.linalg.inv(self._pose), np.eye(3)
        elif np.abs(drift).max() > _DRIFT_PIXELS:
            moved = translation(*-np.rint(drift))
            self._pose = self._pose @ moved
        else:
            return None
        self._key.from_reference = self._key.from_reference @ moved
        return moved
