"""A picture file, or a folder of them."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from faintsight.core.arrays import Array
from faintsight.core.errors import InputError, log
from faintsight.core.frame import Frame
from faintsight.core.parallel import in_order
from faintsight.files import fits, tiff
from faintsight.files.folders import name_of
from faintsight.files.pictures import read_tagged
from faintsight.files.radiometric import read_counts
from faintsight.sources.base import Source

_SMALL_BYTES = 250_000


def stack_in(path: Path) -> tuple[int, Iterator[Array | None]] | None:
    """The length and the pages of a TIFF stack or a FITS cube, with None for a damaged page. None for one picture."""
    if path.suffix.lower() in fits.SUFFIXES:
        return (planes, fits.read_planes(path)) if (planes := fits.count_planes(path)) > 1 else None
    if path.suffix.lower() in tiff.SUFFIXES and tiff.is_tiff(path) and (pages := tiff.count_pages(path)) > 1:
        return pages, tiff.read_pages(path)
    return None


def open_picture(path: Path) -> Source:
    if stack := stack_in(path):
        return Source(str(path), _pages(path, stack[1], None), stack[0])
    return Source(str(path), (frame for frame in [_still(path, name_of(path))]), 1)


def open_pictures(name: str, paths: Sequence[Path], within: Path | None = None, threads: int = 1) -> Source:
    """Frames are named by their path from the folder `within`, or else by their file's name."""
    skipped: list[InputError] = []

    def read(path: Path) -> Iterable[Frame] | InputError:
        try:
            stack = stack_in(path)
            return _pages(path, stack[1], name_of(path, within)) if stack else [_still(path, name_of(path, within))]
        except InputError as error:
            return error

    def frames() -> Generator[Frame, None, None]:
        following = 0
        files = in_order(read, paths, threads) if _worth_threads(paths, threads) else (read(path) for path in paths)
        with closing(files):
            for file in files:
                start = following
                try:
                    if isinstance(file, InputError):
                        raise file
                    for frame in file:
                        frame.index += start
                        following = frame.index + 1
                        yield frame
                except InputError as error:
                    log.warning("skipped %s", error)
                    skipped.append(error.with_traceback(None))
                    following += 1

    return Source(name, frames(), len(paths), files=list(paths), skipped=skipped)


def _worth_threads(paths: Sequence[Path], threads: int) -> bool:
    """With two, the thread that prepares and reports has time to decode small pictures as well."""
    with suppress(OSError):
        if threads == 2 and paths and paths[0].stat().st_size < _SMALL_BYTES:
            return False
    return threads > 1


def _pages(path: Path, pages: Iterator[Array | None], name: str | None) -> Generator[Frame, None, None]:
    for number, pixels in enumerate(pages):
        if pixels is not None:
            yield Frame(pixels, number, name=name and f"{name}#{number}", path=path)


def _still(path: Path, name: str) -> Frame:
    pixels, tagged = read_tagged(path)
    frame = Frame(pixels, name=name, path=path)
    if tagged:
        from faintsight.geo.photo import read_photo_pose

        frame.pose, frame.utc = read_photo_pose(path)
        frame.counts = read_counts(path, pixels)
    return frame
