"""Turns the verifier's view of each proposal into a score, a centre and a size."""

from __future__ import annotations

import math

import numpy as np

from faintsight.core.arrays import Array
from faintsight.detectors.point.candidate import Candidate, ramp
from faintsight.detectors.point.chips import cut
from faintsight.detectors.point.proposer import Proposals
from faintsight.detectors.point.pyramid import Pyramid
from faintsight.detectors.point.ranking import FEATURES
from faintsight.models.runtime import Network

OUTPUTS = 6
LOGITS = [0, 5]
"""The verifier's columns for a sensor that may have defects, and for one that has none."""

_CLOSE_CALL = (-0.5, 2.5)
"""Between these logits, a chip is scored in three more orientations too: test-time augmentation."""
_RANKER_VOTE = ((-4.0, 4.0), (-0.6, 0.6))
"""The ranker errs in other ways than the network, so its logit gets a small vote."""
_ROUNDING = ((1.5, 3.0), (-4.0, 0.0))
"""Rounding and codecs make up blobs of a grey level or two. By its contrast in levels, what a logit loses for that."""
_LARGEST_LOG = 5.0
_SCNR_FAR = FEATURES.index("scnr_far")


class SecondStage:
    """With `specks`, the sensor is taken to have no defects. Without `turns`, close calls are scored only once."""

    def __init__(self, verifier: Network, specks: bool, turns: bool = True) -> None:
        self._verifier, self._specks, self._turns = verifier, specks, turns

    def rescore(self, pyramid: Pyramid, proposals: Proposals) -> list[Candidate]:
        views, context = cut(pyramid, proposals)
        outputs = self._verifier(views, context)[0].tolist()
        logits = [self._logits(output) for output in outputs]
        if self._turns:
            self._average_close_calls(logits, views, context)
        height, width = pyramid.shape
        peaks = zip(proposals.peaks.x.tolist(), proposals.peaks.y.tolist(), proposals.logits.tolist(), strict=True)
        candidates = []
        for (x, y, ranked), output, (logit, lifted), given in zip(
            peaks, outputs, logits, context.tolist(), strict=True
        ):
            across, down, log_width, log_height = output[1:5]
            contrast = math.exp(given[-1]) / pyramid.resolution
            candidates.append(
                Candidate(
                    x=min(max(x + across, 0.0), width - 1.0),
                    y=min(max(y + down, 0.0), height - 1.0),
                    w=math.exp(min(max(log_width, 0.0), _LARGEST_LOG)),
                    h=math.exp(min(max(log_height, 0.0), _LARGEST_LOG)),
                    logit=logit + ramp(ranked, _RANKER_VOTE) + ramp(contrast, _ROUNDING),
                    lift=lifted - logit,
                    log_amplitude=given[-1],
                    scnr_far=given[_SCNR_FAR],
                )
            )
        return candidates

    def _logits(self, output: list[float]) -> tuple[float, float]:
        """As things stand, and if the candidate is no defect."""
        lifted = max(output[0], output[-1]) if len(output) == OUTPUTS else output[0]
        return lifted if self._specks else output[0], lifted

    def _average_close_calls(self, logits: list[tuple[float, float]], views: Array, context: Array) -> None:
        close = [index for index, (logit, _) in enumerate(logits) if _CLOSE_CALL[0] < logit < _CLOSE_CALL[1]]
        if not close:
            return
        upright = views.take(close, 0)
        turned = upright.swapaxes(2, 3)
        others = np.concatenate([upright[:, :, ::-1, ::-1], turned[:, :, ::-1], turned[..., ::-1]])
        again = [self._logits(output) for output in self._verifier(others, context.take(close * 3, 0))[0].tolist()]
        for number, index in enumerate(close):
            as_they_stand, lifted = zip(logits[index], *again[number :: len(close)], strict=True)
            logits[index] = sum(as_they_stand) / 4, sum(lifted) / 4
