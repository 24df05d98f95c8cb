"""`train point`: from the user's folders to a model with its threshold and held-out score."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from faintsight.core.errors import InputError, log
from faintsight.core.progress import tracked
from faintsight.core.sampling import EvenSample
from faintsight.core.scaling import measure_scale, to_grey
from faintsight.detectors.point.proposer import FilterWeights
from faintsight.models.bundle import Card
from faintsight.models.runtime import Network, NetworkLoader
from faintsight.pipeline import Pipeline
from faintsight.settings import lasting
from faintsight_train.data.dataset import Dataset, LabelOptions
from faintsight_train.data.examples import Example
from faintsight_train.data.split import hold_out_sequences
from faintsight_train.job import Job
from faintsight_train.lineage import trained_on
from faintsight_train.model import Model
from faintsight_train.point.matched_filter import fit_filter
from faintsight_train.point.scenes import Mix, Scenes
from faintsight_train.point.scoring import HEADLINE_RATE, tally
from faintsight_train.point.templates import thinned

_MOST_PIXELS = 600_000_000
"""Of each DATA argument. Longer footage is sampled evenly, so that memory stays bounded."""
_MOST_BACKGROUND_PIXELS = 300_000_000
_SMALLEST_SIDE = 32
_FILTER_SCENES = (300, 2500)
_FILTER_SCENES_A_MINUTE = 1500
_FILTER_MIX = Mix(spots=0.04, structures=0, defective=0, enlarged=0)
_FEWEST_REAL_OBJECTS = 10
_TEST_SCENES = 100
_SAMPLES = 8
_FINEST_UNIT = 1 / 500
_EVEN_LOGIT = 0.5


def train_point(job: Job) -> Model:
    training, held, described = _read(job)
    backgrounds = _read_backgrounds(job, described)
    whole = [example for example in training if not example.partial]
    if not (whole or (job.start and job.start.manifest.method == "cascade")):
        cause = "is labelled only in part, which teaches too little about clutter to start from nothing"
        raise InputError(job.data[0], cause, "add --from point, or a DATA of frames that are labelled whole or empty")
    rng = np.random.default_rng(job.seed)
    prepared = [_prepared(example, job) for example in training]
    scenes = Scenes(prepared, rng, Mix(), [_prepared(example, job) for example in backgrounds])
    if job.start:
        weights = job.start.weights(FilterWeights)
    else:
        count = int(np.clip(job.minutes * _FILTER_SCENES_A_MINUTE, *_FILTER_SCENES))
        # A linear filter cannot tell a defect or a lamp from an object. That is left to the verifier.
        plain = Scenes(prepared, rng, _FILTER_MIX)
        drawn = [plain.draw() for _ in tracked(range(count), "setting objects into scenes", count)]
        weights = fit_filter(drawn, row=job.options.get("template") == "row")
        del drawn
    if job.method == "cascade" and whole:
        weights = msgspec.structs.replace(weights, templates=[thinned(np.array(t)).tolist() for t in weights.templates])
    card = Card(
        kind="point",
        method=job.method,
        labels=["point"],
        trained_on=trained_on(job, *described, *job.credits, "simulated objects and scenes"),
        weights=msgspec.to_builtins(weights),
    )
    model = Model(card, [example.pixels for example in (held or training)[:_SAMPLES]])
    if job.method == "cascade" and job.start and not whole and not any(len(each.objects) for each in training):
        from faintsight_train.point.marks import unchanged_verifier

        # Scenes with nothing but wrong things in them would lower every score.
        model.files = unchanged_verifier(job.start)
    elif job.method == "cascade":
        from faintsight_train.point.cascade import fit_verifier

        model.files = fit_verifier(scenes, weights, job, rng)
    _settle(model, job, whole, held, rng)
    # Marks that are held out give a score first. But the operator wants those things gone too.
    if _dropped_wrong(model, job, training):
        _settle(model, job, whole, held, rng)
    _measure_marks(model, job, [example for example in held if example.partial])
    if any(len(example.negatives) for example in held) and _dropped_wrong(model, job, training + held):
        scores = dict(model.card.scores)
        _settle(model, job, whole, held, rng)
        model.card.scores = scores | model.card.scores
    if not whole:
        log.info("no frame is labelled whole, so the threshold stays; `calibrate` sets one from empty footage")
    return model


def _settle(model: Model, job: Job, whole: list[Example], held: list[Example], rng: np.random.Generator) -> None:
    """Sets the model's threshold, and its curve and scores if `whole` has frames that are labelled whole."""
    held_whole = [example for example in held if not example.partial]
    if whole:
        _measure(model, job, held_whole or whole, "held-out frames" if held_whole else "training frames", rng)
    elif job.start:
        # A rate of false alarms cannot be measured on marks, so the model has no curve and the threshold stays.
        threshold = job.start.manifest.settings.get("min_score", _EVEN_LOGIT)
        threshold = threshold if job.settings.min_score is None else job.settings.min_score
        model.card.settings = {**lasting(job.settings), "min_score": threshold}


def _dropped_wrong(model: Model, job: Job, examples: list[Example]) -> bool:
    if job.method != "cascade" or not any(len(example.negatives) for example in examples):
        return False
    from faintsight_train.point.marks import drop_wrong

    return drop_wrong(model, examples, lambda example: _prepared(example, job), job)


def fitted_networks(model: Model) -> NetworkLoader:
    """Runs a model's verifier in torch. A plain matched filter never asks for one, and so needs no torch."""

    def load(file: str) -> Network:
        from faintsight_train.nets.frozen import TorchNetwork
        from faintsight_train.point.verifier import load_verifier

        return TorchNetwork(load_verifier(model))

    return load


