"""Finds objects too small or too faint for ordinary detectors, and reports them over UDP."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from faintsight.core.detections import Detections
    from faintsight.core.errors import InputError
    from faintsight.core.frame import Frame
    from faintsight.core.pose import Pose
    from faintsight.core.report import Report, Status
    from faintsight.core.tracks import Position, Track
    from faintsight.link.receiver import Listener, listen
    from faintsight.pipeline import Pipeline, load
    from faintsight.sources import Source, open_source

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
_MODULES = {
    "core.detections": ["Detections"],
    "core.errors": ["InputError"],
    "core.frame": ["Frame"],
    "core.pose": ["Pose"],
    "core.report": ["Report", "Status"],
    "core.tracks": ["Position", "Track"],
    "link.receiver": ["Listener", "listen"],
    "pipeline": ["Pipeline", "load"],
    "sources": ["Source", "open_source"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Each name is imported when it is first used, so that a command loads only what it needs."""
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"faintsight.{module}"), name)
        raise AttributeError(f"module 'faintsight' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
