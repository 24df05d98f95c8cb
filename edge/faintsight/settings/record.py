"""Settings of the recorder."""

from __future__ import annotations

from faintsight.settings.section import Section


class RecordSettings(Section, frozen=True):
    pass
