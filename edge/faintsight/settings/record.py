"""Settings of the recorder."""

from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta

from faintsight.settings.section import Positive, Section

_Seconds = Annotated[float, Meta(ge=0)]


class RecordSettings(Section, frozen=True):
    folder: str = ""
    """Each run is recorded in a numbered folder inside it. It is no `FilePath`, because a kit must not pack it."""
    max_gb: Positive | None = None
    """The cap on all runs in the folder together. Unset, the disk is the limit."""
    keep: Literal["all", "detections", "tracks"] = "all"
    before: _Seconds = 5.0
    after: _Seconds = 5.0
    """The seconds around each detection or track that are recorded, unless `keep` is `all`."""
    compression: Literal["zstd", "none"] = "zstd"
    buffer_mb: Annotated[float, Meta(ge=1)] = 256.0
    """Memory for the frames that wait for the disk, or for a detection."""
