"""Trains a first layer in terms of whitened patches.

In a picture, slow shading has far more variance than detail, and drowns the gradient that would teach a filter to see
faint, small things. The weights are therefore learned in a basis that damps low frequencies. The layer stays a plain
convolution, so this costs the board nothing.
"""

from __future__ import annotations

import torch
from scipy.fft import dct
from torch import Tensor, nn
from torch.nn.utils import parametrize

_SHADING = 0.08
"""The gain of a patch's mean, where the finest detail has about 1."""


class _Whitened(nn.Module):
    basis: Tensor

    def __init__(self, side: int) -> None:
        super().__init__()
        cosines = torch.tensor(dct(torch.eye(side).numpy(), axis=0, norm="ortho"))
        waves, frequency = torch.kron(cosines, cosines), torch.arange(side) / side
        gain = (torch.hypot(frequency[:, None], frequency).flatten() * 2).clamp(_SHADING, 1)
        self.register_buffer("basis", waves.T @ (gain[:, None] * waves), persistent=False)

    def forward(self, learned: Tensor) -> Tensor:
        return (learned.flatten(2) @ self.basis).reshape(learned.shape)

    def right_inverse(self, weight: Tensor) -> Tensor:
        return (weight.flatten(2) @ self.basis.inverse()).reshape(weight.shape)


def whiten(layer: nn.Module, *, fresh: bool) -> None:
    """A `fresh` layer's random weights are taken to be in the new basis. Any other keeps its function."""
    basis = _Whitened(layer.get_parameter("weight").shape[-1])
    if fresh:
        layer.get_parameter("weight").data = basis(layer.weight).detach()
    parametrize.register_parametrization(layer, "weight", basis)


def plain_again(layer: nn.Module) -> None:
    parametrize.remove_parametrizations(layer, "weight")
