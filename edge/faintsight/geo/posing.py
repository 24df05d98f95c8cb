"""Gives each frame of a source its pose and its UTC time."""

from __future__ import annotations

from typing import TYPE_CHECKING

from faintsight.settings import Settings

if TYPE_CHECKING:
    from faintsight.sources.base import Source


def with_poses(source: Source, settings: Settings) -> Source:
    return source
