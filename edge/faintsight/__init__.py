"""Finds objects too small or too faint for ordinary detectors, and reports them over UDP."""

from faintsight.detections import Detections
from faintsight.errors import InputError
from faintsight.frame import Frame
from faintsight.link.receiver import Listener, listen
from faintsight.pipeline import Pipeline, load
from faintsight.pose import Pose
from faintsight.report import Report, Status
from faintsight.sources import Source, open_source
from faintsight.tracks import Position, Track

__all__ = [
    "Detections",
    "Frame",
    "InputError",
    "Listener",
    "Pipeline",
    "Pose",
    "Position",
    "Report",
    "Source",
    "Status",
    "Track",
    "listen",
    "load",
    "open_source",
]
