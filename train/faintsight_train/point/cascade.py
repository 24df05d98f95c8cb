"""Trains the verifier on the proposals that the matched filter makes in a stream of scenes."""

from __future__ import annotations

import copy

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from faintsight.core.arrays import Array
from faintsight.detectors.point.chips import CONTEXT, SIDE, VIEW_LEVELS, cut
from faintsight.detectors.point.look_alikes import SPECK
from faintsight.detectors.point.proposer import FilterWeights, Proposer
from faintsight.detectors.point.second_stage import LOGITS
from faintsight.settings import PointSettings
from faintsight_train.data.examples import inside
from faintsight_train.job import Job
from faintsight_train.nets.frozen import unfold, weights_bytes
from faintsight_train.nets.loop import fit
from faintsight_train.point.scenes import Scenes
from faintsight_train.point.targets import CLUTTER, assign
from faintsight_train.point.verifier import WEIGHTS, Verifier, verifier_of

_LEARNING_RATE, _LEARNING_RATE_TO_FINE_TUNE = 4e-3, 1.5e-4
_LEARNING_RATE_WITH_BACKGROUNDS = 1.5e-3
"""Frames of other places bring new kinds of clutter, which fine-tuning is too gentle to learn."""
_WEIGHT_DECAY = 0.15
_PULL_BACK = 0.5
"""Marks show little real clutter, and the network forgets the rest. Weights part of the way back keep most of both."""
_BATCH = 128
_FRESH = 32
"""New chips for each batch, so that a chip is seen about four times, each turned another way."""
_POOL = 30_000
_FEWEST_PEAKS = 5
_MOST_CLUTTER_A_SCENE = 14
_MOST_OBJECTS_A_SCENE = 20
_MOST_DEFECTS_A_SCENE = 4
_GATE_SLACK = 1.0
_EASY = 0.1
"""A chip that the network already gets right is drawn this often, compared with one that it gets wrong."""
_UNBIAS = 0.5
_LOGIT_WEIGHTS = (0.7, 0.3)
_CONSISTENCY = 1.0
"""Each chip is shown in two orientations, and this weighs the difference between its scores."""
_SMOOTHING = 0.002
_SPECK_TRUST = 0.7
_SPECK_CLUTTERS, _SPECK_SPREADS = (7.0, 20.0), (0.05, 0.3)
"""A faint object under `SPECK` pixels wide looks much like a sensor's blemish, so its score aims at
`_SPECK_TRUST`: above clutter, and below plainer objects. The aim rises to 1 with its contrast over clutter and over
the frame's spread."""
_SHARPEST = 1.35
"""A narrower object cannot be told from a defect, so it teaches only the logit that takes no defects into account."""
_PLACED = (2.5, 4.0)
"""The aim falls to 0 as the predicted centre strays this far, since a misplaced object is a false alarm too."""


def fit_verifier(scenes: Scenes, weights: FilterWeights, job: Job, rng: np.random.Generator) -> dict[str, bytes]:
    """The model's files."""
    torch.manual_seed(job.seed)
    fine_tuning = job.start is not None and job.start.manifest.method == "cascade"
    net = verifier_of(job.start) if job.start and fine_tuning else Verifier()
    rate = _LEARNING_RATE_TO_FINE_TUNE if fine_tuning else _LEARNING_RATE
    start = copy.deepcopy(net)
    stream = ChipStream(scenes, weights, rng)
    if fine_tuning and job.backgrounds and not scenes.partial_share:
        rate = _LEARNING_RATE_WITH_BACKGROUNDS
        net = unfold(Verifier(), net.eval(), lambda module: module(*stream.first_chips()))
    net = fit(net, stream, job, learning_rate=rate, weight_decay=_WEIGHT_DECAY, stage="verifier")
    if fine_tuning and scenes.partial_share:
        with torch.no_grad():
            for fitted, earlier in zip(net.parameters(), start.parameters(), strict=True):
                fitted.lerp_(earlier, _PULL_BACK * scenes.partial_share)
    return {WEIGHTS: weights_bytes(net)}


