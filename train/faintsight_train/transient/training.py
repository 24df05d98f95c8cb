"""`train transient`: fits a method's parameters with injected movers, and its threshold on the footage alone."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from faintsight.app.check import run_frames
from faintsight.core.arrays import Array
from faintsight.core.errors import InputError, log
from faintsight.core.frame import Frame
from faintsight.core.progress import tracked
from faintsight.detectors.transient.background import UNIT, WARM_UP, Background
from faintsight.detectors.transient.lattice import lattice_for
from faintsight.detectors.transient.plan import DEPTH
from faintsight.detectors.transient.scratch import Scratch
from faintsight.detectors.transient.spot import SpotFilter
from faintsight.detectors.transient.step import Step, StepMaker
from faintsight.detectors.transient.weights import KernelWeights, Weights
from faintsight.models.bundle import Bundle, Card, Manifest
from faintsight.models.curve import Curve
from faintsight.pipeline import Pipeline
from faintsight.preprocess.registration.stage import Registration
from faintsight.settings import Settings, lasting, resolve
from faintsight.settings.track import TrackSettings
from faintsight.sim.scene import Scene, render
from faintsight_train.job import Job
from faintsight_train.lineage import trained_on
from faintsight_train.model import Model
from faintsight_train.transient.clips import Clip, clips_of
from faintsight_train.transient.injection import FEWEST_STEPS, Piece, piece_of
from faintsight_train.transient.pulses import fit_kernel, pulses
from faintsight_train.transient.scoring import LOOSE_RADIUS, run, score

EXPECTED = "expected.json"
CHECK_SETTINGS = {"fps": 30.0, "transient.speed": "20:60", "polarity": "both", "min_score": 0.5}
_CHECK_SCENE = Scene(width=80, height=64, frames=36, fps=30.0, objects=1, snr=9.0, speed=30.0, clutter=40.0, seed=3)

_LABEL = "mover"
_FALSE_ALARMS = 0.01
"""A frame, unless the settings give another rate."""
_LOWEST_SCORE = 0.02
_NOISE_PROOF = 0.5
"""White noise all but never reaches this score along a path. Short footage cannot show that, so it is a floor."""
_CHOICES = {"spot": (0.8, 1.0, 1.3), "memory": (16, 32, 64), "ridge": (1.0, 1.5, 2.2)}
_CLEAR_GAIN = 0.03
_FITTING_SHARE = 0.5
_MOST_PIECES = 6
_SERIES = 30_000
_PULSE_STEPS, _PULSE_PEAK = (3.5, 11.0), (2.5, 6.0)


def train_transient(job: Job) -> Model:
    clips = [clip for data in job.data for clip in clips_of(data, job.settings, job.labels)]
    pieces = [piece_of(clip) for clip in clips[:: -(-len(clips) // _MOST_PIECES)]]
    weights = msgspec.structs.replace(job.start.weights(Weights) if job.start else Weights(), sure=1.0)
    scores = {}
    if job.method == "kernel":
        kernel, scores["pulse_pd_at_0.002"] = _fit_on_pulses(job, pieces, weights)
        weights = msgspec.structs.replace(weights, kernel=kernel)
    else:
        weights = _fit_on_movers(job, pieces, msgspec.structs.replace(weights, kernel=None))
    stretches, _, _ = _trial(weights, pieces, job.seed + 1)
    curve = _curve(job, clips, weights, stretches)
    threshold = _threshold(job, curve)
    scores["coverage_of_injected_movers"] = float(np.mean(stretches >= threshold))
    scores["false_alarms_a_frame_at_default_threshold"] = curve.rate(threshold)
    card = Card(
        kind="transient",
        method=job.method,
        labels=[_LABEL],
        settings={**lasting(job.settings), "min_score": threshold},
        trained_on=trained_on(
            job, *job.credits, *(f"{clip.name} at {clip.fps:g} fps" for clip in clips), "injected movers"
        ),
        scores={name: round(value, 4) for name, value in scores.items()},
        weights=msgspec.to_builtins(msgspec.structs.replace(weights, sure=threshold)),
        curve=curve,
    )
    model = Model(card, [pixels for pixels, _ in render(_CHECK_SCENE)])
    found = run_frames(model.as_bundle(), resolve([("the check", CHECK_SETTINGS)]), model.samples)
    model.files[EXPECTED] = msgspec.json.encode([detections.rows() for detections in found])
    return model


def pipeline_with(weights: Weights, settings: Settings, min_score: float = _LOWEST_SCORE) -> Pipeline:
    """A pipeline for weights that are in no bundle yet."""
    method = "kernel" if weights.kernel else "bank"
    manifest = Manifest(kind="transient", method=method, labels=[_LABEL], weights=msgspec.to_builtins(weights))
    settings = msgspec.structs.replace(
        settings, min_score=min_score, false_alarms=None, track=TrackSettings(enabled=False)
    )
    return Pipeline(Bundle("the model", manifest, {}), settings)


def _trial(weights: Weights, pieces: Sequence[Piece], seed: int) -> tuple[Array, Array, int]:
    """The scores of the injected movers' stretches and of the strays, and the number of frames."""
    stretches, strays = [], []
    for number, piece in enumerate(pieces):
        rng = np.random.default_rng([seed, number])
        movers = piece.movers(rng)
        found = run(pipeline_with(weights, piece.settings), piece.showing(movers, rng)).found
        outcome = score(found, piece.paths(movers))
        stretches.append(outcome.stretches)
        strays.append(score(outcome.strays, piece.labelled, LOOSE_RADIUS).strays.score)
    return np.concatenate(stretches), np.concatenate(strays), sum(len(piece.frames) for piece in pieces)


