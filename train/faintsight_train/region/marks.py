"""Corrects a bundle from marks alone, without its forgetting all that the marks do not show.

A mark is about something that the proposer already finds, so only the second stage's last two layers change. They are
held to their old answers on a sample of what they saw in training, which each bundle keeps as feature vectors.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from torch import nn

from faintsight.core.arrays import Array
from faintsight.core.boxes import overlaps
from faintsight.core.errors import InputError, log
from faintsight.core.progress import tracked
from faintsight.detectors.region.proposals import CONTEXT
from faintsight.detectors.region.pyramid import Pyramid
from faintsight.detectors.region.search import Search
from faintsight.detectors.region.second_stage import SECOND_STAGE, rescore
from faintsight.detectors.region.weights import RegionWeights
from faintsight.detectors.region.zoom import zoomed, zooms_for
from faintsight_train.data.examples import Example, inside
from faintsight_train.data.naming import plain
from faintsight_train.job import Job
from faintsight_train.model import Model
from faintsight_train.nets.correction import Lessons, correct, have_gone, is_marked, wrong_scores
from faintsight_train.nets.frozen import TorchNetwork
from faintsight_train.region.networks import GATHERED, Pair

MEMORY = "memory.npy"
_REMEMBERED, _REMEMBERED_FRAMES = 1500, 200
_PROPOSED = -2.5
_SHIFTS = (0, 3, 6)
"""The networks are not quite the same under a shift, so each frame is seen at several."""
_ZOOMS = (0.5, 0.7, 1.4)
"""In flight, the height may have a frame searched at another size. What is wrong must be wrong there too."""
_MOST_VARIED = 100
"""Of more frames than this, only some are seen in all these ways."""
_SURE, _EVEN = 0.95, 0.5


def remember(pair: Pair, weights: RegionWeights, examples: Sequence[Example], invert: bool) -> Array:
    """What the second stage's last layers are given, for a sample of the proposals in training frames."""
    chosen = examples[:: -(-len(examples) // _REMEMBERED_FRAMES)]
    pyramids = (
        Pyramid.of(example.pixels, weights.colour, invert) for example in tracked(chosen, "sampling", len(chosen))
    )
    seen = [_rescored(pair, weights, pyramid)[1] for pyramid in pyramids]
    return _thinned(np.concatenate(seen))


def reports_wrong(pair: Pair, model: Model, examples: Sequence[Example], job: Job) -> bool:
    """Whether anything that is marked wrong still comes near the model's threshold."""
    marked = [example for example in examples if len(example.negatives)]
    return bool(marked) and not have_gone(_wrong_scores(pair, model, marked, job), _threshold(model))


def learn_marks(pair: Pair, model: Model, examples: Sequence[Example], job: Job) -> Array:
    """Changes `pair`, which `model` was made from. Returns the model's memory with the marks in it."""
    parts = list(_lessons(pair, model.as_bundle().weights(RegionWeights), model.card.labels, examples, job))
    features, wanted, wrong = (np.concatenate(part) for part in zip(*parts, strict=True))
    right, memory = wanted.any(1), np.load(model.file(MEMORY))
    if not (right | wrong).any():
        raise InputError(job.data[0], "the bundle proposes nothing at any mark", "add frames that are labelled whole")
    lessons = Lessons(features[wrong], np.r_[memory, features[~right & ~wrong]], features[right], wanted[right])
    last = nn.Sequential(nn.Unflatten(1, (-1, 1, 1)), pair.second_stage.mix, nn.Flatten(), pair.second_stage.head)
    scores = partial(_wrong_scores, pair, model, examples, job)
    correct(last, range(4, 4 + wanted.shape[1]), lessons, scores, _threshold(model), job.seed)
    return _thinned(np.concatenate([memory, _thinned(features[right | wrong], _REMEMBERED // 5)]))


def _threshold(model: Model) -> float:
    return float(model.card.settings.get("min_score") or _EVEN)


def _wrong_scores(pair: Pair, model: Model, examples: Sequence[Example], job: Job) -> Array:
    def load(file: str) -> TorchNetwork:
        return TorchNetwork(pair.second_stage if file == SECOND_STAGE else pair.proposer)

    return wrong_scores(model, load, job.settings, examples)


def _lessons(
    pair: Pair, weights: RegionWeights, classes: list[str], examples: Sequence[Example], job: Job
) -> Iterator[tuple[Array, Array, Array]]:
    """For each proposal: its features, the scores that a mark says it should get, and whether one says it is wrong."""
    numbers, unproposed = {plain(name): number for number, name in enumerate(classes)}, 0
    stride, dark = -(-len(examples) // _MOST_VARIED), job.settings.polarity == "dark"
    for index, example in enumerate(tracked(examples, "finding the marks", len(examples))):
        if strange := [label for label in example.labels if plain(label) not in numbers]:
            remedy = "a new class needs frames that are labelled whole"
            raise InputError(example.name, f"marks a {strange[0]}, but the bundle knows {', '.join(classes)}", remedy)
        scores = _SURE * np.eye(len(classes))[[numbers[plain(label)] for label in example.labels]]
        views = [(shift, 1.0, dark) for shift in _SHIFTS[: 1 if index % stride else None]]
        if weights.thermal and len(example.negatives) and not index % stride:
            usual = zooms_for(example.pixels.shape, None)
            views += [(0, zoom, dark) for zoom in _ZOOMS]
            views += [(shift, zoom, dark) for zoom in usual if zoom != 1 for shift in _SHIFTS]
            views += [(0, zoom, not dark) for zoom in usual if weights.polarity and not job.settings.polarity]
        proposed = np.zeros(len(example.objects), bool)
        for shift, zoom, invert in views:
            pyramid, steps = zoomed(Pyramid.of(example.pixels[shift:, shift:], weights.colour, invert), zoom)
            boxes, features = _rescored(pair, weights, pyramid)
            boxes = np.c_[(boxes[:, :2] + 0.5) * steps - 0.5 + shift, boxes[:, 2:] * steps]
            hits = (overlaps(boxes, example.objects) >= 0.5) & (invert == dark)
            wrong = is_marked(boxes, example.negatives) | (not example.partial)
            wrong &= ~inside(example.ignored, boxes[:, 0], boxes[:, 1]) & ~is_marked(boxes, example.objects)
            proposed |= hits.any(0)
            yield features, (hits[..., None] * scores).max(1, initial=0), wrong
        unproposed += int(np.count_nonzero(~proposed))
    if unproposed:
        log.warning(
            "%d marked objects are not proposed; only frames that are labelled whole can teach them", unproposed
        )


def _rescored(pair: Pair, weights: RegionWeights, pyramid: Pyramid) -> tuple[Array, Array]:
    """The corrected box of each proposal, and what the second stage's last layers were given for it."""
    proposals = Search(lambda _: TorchNetwork(pair.proposer), weights.channels, weights.levels).propose(
        pyramid, _PROPOSED
    )
    given = [np.empty((0, GATHERED + CONTEXT), np.float32)]
    with pair.second_stage.mix.register_forward_pre_hook(lambda _, inputs: given.append(inputs[0].flatten(1).numpy())):
        some = proposals.take(slice(_REMEMBERED))
        boxes = (
            rescore(TorchNetwork(pair.second_stage), pyramid, some, weights.channels).boxes
            if len(some.logits)
            else some.boxes
        )
    return boxes, np.concatenate(given)


def _thinned(features: Array, most: int = _REMEMBERED) -> Array:
    return features[np.random.default_rng(0).permutation(len(features))[:most]].astype(np.float16)
