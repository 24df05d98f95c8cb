"""Lists folders in the order that people expect, and names their files."""

from __future__ import annotations

import os
import re
from pathlib import Path

from faintsight.core.errors import blame

_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx"}


def natural_order(path: Path) -> tuple[list[int | str], str]:
    """A sort key that puts frame2 before frame10."""
    parts = re.split(r"([0-9]{1,255})", path.as_posix().casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def files_in(folder: Path, suffixes: set[str]) -> list[Path]:
    """A folder's files of some kinds, in natural order. Hidden ones, such as ._x.png, are left out."""
    with blame(folder, "check the path"):
        listed = [path for path in folder.iterdir() if path.suffix.lower() in suffixes]
    return sorted((path for path in listed if not path.name.startswith(".") and not path.is_dir()), key=natural_order)


def files_below(folder: Path) -> list[Path]:
    """Every file at any depth, in natural order, without hidden ones and those that file managers leave."""
    found: list[Path] = []

    def visit(place: Path, above: frozenset[Path]) -> None:
        with blame(place, "check the path"), os.scandir(place) as entries:
            listed = [(place / entry.name, entry.is_dir()) for entry in entries]
        for path, is_folder in listed:
            if is_hidden(path):
                continue
            if not is_folder:
                found.append(path)
            elif path.resolve() not in above:
                visit(path, above | {path.resolve()})

    visit(folder, frozenset([folder.resolve()]))
    return sorted(found, key=natural_order)


def is_hidden(path: Path) -> bool:
    """Also true of what file managers leave behind."""
    return path.name.startswith(".") or path.name.lower() in _SYSTEM_FILES


def name_of(path: Path, within: Path | None = None) -> str:
    """A file's name, or its path from the folder `within`, as valid Unicode, whatever bytes the disk holds."""
    name = "/".join(path.parts[len(within.parts) :]) if within else path.name
    return os.fsencode(name).decode(errors="replace")
