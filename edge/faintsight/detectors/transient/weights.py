"""The numbers that training fits."""

from __future__ import annotations

from typing import Annotated

import msgspec
from msgspec import Meta

from faintsight.detectors.transient.plan import DEPTH

_Steps = Annotated[int, Meta(ge=1, le=DEPTH // 4)]


class KernelWeights(msgspec.Struct, frozen=True, kw_only=True):
    """Lengths are in steps, widths in deviations of the noise."""

    triangular: Annotated[float, Meta(ge=0, le=1)] = 0.5
    """The triangular kernel's share. The Laplacian has the rest."""
    triangular_width: Annotated[float, Meta(gt=0)] = 12.0
    laplacian_width: Annotated[float, Meta(gt=0)] = 12.0
    length: _Steps = 1
    """The paper's l."""
    delay: _Steps = 3
    """The paper's tau."""
    delays: _Steps = 3
    """A segment is compared with those 1 to this many delays away, on both sides."""
    passes: Annotated[int, Meta(ge=1, le=4)] = 1
    smoothing: Annotated[float, Meta(ge=0, le=8)] = 0.8
    """The deviation of a Gaussian along time."""
    trend: Annotated[int, Meta(ge=0, le=4)] = 1
    """The degree of the polynomial that is taken off each block."""
    level: float = 1.0
    spread: Annotated[float, Meta(gt=0)] = 0.5
    """`level` and `spread` bring the response to background to mean 0 and deviation 1."""


class Weights(msgspec.Struct, frozen=True, kw_only=True):
    spot: Annotated[float, Meta(ge=0.5, le=3)] = 1.0
    """The deviation of the spot filter, in pixels."""
    memory: Annotated[int, Meta(ge=8, le=256)] = 32
    """Steps that the scenery is averaged over."""
    ridge: Annotated[float, Meta(ge=0)] = 1.5
    """How much of a path's evidence is lost when paths beside it gather some too."""
    sure: Annotated[float, Meta(ge=0, le=1)] = 0.5
    """A place with this score is reported at once. A weaker one waits, since its score may still rise."""
    kernel: KernelWeights | None = None
