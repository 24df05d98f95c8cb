"""Runs both networks over a frame, up to the point where overlapping boxes are merged."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.boxes import clipped, scaled
from faintsight.core.detections import score_of
from faintsight.core.errors import InputError
from faintsight.detectors.region.bodies import Bodies
from faintsight.detectors.region.proposals import CONTEXT
from faintsight.detectors.region.pyramid import Pyramid
from faintsight.detectors.region.search import Search
from faintsight.detectors.region.second_stage import SECOND_STAGE, rescore
from faintsight.detectors.region.turning import lie_across, turned, turned_back
from faintsight.detectors.region.weights import RegionWeights
from faintsight.detectors.region.zoom import closer_look, zoomed
from faintsight.models.bundle import DAMAGED, Bundle
from faintsight.models.runtime import NetworkLoader
from faintsight.preprocess.mask import masked
from faintsight.settings.region import RegionSettings


class Candidates(NamedTuple):
    boxes: Array
    logits: Array
    """Of both networks together, for the likeliest class."""
    classes: Array
    context: Array
    crowded: bool = False
    """The cap on proposals cut some off."""

    @classmethod
    def joined(cls, parts: Sequence[Candidates]) -> Candidates:
        if len(parts) == 1:
            return parts[0]
        *columns, crowded = zip(*parts, strict=True)
        boxes, logits, classes, context = map(np.concatenate, columns)
        return cls(boxes, logits, classes, context, any(crowded))


_NONE = Candidates(np.empty((0, 4)), np.empty(0), np.empty(0, np.intp), np.empty((0, CONTEXT), np.float32))


class TwoStages:
    def __init__(self, bundle: Bundle, settings: RegionSettings, networks: NetworkLoader) -> None:
        self._name, self._labels, self._weights = bundle.name, bundle.manifest.labels, bundle.weights(RegionWeights)
        self.search = Search(networks, self._weights.channels, self._weights.levels)
        self._second_stage = networks(SECOND_STAGE)
        self.bodies = Bodies(self._labels if self._weights.thermal else [])
        self._logits = math.log(settings.threshold / (1 - settings.threshold))
        self._cap = settings.max_proposals

    def candidates(self, pyramid: Pyramid, zooms: Sequence[float] = (1.0,), ignore: Array | None = None) -> Candidates:
        """In the frame's pixels."""
        found = Candidates.joined([self._look(pyramid, zoom, ignore) for zoom in zooms])
        if not (people := self.bodies.people(found.classes)).any():
            return found
        boxes, scores = found.boxes[people], score_of(found.logits[people])
        looks, zoom = [found], max(zooms)
        if zoom == 1 and (closer := closer_look(boxes, scores, pyramid.width * pyramid.height)):
            looks.append(self._look(pyramid, zoom := closer, ignore))
        if lie_across(boxes, scores):
            looks += [self._look(pyramid, zoom, ignore, clockwise) for clockwise in (True, False)]
        return Candidates.joined(looks)

    def _look(self, whole: Pyramid, zoom: float, ignore: Array | None, clockwise: bool | None = None) -> Candidates:
        """At one zoom, and turned by a quarter unless `clockwise` is None."""
        resized, steps = zoomed(whole, zoom)
        pyramid = resized if clockwise is None else turned(resized, clockwise)

        def in_frame(boxes: Array) -> Array:
            return scaled(boxes if clockwise is None else turned_back(boxes, resized, clockwise), steps)

        proposals = self.search.propose(pyramid, self._logits)
        proposals = proposals.take(proposals.logits > self._logits + _handicap(proposals.boxes))
        if ignore is not None:
            centres = clipped(in_frame(proposals.boxes), whole.width, whole.height).T[:2]
            proposals = proposals.take(~masked(ignore, *centres))
        if not len(proposals.logits):
            return _NONE
        crowded = len(proposals.logits) > self._cap
        proposals = proposals.take(slice(self._cap))
        boxes, logits = rescore(self._second_stage, pyramid, proposals, self._weights.channels)
        if logits.shape[1] != len(self._labels):
            raise InputError(self._name, f"lists {len(self._labels)} labels for {logits.shape[1]} classes", DAMAGED)
        logits = self.bodies.joined(logits)
        both = logits.max(1) + self._weights.proposers_say * proposals.logits
        return Candidates(in_frame(boxes), both, logits.argmax(1), proposals.context, crowded)


def _handicap(boxes: Array) -> Array:
    """Further logits that a box over 16 pixels needs. A large object is seldom faint, but large clutter is common."""
    handicap: Array = 0.2 * np.log2(boxes[:, 2] * boxes[:, 3] / 16**2).clip(0, 6)
    return handicap
