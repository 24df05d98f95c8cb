"""Finds a key picture's most detailed patches again in later pictures, and fits one affine map to them all."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.geometry import IDENTITY, apply, centre_shift, inverse, translation
from faintsight.preprocess.registration.patches import INNER, Patches, detailed_places
from faintsight.preprocess.registration.shifts import FarShift, NearShift

FEWEST = 6
"""With fewer patches, a few bright movers in an empty sky could pass for the scene."""

_DETAIL = 0.25
"""Blurred over sharp variance. White noise gives 0.07."""
_SURE_DETAIL = 3.0
_MATCH = 0.6
"""The correlation at which a patch counts as found."""
_ROUNDS = 8
_SETTLED_PIXELS = 0.3
"""A step this short leaves an error of about a hundredth of a pixel."""
_CORRELATED = 14.0
"""Pixels that share one sample of noise after the blur."""
_FINEST_PIXELS = 0.02
"""No patch is trusted further than this, so that the few sharpest cannot outvote the rest."""
_SIGNIFICANT, _MOVING = 40.0, 12.0
"""The chi-square, on six parameters, from which a still camera, and a moving one, is believed to have moved."""
_PRIOR = np.diag([1.0, 1.0, 0.05, 1.0, 1.0, 0.05])
"""Holds what the scene leaves open, such as a slide along a bare horizon."""
_MISS_VIEWS = 6
"""Views over which it is averaged how well the camera's place could be foreseen."""


