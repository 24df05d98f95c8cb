"""A small CNN, trained to classify warped boxes. Its last hidden layer is the feature.

R-CNN's own network is far larger, and pretrained on ImageNet. This one starts from nothing, so it needs no download.
"""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from faintsight.core.arrays import Array
from faintsight_train.data.examples import Example
from faintsight_train.job import Job
from faintsight_train.nets.frozen import conv, fold
from faintsight_train.nets.loop import fit
from faintsight_train.studies.survey.grey_image import GreyImage, grown
from faintsight_train.studies.survey.samples import BACKGROUND, HIT, match, with_truth

_SIDE, _CONTEXT = 24, 1.6
_LENGTH = 96
_OBJECTS_A_BATCH, _OTHERS_A_BATCH = 32, 96
_FAINT = 20.0
"""Grey levels. A chip with less contrast than this is not stretched to the full."""
_MOST_CHIPS = 200_000


class Cnn:
    def __init__(
        self, examples: Sequence[Example], proposals: Sequence[Array], classes: Sequence[str], steps: int, seed: int = 0
    ) -> None:
        rng = np.random.default_rng(seed)
        chips, numbers = [], []
        for example, proposed in zip(examples, proposals, strict=True):
            boxes = with_truth(proposed, example, 12, 0.16, rng)
            matches = match(boxes, example, classes, clear_miss=HIT - 0.1)
            kept = matches.some(_MOST_CHIPS // len(examples), rng)
            chips.append(_chips(GreyImage(example.pixels), boxes[kept]))
            numbers.append(matches.numbers[kept])
        self._net = _trained(torch.cat(chips), np.concatenate(numbers), len(classes) + 1, steps, seed)

    def __call__(self, picture: GreyImage, boxes: Array) -> Array:
        with torch.inference_mode():
            vectors: Array = self._net(_chips(picture, boxes)).numpy()
        return vectors


def _chips(picture: GreyImage, boxes: Array) -> Tensor:
    chips = picture.warp(grown(boxes, _CONTEXT, _CONTEXT), _SIDE, _SIDE)
    chips -= chips.mean((1, 2), keepdims=True)
    chips /= np.sqrt(np.square(chips).mean((1, 2), keepdims=True)) + _FAINT
    return torch.from_numpy(chips)[:, None]


def _trained(chips: Tensor, numbers: Array, count: int, steps: int, seed: int) -> nn.Module:
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    body = [conv(1, 16, 2), conv(16, 32, 2), conv(32, 32), conv(32, 64, 2), conv(64, _LENGTH, padding=0), nn.Flatten()]
    objects, others = np.flatnonzero(numbers != BACKGROUND), np.flatnonzero(numbers == BACKGROUND)

    def loss(net: nn.Module, device: torch.device) -> Tensor:
        batch = np.r_[rng.choice(objects, _OBJECTS_A_BATCH), rng.choice(others, _OTHERS_A_BATCH)]
        given = chips[batch] * torch.exp(0.25 * torch.randn(len(batch), 1, 1, 1))
        given += 0.1 * torch.rand(len(batch), 1, 1, 1) * torch.randn_like(given)
        given = torch.where(torch.rand(len(batch), 1, 1, 1) < 0.5, given.flip(3), given)
        return functional.cross_entropy(net(given.to(device)), torch.from_numpy(numbers[batch]).to(device))

    with tempfile.TemporaryDirectory() as folder:
        job = Job([], Path(folder) / "cnn", "cnn", steps=steps, seed=seed)
        net = fit(nn.Sequential(*body, nn.Linear(_LENGTH, count)), loss, job, learning_rate=6e-3, stage="cnn features")
    return fold(net)[:-1].to(memory_format=torch.channels_last)  # type: ignore[no-any-return,call-overload]