def _fitting(job: Job) -> bool:
    return job.seconds_left() > 60 * job.minutes * (1 - _FITTING_SHARE)


def _fit_on_movers(job: Job, pieces: Sequence[Piece], start: Weights) -> Weights:
    def merit(weights: Weights) -> float:
        stretches, strays, frames = _trial(weights, pieces, job.seed)
        bar = Curve.measured("", frames, strays, stretches).threshold(job.settings.false_alarms or _FALSE_ALARMS)
        return float(np.mean(stretches >= max(bar, _LOWEST_SCORE)))

    best, top = start, None
    changes = [{name: value} for name, values in _CHOICES.items() for value in values if value != getattr(start, name)]
    for change in tracked(itertools.takewhile(lambda _: _fitting(job), changes), "fitting", len(changes)):
        top = merit(best) if top is None else top
        if (coverage := merit(tried := msgspec.structs.replace(best, **change))) > top + _CLEAR_GAIN:
            best, top = tried, coverage
    return best


def _fit_on_pulses(job: Job, pieces: Sequence[Piece], weights: Weights) -> tuple[KernelWeights, float]:
    rng = np.random.default_rng(job.seed)
    empty = np.concatenate([series_of(piece, weights, _SERIES // len(pieces), rng) for piece in pieces], axis=1)
    count = empty.shape[1] // 4
    shapes = pulses(DEPTH, rng.uniform(0.25, 0.75, count) * DEPTH, rng.uniform(*_PULSE_STEPS, count))
    pulsed = empty[:, ::4][:, :count] + shapes * rng.uniform(*_PULSE_PEAK, count).astype(np.float32)
    return fit_kernel(empty, pulsed, weights.kernel or KernelWeights(), in_time=lambda: _fitting(job))


def series_of(piece: Piece, weights: Weights, count: int, rng: np.random.Generator) -> Array:
    """(DEPTH, count): pixels' series as the fastest tier's method is given them."""
    lattice = lattice_for(piece.frames.shape[1:])
    registration = Registration(piece.fps, piece.step, False, SpotFilter(weights.spot))
    step_of = StepMaker(weights.spot, lattice)
    steps: list[Step] = []
    for index, pixels in enumerate(piece.frames):
        if view := registration.view(Frame(pixels, index, index / piece.fps)):
            step = step_of(view)
            steps.append(step._replace(picture=step.picture.copy()))
    if len(steps) < DEPTH:
        raise InputError("the footage", "repeats the same frame", "give footage with the camera's own noise")
    background = Background(steps[:WARM_UP], weights.memory, Scratch(lattice.shape))
    maps = np.empty((len(steps), *lattice.shape), np.int8)
    for step, out in zip(steps, maps, strict=True):
        background.whiten(step, out)
    lags = rng.integers(len(maps) - DEPTH + 1, size=count) + np.arange(DEPTH)[:, None]
    series: Array = maps.reshape(len(maps), -1)[lags, rng.integers(maps[0].size, size=count)] * np.float32(1 / UNIT)
    return series


def _curve(job: Job, clips: Sequence[Clip], weights: Weights, stretches: Array) -> Curve:
    """False alarms on whole frames, for as much of each clip as the time allows."""
    strays, seen = [], 0
    for number, clip in enumerate(clips):
        reserve = job.seconds_left() * (1 - 1 / (len(clips) - number))
        result = run(pipeline_with(weights, clip.settings), _while_time_lasts(job, clip, reserve))
        strays.append(score(result.found, clip.paths(), LOOSE_RADIUS).strays.score)
        seen += result.seeing
    if not seen:
        raise InputError(clips[0].name, "the detector could see in none of its frames", "give other footage")
    return Curve.measured(f"{seen} frames of the training footage", seen, np.concatenate(strays), stretches)


def _while_time_lasts(job: Job, clip: Clip, reserve: float) -> Iterator[Frame]:
    for frame in tracked(clip.frames(), f"counting false alarms in {clip.name}", clip.length):
        if frame.index >= FEWEST_STEPS * clip.step and job.seconds_left() < reserve:
            return
        yield frame


def _threshold(job: Job, curve: Curve) -> float:
    if job.settings.min_score is not None:
        return job.settings.min_score
    rate = job.settings.false_alarms or _FALSE_ALARMS
    if not curve.supports(rate):
        log.warning("%d frames are too few to show %g false alarms a frame", curve.frames, rate)
    floor = _NOISE_PROOF if job.method == "bank" and not job.settings.false_alarms else _LOWEST_SCORE
    return max(curve.threshold(rate), floor)
