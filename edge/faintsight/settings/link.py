"""Settings of the link."""

from __future__ import annotations

from faintsight.settings.section import Section


class LinkSettings(Section, frozen=True):
    udp: tuple[str, ...] = ()
    """Receivers, as HOST:PORT."""
