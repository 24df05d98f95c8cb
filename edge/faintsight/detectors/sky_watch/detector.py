"""The `sky-watch` detector: `point` and `transient` on the same views, with their findings joined."""

from __future__ import annotations

import msgspec
from msgspec.structs import replace

from faintsight.core.detections import Detections
from faintsight.core.errors import InputError
from faintsight.core.frame import Frame
from faintsight.core.report import Status
from faintsight.core.scaling import to_grey
from faintsight.detectors import Findings, Schedule, SequenceDetector
from faintsight.detectors.point.detector import VERIFIER, trusts_specks
from faintsight.detectors.point.proposer import FilterWeights
from faintsight.detectors.point.search import Search
from faintsight.detectors.point.second_stage import SecondStage
from faintsight.detectors.sky_watch.joining import HOPELESS, LAG_SECONDS, Joiner
from faintsight.detectors.sky_watch.zoom import with_large_objects
from faintsight.detectors.transient.detector import TransientDetector
from faintsight.detectors.transient.weights import Weights
from faintsight.models.bundle import Bundle
from faintsight.models.runtime import NetworkLoader
from faintsight.settings import Settings

KIND, METHOD = "sky-watch", "paths"

_EVEN = 0.5


class JoinedWeights(msgspec.Struct, frozen=True):
    point: FilterWeights
    transient: Weights


class SkyWatch:
    """What it reports does not depend on the threshold, so one run with `--min-score 0` gives a whole curve."""

    needs_every_frame = True

    def __init__(self, weights: JoinedWeights, second: SecondStage, label: str, settings: Settings) -> None:
        self._label, self._min_score = label, settings.min_score or 0.0
        even = replace(settings, min_score=_EVEN, polarity=settings.polarity or "both")
        self._points = Search(weights.point, second, even)
        self._far_points = Search(weights.point, second, replace(even, polarity="bright"))
        for_movers = replace(even, min_score=min(self._min_score, _EVEN))
        self.first: SequenceDetector = TransientDetector(weights.transient, label, for_movers)
        self._rate, self._delay = 1.0, 0.0
        self._joiner: Joiner | None = None
        self._nothing = Detections()

    def schedule(self, fps: float) -> Schedule:
        schedule = self.first.schedule(fps)
        self._rate, self._delay = fps / schedule.frames, max(schedule.delay, LAG_SECONDS + schedule.frames / fps)
        note = f"reporting what single frames show after {LAG_SECONDS:g} s; for fainter movers, {schedule.note}"
        return schedule._replace(note=note, delay=self._delay)

    def detect(self, frame: Frame) -> Findings:
        return self.join(frame, self.first.detect(frame))

    def finish(self) -> Detections:
        return self.finish_joining(self.first.finish())

    def join(self, frame: Frame, of_first: Findings) -> Findings:
        movers, status = of_first
        if (view := frame.view) is None:
            return Findings(self._nothing, self._status(status) if self._joiner else Status.WARMING_UP)
        grey = to_grey(frame.pixels) if view.average.frames == 1 else view.average.picture
        # Dropped frames can make a mover twice as late as its schedule says.
        joiner = self._joiner = self._joiner or Joiner(
            self._rate, grey.shape, 2 * self._delay, self._label, self._min_score
        )
        expected = joiner.begin(view)
        points = self._points.candidates(grey, frame.ignore, HOPELESS, expected)
        joiner.add_points(with_large_objects(points, grey, expected, self._far_points))
        joiner.add_movers(movers)
        return Findings(joiner.release() or self._nothing, self._status(status))

    def finish_joining(self, of_first: Detections) -> Detections:
        joiner, self._joiner = self._joiner, None
        if joiner is None:
            return self._nothing
        joiner.add_movers(of_first)
        return joiner.release(last=True) or self._nothing

    def _status(self, of_movers: str) -> str:
        """`point` sees from the first view, and `transient` searches the views of its warm-up afterwards."""
        if of_movers not in (Status.OK, Status.WARMING_UP):
            return of_movers
        return Status.CROWDED if self._points.crowded else Status.OK


def create(bundle: Bundle, settings: Settings, networks: NetworkLoader) -> SkyWatch:
    if bundle.manifest.method != METHOD:
        raise InputError(bundle.name, f"the method {bundle.manifest.method} is unknown", "upgrade faintsight")
    # A path's many views do what scoring a close call in several orientations does for one frame.
    second = SecondStage(networks(VERIFIER), trusts_specks(bundle, settings), turns=False)
    return SkyWatch(bundle.weights(JoinedWeights), second, bundle.manifest.labels[0], settings)
