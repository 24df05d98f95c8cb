"""Searches whole frames during training for false alarms, which small cuts would seldom come upon."""

from __future__ import annotations

import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.boxes import overlaps
from faintsight.detectors.region.proposals import cells_above, read_cells
from faintsight.detectors.region.search import GRID, HALVINGS_A_LEVEL, TILES, in_frame
from faintsight.detectors.region.second_stage import rescore
from faintsight_train.data.examples import inside
from faintsight_train.nets.frozen import TorchNetwork
from faintsight_train.region.cuts import Scene
from faintsight_train.region.networks import Pair

_PROPOSED, _BELIEVED = -2.0, -1.2
"""Log logits of the proposer, and of the second stage."""
_MOST_CELLS, _RESCORED, _KEPT = 1000, 16, 5
_NEAR = 0.2


def false_alarms(pair: Pair, scene: Scene, level: int, rng: np.random.Generator) -> Array:
    """The boxes that both networks believe in most, away from all objects, in one tile of a scene.

    It takes the networks out of training mode.
    """
    halvings, channels = HALVINGS_A_LEVEL * level, pair.channels
    shape = np.array(scene.pyramid.level(halvings)[0].shape)
    size = np.minimum(max(TILES.values()), -(-shape // GRID) * GRID)
    top, left = rng.integers(np.maximum(shape - size, 0) + 1)
    tile = scene.pyramid.window(halvings, left, top, np.empty((channels, *size), np.float32))
    maps, features = (output[0] for output in TorchNetwork(pair.proposer)(tile[None]))
    found = in_frame(read_cells(maps, features, *cells_above(maps, _PROPOSED, _MOST_CELLS)), left, top, level)
    astray = (overlaps(found.boxes, scene.objects).max(1, initial=0) < _NEAR) & ~inside(
        scene.ignored, *found.boxes.T[:2]
    )
    found = found.take(np.flatnonzero(astray)[:_RESCORED])
    if not len(found.logits):
        return found.boxes
    belief = rescore(TorchNetwork(pair.second_stage), scene.pyramid, found, channels).logits.max(1)
    worst = np.argsort(-belief)[:_KEPT]
    return found.take(worst[belief[worst] > _BELIEVED]).boxes
