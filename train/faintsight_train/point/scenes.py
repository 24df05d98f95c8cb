"""Makes endless training scenes: the user's frames, seen through other cameras, with objects set in."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from faintsight.arrays import Array
from faintsight.sim.clutter import sky
from faintsight.sim.spots import add_spot, diameter, energy_for_peak
from faintsight_train.data.examples import Example, inside, no_objects
from faintsight_train.point import cutouts

Box = tuple[float, float, float, float]
Stamp = Callable[[Array, float, float, float], Box]
"""Sets one object into pixels at x, y, with a gain."""
Inventor = Callable[[float, float], Stamp]
"""Makes an object to suit the clutter at its place, and the least contrast in units of that clutter."""

_SIDE = 288
_BLOCK, _RIM = 512, 8
"""A view is warped from whole blocks of its frame, which reach beyond it by at least what the filters read."""
_AT_THE_EDGE = 0.12
_TRIES_FOR_AN_EDGE = 12
_FAINTEST_IN_A_CROWD = 7.0
PHASES = (0.0, 0.25, 0.5)
"""The paper's sub-pixel offsets. Half the spots take one of these and the rest any."""


@dataclass(frozen=True)
class Mix:
    """How often each kind of scene and object appears. Object counts are means for a scene."""

    simulated: float = 0.06
    crowded: float = 0.008
    spots: float = 0.12
    shapes: float = 0.15
    pasted: float = 0.25
    pairs: float = 0.25
    """The share of added objects that get a companion close by."""
    other_camera: float = 0.5
    zoom: tuple[float, float] = (0.55, 1.3)


