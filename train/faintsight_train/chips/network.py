"""The chip CNN."""

from __future__ import annotations

from torch import Tensor, nn

from faintsight.classifier.preparation import Preparation
from faintsight_train.nets.frozen import conv

FEATURES = 128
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


class ChipNet(nn.Module):
    """Three convolutions with pooling bring a chip of 64 pixels to a map of 4 x 4.

    An object that was centred is then judged by where its parts lie; any other chip, by the mean over the map.
    """

    def __init__(self, preparation: Preparation, classes: int) -> None:
        super().__init__()
        channels, height, width = preparation.shape
        stride, kernel = (2, 8) if min(height, width) >= _FINE_SIDE else (1, 5)
        rows, columns = (-(-(side // stride) // 8) for side in (height, width))
        self.body = nn.Sequential(_Pooled(channels, 32, stride, kernel), _Pooled(32, 64), _Pooled(64, 80))
        if preparation.anchor is None:
            self.neck = nn.Sequential(conv(80, FEATURES), nn.AdaptiveAvgPool2d(1), nn.Flatten())
        else:
            whole = nn.Conv2d(80, FEATURES, (rows, columns), bias=False)
            self.neck = nn.Sequential(whole, nn.BatchNorm2d(FEATURES), nn.ReLU(inplace=True), nn.Flatten())
        self.head = nn.Linear(FEATURES, classes)

    def features(self, chips: Tensor) -> Tensor:
        features: Tensor = self.neck(self.body(chips))
        return features

    def forward(self, chips: Tensor) -> tuple[Tensor, Tensor]:
        features = self.features(chips)
        return self.head(features).softmax(1), features
