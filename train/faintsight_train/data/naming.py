"""The name by which bundles and reports speak of a data set."""

from __future__ import annotations

from pathlib import Path

from faintsight.pictures import name_of


def short_name(folder: Path) -> str:
    """The last two parts of a path: enough to tell data sets apart, without the user's home in it."""
    return "/".join(name_of(Path(part)) for part in folder.resolve().parts[-2:])
