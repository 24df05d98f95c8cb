"""The registration stage: frames in, and for each run of them a view that says where the camera pointed."""

from __future__ import annotations

import math

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.frame import Frame
from faintsight.core.geometry import IDENTITY, centre_shift, distortion, inverse, translation
from faintsight.core.scaling import sample, to_grey
from faintsight.core.view import Average, Filter, View
from faintsight.preprocess.registration.landmarks import FEWEST, Landmarks
from faintsight.preprocess.registration.summing import FrameSum

_DRIFT_PIXELS, _SWING_PIXELS = 2.0, 8.0
"""The reference follows the camera once they are so far apart on average, or so far for a moment."""
_DRIFT_VIEWS = 6
"""What that average is taken over, so that a shake leaves the reference where it is."""
_STRIDE = 2
"""It moves by multiples of so many pixels, which loses nothing at half the resolution either."""
_DISTORTION_PIXELS = 6.0
_KEY_VIEWS, _BARE_VIEWS = 200, 20
"""How many checks a key picture serves for, with landmarks and without."""
_STILL_VIEWS, _CHECK_EVERY, _CALM = 12, 4, 1.08
"""After so many still views, only one in so many is checked, unless its change grows by this factor."""
_BINNINGS = (1, 2, 4)
_KEY_SHARE = 0.7
"""A key picture is replaced when less than this share of the landmarks that it first matched are found."""


class _Key:
    """A picture that later ones are matched to. If its detail is lost in the noise, it is binned until that shows."""

    def __init__(self, average: Average, from_reference: Array) -> None:
        self.from_reference = from_reference
        self.views = 0
        self._first_found = 0
        self._to_picture: Array = IDENTITY
        """In binned pixels."""
        options = []
        for binning in _BINNINGS:
            options.append((Landmarks(binned(average.picture, binning), average.step * average.frozen), binning))
            if options[-1][0].count >= 2 * FEWEST:
                break
        self.landmarks, self._binning = max(options, key=lambda option: option[0].count)
        self._to_binned = to_binned(self._binning)
        self._from_binned = inverse(self._to_binned)

    @property
    def worn(self) -> bool:
        if self.landmarks.count < FEWEST:
            return self.views >= _BARE_VIEWS
        least = max(_KEY_SHARE * self._first_found, 0.45 * self.landmarks.count)
        return self.views >= _KEY_VIEWS or self.landmarks.found < least

    @property
    def pose(self) -> Array:
        pose: Array = self._from_binned @ self._to_picture @ self._to_binned @ self.from_reference
        return pose

    def follow(self, picture: Array, motion: Array) -> Array | None:
        """The motion since the last picture, given that before it. None if the picture does not match."""
        self.views += 1
        if self.landmarks.count < FEWEST:
            return IDENTITY
        last = self._to_picture
        expected = last if motion is IDENTITY else self._to_binned @ motion @ self._from_binned @ last
        found = self.landmarks.locate(binned(picture, self._binning), last, expected)
        if found is None:
            return None
        self._to_picture, self._first_found = found, self._first_found or self.landmarks.found
        return IDENTITY if found is last else self._from_binned @ found @ inverse(last) @ self._to_binned


def binned(picture: Array, binning: int) -> Array:
    height, width = (max(side // binning, 1) for side in picture.shape)
    whole = picture[: height * binning, : width * binning]
    return cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA) if binning > 1 else picture


def to_binned(binning: int) -> Array:
    """From a picture's pixels to those of its binned copy."""
    matrix: Array = np.diag([1 / binning] * 2 + [1.0]) @ translation(*[(1 - binning) / 2] * 2)
    return matrix


class Registration:
    """`frames` are averaged into each view: at a high frame rate, one frame is too noisy and too brief to register.

    Without `follow`, the camera is taken to be fixed.
    """

    def __init__(self, fps: float, frames: int = 1, follow: bool = True, filter: Filter | None = None) -> None:
        self._fps, self._frames, self._follow, self._filter = fps, frames, follow, filter
        self.restart()

    def restart(self) -> None:
        """Begins a new sequence, whose frames may have another size or type."""
        self._sum: FrameSum | None = None
        self._key: _Key | None = None
        self._pose: Array = IDENTITY
        self._motion: Array = IDENTITY
        self._drift = np.zeros(2)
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
        filtered = self._filter(average.picture, self._pose) if self._filter else None
        return View(average, self._pose, moved, self._motion, lost, filtered)

    def _calm(self, average: Average) -> bool:
        """Whether this view can go unchecked: the camera has been still, and the picture changed no more than then."""
        if self._motion is not IDENTITY:
            self._still, self._few, self._usual_change = 0, None, math.inf
            return False
        few, before = sample(average.picture).copy(), self._few
        change = math.inf if before is None else cv2.norm(few, before, cv2.NORM_L2SQR)
        self._still += 1
        calm = self._still > _STILL_VIEWS and self._still % _CHECK_EVERY > 0 and change < _CALM * self._usual_change
        self._few = few
        if not calm:
            self._usual_change = min(change, 1.5 * self._usual_change + 1e-12)
        return calm

    def _locate(self, average: Average) -> bool:
        key = self._key
        motion = key.follow(average.picture, self._motion) if key else IDENTITY
        self._motion = IDENTITY if motion is None else motion
        if key and self._motion is not IDENTITY:
            self._pose = key.pose
        if key is None or motion is None or key.worn:
            self._key = _Key(average, self._pose)
        return key is None or motion is not None or not key.landmarks.certain

    def _move_reference(self, shape: tuple[int, ...]) -> Array | None:
        """Keeps the reference near the picture: by whole pixels where that will do, since those lose nothing."""
        if self._motion is IDENTITY or self._key is None:
            return None
        drift = centre_shift(self._pose, shape)
        self._drift += (drift - self._drift) / _DRIFT_VIEWS
        swing = np.abs(drift).max()
        if distortion(self._pose, shape) > _DISTORTION_PIXELS:
            moved, self._pose = inverse(self._pose), np.eye(3)
            self._drift[:] = 0
        elif swing > _SWING_PIXELS or min(swing, np.abs(self._drift).max()) > _DRIFT_PIXELS:
            # A shake is followed to its middle. From wherever it happens to be, the reference would soon move again.
            target = self._drift if swing <= _SWING_PIXELS and self._key.landmarks.shaking else drift
            moved = translation(*-_STRIDE * np.rint(target / _STRIDE))
            self._pose, self._drift = self._pose @ moved, target + moved[:2, 2]
        else:
            return None
        self._key.from_reference = self._key.from_reference @ moved
        return moved
