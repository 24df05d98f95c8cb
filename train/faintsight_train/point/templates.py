"""Fits matched-filter templates by logistic regression, with SCNR as the criterion.

After Chi, Xu and Li (2016): symmetric taps with the centre scaled to 1, fitted on object and clutter
samples over several rounds. Each round adds the clutter that the last template mistook for objects.
"""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
from sklearn.linear_model import LogisticRegression

from faintsight.core.arrays import Array
from faintsight.detectors.point.filter_bank import FilterBank, unit_template
from faintsight.detectors.point.pyramid import Pyramid
from faintsight_train.data.examples import Example
from faintsight_train.point.targets import CLUTTER, assign

ROW_TAPS = 15
_SIDES = (5, 7, 7, 7)
"""The finest level has three quarters of the pixels, so it gets the smallest template."""
_LARGEST = (3.5, 7.0, 14.0, np.inf)
"""Objects up to this diameter teach each level."""
_PATCH = 15
_ROUNDS = 2
_STRENGTHS = (1e-3, 1e-2, 1e-1, 1.0)
"""Inverse regularisation: from a plain average of the objects to a template shaped by the clutter."""
_CLUTTER_A_SCENE = 12
_SCNR_OBJECTS = 400
_SMALLEST_TAP = 0.09
"""As a share of the centre's."""


def _rings(side: int, row: bool) -> Array:
    """Numbers the taps that share a weight: those equally far from the centre. -1 marks unused corners."""
    along = np.abs(np.arange(side) - side // 2)
    if row:
        return along[None, :]
    squared = along[:, None] ** 2 + along**2
    rings = np.unique(squared, return_inverse=True)[1].reshape(side, side)
    return np.where(squared > (side / 2) ** 2, -1, rings)


def fit_templates(scenes: Sequence[Example], *, row: bool) -> list[Array]:
    """One 15-tap row, or a round template for each level of the pyramid."""
    rings = [_rings(ROW_TAPS, True)] if row else [_rings(side, False) for side in _SIDES]
    # The first round's clutter is what a plain centre-minus-surround filter finds.
    templates: list[Array] = [np.where(ring < 0, 0, np.exp(-ring.astype(float))) for ring in rings]
    clutter: list[list[Array]] = [[] for _ in rings]
    for _ in range(_ROUNDS):
        objects, mistaken = _gather(scenes, templates)
        for level, ring in enumerate(rings):
            clutter[level].append(mistaken[level])
            if len(objects[level]) >= 10 and len(mistaken[level]) >= 10:
                fitted = _fit(objects[level], np.concatenate(clutter[level]), ring)
                templates[level] = max([templates[level], *fitted], key=lambda t: _scnr(t, objects[level]))
    return [
        template / template[len(template) // 2, template.shape[1] // 2] for template in map(unit_template, templates)
    ]


def thinned(template: Array) -> Array:
    """Without its smallest taps. They add nothing that a verifier needs, and each tap costs a pass over the frame."""
    if len(template) == 1:
        return template
    thin = np.where(np.abs(template) < _SMALLEST_TAP * template.max(), 0, template)
    # The surround must go on cancelling the centre.
    return thin if thin.min() < 0 else template


def _gather(scenes: Sequence[Example], templates: Sequence[Array]) -> tuple[list[Array], list[Array]]:
    """For each level, wide patches around objects and around the strongest false peaks."""
    side = 2 * _PATCH + 1
    objects: list[list[Array]] = [[np.empty((0, side, side), np.float32)] for _ in templates]
    clutter: list[list[Array]] = [[np.empty((0, side, side), np.float32)] for _ in templates]
    for scene in scenes:
        bank = FilterBank(templates, Pyramid(scene.pixels.shape))
        bank.pyramid.load(scene.pixels)
        peaks = bank.peaks(2.5)
        owner = assign(peaks, scene)
        size = np.nan_to_num(scene.objects[:, 2:].mean(1), nan=3.0)
        suited = np.searchsorted(_LARGEST, size)
        for level in range(len(templates)):
            here = np.flatnonzero(peaks.level == level)
            here = here[np.argsort(-(peaks.response / peaks.clutter)[here])]
            hits = here[owner[here] >= 0]
            hits = hits[np.unique(owner[hits], return_index=True)[1]]
            hits = hits[suited[owner[hits]] == level][:_CLUTTER_A_SCENE]
            for store, which in (objects, hits), (clutter, here[owner[here] == CLUTTER][:_CLUTTER_A_SCENE]):
                patches = bank.pyramid.chips(level, peaks.x[which], peaks.y[which], side)
                patches = patches / peaks.clutter[which, None, None]
                store[level].append(patches[np.isfinite(patches).all((1, 2))])
    return [np.concatenate(found) for found in objects], [np.concatenate(found) for found in clutter]


def _fit(objects: Array, clutter: Array, rings: Array) -> list[Array]:
    """Candidate templates, one for each strength of regularisation."""
    rows, columns = rings.shape[0] // 2, rings.shape[1] // 2
    patches = np.concatenate([objects, clutter])[
        :, _PATCH - rows : _PATCH + rows + 1, _PATCH - columns : _PATCH + columns + 1
    ]
    patches = patches - patches[:, rings >= 0].mean(1)[:, None, None]
    # Bright objects are easy; without this they would outweigh the faint ones that the template is for.
    patches /= np.maximum(np.abs(patches).max((1, 2), keepdims=True) / 10, 1)
    basis = np.stack(
        [(rings == ring) / np.sqrt((rings == ring).sum()) for ring in range(rings.max() + 1) if (rings == ring).any()]
    )
    features = np.tensordot(patches, basis, ((1, 2), (1, 2)))
    truth = np.arange(len(patches)) < len(objects)
    fits = (LogisticRegression(C=c, class_weight="balanced", max_iter=300).fit(features, truth) for c in _STRENGTHS)
    candidates = [np.tensordot(fit.coef_[0], basis, 1) for fit in fits]
    return [template for template in candidates if template[rows, columns] > 0]


def _scnr(template: Array, objects: Array) -> float:
    """Mean log of the response at an object over the deviation of the response around it."""
    patches = objects[:_SCNR_OBJECTS].astype(np.float32)
    side = patches.shape[1]
    response = cv2.filter2D(patches.reshape(-1, side), -1, unit_template(template)).reshape(patches.shape)
    distance = np.abs(np.arange(side) - _PATCH)
    around = (distance[:, None] > 4) & (distance[:, None] <= _PATCH - 3) & (distance <= _PATCH - template.shape[1] // 2)
    deviation = response[:, around].std(1) + 0.1
    return float(np.log(np.maximum(response[:, _PATCH, _PATCH], 0.1) / deviation).mean())