def _read(job: Job) -> tuple[list[Example], list[Example], list[str]]:
    """Grey training frames, held-out frames, and a line about each DATA argument."""
    training, held, described = [], [], []
    for dataset in [Dataset(path, job.labels) for path in job.data]:
        kept: EvenSample[Example] = EvenSample(_MOST_PIXELS)
        for example in tracked(dataset, f"reading {dataset.name}", dataset.length):
            if min(example.pixels.shape[:2]) < _SMALLEST_SIDE:
                raise InputError(example.name, f"is under {_SMALLEST_SIDE} pixels a side", "train on whole frames")
            if example.partial and not len(example.objects) + len(example.negatives):
                continue
            grey = to_grey(example.pixels)
            kept.add(replace(example, pixels=np.array(grey)), grey.size)
        objects = sum(len(example.objects) for example in kept.items)
        sampled = f" of {kept.offered}" if len(kept.items) < kept.offered else ""
        labels = f"{objects} labelled objects" if dataset.labelled else "no labels, so taken to hold no objects"
        if partial := sum(example.partial for example in kept.items):
            negatives = sum(len(example.negatives) for example in kept.items)
            labels += f", {negatives} marked negatives; {partial} frames are labelled only in part"
        described.append(f"{dataset.name}: {len(kept.items)}{sampled} frames, {labels}")
        log.info("%s", described[-1])
        for in_part in False, True:
            alike = [example for example in kept.items if example.partial == in_part]
            # No cap: low rates of false alarms can only be measured on many frames.
            some, others = hold_out_sequences(alike, job.seed, most=len(alike))
            training += some
            held += others
    if not training:
        raise InputError(
            job.data[0],
            "no frames are left to train on",
            "give frames with labels, or use --unlabelled empty",
        )
    return training, held, described


def _read_backgrounds(job: Job, described: list[str]) -> list[Example]:
    """Grey frames that teach only what is no object. Whatever is labelled in them counts neither way."""
    frames = []
    for dataset in [Dataset(path, LabelOptions()) for path in job.backgrounds]:
        kept: EvenSample[Example] = EvenSample(_MOST_BACKGROUND_PIXELS)
        for example in tracked(dataset, f"reading {dataset.name}", dataset.length):
            if not example.partial and min(example.pixels.shape[:2]) >= _SMALLEST_SIDE:
                grey = np.array(to_grey(example.pixels))
                kept.add(Example(example.name, grey, ignored=np.r_[example.objects, example.ignored]), grey.size)
        described.append(f"{dataset.name}: {len(kept.items)} frames, as backgrounds")
        log.info("%s", described[-1])
        frames += kept.items
    return frames


def _prepared(example: Example, job: Job) -> Example:
    """With bright objects, on a scale where 1 is about one grey level."""
    dark = job.settings.polarity == "dark"
    if example.pixels.dtype == np.uint8:
        return replace(example, pixels=255 - example.pixels) if dark else example
    scale = measure_scale(example.pixels)
    unit = max(scale.step, _FINEST_UNIT * scale.spread) * (-1 if dark else 1)
    return replace(example, pixels=((example.pixels - scale.level) / unit).astype(np.float32))


def _measure_marks(model: Model, job: Job, held: Sequence[Example]) -> None:
    """Adds the scores on held-out pictures that are labelled in part."""
    if not held:
        return
    settings = msgspec.structs.replace(job.settings, min_score=0.0, false_alarms=None)
    counted = tally(Pipeline(model.as_bundle(), settings, fitted_networks(model)).process, held)
    threshold = model.card.settings["min_score"]
    for name, right in {
        "objects_found": counted.object_scores >= threshold,
        "negatives_rejected": counted.negative_scores < threshold,
    }.items():
        if len(right):
            model.card.scores[f"share_of_{len(right)}_held_out_marked_{name}"] = round(float(right.mean()), 4)


def _measure(model: Model, job: Job, held: Sequence[Example], footage: str, rng: np.random.Generator) -> None:
    """Sets the model's curve, its scores and its default threshold."""
    settings = msgspec.structs.replace(job.settings, min_score=0.0, false_alarms=None)
    pipeline = Pipeline(model.as_bundle(), settings, fitted_networks(model))
    counted = tally(pipeline.process, tracked(held, "scoring", len(held)))
    curve = counted.curve(f"{len(held)} {footage}")
    real = len(counted.object_scores) >= _FEWEST_REAL_OBJECTS
    if not real:
        scenes = Scenes(
            [_prepared(example, job) for example in held],
            rng,
            Mix(simulated=0, crowded=0, spots=1, other_camera=0, structures=0, defective=0),
        )
        bright = Pipeline(
            model.as_bundle(),
            msgspec.structs.replace(settings, polarity="bright", ignore=""),
            fitted_networks(model),
        )
        injected = tally(bright.process, (scenes.draw() for _ in range(_TEST_SCENES)))
        curve = msgspec.structs.replace(curve, object_scores=injected.curve("").object_scores)
    at_rate = curve.threshold(HEADLINE_RATE)
    threshold = max(at_rate, _EVEN_LOGIT) if job.settings.min_score is None else job.settings.min_score
    if rate := job.settings.false_alarms:
        threshold = curve.threshold(rate)
        if not curve.supports(rate):
            log.warning("%d frames are too few to show %g false alarms a frame", curve.frames, rate)
    model.card.curve = curve
    model.card.settings = {**lasting(job.settings), "min_score": threshold}
    model.card.scores = {
        "held_out_pd_at_0.1" if real else "injected_pd_at_0.1": round(
            counted.pd() if real else curve.found(at_rate) or 0.0, 4
        ),
        "pd_at_default_threshold": round(curve.found(threshold) or 0.0, 4),
        "false_alarms_a_frame_at_default_threshold": round(curve.rate(threshold), 4),
    }
