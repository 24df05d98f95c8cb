"""Finds objects too small or too faint for ordinary detectors, and reports them over UDP."""

from faintsight.detections import Detections
from faintsight.errors import InputError
from faintsight.frame import Frame
from faintsight.link.receiver import Listener, listen
from faintsight.pipeline import Pipeline, load
from faintsight.report import Report, Status
from faintsight.sources import Source, open_source

__all__ = [
    "Detections",
    "Frame",
    "InputError",
    "Listener",
    "Pipeline",
    "Report",
    "Source",
    "Status",
    "listen",
    "load",
    "open_source",
]