class Scenes:
    """`examples` hold grey frames with bright objects, on a scale where 1 is about one grey level."""

    def __init__(self, examples: Sequence[Example], rng: np.random.Generator, mix: Mix) -> None:
        self._examples, self._rng, self._mix = examples, rng, mix
        self._cutouts = cutouts.lift(examples)
        self.partial_share = sum(example.partial for example in examples) / max(len(examples), 1)

    def draw(self) -> Example:
        rng, mix = self._rng, self._mix
        simulated = rng.random() < mix.simulated
        scene = self._simulated() if simulated else self._view(self._examples[int(rng.integers(len(self._examples)))])
        if scene.partial:
            # Its clutter is unknown, so objects set into it would teach that anything in such a place is one.
            scene.pixels = self._other_camera(scene.pixels) if rng.random() < mix.other_camera else scene.pixels
            np.rint(scene.pixels, out=scene.pixels)
            return scene
        self._add_objects(scene, self._paste, rng.poisson(mix.pasted) if self._cutouts else 0)
        self._add_objects(scene, self._shape, rng.poisson(mix.shapes))
        other_camera = rng.random() < mix.other_camera
        if other_camera:
            scene.pixels = self._other_camera(scene.pixels)
        self._add_objects(scene, self._spot, rng.poisson(mix.spots + 4 * simulated))
        if rng.random() < mix.crowded * (1 + 24 * simulated):
            count = int(self._between(20, 400) * scene.pixels.size / _SIDE**2)
            invent = self._spot if rng.random() < 0.7 else self._shape
            if rng.random() < 0.6:
                # A flock is one object many times over, and a star field is many different ones.
                invent = partial(_always, invent(_clutter(scene.pixels), _FAINTEST_IN_A_CROWD))
            self._add_objects(scene, invent, count, _FAINTEST_IN_A_CROWD)
        np.rint(scene.pixels, out=scene.pixels)
        return scene

    def _between(self, low: float, high: float) -> float:
        return math.exp(self._rng.uniform(math.log(low), math.log(high)))

    def _simulated(self) -> Example:
        rng = self._rng
        noise = self._between(0.6, 8) * (rng.random() < 0.95)
        grain = rng.standard_normal((_SIDE, _SIDE), np.float32)
        if rng.random() < 0.25:
            grain = cv2.GaussianBlur(grain, (0, 0), rng.uniform(0.4, 0.8)) * 1.6
        contrast = self._between(10, 400) * (rng.random() < 0.75)
        background = sky(rng, _SIDE, _SIDE, ground=rng.uniform(0.1, 0.5) * (rng.random() < 0.4))
        return Example("simulated", contrast * background + noise * grain)

    def _view(self, example: Example) -> Example:
        """A zoomed and sometimes turned part of a frame, more often than not around one of its objects."""
        rng = self._rng
        size = np.array(example.pixels.shape[::-1])
        plain = rng.random() < 0.25
        zoom = np.ones(2) if plain else self._between(*self._mix.zoom) * np.exp(rng.normal(0, 0.07, 2))
        angle = rng.uniform(0, np.pi / 2) * (not plain and rng.random() < 0.4)
        cos, sin = math.cos(angle), math.sin(angle)
        to_source = np.array([[cos, -sin], [sin, cos]]) / zoom[:, None]
        wanted = np.minimum(size, 512) if plain and rng.random() < 0.5 else np.array([_SIDE, _SIDE])
        shape = np.maximum(
            np.minimum(wanted, size * zoom / (cos + sin) if not angle else (size * zoom).min() / (cos + sin)),
            1,
        ).astype(int)
        reach = np.minimum(np.abs(to_source) @ (shape - 1) / 2, (size - 1) / 2)
        centre = rng.uniform(0, size)
        known = np.r_[example.objects, example.negatives]
        if len(known) and (example.partial or rng.random() < 0.7):
            centre = known[rng.integers(len(known)), :2] + rng.uniform(-0.9, 0.9, 2) * reach
        origin = np.clip(centre, reach, size - 1 - reach) - to_source @ (shape - 1) / 2
        origin = np.floor(origin) if plain else origin
        # Only the part in view is converted and blurred, so that a scene costs no more from a large frame.
        middle = origin + to_source @ (shape - 1) / 2
        left, top = (np.maximum(middle - reach - _RIM, 0) // _BLOCK * _BLOCK).astype(int)
        right, bottom = (((middle + reach + _RIM) // _BLOCK + 1) * _BLOCK).astype(int)
        source: Array = example.pixels[top:bottom, left:right].astype(np.float32)
        if zoom.min() < 0.75:
            source = cv2.GaussianBlur(source, (3, 3), 0.35 / zoom.min())
        flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_NEAREST if plain else cv2.INTER_CUBIC)
        warp = np.c_[to_source, origin - (left, top)]
        pixels = cv2.warpAffine(source, warp, tuple(shape), None, flags, cv2.BORDER_REPLICATE)
        to_view = np.linalg.inv(to_source)

        def moved(boxes: Array) -> Array:
            seen: Array = np.c_[(boxes[:, :2] - origin) @ to_view.T, np.sqrt(boxes[:, 2:] ** 2 @ (to_view**2).T)]
            return seen

        objects = moved(example.objects)
        seen = ((objects[:, :2] >= 0) & (objects[:, :2] <= shape - 1)).all(1)
        ignored, negatives = np.r_[moved(example.ignored), objects[~seen]], moved(example.negatives)
        return Example(example.name, pixels, objects[seen], ignored, partial=example.partial, negatives=negatives)

    def _other_camera(self, pixels: Array) -> Array:
        """Another tone curve, sharpness, noise and fixed pattern."""
        rng = self._rng
        low, span = pixels.min(), np.ptp(pixels) + 1e-3
        if rng.random() < 0.6:
            pixels = cv2.pow((pixels - low) / span, self._between(0.6, 1.6)) * (span * self._between(0.5, 1.5))
        if rng.random() < 0.5:
            # Negative amounts blur and positive ones sharpen.
            pixels = pixels + rng.uniform(-1, 1.5) * (pixels - cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.6, 1.6)))
        if rng.random() < 0.6:
            grain = rng.standard_normal(pixels.shape, np.float32) * self._between(0.4, 4)
            pixels = pixels + (
                cv2.GaussianBlur(grain, (3, 3), rng.uniform(0.4, 1)) * 1.5 if rng.random() < 0.4 else grain
            )
        if rng.random() < 0.15:
            stripes = rng.standard_normal(pixels.shape[1], np.float32) ** 3
            pixels = pixels + stripes * self._between(0.1, 1.5)
        if rng.random() < 0.35:
            low, span = pixels.min(), max(np.ptp(pixels), 255)
            eight_bit = cv2.convertScaleAbs(pixels - low, alpha=255 / span)
            packed = cv2.imencode(".jpg", eight_bit, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 96))])[1]
            pixels = np.asarray(cv2.imdecode(packed, cv2.IMREAD_GRAYSCALE), np.float32) * np.float32(span / 255)
        return pixels.astype(np.float32, copy=False)

    def _add_objects(self, scene: Example, invent: Inventor, count: int, faintest: float = 4.0) -> None:
        rng, (height, width) = self._rng, scene.pixels.shape
        clean = scene.pixels.copy() if count > 1 else scene.pixels
        added = no_objects()
        for _ in range(count):
            places = rng.uniform(
                0, (width - 1, height - 1), (_TRIES_FOR_AN_EDGE if count < 10 and rng.random() < 0.3 else 1, 2)
            )
            # Objects gather at horizons and shores, where random places seldom fall.
            place = max(places, key=lambda at: np.ptp(_around(clean, *at)))
            if count < 10 and rng.random() < _AT_THE_EDGE:
                inset = np.minimum(rng.uniform(0, 2, 2) ** 2, place)
                at_edge = np.abs(np.array([width - 1, height - 1]) * rng.integers(2, size=2) - inset)
                # Along one side, the other, or in a corner.
                place = np.where([(1, 0), (0, 1), (1, 1)][rng.integers(3)], at_edge, place)
            x, y = place
            if inside(np.r_[scene.objects, scene.ignored, added], place[:1], place[1:], margin=5)[0]:
                continue
            stamp = invent(_clutter(_around(clean, x, y)), faintest)
            added = np.r_[added, [stamp(scene.pixels, x, y, 1.0)]]
            if rng.random() < self._mix.pairs:
                apart, heading = added[-1, 2:].max() + self._between(1.5, 10), rng.uniform(0, 2 * np.pi)
                x, y = x + apart * math.cos(heading), y + apart * math.sin(heading)
                if 0 <= x <= width - 1 and 0 <= y <= height - 1:
                    added = np.r_[added, [stamp(scene.pixels, x, y, self._between(0.6, 1.5))]]
        within = ((added[:, :2] >= -0.5) & (added[:, :2] <= (width - 0.5, height - 0.5))).all(1)
        scene.objects, scene.ignored = (
            np.r_[scene.objects, added[within]],
            np.r_[scene.ignored, added[~within]],
        )

    def _spot(self, clutter: float, faintest: float) -> Stamp:
        rng = self._rng
        sigma = self._between(0.3, 2.0)
        peak = clutter * faintest * self._between(1, 10 if rng.random() < 0.85 else 100)

        def stamp(pixels: Array, x: float, y: float, gain: float) -> Box:
            if rng.random() < 0.5:
                phase = PHASES[rng.integers(len(PHASES))]
                x, y = round(x) + phase, round(y) + phase
            add_spot(pixels, x, y, sigma, energy_for_peak(gain * peak, sigma))
            return x, y, diameter(sigma), diameter(sigma)

        return stamp

    def _shape(self, clutter: float, faintest: float) -> Stamp:
        return partial(_set_in, cutouts.shaped(self._rng) * (clutter * faintest * self._between(1.5, 20)))

    def _paste(self, clutter: float, faintest: float) -> Stamp:
        rng = self._rng
        cutout = self._cutouts[rng.integers(len(self._cutouts))]
        zoom = self._between(*self._mix.zoom)
        side = int(len(cutout) * zoom * 1.2) | 1
        turn = np.asarray(cv2.getRotationMatrix2D((len(cutout) // 2,) * 2, rng.uniform(0, 360), zoom), np.float64)
        turn[:, 2] += (side - len(cutout)) / 2 + rng.uniform(-0.5, 0.5, 2)
        patch = cv2.warpAffine(cutout, turn, (side, side), flags=cv2.INTER_CUBIC)
        peak = max(cutout.max() * self._between(0.5, 1.3), clutter * faintest * self._between(1.2, 2.5))
        return partial(_set_in, patch * (peak / patch.max()))


def _around(pixels: Array, x: float, y: float) -> Array:
    return pixels[max(int(y) - 10, 0) : int(y) + 11, max(int(x) - 10, 0) : int(x) + 11]


def _clutter(pixels: Array) -> float:
    return max(float((pixels - cv2.blur(pixels, (9, 9))).std()), 0.5)


def _always(stamp: Stamp, clutter: float, faintest: float) -> Stamp:
    return stamp


def _set_in(patch: Array, pixels: Array, x: float, y: float, gain: float) -> Box:
    left, top = round(x) - len(patch) // 2, round(y) - len(patch) // 2
    target = pixels[max(top, 0) : top + len(patch), max(left, 0) : left + len(patch)]
    np.add(target, gain * patch[max(-top, 0) :, max(-left, 0) :][: len(target), : target.shape[1]], out=target)
    across, down, w, h = cutouts.size_of(patch)
    return left + across, top + down, w, h
