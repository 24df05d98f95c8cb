"""Where the camera was when it took a frame."""

from __future__ import annotations

import msgspec


class Pose(msgspec.Struct, frozen=True, omit_defaults=True):
    """Recordings store it as JSON, so a new field needs a default."""

    lat: float
    lon: float
