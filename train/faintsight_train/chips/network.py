"""The chip CNN."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from faintsight.classifier.preparation import Preparation
from faintsight_train.nets.frozen import conv

_FAINT_GRAIN = 0.05
"""In standard deviations of the training pixels."""
_FINE_SIDE = 40
"""Inputs with a shorter side than this are not halved by the first layer."""


class _Pooled(nn.Sequential):
    """Convolution, normalisation, pooling and ReLU.

    Pooling runs first, which leaves a quarter of the work. The normalisation's gain is held positive, so the order
    does not change the result, and it folds into the convolution.
    """

    def __init__(self, inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> None:
        super().__init__(
            nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False),
            nn.BatchNorm2d(outputs),
            nn.MaxPool2d(2, ceil_mode=True),
            nn.ReLU(inplace=True),
        )
        self[1].weight.requires_grad_(False)

    def forward(self, maps: Tensor) -> Tensor:
        convolve, normalise, pool, rectify = self
        pooled: Tensor = rectify(normalise(pool(convolve(maps))))
        return pooled


class _WithGrain(nn.Module):
    """Adds each channel's fine detail, compressed, so that the grain of water or forest weighs as much as a town's."""

    def forward(self, chips: Tensor) -> Tensor:
        detail = chips - functional.avg_pool2d(chips, 3, 1, 1, count_include_pad=False)
        return torch.cat([chips, 2 * detail / (detail.abs() + _FAINT_GRAIN)], 1)


class ChipNet(nn.Module):
    """Three poolings bring a chip of 64 pixels to a map of 4 x 4.

    A radar object that was centred is smoothed by a wide first layer, and judged by where its parts lie. Any other
    chip is judged by the mean of every stage's map, so that colour and fine grain reach the last layer directly.
    """

    def __init__(self, preparation: Preparation, classes: int) -> None:
        super().__init__()
        channels, height, width = preparation.shape
        stride = 2 if min(height, width) >= _FINE_SIDE else 1
        if preparation.anchor is None:
            stages = [
                nn.Sequential(_WithGrain(), _Pooled(2 * channels, 32, stride, stride + 2)),
                _Pooled(32, 64),
                nn.Sequential(_Pooled(64, 80), conv(80, 128)),
            ]
            features = 32 + 64 + 128
        else:
            first, features = _Pooled(channels, 32, stride, 3 * stride + 2), 128
            rows, columns = (-(-(side // stride) // 8) for side in (height, width))
            whole = [nn.Conv2d(80, features, (rows, columns), bias=False), nn.BatchNorm2d(features), nn.ReLU(True)]
            stages = [nn.Sequential(first, _Pooled(32, 64), _Pooled(64, 80), *whole)]
        self.stages = nn.ModuleList(stages)
        self.head = nn.Linear(features, classes)

    def features(self, chips: Tensor) -> Tensor:
        means = []
        for stage in self.stages:
            chips = stage(chips)
            means.append(functional.adaptive_avg_pool2d(chips, 1).flatten(1))
        return torch.cat(means, 1)

    def forward(self, chips: Tensor) -> tuple[Tensor, Tensor]:
        features = self.features(chips)
        return self.head(features).softmax(1), features
