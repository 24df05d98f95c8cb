"""The recordings that the arguments of `compare` stand for."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from faintsight.core.errors import InputError, blame
from faintsight.files import pictures
from faintsight.files.folders import files_below, natural_order
from faintsight.recording import Recording, recordings_in
from faintsight.recording.layout import SUFFIX
from faintsight.settings import Settings
from faintsight.sources.cameras import find_camera
from faintsight.sources.recording import is_recording
from faintsight_train.data.layout import is_clip


class Footage(NamedTuple):
    source: str
    recording: Recording | None = None
    """Where it is one of `run --record`, which has settings of its own."""


def find_footage(specs: Iterable[str]) -> list[Footage | InputError]:
    """Each once, however often it is named."""
    found: dict[object, Footage | InputError] = {}
    for spec in specs:
        if find_camera(spec, Settings()):
            raise InputError(spec, "is a camera", "record some footage from it, and give that")
        for each in [Footage(spec)] if spec.startswith("sim:") else list(_below(Path(spec))):
            found.setdefault(str(each) if isinstance(each, InputError) else Path(each.source).resolve(), each)
    return list(found.values())


def _below(path: Path) -> Iterator[Footage | InputError]:
    """At any depth: recordings, videos and stacks, and folders that hold only pictures."""
    if not path.is_dir():
        yield from _opened(path)
        return
    try:
        files = files_below(path)
    except InputError as error:
        yield error
        return
    folders: dict[Path, list[Path]] = {}
    for file in files:
        folders.setdefault(file.parent, []).append(file)
    clips: list[Path] = []
    for folder, inside in folders.items():
        here = [file for file in inside if is_clip(file)]
        clips += here
        if containers := [file for file in inside if file.suffix.lower() == SUFFIX]:
            clips += [folder] if is_recording(folder) else containers
        elif not here and sum(file.suffix.lower() in pictures.SUFFIXES for file in inside) > 1:
            clips.append(folder)
    if not clips:
        yield InputError(path, "holds no footage", "give recordings, videos, stacks or folders of frames")
    for clip in sorted(clips, key=natural_order):
        yield from _opened(clip)


def _opened(path: Path) -> Iterator[Footage | InputError]:
    try:
        with blame(path, "check the path"):
            path.stat()
        if is_recording(path):
            yield from (Footage(str(recording.path), recording) for recording in recordings_in(path))
        else:
            yield Footage(str(path))
    except InputError as error:
        yield error
