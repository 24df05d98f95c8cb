"""Settings of geolocation."""

from __future__ import annotations

from faintsight.settings.section import Section


class GeoSettings(Section, frozen=True):
    pass
