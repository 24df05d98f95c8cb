"""Settings of the `region` detector."""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta

from faintsight.settings.section import Section


class RegionSettings(Section, frozen=True):
    max_proposals: Annotated[int, Meta(ge=1)] = 5000
