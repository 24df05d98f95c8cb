"""Chooses and cuts the picture of each track."""

from __future__ import annotations

import cv2
import numpy as np
from msgspec.structs import replace

from faintsight.core.arrays import Array
from faintsight.core.boxes import window
from faintsight.core.drawing import FOUND, canvas
from faintsight.core.report import Report
from faintsight.core.scaling import to_grey
from faintsight.core.tracks import Track

_SIDE, _LEAST_CUT, _SURROUNDINGS = 192, 48, 4
"""The picture's pixels, the fewest that it is made from, and how many times the object's size it shows."""
_QUALITY = 80
_GREY_TINT = 8
"""Compression leaves grey footage with channels that differ by this much."""


def is_whole(track: Track, shape: tuple[int, ...]) -> bool:
    """Whether the object is clear of the frame's edges."""
    return track.w <= track.x <= shape[1] - 1 - track.w and track.h <= track.y <= shape[0] - 1 - track.h


class BestViews:
    def __init__(self) -> None:
        self._ranks: dict[int, tuple[bool, float]] = {}

    def better(self, report: Report, shape: tuple[int, ...]) -> list[Track]:
        """The tracks that this frame shows better than any before it, each where it is in this frame."""
        chosen = []
        for track in report.tracks:
            if track.now:
                track = replace(track, frame=report.frame, x=track.now[0], y=track.now[1])
            # A track in photos already names its best sighting.
            rank = is_whole(track, shape), track.score
            if track.frame == report.frame and (track.since is not None or rank > self._ranks.get(track.track, ())):
                self._ranks[track.track] = rank
                chosen.append(track)
            if track.ended:
                self._ranks.pop(track.track, None)
        return chosen


def picture_of(pixels: Array, track: Track) -> bytes:
    """A JPEG of the object in its surroundings, with a box around it."""
    side = min(max(round(_SURROUNDINGS * max(track.w, track.h)), _LEAST_CUT), *pixels.shape[:2])
    left, top, _, _ = window(track.x, track.y, side, pixels.shape)
    cut = pixels[top : top + side, left : left + side]
    shown = stretched(cut[..., :3] if is_colour(cut) else to_grey(cut))
    picture = canvas(
        cv2.resize(shown, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA if side > _SIDE else cv2.INTER_CUBIC)
    )
    centre = (np.array([track.x - left, track.y - top]) + 0.5) * _SIDE / side
    half = np.array([track.w, track.h]) / 2 * _SIDE / side + 8
    corners = np.clip([centre - half, centre + half], -1, _SIDE).round().astype(int).tolist()
    cv2.rectangle(picture, corners[0], corners[1], FOUND, 2)
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1].tobytes()


def is_colour(pixels: Array) -> bool:
    """Video files may give grey footage as three equal channels."""
    coloured = pixels.dtype == np.uint8 and pixels.ndim == 3 and pixels.shape[2] >= 3
    return coloured and int(np.ptp(pixels[..., :3], axis=2).max()) > _GREY_TINT


def stretched(cut: Array) -> Array:
    """To 8 bits over the cut's own range, or a faint object would not show."""
    values = cut.astype(np.float64)
    shown: Array = ((values - values.min()) * (255 / (np.ptp(values) or 1))).astype(np.uint8)
    return shown


def shrunk(picture: Array, scale: float) -> Array:
    size = [max(round(side * min(scale, 1)), 1) for side in picture.shape[1::-1]]
    return cv2.resize(np.ascontiguousarray(picture), size, interpolation=cv2.INTER_AREA)
