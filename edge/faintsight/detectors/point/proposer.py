"""The matched filter as a whole: from a grey frame to ranked proposals."""

from __future__ import annotations

from typing import NamedTuple

import msgspec
import numpy as np

from faintsight.arrays import Array
from faintsight.detectors.point.filter_bank import FilterBank, Peaks
from faintsight.detectors.point.pyramid import LEVELS, Pyramid
from faintsight.detectors.point.ranking import FEATURES, describe, distinct, log_odds

_ALWAYS = 4
"""This many proposals pass the gate whatever their odds, so that an empty scene still gives scores."""
_FEW, _STRICTER = 12, 2.0
"""Beyond the best `_FEW`, the gate is this much higher in log odds: heavy clutter is cheap, and a crowd passes."""
_CROWD = 24
"""With this many peaks that are likelier objects than not, neighbours spoil each other's odds: all peaks go on."""


class FilterWeights(msgspec.Struct, frozen=True):
    """The learned numbers of the matched filter, as bundle.json holds them."""

    templates: list[list[list[float]]]
    """One for each pyramid level, from the finest."""
    ranker: list[list[float]]
    """For each template, the weights of `ranking.FEATURES`."""
    gate: float = -8.0
    """Log odds below which a peak is not proposed."""

    def __post_init__(self) -> None:
        if not 1 <= len(self.templates) <= LEVELS or np.shape(self.ranker) != (
            len(self.templates),
            len(FEATURES),
        ):
            raise ValueError(f"expected 1 to {LEVELS} templates with {len(FEATURES)} ranker weights each")
        if any(np.ndim(taps) != 2 or not np.ptp([t for row in taps for t in row if t]) for taps in self.templates):
            raise ValueError("a template is not a grid of differing taps")


class Proposals(NamedTuple):
    """Best first."""

    peaks: Peaks
    features: Array
    odds: Array
    crowded: bool
    """Whether the cap cut off peaks that had passed the gate."""


class Proposer:
    def __init__(self, weights: FilterWeights, threshold: float, cap: int) -> None:
        self._templates = [np.array(template) for template in weights.templates]
        self._ranker = np.array(weights.ranker, np.float32)
        self._gate, self._threshold, self._cap = weights.gate, threshold, cap
        self._bank = FilterBank(self._templates, Pyramid((1, 1)))

    @property
    def pyramid(self) -> Pyramid:
        """The last frame searched. The next one overwrites it."""
        return self._bank.pyramid

    def peaks(self, grey: Array, *, invert: bool = False) -> Peaks:
        """Every peak above the threshold, unranked."""
        if grey.shape != self.pyramid.shape:
            self._bank = FilterBank(self._templates, Pyramid(grey.shape))
        self.pyramid.load(grey, invert=invert)
        return self._bank.peaks(self._threshold)

    def propose(self, grey: Array, *, invert: bool = False, ignore: Array | None = None) -> Proposals:
        peaks = self.peaks(grey, invert=invert)
        if ignore is not None:
            peaks = peaks.take(~ignore[peaks.y, peaks.x])
        features = describe(self.pyramid, peaks)
        odds = log_odds(features, peaks.level, self._ranker)
        crowd = np.count_nonzero(odds > 0) >= _CROWD
        gate, stricter = (-np.inf, -np.inf) if crowd else (self._gate, self._gate + _STRICTER)
        # One object can peak on every level.
        order = np.argsort(-odds, kind="stable")[: max(int(np.count_nonzero(odds > gate)), LEVELS * _ALWAYS)]
        unseen, order = order[LEVELS * self._cap :], distinct(peaks, order[: LEVELS * self._cap])
        ranked = odds[order]
        order = order[: max(_ALWAYS, min(int((ranked > gate).sum()), _FEW), int((ranked > stricter).sum()))]
        unseen, order = np.concatenate([unseen, order[self._cap :]]), order[: self._cap]
        crowded = bool((odds[unseen] > self._gate).any())
        return Proposals(peaks.take(order), features[:, order], odds[order], crowded)
