"""When two names are the same, and how bundles and reports speak of a data set."""

from __future__ import annotations

import unicodedata
from functools import lru_cache
from pathlib import Path

from faintsight.files.folders import name_of


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """What two spellings of a name have in common, whatever system wrote them."""
    return unicodedata.normalize("NFKC", name).casefold()


def short_name(folder: Path) -> str:
    """The last two parts of a path: enough to tell data sets apart, without the user's home in it."""
    return "/".join(name_of(Path(part)) for part in folder.resolve().parts[-2:])
