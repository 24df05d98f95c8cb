"""Settings of the `transient` detector."""

from __future__ import annotations

from faintsight.settings.section import Section


class TransientSettings(Section, frozen=True):
    speed: str = ""
    """MIN:MAX in pixels a second."""
