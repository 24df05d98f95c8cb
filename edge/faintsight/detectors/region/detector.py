"""The `region` detector: search, judge, and keep one box for each object."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from faintsight.arrays import Array
from faintsight.boxes import clipped
from faintsight.bundle import DAMAGED, Bundle
from faintsight.detections import Detections, score_of
from faintsight.detectors import Findings
from faintsight.detectors.region.judging import JUDGE, judge
from faintsight.detectors.region.merging import merged
from faintsight.detectors.region.picture import Picture
from faintsight.detectors.region.polarity import PolarityWatch
from faintsight.detectors.region.search import Search
from faintsight.errors import InputError, log
from faintsight.frame import Frame
from faintsight.report import Status
from faintsight.runtime import NetworkLoader, Networks
from faintsight.settings import Settings
from faintsight.site.mask import masked

METHODS = ("two-stage",)
MOST_LEVELS = 3
_PROPOSERS_SAY = 0.7
"""The weight of its log odds beside the judge's."""
_CELLS_A_PROPOSAL, _FEWEST_CELLS = 4, 1000


class RegionWeights(msgspec.Struct, frozen=True):
    colour: bool = False
    levels: Annotated[int, Meta(ge=1, le=MOST_LEVELS)] = 1
    """Sizes at which a frame is searched: its own, a quarter of that, and so on."""

    @property
    def channels(self) -> int:
        return 3 if self.colour else 1


class RegionDetector:
    needs_every_frame = False

    def __init__(self, bundle: Bundle, settings: Settings, networks: NetworkLoader) -> None:
        if bundle.manifest.method not in METHODS:
            raise InputError(bundle.name, f"the method {bundle.manifest.method} is unknown", "upgrade faintsight")
        if settings.polarity == "both":
            remedy = "choose bright for white-hot and ordinary cameras, or dark for black-hot"
            raise InputError("polarity = both", f"{bundle.name} must know which way its frames are", remedy)
        self._name, self._weights = bundle.name, bundle.weights(RegionWeights)
        self._labels = np.array(bundle.manifest.labels, object)
        self._search = Search(networks, self._weights.channels, self._weights.levels)
        self._judge = networks(JUDGE)
        self._invert = settings.polarity == "dark"
        self._polarity, self._warned = None if self._weights.colour else PolarityWatch(), False
        self._odds = math.log(settings.region.threshold / (1 - settings.region.threshold))
        self._cap = settings.region.max_proposals

    def detect(self, frame: Frame) -> Findings:
        picture = Picture.of(frame.pixels, self._weights.colour, self._invert)
        findings = self._find(picture, frame.ignore)

        def scores_of_negative() -> Array:
            return self._find(picture.negative(), frame.ignore).detections.score

        if self._polarity and self._polarity.inverted(findings.detections.score, scores_of_negative):
            if not self._warned:
                other = "bright" if self._invert else "dark"
                log.warning("%s finds far more in the negatives of these frames; set polarity = %s", self._name, other)
            self._warned = True
            return findings._replace(status=Status.INVERTED)
        return findings

    def _find(self, picture: Picture, ignore: Array | None) -> Findings:
        proposals = self._search.propose(picture, self._odds)
        proposals = proposals.take(proposals.odds > self._odds + _handicap(proposals.boxes))
        if ignore is not None:
            proposals = proposals.take(~masked(ignore, *clipped(proposals.boxes, *ignore.shape[::-1]).T[:2]))
        if not len(proposals.odds):
            return Findings(Detections())
        status = Status.CROWDED if len(proposals.odds) > self._cap else Status.OK
        proposals = proposals.take(slice(self._cap))
        boxes, odds = judge(self._judge, picture, proposals, self._weights.channels)
        if odds.shape[1] != len(self._labels):
            raise InputError(self._name, f"lists {len(self._labels)} labels for {odds.shape[1]} classes", DAMAGED)
        scores = score_of(odds.max(1) + _PROPOSERS_SAY * proposals.odds)
        classes = odds.argmax(1)
        keep, boxes = merged(clipped(boxes, picture.width, picture.height), scores, classes)
        x, y, w, h = boxes.T
        return Findings(Detections(x, y, w, h, scores[keep], self._labels[classes[keep]]), status)

    def proposals(self, pixels: Array, count: int) -> Array:
        """The first stage's best boxes, however weak."""
        picture = Picture.of(pixels, self._weights.colour, self._invert)
        found = self._search.propose(picture, -np.inf, max(_CELLS_A_PROPOSAL * count, _FEWEST_CELLS))
        return clipped(found.boxes[:count], picture.width, picture.height)


def _handicap(boxes: Array) -> Array:
    """Further log odds that a box over 16 pixels needs. A large object is seldom faint, but large clutter is common."""
    handicap: Array = 0.2 * np.log2(boxes[:, 2] * boxes[:, 3] / 16**2).clip(0, 6)
    return handicap


def create(bundle: Bundle, settings: Settings, networks: NetworkLoader) -> RegionDetector:
    return RegionDetector(bundle, settings, networks)


def learned_proposals(bundle: Bundle, settings: Settings) -> Callable[[Array, int], Array]:
    return RegionDetector(bundle, settings, Networks(bundle, settings)).proposals
