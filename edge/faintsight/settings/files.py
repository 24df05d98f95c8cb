"""Settings by dotted name, and those among them that name files."""

from __future__ import annotations

from functools import reduce
from typing import Any

from faintsight.settings.layers import TYPES
from faintsight.settings.schema import Settings
from faintsight.settings.section import FilePath


def value_of(settings: Settings, key: str) -> Any:
    return reduce(getattr, key.split("."), settings)


def files_of(settings: Settings) -> dict[str, str]:
    """The paths that are set."""
    return {key: path for key, kind in TYPES.items() if kind == FilePath and (path := value_of(settings, key))}
