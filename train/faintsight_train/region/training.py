"""`train region`: from labelled frames to a model with its threshold and held-out score."""

from __future__ import annotations

from collections.abc import Sequence

import msgspec
import numpy as np
import torch

from faintsight.bundle import Card
from faintsight.detectors.region.detector import MOST_LEVELS, RegionWeights
from faintsight.detectors.region.judging import JUDGE
from faintsight.detectors.region.picture import Picture
from faintsight.errors import InputError
from faintsight.frame import Frame
from faintsight.pipeline import Pipeline
from faintsight.progress import tracked
from faintsight.runtime import NetworkLoader
from faintsight.settings import lasting
from faintsight_train.data.examples import Example
from faintsight_train.job import Job
from faintsight_train.model import Model
from faintsight_train.nets.frozen import TorchNetwork, load_from_model, weights_bytes
from faintsight_train.nets.loop import fit
from faintsight_train.nets.whitening import plain_again, whiten
from faintsight_train.region.continuing import continued
from faintsight_train.region.loss import RegionLoss
from faintsight_train.region.material import Material, Shelf, gather
from faintsight_train.region.mosaics import Mosaics, Scene, level_for
from faintsight_train.region.networks import Pair
from faintsight_train.region.scoring import Tally

WEIGHTS = "networks.pt"
_RATE, _RATE_TO_CONTINUE = 4e-3, 2e-3
_WEIGHT_DECAY = 0.05
_SAMPLES, _SAMPLE_SIDE = 6, 1200
_TRAINING_FRAMES_SCORED = 40


def train_region(job: Job) -> Model:
    if job.settings.polarity == "both":
        raise InputError("polarity = both", "a region detector learns from its labels", "leave it out")
    job.output.resolve().parent.mkdir(parents=True, exist_ok=True)
    shelf = Shelf(job.output.resolve().parent)
    material = gather(job, shelf)
    sides = np.concatenate([example.objects[:, 2:].max(1) for example in material.training])
    levels = min(level_for(float(np.quantile(sides, 0.99))) + 1, MOST_LEVELS) if len(sides) else 1
    weights = RegionWeights(material.colour, levels)
    classes = material.classes

    rng = np.random.default_rng(job.seed)
    torch.manual_seed(job.seed)
    mosaics = Mosaics(_scenes(material, classes, weights, job, shelf), weights.channels, weights.levels, rng)
    loss = RegionLoss(mosaics, rng)
    if job.start:
        pair = continued(job.start, weights.channels, classes, lambda net: loss(net, torch.device("cpu")))
    else:
        pair = Pair(weights.channels, len(classes))
    for net in pair.proposer, pair.judge:
        whiten(net.stem[0], fresh=not job.start)
    inner = [weight for name, weight in pair.named_parameters() if weight.ndim > 1 and ".head." not in name]
    rate = _RATE_TO_CONTINUE if job.start else _RATE
    pair = fit(pair, loss, job, learning_rate=rate, weight_decay=_WEIGHT_DECAY, orthogonal=inner)
    for net in pair.proposer, pair.judge:
        plain_again(net.stem[0])

    earlier = job.start.manifest.trained_on if job.start else []
    card = Card(
        kind="region",
        method=job.method,
        labels=classes,
        trained_on=list(dict.fromkeys([*earlier, *material.described, *job.credits])),
        weights=msgspec.to_builtins(weights),
    )
    scored = material.held or material.training[:_TRAINING_FRAMES_SCORED]
    samples = [example.pixels[:_SAMPLE_SIDE, :_SAMPLE_SIDE] for example in scored[:: -(-len(scored) // _SAMPLES)]]
    model = Model(card, samples, {WEIGHTS: weights_bytes(pair)})
    measure(model, job, scored, "held-out" if material.held else "training")
    return model


def load_pair(model: Model) -> Pair:
    pair = Pair(model.as_bundle().weights(RegionWeights).channels, len(model.card.labels))
    return load_from_model(pair, model, WEIGHTS)


def fitted_networks(model: Model) -> NetworkLoader:
    """Runs a model's networks in torch."""
    pair = load_pair(model)
    return lambda file: TorchNetwork(pair.judge if file == JUDGE else pair.proposer)


def _scenes(material: Material, classes: list[str], weights: RegionWeights, job: Job, shelf: Shelf) -> list[Scene]:
    scenes = []
    for example in material.training:
        picture = Picture.of(example.pixels, weights.colour, job.settings.polarity == "dark")
        planes = [plane if plane is example.pixels else shelf.keep(plane) for plane in picture.planes]
        numbers = np.array([classes.index(label) for label in example.labels], int)
        picture = Picture(planes, picture.scale, picture.invert)
        scenes.append(Scene(picture, example.objects, numbers, example.ignored, example.negatives, example.partial))
    return scenes


def measure(model: Model, job: Job, examples: Sequence[Example], which: str) -> None:
    """Sets the model's curve, its scores and its default threshold."""
    settings = msgspec.structs.replace(job.settings, min_score=0.0, false_alarms=None, fps=None)
    pipeline, tally = Pipeline(model.as_bundle(), settings, fitted_networks(model)), Tally()
    for index, example in enumerate(tracked(examples, "scoring", len(examples))):
        tally.add(example, pipeline.process(Frame(example.pixels, index, name=example.name)))
    threshold = tally.best_threshold() if job.settings.min_score is None else job.settings.min_score
    curve = model.card.curve = tally.curve(f"{len(examples)} {which} frames")
    model.card.settings = {**lasting(job.settings), "min_score": threshold}
    scores = {f"{which} AP50, {label}": value for label, value in sorted(tally.ap50().items())}
    scores["recall_at_default_threshold"] = curve.found(threshold) or 0.0
    scores["false_alarms_a_frame_at_default_threshold"] = curve.rate(threshold)
    model.card.scores = {name: round(value, 4) for name, value in scores.items()}
