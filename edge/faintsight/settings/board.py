"""Settings of the camera and of the inference runtime."""

from __future__ import annotations

from faintsight.settings.section import Section


class CameraSettings(Section, frozen=True):
    pass


class RuntimeSettings(Section, frozen=True):
    pass