class ChipStream:
    """The loss for `nets.loop.fit`. Keeps a pool of recent chips and draws the hard ones most often."""

    def __init__(self, scenes: Scenes, weights: FilterWeights, rng: np.random.Generator) -> None:
        self._proposer, self._gate = Proposer(weights, PointSettings().threshold), weights.gate - _GATE_SLACK
        self._scenes, self._rng = scenes, rng
        self._views = np.empty((_POOL, len(VIEW_LEVELS), SIDE, SIDE), np.float32)
        self._context = np.empty((_POOL, CONTEXT), np.float32)
        self._truth = np.empty((_POOL, 5), np.float32)
        self._defect = np.empty(_POOL, bool)
        self._hardness = np.zeros(_POOL)
        self._added = 0
        self._wanted = 8 * _BATCH

    def first_chips(self) -> tuple[Tensor, Tensor]:
        """Views and context, as the network takes them."""
        self._fill()
        return torch.from_numpy(self._views[: self._wanted]), torch.from_numpy(self._context[: self._wanted])

    def __call__(self, net: nn.Module, device: torch.device) -> Tensor:
        self._wanted += _FRESH
        self._fill()
        total = np.cumsum(self._hardness)
        drawn = np.searchsorted(total, self._rng.random(_BATCH) * total[-1], "right")
        views, truth = _turned(self._views[drawn], self._truth[drawn], self._rng)
        twins, _ = _turned(views.copy(), truth.copy(), self._rng)
        inputs = np.concatenate([views, twins]), np.tile(self._context[drawn], (2, 1))
        verdict, twin = net(*(torch.from_numpy(given).to(device) for given in inputs)).float().chunk(2)
        wanted = torch.from_numpy(truth).to(device)
        real = wanted[:, 0]
        stray = (verdict[:, 1:3].detach() - wanted[:, 1:3]).norm(dim=1).cpu().numpy()
        aim = truth[:, 0] * _trust(self._context[drawn], truth) * np.interp(stray, _PLACED, (1.0, 0.0))
        target = torch.from_numpy(aim).to(real).clamp(_SMOOTHING, 1 - _SMOOTHING)
        logits, target = verdict[:, LOGITS], target[:, None].expand(-1, len(LOGITS))
        too_sharp = (truth[:, 0] > 0) & (truth[:, 3:].max(1) < np.log(_SHARPEST))
        teaches = torch.from_numpy(~np.c_[too_sharp, self._defect[drawn]]).to(real)
        objectness = functional.binary_cross_entropy_with_logits(logits, target, teaches, reduction="none")
        seconds = twin[:, LOGITS]
        objectness += functional.binary_cross_entropy_with_logits(seconds, target, teaches, reduction="none")
        # The symmetric Kullback-Leibler divergence of the two scores.
        objectness = objectness / 2 + _CONSISTENCY * (logits.sigmoid() - seconds.sigmoid()) * (logits - seconds)
        objectness = (objectness * real.new_tensor(_LOGIT_WEIGHTS)).sum(1)
        # Points labelled without a size leave it unknown.
        known = wanted[:, 1:].isfinite() * real[:, None]
        placing = (
            functional.smooth_l1_loss(verdict[:, 1:5], wanted[:, 1:].nan_to_num(), reduction="none", beta=0.3) * known
        )
        error = ((logits.detach().sigmoid() - target).abs() * teaches).amax(1).cpu().numpy()
        # Weighing the hard chips down again keeps a few wrong labels from steering the network.
        weight = torch.from_numpy(self._hardness[drawn] ** -_UNBIAS).to(real)
        self._hardness[drawn] = np.clip(3 * error, _EASY * (1 + 2 * truth[:, 0]), 1.0)
        loss: Tensor = ((objectness + 0.15 * placing.sum(1)) * weight).sum() / weight.sum()
        return loss

    def _fill(self) -> None:
        while self._added < self._wanted:
            self._add_scene()

    def _add_scene(self) -> None:
        scene = self._scenes.draw()
        every = self._proposer.propose(scene.pixels)
        proposals = every.best(max(int(np.count_nonzero(every.logits > self._gate)), _FEWEST_PEAKS))
        owner = assign(proposals.peaks, scene)
        objects = self._rng.permutation(np.flatnonzero(owner >= 0))[:_MOST_OBJECTS_A_SCENE]
        # What a user marked as no object is clutter. Only in a whole scene are the negatives simulated defects.
        defect = inside(scene.negatives, proposals.peaks.x, proposals.peaks.y, margin=1) & (not scene.partial)
        defect &= owner == CLUTTER
        clutter = np.flatnonzero((owner == CLUTTER) & ~defect)[:_MOST_CLUTTER_A_SCENE]
        keep = np.r_[objects, clutter, self._rng.permutation(np.flatnonzero(defect))[:_MOST_DEFECTS_A_SCENE]]
        kept = proposals.take(keep)
        peaks, slots = kept.peaks, (self._added + np.arange(len(keep))) % _POOL
        self._views[slots], self._context[slots] = cut(self._proposer.pyramid, kept)
        boxes = scene.objects[owner[objects]]
        offsets = boxes[:, :2] - np.c_[peaks.x, peaks.y][: len(objects)]
        self._truth[slots] = 0
        self._truth[slots[: len(objects)]] = np.c_[np.ones(len(objects)), offsets, np.log(np.maximum(boxes[:, 2:], 1))]
        self._defect[slots], self._hardness[slots] = defect[keep], 1.0
        self._added += len(keep)


def _trust(context: Array, truth: Array) -> Array:
    over_clutter = np.interp(context[:, 0], np.log(_SPECK_CLUTTERS), (_SPECK_TRUST, 1.0))
    over_spread = np.interp(context[:, -1], np.log(_SPECK_SPREADS), (_SPECK_TRUST, 1.0))
    return np.where(truth[:, 3:].mean(1) < np.log(SPECK), np.minimum(over_clutter, over_spread), 1.0)


def _turned(views: Array, truth: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Mirrors and transposes each chip at random, with its offsets and sizes."""
    across, down, swap = rng.random((3, len(views))) < 0.5
    views[across] = views[across, :, :, ::-1]
    truth[across, 1] *= -1
    views[down] = views[down, :, ::-1]
    truth[down, 2] *= -1
    views[swap] = views[swap].swapaxes(2, 3)
    truth[swap] = truth[swap][:, [0, 2, 1, 4, 3]]
    return views, truth
