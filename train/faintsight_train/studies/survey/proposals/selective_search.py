"""Selective Search (Uijlings et al., 2013): segments merge by likeness of colour and texture, by size and by fit.

Unlike the paper's, it builds one hierarchy only.
"""

from __future__ import annotations

import cv2
import numpy as np
from skimage.segmentation import felzenszwalb

from faintsight.core.arrays import Array
from faintsight_train.studies.survey.grey_image import GreyImage
from faintsight_train.studies.survey.proposals.edges import gradient
from faintsight_train.studies.survey.proposals.regions import Border, Hierarchy, Region, boxes_of
from faintsight_train.studies.survey.proposals.sums import OUTWARDS, Sums
from faintsight_train.studies.survey.sizes import Sizes

_SCALE, SIGMA = 50.0, 0.6
"""Of the first segmentation."""
_COLOUR_BINS, _TEXTURE_BINS, _DIRECTIONS = 25, 10, 8


def selective_search(sizes: Sizes, pixels: Array, count: int, *, paper_order: bool = False) -> Array:
    """Regions come in order of the contrast along their outline.

    The paper's order is by height in the hierarchy, times a random number, which leaves small objects to the last.
    """
    picture = GreyImage(pixels)
    segments = felzenszwalb(picture.channels, _SCALE, SIGMA, least_segment(sizes))
    magnitude, direction = cv2.cartToPolar(*gradient(picture.grey))
    hierarchy = Hierarchy(segments, picture.grey, magnitude)
    histograms = list(_histograms(segments, picture.channels, magnitude, direction))
    # The paper measures size and fit against the frame, where a small object's parts would all weigh nothing.
    whole = sizes.largest**2

    def cost(a: Region, b: Region, border: Border, box: float) -> float:
        unlike = cv2.norm(histograms[border.one], histograms[border.other], cv2.NORM_L1) / 2
        area = a.area + b.area
        return unlike + area / whole + (box - area) / whole

    def merged(border: Border) -> None:
        a, b = (hierarchy.regions[index].area for index in border[:2])
        histograms.append(
            cv2.addWeighted(histograms[border.one], a / (a + b), histograms[border.other], b / (a + b), 0)
        )

    hierarchy.merge(cost, sizes.largest, merged)
    table = np.array(hierarchy.regions)
    if paper_order:
        scores = np.arange(-len(table), 0) * np.random.default_rng(0).random(len(table))
    else:
        area, _, outline, edge = table[:, 4:].T
        scores = edge / np.maximum(outline, 1) * area / np.prod(table[:, 2:4] - table[:, :2], axis=1)
        scores *= Sums(magnitude).isolation(table[:, :4] + OUTWARDS) ** 2
    return sizes.best(boxes_of(table), scores, count)


def least_segment(sizes: Sizes) -> int:
    return max(round(sizes.smallest**2 / 4), 4)


def _histograms(segments: Array, channels: Array, magnitude: Array, direction: Array) -> Array:
    """For each segment, its colours and then its gradients. Each sums to 1, so L1 distance gives intersection."""
    member, count = segments.ravel(), segments.max() + 1

    def histogram(bins: Array, length: int) -> Array:
        return np.bincount(member * length + bins.ravel(), minlength=count * length).reshape(count, length)

    colours = [histogram(plane.astype(int) * _COLOUR_BINS >> 8, _COLOUR_BINS) for plane in np.moveaxis(channels, 2, 0)]
    sector = (direction * (_DIRECTIONS / (2 * np.pi))).astype(int) % _DIRECTIONS
    level = np.minimum(2 * np.log2(1 + magnitude), _TEXTURE_BINS - 1).astype(int)
    texture = histogram(sector * _TEXTURE_BINS + level, _DIRECTIONS * _TEXTURE_BINS)
    shares: Array = np.hstack([np.hstack(colours) / len(colours), texture]) / np.bincount(member)[:, None]
    return shares.astype(np.float32)
