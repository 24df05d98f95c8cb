"""Grouping in the style of MCG (Arbelaez et al., 2014).

Edges at several scales give a watershed, whose basins merge into a hierarchy. Its regions, and the pairs of them that
touch, are ranked by a random forest.

Unlike the paper's, it has one hierarchy, and no spectral edges, triples or quadruples.
"""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
from skimage.measure import label
from skimage.morphology import local_minima
from skimage.segmentation import watershed
from sklearn.ensemble import RandomForestRegressor

from faintsight.core.arrays import Array
from faintsight.core.boxes import overlaps
from faintsight.core.progress import tracked
from faintsight_train.data.examples import Example
from faintsight_train.studies.survey.grey_image import GreyImage
from faintsight_train.studies.survey.proposals.edges import gradient
from faintsight_train.studies.survey.proposals.regions import Border, Hierarchy, Region, boxes_of
from faintsight_train.studies.survey.proposals.sums import OUTWARDS, Sums
from faintsight_train.studies.survey.samples import evenly
from faintsight_train.studies.survey.sizes import Sizes

_SIGMAS = (0.7, 1.4, 2.8)
_EDGE_STEP = 3.0
"""Grey levels a pixel. A basin shallower than this may get no seed."""
_MOST_FRAMES = 32
_MOST_OF_A_KIND = 400
"""From a frame: candidates on an object, and others."""
_ON_AN_OBJECT = 0.3
_TREES = 24


class Grouping:
    def __init__(self, sizes: Sizes, examples: Sequence[Example], seed: int = 0) -> None:
        self._sizes, rng = sizes, np.random.default_rng(seed)
        vectors, targets = [], []
        some = evenly([example for example in examples if len(example.objects)], _MOST_FRAMES)
        for example in tracked(some, "mcg: training", len(some)):
            boxes, described = self._candidates(GreyImage(example.pixels))
            overlap = overlaps(boxes, example.objects).max(1)
            for kind in (overlap >= _ON_AN_OBJECT, overlap < _ON_AN_OBJECT):
                chosen = rng.permutation(np.flatnonzero(kind))[:_MOST_OF_A_KIND]
                vectors.append(described[chosen])
                targets.append(overlap[chosen])
        forest = RandomForestRegressor(_TREES, min_samples_leaf=5, max_features="sqrt", random_state=seed)
        self._forest = forest.fit(np.concatenate(vectors), np.concatenate(targets)) if any(map(len, targets)) else None

    def __call__(self, pixels: Array, count: int) -> Array:
        boxes, described = self._candidates(GreyImage(pixels))
        scores = np.zeros(len(boxes)) if self._forest is None or not len(boxes) else self._forest.predict(described)
        return self._sizes.best(boxes, scores, count)

    def _candidates(self, picture: GreyImage) -> tuple[Array, Array]:
        """Boxes, and a description of the region in each."""
        strength = np.mean([cv2.magnitude(*gradient(picture.grey, sigma)) * sigma**0.5 for sigma in _SIGMAS], axis=0)
        seeds = label(local_minima((strength / _EDGE_STEP).astype(np.uint16)))  # type: ignore[no-untyped-call]
        basins = watershed(strength, seeds) - 1 if seeds.any() else seeds  # type: ignore[no-untyped-call]
        hierarchy = Hierarchy(basins, picture.grey, strength)
        hierarchy.merge(_cost, self._sizes.largest)
        table = _singles_and_pairs(hierarchy)
        boxes = boxes_of(table)
        likely = self._sizes.admit(boxes[:, 2], boxes[:, 3])
        return boxes[likely], _describe(table[likely], picture.grey, strength)


def _cost(a: Region, b: Region, border: Border, _box: float) -> float:
    """The mean edge between them. Small regions go first, so that no region gathers a thousand neighbours."""
    return float(border.edge / border.length * (a.area + b.area) ** 0.25)


def _singles_and_pairs(hierarchy: Hierarchy) -> Array:
    """The columns of a `Region`, and then the mean edge between a pair's halves."""
    singles = np.array(hierarchy.regions)
    borders = np.array(hierarchy.borders).reshape(-1, 4)
    a, b = singles[borders[:, 0].astype(int)], singles[borders[:, 1].astype(int)]
    pairs = np.hstack([np.minimum(a, b)[:, :2], np.maximum(a, b)[:, 2:4], (a + b)[:, 4:]])
    pairs[:, 6:] -= 2 * borders[:, 2:]
    # Every region above the basins is one of the pairs.
    basins = singles[: len(singles) - len(hierarchy.merges)]
    return np.vstack([np.c_[basins, np.zeros(len(basins))], np.c_[pairs, borders[:, 3] / borders[:, 2]]])


def _describe(table: Array, grey: Array, strength: Array) -> Array:
    """Size, shape, the strength of the contours, and contrast with the surroundings."""
    area, total, outline, edge, seam = table[:, 4:].T
    width, height = (table[:, 2:4] - table[:, :2]).T
    outline, level = np.maximum(outline, 1), total / area
    ranges = table[:, :4] + OUTWARDS
    (box_level, ring_level), (box_edge, ring_edge) = (Sums(each).within_and_around(ranges) for each in (grey, strength))
    shape = [width, height, area, width / height, area / (width * height), outline / (width + height)]
    contours = [edge / outline, seam, box_edge, ring_edge, box_edge / (ring_edge + 1), edge / outline / (ring_edge + 1)]
    return np.stack([*shape, *contours, level, level - ring_level, box_level - ring_level], 1)
