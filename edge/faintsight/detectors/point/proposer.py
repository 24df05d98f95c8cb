"""The matched filter as a whole: from a grey frame to ranked proposals."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from faintsight.core.arrays import Array
from faintsight.detectors.point.candidate import suppress
from faintsight.detectors.point.filter_bank import FilterBank, Peaks
from faintsight.detectors.point.pyramid import LEVELS, Pyramid
from faintsight.detectors.point.ranking import FEATURES, describe, logits

VIEW = (512, 640)
"""The counts of proposals and of objects are for a frame of this size. A larger one gets more in proportion."""

_ALWAYS = 4
"""This many proposals pass the gate whatever their logits, so that an empty scene still gives scores."""
_STRICTER, _STRICTEST = 0.5, 1.0
"""Each further one needs a logit this much higher, up to a limit, so that heavy clutter stays cheap."""
_MOST_DOUBTFUL = 32
"""Peaks, over all levels. The rising gate lets no more than these through below its limit."""
_REACH = np.array([0.7, 0.8, 1.3, 3.0])
"""Half the side, in frame pixels, of the square that a peak of each level claims for itself."""


class FilterWeights(msgspec.Struct, frozen=True):
    """The learned numbers of the matched filter, as bundle.json holds them."""

    templates: list[list[list[float]]]
    """One for each pyramid level, from the finest."""
    ranker: list[list[float]]
    """For each template, the weights of `ranking.FEATURES`."""
    gate: float = -8.0
    """The logit below which a peak is not proposed."""

    def __post_init__(self) -> None:
        if not 1 <= len(self.templates) <= LEVELS or np.shape(self.ranker) != (
            len(self.templates),
            len(FEATURES),
        ):
            raise ValueError(f"expected 1 to {LEVELS} templates with {len(FEATURES)} ranker weights each")
        if any(np.ndim(taps) != 2 or not np.ptp([t for row in taps for t in row if t]) for taps in self.templates):
            raise ValueError("a template is not a grid of differing taps")


class Proposals(NamedTuple):
    peaks: Peaks
    features: Array
    logits: Array

    def take(self, which: Array | slice | list[int]) -> Proposals:
        which = np.array(which, np.intp) if isinstance(which, list) else which
        return Proposals(self.peaks.take(which), self.features[:, which], self.logits[which])

    def best_at(self, places: Array, taken: Proposals) -> list[int]:
        """Indices of the best within reach of each place that has none of `taken` within reach."""
        best = set()
        for x, y, reach, *_ in places.tolist():
            if not len(taken.near(x, y, reach)) and len(near := self.near(x, y, reach)):
                best.add(int(near[self.logits[near].argmax()]))
        return sorted(best)

    def near(self, x: float, y: float, reach: float) -> Array:
        (strip,) = (np.abs(self.peaks.x - x) < reach).nonzero()
        within: Array = strip[np.hypot(self.peaks.x[strip] - x, self.peaks.y[strip] - y) < reach]
        return within

    def best(self, count: int) -> Proposals:
        """What is left of the best `count` peaks when each object keeps only its best level. Best first."""
        return self.take(list(self.distinct(count)))

    def distinct(self, count: int) -> Iterator[int]:
        """The indices of `best`."""
        order, peaks = (-self.logits).argsort()[:count], self.peaks
        squares = zip(
            peaks.x[order].tolist(), peaks.y[order].tolist(), _REACH[peaks.level[order]].tolist(), strict=True
        )
        return map(order.tolist().__getitem__, suppress(squares))


class Proposer:
    def __init__(self, weights: FilterWeights, threshold: float) -> None:
        self._templates = [np.array(template) for template in weights.templates]
        self._ranker = np.array(weights.ranker, np.float32)
        self._gate, self._threshold = weights.gate, threshold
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
        """Every peak with its logit, in no order."""
        return self._ranked(self.peaks(grey, invert=invert), ignore)

    def propose_opposite(self, ignore: Array | None = None) -> Proposals:
        """The same for the last frame's other polarity."""
        return self._ranked(self._bank.opposite_peaks(), ignore)

    def _ranked(self, peaks: Peaks, ignore: Array | None) -> Proposals:
        if ignore is not None:
            peaks = peaks.take(~ignore[peaks.y, peaks.x])
        features = describe(self.pyramid, peaks)
        return Proposals(peaks, features, logits(features, peaks.level, self._ranker))

    def shortlist(self, proposals: Proposals, most_peaks: int) -> list[int]:
        """Indices of those that pass the gate, best first."""
        likely = int(np.count_nonzero(proposals.logits > _STRICTEST))
        views = max(self.pyramid.levels[0].size / (VIEW[0] * VIEW[1]), 1.0)
        passed: list[int] = []
        for index in proposals.distinct(min(max(likely, int(_MOST_DOUBTFUL * views)), most_peaks)):
            needed = min(self._gate + _STRICTER * (len(passed) / views - _ALWAYS), _STRICTEST)
            if len(passed) >= int(_ALWAYS * views) and proposals.logits.item(index) <= needed:
                break
            passed.append(index)
        return passed
