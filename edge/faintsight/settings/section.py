"""What groups of settings are made of."""

from __future__ import annotations

from typing import Annotated

import msgspec
from msgspec import Meta

Positive = Annotated[float, Meta(gt=0)]
Share = Annotated[float, Meta(ge=0, le=1)]
FilePath = Annotated[str, Meta(extra={"path": True})]
"""In a config file, a relative path of this type counts from the file's own folder."""


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Base of every group of settings. A ValueError from `__post_init__` reaches the user as one line."""
