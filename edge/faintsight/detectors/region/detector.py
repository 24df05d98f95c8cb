"""The `region` detector: propose, rescore, and keep one box for each object."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.boxes import clipped
from faintsight.core.detections import Detections, score_of
from faintsight.core.errors import InputError
from faintsight.core.frame import Frame
from faintsight.core.report import Status
from faintsight.detectors import Findings
from faintsight.detectors.region.candidates import Candidates, TwoStages
from faintsight.detectors.region.focus import in_focus
from faintsight.detectors.region.nms import nested, voting_nms
from faintsight.detectors.region.polarity import AutoPolarity, FixedPolarity, Polarity
from faintsight.detectors.region.pyramid import Pyramid
from faintsight.detectors.region.weights import RegionWeights
from faintsight.detectors.region.zoom import zooms_for
from faintsight.geo.camera import metres_per_pixel
from faintsight.models.bundle import Bundle
from faintsight.models.runtime import NetworkLoader, Networks
from faintsight.settings import Settings

METHODS = ("two-stage",)
_CELLS_A_PROPOSAL, _FEWEST_CELLS = 4, 1000
_NESTED = 0.2
"""What is left of the score of a box inside a better body's, or around one. Now and then it is a second person."""


class RegionDetector:
    needs_every_frame = False

    def __init__(self, bundle: Bundle, settings: Settings, networks: NetworkLoader) -> None:
        if bundle.manifest.method not in METHODS:
            raise InputError(bundle.name, f"the method {bundle.manifest.method} is unknown", "upgrade faintsight")
        if settings.polarity == "both":
            remedy = "leave it out, or choose bright for white-hot and ordinary cameras, or dark for black-hot"
            raise InputError("polarity = both", f"{bundle.name} takes its frames one way round", remedy)
        self._weights, self._geo = bundle.weights(RegionWeights), settings.geo
        self._labels = np.array(bundle.manifest.labels, object)
        self._stages = TwoStages(bundle, settings.region, networks)
        self._invert = settings.polarity == "dark"
        self._polarity: Polarity | None = None
        if self._weights.polarity and not settings.polarity:
            self._polarity = AutoPolarity(bundle.name, self._weights.polarity, self._stages.bodies)
        elif not self._weights.colour:
            self._polarity = FixedPolarity(bundle.name, self._invert)

    def forgets(self, timed: bool) -> bool:
        return not self._polarity or (isinstance(self._polarity, AutoPolarity) and not timed)

    def detect(self, frame: Frame) -> Findings:
        pyramid = Pyramid.of(frame.pixels, self._weights.colour, self._invert)
        if self._weights.thermal:
            pyramid = in_focus(pyramid)
        find = partial(self._stages.candidates, zooms=self._zooms(frame), ignore=frame.ignore)
        found, status = self._polarity.search(frame, pyramid, find) if self._polarity else (find(pyramid), Status.OK)
        if found.crowded and status == Status.OK:
            status = Status.CROWDED
        return Findings(self._merged(found, pyramid) if len(found.logits) else Detections(), status)

    def _zooms(self, frame: Frame) -> list[float]:
        if not self._weights.thermal:
            return [1.0]
        metres = metres_per_pixel(frame, self._geo)
        return zooms_for(frame.pixels.shape[:2], metres and metres * (frame.grid.across if frame.grid else 1))

    def _merged(self, found: Candidates, pyramid: Pyramid) -> Detections:
        scores = score_of(found.logits)
        keep, boxes = voting_nms(clipped(found.boxes, pyramid.width, pyramid.height), scores, found.classes)
        bodies = np.flatnonzero(self._stages.bodies.among(found.classes[keep]))
        if len(bodies) > 1:
            scores[keep[bodies[nested(boxes[bodies])]]] *= _NESTED
        x, y, w, h = boxes.T
        return Detections(x, y, w, h, scores[keep], self._labels[found.classes[keep]])

    def proposals(self, pixels: Array, count: int) -> Array:
        """The first stage's best boxes, however weak."""
        pyramid = Pyramid.of(pixels, self._weights.colour, self._invert)
        found = self._stages.search.propose(pyramid, -np.inf, max(_CELLS_A_PROPOSAL * count, _FEWEST_CELLS))
        return clipped(found.boxes[:count], pyramid.width, pyramid.height)


def create(bundle: Bundle, settings: Settings, networks: NetworkLoader) -> RegionDetector:
    return RegionDetector(bundle, settings, networks)


def learned_proposals(bundle: Bundle, settings: Settings) -> Callable[[Array, int], Array]:
    return RegionDetector(bundle, settings, Networks(bundle, settings)).proposals
