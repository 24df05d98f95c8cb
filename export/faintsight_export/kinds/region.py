"""Freezes a `region` model: the proposer at each size of tile, and the second stage."""

from __future__ import annotations

import itertools

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.detectors.region.proposals import CONTEXT
from faintsight.detectors.region.pyramid import CHIP, Pyramid
from faintsight.detectors.region.search import TILES, USUAL_TILE, Search
from faintsight.detectors.region.second_stage import SECOND_STAGE
from faintsight.detectors.region.weights import RegionWeights
from faintsight.models.bundle import Bundle, settings_for
from faintsight.models.runtime import Networks
from faintsight_export.agreement import proven, with_int8
from faintsight_export.graphs import from_torch, stored_as_half, with_sides
from faintsight_export.quantising import batches, quantised
from faintsight_export.rewriting import (
    with_channels_last_in_float,
    with_head_as_product,
    with_pixels_paired,
    with_shortcuts_folded,
)
from faintsight_train.model import Model
from faintsight_train.region.marks import MEMORY
from faintsight_train.region.training import fitted_networks, load_pair

_BATCH = 4
"""Many frames have few proposals, and a larger batch would be mostly padding."""
_FIGURE = ((0, -7), (0, -6), 3), ((0, -3), (0, 1), 5), ((-1, 2), (-2, 8), 1.5), ((1, 2), (2, 8), 1.5)
"""Strokes: from, to and width."""
_CELLS, _CHIPS_A_SAMPLE = 300, 24


def freeze(model: Model) -> Bundle:
    bundle, pair = model.as_bundle(), load_pair(model)
    channels = bundle.weights(RegionWeights).channels
    proposer = from_torch(pair.proposer, {"tile": (1, channels, *USUAL_TILE)}, ["maps", "features"])
    inputs = {"chips": (_BATCH, channels, CHIP, CHIP), "context": (_BATCH, CONTEXT)}
    second_stage = from_torch(pair.second_stage, inputs, ["verdict"])
    graphs = {**_at_every_size(proposer), SECOND_STAGE: second_stage}
    files = {file: stored_as_half(graph) for file, graph in graphs.items()}
    files[MEMORY] = model.file(MEMORY).getvalue()
    frozen = proven(bundle.changed(files), fitted_networks(model), [model.samples], _shapes(), {"polarity": "bright"})

    tiles, chips = _typical_inputs(frozen, model.samples)
    if not chips:
        return frozen
    # The boxes and logits need finer steps than 8 bits give, and a layer with few input channels is slower in int8.
    sizes = _at_every_size(with_pixels_paired(quantised(with_shortcuts_folded(proposer), tiles, ["/stem/", "/head/"])))
    int8 = {file: with_head_as_product(graph, "maps") for file, graph in sizes.items()}
    int8[SECOND_STAGE] = quantised(with_shortcuts_folded(second_stage), chips, ["/Add", "/stem/", "/mix/"])
    int8 = {file: with_channels_last_in_float(graph) for file, graph in int8.items()}
    return with_int8(frozen, int8, model.samples)


def _at_every_size(proposer: bytes) -> dict[str, bytes]:
    return {file: with_sides(proposer, *size) for file, size in TILES.items()}


def _typical_inputs(frozen: Bundle, samples: list[Array]) -> tuple[list[dict[str, Array]], list[dict[str, Array]]]:
    """What each network is given for the samples. A thermal bundle gets their negatives too."""
    weights, settings = frozen.weights(RegionWeights), settings_for(frozen)
    networks = Networks(frozen, settings)
    search = Search(networks, weights.channels, weights.levels)
    tiles, feeds = [], list[dict[str, Array]]()
    for pixels, flipped in itertools.product(samples, {False, weights.thermal}):
        pyramid = Pyramid.of(pixels, weights.colour, (settings.polarity == "dark") != flipped)
        tiles.append({"tile": pyramid.window(0, 0, 0, np.empty((weights.channels, *USUAL_TILE), np.float32))[None]})
        found = search.propose(pyramid, -np.inf, _CELLS).take(slice(_CHIPS_A_SAMPLE))
        chips = pyramid.chips(found.boxes, weights.channels)
        feeds += batches(_BATCH, {"chips": chips, "context": found.context})
    return tiles, feeds


def _shapes() -> Array:
    """One simulated frame of warm figures and a dark slab on uneven ground, too wide to be searched enlarged."""
    rng = np.random.default_rng(0)
    ground = cv2.resize(rng.normal(100, 12, (4, 12)), (480, 96), interpolation=cv2.INTER_CUBIC)
    for number, size in enumerate([1.0, 1.2, 1.5, 2.0]):
        centre = np.array([48 + 80 * number, 48])
        for start, end, width in _FIGURE:
            ends = [(centre + size * np.array(point)).round().astype(int).tolist() for point in (start, end)]
            cv2.line(ground, ends[0], ends[1], (235,), round(size * width))
    ground[30:66, 400:420] = 35
    return (cv2.GaussianBlur(ground, (0, 0), 0.8) + rng.normal(0, 2, ground.shape)).clip(0, 255).astype(np.uint8)[None]
