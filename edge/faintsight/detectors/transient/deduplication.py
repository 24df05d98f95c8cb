"""Turns sightings into detections: one for a mover and a moment, in the pixels of the frame of that moment."""

from __future__ import annotations

import math

import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.detections import Detections
from faintsight.core.geometry import apply
from faintsight.core.view import View
from faintsight.detectors.transient.paths import as_complex
from faintsight.detectors.transient.plan import DEPTH, LONGEST_VIEW, Band, Plan
from faintsight.detectors.transient.sighting import Sighting

_MOST_VIEWS = 50_000
_SAME_PIXELS = 2.5
"""Two places closer than this, plus half the larger mover, are one."""
_FIXED_PIXELS, _CAMERA_PIXELS = 1.5, 3.0
"""What stays this still in the frame, while the scenery passes this far, is a flaw of the sensor."""

_VIEW = np.dtype([("serial", int), ("mean", float), ("index", int), ("t", float), ("pose", float, (3, 3))])
_PLACE = np.dtype(
    [
        *((name, float) for name in ("t", "score", "size", "spacing", "due", "kept")),
        *((name, float, 2) for name in ("point", "velocity", "pixel", "drift")),
        *((name, int) for name in ("index", "sign")),
        ("sent", bool),
    ],
    align=True,
)
"""`point` and `velocity` are in the reference; `pixel` and `drift` are the same in the frame."""
_RAW_PLACE = np.dtype(f"V{_PLACE.itemsize}")


class Deduplicator:
    """What is reported does not depend on the threshold, so one run with `--min-score 0` gives a whole curve."""

    def __init__(self, plan: Plan, shape: tuple[int, ...], sure: float, label: str) -> None:
        self._frames, self._shape, self._sure, self._label = plan.frames, shape, sure, label
        self._depth = min((DEPTH + 2) * plan.bands[-1].views, _MOST_VIEWS)
        self._views = np.zeros(2 * self._depth, _VIEW)
        self._count = self._serial = 0
        self._places = np.zeros(0, _PLACE)

    def note(self, view: View) -> None:
        if view.moved is not None:
            self._views["pose"][: self._count] = self._views["pose"][: self._count] @ view.moved
            forward = np.linalg.inv(view.moved)
            self._places["point"] = apply(forward, self._places["point"])
            self._places["velocity"] = self._places["velocity"] @ forward[:2, :2].T
        if self._count == len(self._views):
            self._views[: self._depth], self._count = self._views[self._depth :], self._depth
        self._views[self._count] = self._serial, view.average.t, *view.average.middle, view.pose
        self._count, self._serial = self._count + 1, self._serial + 1

    def offer(self, sighting: Sighting, band: Band) -> None:
        """Takes the sighting's places, except where a sent or a better one is already."""
        new, old = self._places_of(sighting, band), self._places
        if not len(new):
            return
        reach = _SAME_PIXELS + np.maximum(old["size"], sighting.size) / 2
        reach *= np.where(old["sign"] == sighting.sign, 1, 2)
        # Along a streak, a fast mover's place is that much less certain.
        reach += 0.4 * band.seconds * np.hypot(*new["velocity"][0])
        # Each old place is compared with where the new mover was at its time.
        spacing = 0.75 * np.maximum(old["spacing"], new["spacing"][0])
        nearest = np.searchsorted((new["t"][1:] + new["t"][:-1]) / 2, old["t"])
        late = old["t"] - new["t"][nearest]
        gap = as_complex(old["point"]) - as_complex(new["point"])[nearest] - late * as_complex(new["velocity"])[nearest]
        same = (np.abs(late) < spacing) & (np.abs(gap) < reach)
        firm = same & (old["sent"] | (old["score"] >= sighting.score))
        blocked = (np.abs(new["t"][:, None] - old["t"][firm]) < spacing[firm]).any(1)
        # As plain bytes, records are copied many times quicker.
        parts = [old.view(_RAW_PLACE)[~same | firm | blocked[nearest]], new.view(_RAW_PLACE)[~blocked]]
        self._places = np.concatenate(parts).view(_PLACE)

    def release(self, now: float = math.inf) -> Detections | None:
        """The places that are sure, or that can get no better."""
        places = self._places
        if not len(places):
            return None
        ready = ~places["sent"] & ((places["score"] >= self._sure) | (places["due"] <= now))
        out = places.compress(ready)
        places["sent"] |= ready
        if places["kept"].min() < now:
            self._places = places.compress(places["kept"] >= now)
        if not len(out):
            return None
        (x, y), (vx, vy), size = out["pixel"].T, out["drift"].T, out["size"]
        polarity = np.where(out["sign"] > 0, "bright", "dark").astype(object)
        return Detections(
            x, y, size, size, out["score"], self._label, frame=out["index"], vx=vx, vy=vy, polarity=polarity
        )

    def _places_of(self, sighting: Sighting, band: Band) -> Array:
        every = max(min(band.views, LONGEST_VIEW // self._frames), 1)
        views, times = self._views[: self._count], sighting.times
        start, stop = np.searchsorted(views["mean"], [times[0] - 0.49 * band.seconds, times[-1] + 0.49 * band.seconds])
        views = views[start:stop]
        views = views.compress(views["serial"] % every == 0)
        nearest = np.searchsorted((times[1:] + times[:-1]) / 2, views["t"])
        places = np.zeros(len(views), _PLACE)
        places["t"], places["index"] = views["t"], views["index"]
        places["velocity"] = velocity = sighting.velocities[nearest]
        places["point"] = point = sighting.points[nearest] + (views["t"] - times[nearest])[:, None] * velocity
        places["pixel"] = pixel = apply(views["pose"], point)
        places["drift"] = (views["pose"][:, :2, :2] @ velocity[..., None])[..., 0]
        places["score"], places["size"], places["sign"] = sighting.score, sighting.size, sighting.sign
        places["spacing"] = every * band.seconds / band.views
        places["due"] = views["t"] + (DEPTH - 1) * band.seconds
        # A slower tier may see the same mover, and its window is longer.
        places["kept"] = views["t"] + 7 * DEPTH * band.seconds
        if len(views) and np.ptp(pixel, axis=0).max() < _FIXED_PIXELS < _CAMERA_PIXELS < np.ptp(point, axis=0).max():
            return places[:0]
        inside: Array = places.compress(((pixel > -0.5) & (pixel < np.array(self._shape[::-1]) - 0.5)).all(1))
        return inside
