"""A folder of pictures and videos, or a camera's whole card."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from pathlib import Path

from msgspec.structs import replace

from faintsight.core.errors import InputError, blame, log
from faintsight.core.frame import Clip, Frame
from faintsight.files import pictures, unread
from faintsight.files.folders import files_below, files_in, is_hidden, name_of, natural_order
from faintsight.geo.logs.beside import logs_beside
from faintsight.settings import Settings
from faintsight.sources import ser, video
from faintsight.sources.base import Source
from faintsight.sources.posing import with_poses
from faintsight.sources.stills import open_pictures

_VIDEOS = video.SUFFIXES | video.BARE_SUFFIXES | {ser.SUFFIX}
_DCIM = "dcim"


def open_folder(folder: Path, settings: Settings, open_file: Callable[[Path], Source]) -> Source:
    """The photos come first, and then each video as a sequence of its own. `open_file` opens one, without poses."""
    photos, videos, others = _contents(folder, bool(settings.fps))
    logs = {file for path in videos for file in logs_beside(path)}
    left_out = unread.count_by_kind((path for path in others if path not in logs), folder)
    if not photos and not videos:
        raise _empty(folder, others)
    stills = open_pictures(str(folder), photos, folder, settings.threads)
    stills.files += [folder, *logs_beside(folder), *videos, *logs]
    stills.left_out = left_out
    if settings.fps:
        stills.retime(settings.fps)
    if photos:
        # A log that is named for a folder with videos is theirs.
        stills = with_poses(stills, replace(settings, geo=replace(settings.geo, log="")) if videos else settings)
    return _with_videos(stills, photos, videos, folder, settings, open_file) if videos else stills


def _contents(folder: Path, one_sequence: bool) -> tuple[list[Path], list[Path], list[Path]]:
    """The photos, the videos and all else. Only a card is searched below its top."""
    with blame(folder, "check the path"):
        top = sorted((path for path in folder.iterdir() if not is_hidden(path)), key=natural_order)
    inside = _DCIM in (part.lower() for part in folder.resolve().parts)
    card = inside or any(path.name.lower() == _DCIM and path.is_dir() for path in top)
    photos, videos, others = list[Path](), list[Path](), list[Path]()
    for path in _on_card(top) if card else top:
        kind, below = "" if path.is_dir() else path.suffix.lower(), path.parts[len(folder.parts) :]
        # Outside DCIM, some cameras keep videos, but pictures there are thumbnails.
        wanted = inside or len(below) == 1 or below[0].lower() == _DCIM
        (photos if kind in pictures.SUFFIXES and wanted else videos if kind in _VIDEOS else others).append(path)
    if one_sequence and photos and not card:
        return photos, [], others + videos
    return photos, videos, others


def _on_card(top: list[Path]) -> Iterator[Path]:
    for path in top:
        try:
            yield from files_below(path) if path.is_dir() else [path]
        except InputError:
            # The system's own folders, such as lost+found, are closed to users.
            if path.name.lower() == _DCIM:
                raise
            yield path


def _empty(folder: Path, others: list[Path]) -> InputError:
    if foreign := next((path for path in others if path.suffix.lower() in unread.FORMATS), None):
        kind, remedy = unread.FORMATS[foreign.suffix.lower()]
        return InputError(folder, f"holds no images that are read: {name_of(foreign, folder)} is {kind}", remedy)
    inner = next((path for path in others if path.is_dir() and files_in(path, pictures.SUFFIXES | _VIDEOS)), None)
    remedy = f"try {inner}" if inner else "give a folder of pictures or videos, or name one file"
    return InputError(folder, "the folder holds no images or videos", remedy)


def _with_videos(
    stills: Source,
    photos: list[Path],
    videos: list[Path],
    folder: Path,
    settings: Settings,
    open_file: Callable[[Path], Source],
) -> Source:
    def leave_out(line: str) -> None:
        whole.left_out.append(line)
        log.warning("left out: %s", line)

    def posed(path: Path) -> Source:
        part = open_file(path)
        try:
            return with_poses(part, settings, among_others=len(videos) > 1)
        except InputError as error:
            # A log that cannot be read is no reason to leave its video unsearched.
            whole.skip(error)
            return open_file(path)

    def clip(path: Path, start: int) -> Iterator[Frame]:
        with posed(path) as part:
            if whole.every_frame and not part.fps:
                raise InputError(path, "has no frame rate", "give one with --fps")
            for line in part.left_out:
                leave_out(line)
            which = Clip(name_of(path, folder), part.fps)
            for frame in part:
                frame.clip, frame.name, frame.index = which, f"{which.name}#{frame.index}", start + frame.index
                yield frame

    def frames() -> Generator[Frame, None, None]:
        following = 0
        with stills:
            if whole.every_frame and photos and not settings.fps:
                leave_out(f"{len(photos)} photos, since this detector looks for movers")
            else:
                for frame in stills:
                    following = frame.index + 1
                    yield frame
                following = max(following, len(photos))
        for path in videos:
            start = following
            try:
                for frame in clip(path, start):
                    following = frame.index + 1
                    yield frame
            except InputError as error:
                whole.skip(error)
                following = max(following, start + 1)

    whole = Source(str(folder), frames(), _length(len(photos), videos, open_file), stills.fps, stills.fps_origin)
    whole.files, whole.skipped, whole.left_out = stills.files, stills.skipped, stills.left_out
    return whole


def _length(photos: int, videos: list[Path], open_file: Callable[[Path], Source]) -> int:
    """An estimate, for the progress bar."""
    total = photos
    for path in videos:
        try:
            with open_file(path) as part:
                total += part.length or 2
        except InputError:
            total += 1
    return total
