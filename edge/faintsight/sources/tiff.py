"""TIFF stacks, read a few pages at a time."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2

from faintsight.arrays import Array
from faintsight.errors import InputError, blame
from faintsight.pictures import COPY_AGAIN, FULL_DEPTH, read_header

_BATCH_BYTES = 16_000_000
_LAYOUTS = {
    # First bytes: where the first page's offset is, the formats of an offset and of a tag count, a tag's size.
    b"II*\0": (4, "<I", "<H", 12),
    b"MM\0*": (4, ">I", ">H", 12),
    b"II+\0": (8, "<Q", "<Q", 20),
    b"MM\0+": (8, ">Q", ">Q", 20),
}


class Pages(NamedTuple):
    total: int
    cut_off: bool = False


def count_pages(path: Path) -> Pages:
    """Follows the chain of pages, since OpenCV takes a cut-off stack for a shorter one. Other files have 1."""
    if path.suffix.lower() not in (".tif", ".tiff"):
        return Pages(1)
    with blame(path, "check the path"), path.open("rb") as file:
        if (layout := _LAYOUTS.get(file.read(4))) is None:
            return Pages(1)
        start, offset_format, count_format, tag_size = layout

        def number_at(position: int, form: str) -> int:
            file.seek(position)
            return int(struct.unpack(form, file.read(struct.calcsize(form)))[0])

        seen: set[int] = set()
        try:
            page = number_at(start, offset_format)
            while page and page not in seen:
                following = number_at(
                    page + struct.calcsize(count_format) + tag_size * number_at(page, count_format),
                    offset_format,
                )
                seen.add(page)
                page = following
        except (struct.error, ValueError, OverflowError):
            return Pages(len(seen), cut_off=True)
    return Pages(len(seen))


def read_pages(path: Path, pages: Pages) -> Iterator[Array]:
    """Yields the pages that are whole, and then raises if any is not."""
    read_header(path)
    done, batch = 0, 1
    while done < pages.total:
        with blame(path, COPY_AGAIN, cv2.error):
            _, read = cv2.imreadmulti(str(path), done, min(batch, pages.total - done), flags=FULL_DEPTH)
        if not read:
            break
        done += len(read)
        batch = max(_BATCH_BYTES // read[0].nbytes, 1)
        yield from read
    if pages.cut_off or done < pages.total:
        raise InputError(path, f"the file is cut off or damaged after {done} pages", COPY_AGAIN)
