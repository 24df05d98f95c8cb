"""The `transient` detector: views go down a chain of tiers, and what the tiers find is deduplicated."""

from __future__ import annotations

from faintsight.core.detections import Detections
from faintsight.core.errors import InputError
from faintsight.core.frame import Frame
from faintsight.core.report import Status
from faintsight.core.view import View
from faintsight.detectors import Findings, Schedule
from faintsight.detectors.transient.bank import BankMethod
from faintsight.detectors.transient.deduplication import Deduplicator
from faintsight.detectors.transient.kernel import KernelMethod
from faintsight.detectors.transient.lattice import lattice_for
from faintsight.detectors.transient.plan import Band, Plan, plan_for
from faintsight.detectors.transient.scratch import Scratch
from faintsight.detectors.transient.sighting import Method, Scoring, Sighting
from faintsight.detectors.transient.spot import SpotFilter
from faintsight.detectors.transient.step import Step, StepMaker
from faintsight.detectors.transient.tier import Tier
from faintsight.detectors.transient.weights import Weights
from faintsight.models.bundle import DAMAGED, Bundle
from faintsight.models.runtime import NetworkLoader
from faintsight.settings import Settings

METHODS = ("bank", "kernel")
_SIGNS = {"bright": (1,), "dark": (-1,), "both": (1, -1), None: (1, -1)}
_SMALLEST_SIDE = 16


class Search:
    """The state for one run of frames of one size."""

    def __init__(self, plan: Plan, shape: tuple[int, ...], weights: Weights, settings: Settings, label: str) -> None:
        if min(shape) < _SMALLEST_SIDE:
            cause = f"{shape[1]}x{shape[0]} is too small to search for movers"
            raise InputError("the frame", cause, f"give at least {_SMALLEST_SIDE} pixels a side")
        scoring, signs = Scoring(shape, settings.min_score or 0.0), _SIGNS[settings.polarity]
        lattice = lattice_for(shape)

        def method(band: Band) -> Method:
            if weights.kernel:
                return KernelMethod(band, weights.kernel, scoring, signs)
            return BankMethod(band, weights, scoring, signs, lattice, plan.frames)

        faster, scratch = [1, *(band.views for band in plan.bands)], Scratch(lattice.shape)
        self.tiers = [
            Tier(band, band.views // views, weights.memory, method(band), lattice, scratch)
            for band, views in zip(plan.bands, faster, strict=False)
        ]
        self._step_of = StepMaker(weights.spot, lattice)
        self._deduplicator = Deduplicator(plan, shape, weights.sure, label)
        self._min_score = settings.min_score or 0.0
        self.status = Status.WARMING_UP

    def add(self, view: View) -> Detections | None:
        self._deduplicator.note(view)
        for tier in self.tiers:
            if view.moved is not None:
                tier.move(view.moved)
            if view.lost:
                tier.forget()
        step: Step | None = self._step_of(view)
        for tier in self.tiers:
            if not (step := step and tier.add(step)):
                break
            self._enter(tier.search(step), tier)
        if view.lost:
            self.status = Status.REGISTRATION_LOST
        elif not self.tiers[0].ready:
            self.status = Status.WARMING_UP
        else:
            self.status = Status.CROWDED if any(tier.method.crowded for tier in self.tiers) else Status.OK
        return self._deduplicator.release(view.average.t)

    def finish(self) -> Detections | None:
        for tier in self.tiers:
            self._enter(tier.finish(), tier)
        return self._deduplicator.release()

    def _enter(self, sightings: list[Sighting], tier: Tier) -> None:
        for sighting in sightings:
            if sighting.score >= self._min_score:
                self._deduplicator.offer(sighting, tier.band)


class TransientDetector:
    needs_every_frame = True

    def __init__(self, weights: Weights, label: str, settings: Settings) -> None:
        self._weights, self._label, self._settings = weights, label, settings
        self._speeds = settings.transient.speeds()
        self._plan: Plan | None = None
        self.search: Search | None = None
        self._nothing = Detections()

    def schedule(self, fps: float) -> Schedule:
        self._plan = plan = plan_for(*self._speeds, fps)
        stabilise, spot = self._settings.transient.stabilise, SpotFilter(self._weights.spot)
        return Schedule(plan.frames, stabilise, plan.describe(fps), plan.bands[-1].delay, spot)

    def detect(self, frame: Frame) -> Findings:
        found = None
        if frame.view and self._plan:
            shape = frame.pixels.shape[:2]
            self.search = self.search or Search(self._plan, shape, self._weights, self._settings, self._label)
            found = self.search.add(frame.view)
        return Findings(found or self._nothing, self.search.status if self.search else Status.WARMING_UP)

    def finish(self) -> Detections:
        search, self.search = self.search, None
        return (search.finish() if search else None) or self._nothing


def create(bundle: Bundle, settings: Settings, networks: NetworkLoader) -> TransientDetector:
    weights, method = bundle.weights(Weights), bundle.manifest.method
    if method not in METHODS or (method == "kernel") != (weights.kernel is not None):
        raise InputError(bundle.name, f"its weights are not those of the method {method}", DAMAGED)
    return TransientDetector(weights, bundle.manifest.labels[0], settings)
