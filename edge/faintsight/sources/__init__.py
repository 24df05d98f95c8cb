"""Chooses the reader for a source. A new kind of source is one module and one line here."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from faintsight.core.errors import COPY_AGAIN, InputError, blame, memory_for
from faintsight.core.parallel import ahead
from faintsight.core.redaction import without_secrets
from faintsight.files import pictures, unread
from faintsight.geo.logs.beside import logs_beside
from faintsight.settings import Settings, resolve
from faintsight.sources import photron, recording, ser, video
from faintsight.sources.base import Source
from faintsight.sources.cameras import find_camera
from faintsight.sources.cameras.feed import Feed
from faintsight.sources.cameras.shot import USUAL_FPS
from faintsight.sources.folder import open_folder
from faintsight.sources.npy import open_npy
from faintsight.sources.posing import with_poses
from faintsight.sources.simulated import open_simulated
from faintsight.sources.stills import open_picture

__all__ = ["Source", "open_source", "open_with"]

_READERS: dict[str, Callable[[Path], Source]] = {
    **dict.fromkeys(pictures.SUFFIXES, open_picture),
    **dict.fromkeys(photron.SUFFIXES, photron.open_photron),
    ser.SUFFIX: ser.open_ser,
    ".npy": open_npy,
}
"""By a file's ending. Any other is tried as a video."""


def open_source(spec: str | Path, **settings: object) -> Source:
    """The frames of an image, a folder, a card, a video, a stack, a recording, `sim:NAME` or a camera.

    `fps=` gives stills a frame rate, overrides a file's own, or asks a camera for one. A camera's frames
    never end: while it is away, the iteration waits for it.
    """
    if isinstance(spec, int):
        raise InputError(spec, "a number names no source", f"write /dev/video{spec}, picamera2:{spec} or csi:{spec}")
    return open_with(spec, resolve([("faintsight.open_source", settings)]))


def open_with(spec: str | Path, settings: Settings) -> Source:
    if camera := find_camera(str(spec), settings):
        feed = Feed(without_secrets(str(spec)), camera, settings.camera)
        source = Source(feed.name, feed.frames(), None, settings.fps or USUAL_FPS, "the camera", True, feed=feed)
    elif str(spec).startswith("sim:"):
        source = _timed(open_simulated(str(spec)), settings)
    else:
        with blame(path := Path(spec), "check the path"):
            path.stat()
        if path.is_dir() and not recording.is_recording(path):
            return open_folder(path, settings, lambda file: _open_path(file, settings))
        source = _open_path(path, settings)
    return with_poses(source, settings)


def _timed(source: Source, settings: Settings) -> Source:
    if settings.fps:
        source.retime(settings.fps)
    return source


def _open_path(path: Path, settings: Settings) -> Source:
    source = recording.open_recording(path, settings) if recording.is_recording(path) else _open_file(path)
    if settings.threads > 2:
        # With two, the thread that prepares and reports has time to decode as well.
        source.wrap(ahead)
    source.files += [path, *logs_beside(path)]
    return _timed(source, settings)


def _open_file(path: Path) -> Source:
    with blame(path, "check the path"):
        if not path.stat().st_size:
            raise InputError(path, "the file is empty", COPY_AGAIN)
    if (kind := path.suffix.lower()) in unread.FORMATS:
        name, remedy = unread.FORMATS[kind]
        raise InputError(path, f"is {name} ({kind[1:].upper()}), a format that is not read", remedy)
    with memory_for(path):
        return _READERS.get(kind, video.open_video)(path)
