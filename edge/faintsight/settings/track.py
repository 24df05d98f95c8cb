"""Settings of the tracker."""

from __future__ import annotations

from faintsight.settings.section import Section


class TrackSettings(Section, frozen=True):
    pass
