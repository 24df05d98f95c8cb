"""A picture file, or a folder of them."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from pathlib import Path

from faintsight.arrays import Array
from faintsight.errors import InputError, log
from faintsight.frame import Frame
from faintsight.pictures import files_in, name_of, read_picture
from faintsight.sources import tiff
from faintsight.sources.base import Source


def open_picture(path: Path) -> Source:
    pages = tiff.count_pages(path)
    if pages.total > 1 or pages.cut_off:
        stack = (Frame(pixels, index) for index, pixels in enumerate(tiff.read_pages(path, pages)))
        return Source(str(path), stack, pages.total)
    return Source(str(path), (Frame(pixels, name=name_of(path)) for pixels in [read_picture(path)]), 1)


def open_folder(folder: Path) -> Source:
    paths = files_in(folder)
    if not paths:
        inner = next((sub for sub in sorted(folder.glob("[!.]*")) if sub.is_dir() and files_in(sub)), None)
        raise InputError(
            folder,
            "the folder holds no images",
            f"try {inner}" if inner else "give a folder of PNG, JPEG or TIFF files, or name one file",
        )
    skipped: list[InputError] = []

    def frames() -> Generator[Frame, None, None]:
        index = 0
        for path in paths:
            try:
                for name, pixels in _named_pages(path):
                    yield Frame(pixels, index, name=name)
                    index += 1
            except InputError as error:
                log.warning("skipped %s", error)
                skipped.append(error)
                index += 1

    return Source(str(folder), frames(), len(paths), skipped=skipped)


def _named_pages(path: Path) -> Iterator[tuple[str, Array]]:
    pages = tiff.count_pages(path)
    if pages.total > 1 or pages.cut_off:
        for number, pixels in enumerate(tiff.read_pages(path, pages)):
            yield f"{name_of(path)}#{number}", pixels
    else:
        yield name_of(path), read_picture(path)