class Landmarks:
    """`step` is the grey level of a compressed picture. Patches with less contrast hold only the codec's marks."""

    def __init__(self, picture: Array, step: float) -> None:
        self._shape = picture.shape
        places = detailed_places(picture)
        detail, grain = Patches(places).detail_and_grain(picture) if len(places) else np.zeros((2, 0))
        good = np.flatnonzero((detail > _DETAIL * grain) & (detail > step**2))
        self.count = len(good)
        self.certain = int(np.count_nonzero(detail[good] > _SURE_DETAIL * grain[good])) >= 2 * FEWEST
        """Whether the patches are surely scenery, and not noise that happens to be smooth."""
        self.found = self.count
        """How many the last picture showed."""
        self._misses = np.array([1.0, 0.5])
        """The usual distance of the camera from where it last was, and from where it was expected."""
        if self.count < FEWEST:
            return
        self._patches = patches = Patches(places[good])
        template = patches.soft(picture, IDENTITY)
        self._norm = np.linalg.norm(template, axis=1)
        unit, slopes = template / self._norm[:, None], patches.slopes(picture)
        # What a change of gain would explain says nothing about motion.
        slopes -= (slopes @ unit[..., None]) * unit[:, None]
        stiffness = (slopes @ slopes.transpose(0, 2, 1)).astype(np.float64)
        strength = np.trace(stiffness, axis1=1, axis2=2) + 1e-30
        root = np.linalg.cholesky(stiffness + 1e-3 * strength[:, None, None] * np.eye(2)).transpose(0, 2, 1)
        # A patch's *pull* is its own shift times `root`. Noise then spreads it alike in both directions.
        to_shift = np.linalg.inv(root)
        to_pull = -to_shift.transpose(0, 2, 1) @ slopes
        self._basis = np.concatenate([to_pull, to_shift @ to_pull, unit[:, None]], axis=1).astype(np.float32)
        """For each patch, the rows that give its pull, its own shift and its likeness to the template."""
        self._least_doubt = _FINEST_PIXELS**2 * strength
        half = max(self._shape) / 2
        self._centring = np.diag([1 / half, 1 / half, 1]) @ translation(-self._shape[1] / 2, -self._shape[0] / 2)
        self._uncentring = inverse(self._centring)
        lever = np.c_[apply(self._centring, places[good]), np.ones(self.count)]
        levers = (root[..., None] * lever[:, None, None]).reshape(-1, 2, 6)
        self._levers = levers[:, 0] + 1j * levers[:, 1]
        """(n, 6): the pull, as a complex number, that each of the map's parameters causes."""
        self._normals = (levers.transpose(0, 2, 1) @ levers).reshape(-1, 36)
        self._near, self._far = NearShift(picture, places[good], template), FarShift(picture)

    @property
    def shaking(self) -> bool:
        """Whether the camera's last move has been no guide to its next."""
        return bool(self._misses[0] < self._misses[1])

    def locate(self, picture: Array, last: Array, expected: Array) -> Array | None:
        """The map from the key picture to this one, or None. It is `last` itself unless that is clearly wrong."""
        fitted, found = None, 0
        for guess in self._guesses(picture, last, expected):
            if (other := self._fit(picture, guess, last)) and self.found > found:
                fitted, found = other, self.found
            if found >= 0.7 * self.count:
                break
        self.found = found
        if fitted is None:
            return None
        self.certain = True
        pose, information = fitted
        if pose is last:
            return last
        misses = [math.hypot(*centre_shift(pose - guess + IDENTITY, self._shape)) for guess in (last, expected)]
        self._misses += (misses - self._misses) / _MISS_VIEWS
        return self._simplest(pose, information, last, _SIGNIFICANT if expected is last else _MOVING)

    def _guesses(self, picture: Array, last: Array, expected: Array) -> Iterator[Array]:
        """The likeliest first. A pan carries on, but a shake has to be looked for."""
        guess = last if self.shaking else expected
        if expected is not last and self._misses.min() > _SETTLED_PIXELS and self._near.sharp:
            yield guess @ translation(*self._near.find(picture, guess))
        yield guess
        yield translation(*self._far.find(picture) - centre_shift(guess, self._shape)) @ guess

    def _fit(self, picture: Array, pose: Array, last: Array) -> tuple[Array, Array] | None:
        """Gauss-Newton from a guess. Returns the pose and the information matrix of its parameters."""
        for _ in range(_ROUNDS):
            patches = self._patches.soft(picture, pose)
            projected = (self._basis @ patches[..., None])[..., 0].astype(np.float64)
            energy, shared = np.einsum("ij,ij->i", patches, patches) + 1e-30, projected[:, 4]
            match = shared / np.sqrt(energy)
            used, self.found = match > 0.3, int(np.count_nonzero(match > _MATCH))
            if np.count_nonzero(used) < FEWEST:
                return None
            gain = np.maximum(shared / self._norm, 1e-6)
            moves = projected[:, :4] / gain[:, None]
            pull, own = moves.view(complex)[:, 0], moves[used, 2:]
            unexplained = np.maximum((energy - shared * shared) / (gain * gain) - np.abs(pull) ** 2, 0)
            trust = used / (unexplained * (_CORRELATED / INNER**2) + self._least_doubt)
            change, information, significance = self._consensus(pull, own, trust, used)
            stride = np.abs(change).max()
            if not stride < INNER:
                return None  # No patch can show a step this large, so the fit has run away.
            unmoved = significance < _SIGNIFICANT
            if not (unmoved and pose is last):
                pose = pose @ self._as_map(change)
            if unmoved or stride < _SETTLED_PIXELS:
                return (pose, information) if self.found >= max(FEWEST, self.count / 3) else None
        return None

    def _consensus(self, pull: Array, own: Array, trust: Array, used: Array) -> tuple[Array, Array, float]:
        """Least squares over the patches, reweighted so that those on movers or plants drop out.

        Returns the change of the parameters, their information matrix, and the change's chi-square.
        """
        middle, change = len(own) // 2, np.zeros(6)
        change[2::3] = np.sort(own, axis=0)[middle]
        for _ in range(2):
            misfit = trust * np.abs(pull - self._levers @ change) ** 2
            typical = max(float(np.sort(misfit[used])[middle]), 1.0)
            weight = trust / (1 + misfit / (4 * typical)) ** 2
            information = (weight @ self._normals).reshape(6, 6) + _PRIOR
            before, total = change, ((weight * pull.conj()) @ self._levers).real
            change = inverse(information) @ total
            significance, news = float(change @ total), change - before
            if news @ information @ news < len(change):  # Noise alone would move it so far.
                break
        return change, information / typical, significance / typical

    def _as_map(self, change: Array) -> Array:
        matrix = IDENTITY.copy()
        matrix[:2] += change.reshape(2, 3) @ self._centring
        return matrix

    def _simplest(self, pose: Array, information: Array, last: Array, bar: float) -> Array:
        """The last pose, or else a plain shift, if the fit allows. A still camera then has no motion at all."""
        changes = (inverse(pose) @ np.array([last, IDENTITY]) - IDENTITY)[:, :2] @ self._uncentring
        to_last, to_shift = changes.reshape(2, 6)
        if to_last @ information @ to_last < bar:
            return last
        to_shift[2::3] -= inverse(information[2::3, 2::3]) @ (information[2::3] @ to_shift)
        if to_shift @ information @ to_shift < bar:
            return translation(*(pose @ self._as_map(to_shift))[:2, 2])
        return pose
