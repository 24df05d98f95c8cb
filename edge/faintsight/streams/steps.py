"""The steps that a frame takes through a pipeline, and what passes between them."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Protocol

from faintsight.core.arrays import Array
from faintsight.core.detections import Detections
from faintsight.core.frame import Clip, Frame
from faintsight.core.report import Report, Status
from faintsight.detectors import Findings
from faintsight.settings import Settings

NOTHING = Detections()
Detect = Callable[[Frame], Findings]


@dataclasses.dataclass(slots=True)
class Prepared:
    """A frame that has been through the stages before the detector."""

    given: Frame
    frame: Frame
    report: Report
    change: str | None = None
    """Why a new sequence begins with it."""
    pending: Detections = NOTHING
    """What the detector still held of the sequence before."""
    searched: bool = False

    @property
    def searchable(self) -> bool:
        return self.report.status != Status.NOT_THERMAL


class Steps(Protocol):
    """The steps that a frame takes through a `Pipeline`, in their order."""

    settings: Settings
    decides_late: bool

    @property
    def under_way(self) -> bool: ...
    def enter(self, clip: Clip | None) -> None: ...
    def prepare(self, image: Array | Frame) -> Prepared: ...
    def register(self, prepared: Prepared) -> Prepared: ...
    def search(self, detect: Detect, prepared: Prepared) -> Prepared: ...
    def conclude(self, prepared: Prepared) -> Report: ...
    def leftover(self) -> tuple[Frame, Report] | None: ...
