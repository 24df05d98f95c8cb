"""Settings of the chip classifier."""

from __future__ import annotations

from faintsight.settings.section import Section, Share


class ChipSettings(Section, frozen=True):
    reject: Share | None = None
    """The share of known chips that may be lost to the label `unknown`. Unset: the bundle's own, or 1 in 200."""
