"""Freezes a `point` model: the filter's numbers as they are, and the verifier as a graph."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.scaling import to_grey
from faintsight.detectors.point.chips import CONTEXT, SIDE, VIEW_LEVELS, cut
from faintsight.detectors.point.detector import VERIFIER
from faintsight.detectors.point.proposer import FilterWeights, Proposer
from faintsight.models.bundle import Bundle, settings_for
from faintsight.sim.scene import Scene, render
from faintsight_export.agreement import proven, with_int8
from faintsight_export.graphs import from_torch
from faintsight_export.quantising import batches, quantised
from faintsight_train.model import Model
from faintsight_train.point.training import fitted_networks

_BATCH = 4
"""Most frames have few proposals, and a larger batch would be mostly padding."""
_STORED_SCENE = Scene(width=160, height=120, frames=1, objects=4, snr=20.0, clutter=60.0)
_TYPICAL_SCENES = [Scene(width=320, height=256, frames=1, objects=4, snr=snr, clutter=60.0) for snr in (8, 12, 20, 100)]
_PEAKS_A_FRAME = 48
_IN_FLOAT = ["/Add", "/near/near.0/", "/wide/wide.0/"]
"""A layer with one input channel is slower in int8."""


def freeze(model: Model) -> Bundle:
    bundle = model.as_bundle()
    if model.card.method == "cascade":
        from faintsight_train.point.verifier import load_verifier

        inputs = {"views": (_BATCH, len(VIEW_LEVELS), SIDE, SIDE), "context": (_BATCH, CONTEXT)}
        bundle = bundle.changed({VERIFIER: from_torch(load_verifier(model), inputs, ["verdict"])})
    stored = np.stack([pixels for pixels, _ in render(_STORED_SCENE)])
    frozen = proven(bundle, fitted_networks(model), [model.samples], stored, {"polarity": "bright"})
    if VERIFIER not in frozen.files:
        return frozen
    # The user's samples may hold few objects, or none.
    frames = [*model.samples, *(pixels for scene in _TYPICAL_SCENES for pixels, _ in render(scene))]
    int8 = quantised(frozen.file(VERIFIER), _typical_inputs(frozen, frames), _IN_FLOAT)
    return with_int8(frozen, {VERIFIER: int8}, frames)


def _typical_inputs(frozen: Bundle, frames: list[Array]) -> Iterator[dict[str, Array]]:
    proposer = Proposer(frozen.weights(FilterWeights), settings_for(frozen).point.threshold)
    for pixels in frames:
        proposals = proposer.propose(to_grey(pixels)).best(_PEAKS_A_FRAME)
        yield from batches(_BATCH, dict(zip(("views", "context"), cut(proposer.pyramid, proposals), strict=True)))
