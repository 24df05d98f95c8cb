"""Reads the text files that people type or save."""

from __future__ import annotations

from pathlib import Path

from faintsight.errors import blame


def read_text(path: Path) -> str:
    with blame(path, "give a readable text file, saved as UTF-8", UnicodeError):
        return path.read_text(encoding="utf-8-sig")
