"""The `point` detector."""

from __future__ import annotations

import numpy as np

from faintsight.core.detections import Detections, score_of
from faintsight.core.errors import InputError
from faintsight.core.frame import Frame
from faintsight.core.report import Status
from faintsight.core.scaling import to_grey
from faintsight.detectors import IF_NO_DEFECT, LEAST_SPECK, Findings
from faintsight.detectors.point.proposer import FilterWeights
from faintsight.detectors.point.search import Search, least_logit
from faintsight.detectors.point.second_stage import SecondStage
from faintsight.models.bundle import Bundle
from faintsight.models.runtime import NetworkLoader
from faintsight.settings import Settings

METHODS = ("cascade", "matched-filter")
VERIFIER = "verifier.onnx"
"""(views, context) -> (n, 6): a logit, the centre's offset in x and y, the logs of width and height, and the logit
on a sensor without defects. The graphs of release 0.1.0 lack the last."""


class PointDetector:
    needs_every_frame = False

    def __init__(self, weights: FilterWeights, second: SecondStage | None, label: str, settings: Settings) -> None:
        min_score, self._label = settings.min_score or 0.0, label
        self._search = Search(weights, second, settings)
        self._least_in_a_still = least_logit(min_score)
        self._least_in_a_sequence = least_logit(min(min_score, LEAST_SPECK) if second else min_score)

    def forgets(self, timed: bool) -> bool:
        return True

    def detect(self, frame: Frame) -> Findings:
        least = self._least_in_a_sequence if frame.t else self._least_in_a_still
        x, y, w, h, scnr, logit, lift, _ = self._search.candidates(to_grey(frame.pixels), frame.ignore, least)
        score, if_no_defect = score_of(np.array([logit, logit + lift]))
        found = Detections(x, y, w, h, score, self._label, scnr=scnr, **{IF_NO_DEFECT: if_no_defect})
        return Findings(found, Status.CROWDED if self._search.crowded else Status.OK)


def trusts_specks(bundle: Bundle, settings: Settings) -> bool:
    """Whether the sensor is taken to have no defects. Calibration has removed them."""
    return bundle.manifest.site is not None if settings.point.specks is None else settings.point.specks


def create(bundle: Bundle, settings: Settings, networks: NetworkLoader) -> PointDetector:
    if bundle.manifest.method not in METHODS:
        raise InputError(bundle.name, f"the method {bundle.manifest.method} is unknown", "upgrade faintsight")
    cascade = bundle.manifest.method == "cascade"
    second = SecondStage(networks(VERIFIER), trusts_specks(bundle, settings)) if cascade else None
    return PointDetector(bundle.weights(FilterWeights), second, bundle.manifest.labels[0], settings)
