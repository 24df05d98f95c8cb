"""TIFF pictures and stacks, through tifffile, a page at a time."""

from __future__ import annotations

import itertools
import math
import operator
import struct
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.errors import InputError, blame
from faintsight.files.limits import PICTURE_FILE, check_size
from faintsight.files.orientation import ORIENTATION, upright

SUFFIXES = {".btf", ".tif", ".tiff"}
STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_DAMAGED = "it is cut off or damaged, so copy it again"
_PREVIEW, _MASK = 1, 4
_PHOTOMETRIC, _NO_DATA = 262, 42113
_WHITE_IS_ZERO, _GREY, _RGB, _PALETTE, _CMYK, _YCBCR, _LAB = 0, 1, 2, 3, 5, 6, 8
_JPEG = (6, 7)
_ALPHAS = (1, 2)
_METADATA = (700, 34665, 34853)


class _Picture(NamedTuple):
    page: Any
    planes: int = 1
    mask: Any = None


def is_tiff(path: Path) -> bool:
    """By its content, since a file may have another format's ending."""
    with blame(path, "check the path"), path.open("rb") as file:
        return file.read(4) in STARTS


def count_pages(path: Path) -> int:
    """Without previews and masks. Whatever is missing from a file that was cut off counts as one."""
    with _opened(path) as file:
        return sum(picture.planes for picture in _pictures(file))


def read_pages(path: Path) -> Generator[Array | None, None, None]:
    """Yields None for a damaged page and goes on; at the end it raises if there was one.

    Transparent pixels and those with the no-data value are NaN.
    """
    with _opened(path) as file:
        yield from _pages(path, file, holes=True)


def read_first(path: Path, holes: bool) -> tuple[Array, bool]:
    """The first sound page, and whether the file has EXIF, GPS or XMP tags. Without `holes`, nothing is made NaN."""
    with _opened(path) as file:
        pixels = next(pixels for pixels in _pages(path, file, holes) if pixels is not None)
        return pixels, any(tag in file.pages.first.tags for tag in _METADATA)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import tifffile

    # tifffile and its codecs meet damage with errors of many types.
    with blame(path, _DAMAGED, Exception), tifffile.TiffFile(path, is_scanimage=False, is_lsm=False) as file:
        yield file


def _pages(path: Path, file: Any, holes: bool) -> Iterator[Array | None]:
    pictures = _pictures(file)
    first = list(itertools.islice(pictures, 2))
    stack = sum(picture.planes for picture in first if picture.page is not None) > 1
    planes = (pixels for each in itertools.chain(first, pictures) for pixels in _decoded(file, each, holes, stack))
    lost = []
    for number, pixels in enumerate(planes):
        if pixels is None:
            lost.append(number)
        yield pixels
    if lost:
        which = f"page {lost[0]}" + (f" and {len(lost) - 1} more" if lost[1:] else "")
        raise InputError(path, f"{which if number else 'its pixels'} cannot be read", _DAMAGED)


def _pictures(file: Any) -> Iterator[_Picture]:
    """The last has no page if the chain of pages does not end as it should."""
    held = None
    try:
        for page in file.pages:
            if not held or not page.subfiletype & (_PREVIEW | _MASK):
                if held and not held.page.subfiletype & _PREVIEW:
                    yield held
                held = _Picture(page, _planes(file, page))
            elif page.subfiletype == _MASK:
                held = held._replace(mask=page)
        # tifffile takes a stack that was cut off for a shorter one.
        file.filehandle.seek(file.pages.next_page_offset)
        broken = struct.unpack(file.tiff.offsetformat, file.filehandle.read(file.tiff.offsetsize))[0]
    except Exception:
        broken = True
    if held:
        yield held
    if broken or not held:
        yield _Picture(None)


def _planes(file: Any, page: Any) -> int:
    """ImageJ's stacks over 4 GB, and MetaMorph's, have one page of tags and then their pictures end to end."""
    if page.index or len(file.pages) > 1:
        return 1
    if not page.is_final:
        return int(page.imagedepth)
    stated = (file.imagej_metadata or {}).get("images", 1)
    if not file.is_imagej and (file.is_stk or (file.is_shaped and file.series[0].is_truncated)):
        stated = file.series[0].size // page.size
    # One more than fits is enough to show that the file was cut off.
    return int(page.imagedepth * max(min(stated, file.filehandle.size // page.nbytes + 1), 1))


def _decoded(file: Any, picture: _Picture, holes: bool, stack: bool) -> Iterator[Array | None]:
    (page, count, mask), done = picture, 0
    try:
        _check(file, page)
        for bands in _bands(file, page, count):
            pixels, unknown = _picture(page, bands)
            if mask is not None and mask.shape == pixels.shape[:2]:
                unknown = (mask.asarray() == 0) | (False if unknown is None else unknown)
            # All pages of a stack get one type, whether or not they have a hole.
            if holes and unknown is not None and (stack or unknown.any()):
                pixels = pixels.astype(np.promote_types(pixels.dtype, np.float32))
                pixels[unknown] = np.nan
            yield upright(pixels, page.tags.valueof(ORIENTATION))
            done += 1
    except (InputError, MemoryError):
        raise
    except Exception:
        yield from [None] * (count - done)


def _check(file: Any, page: Any) -> None:
    import tifffile

    if page is None:
        raise ValueError("missing")
    path = file.filehandle.path
    check_size(page.imagewidth, page.imagelength, path)
    if page.nbytes > PICTURE_FILE:
        raise InputError(path, f"has a page of over {PICTURE_FILE // 10**9} GB", "cut it into tiles")
    if page.compression not in tifffile.TIFF.DECOMPRESSORS and (name := getattr(page.compression, "name", None)):
        cause = f"has the compression {name}, which is not read"
        raise InputError(path, cause, "convert it: gdal_translate -co COMPRESS=DEFLATE IN.tif OUT.tif")
    if not page.size or max(map(operator.add, page.dataoffsets, page.databytecounts)) > file.filehandle.size:
        raise ValueError("cut off")


def _bands(file: Any, page: Any, count: int) -> Iterator[Array]:
    """Each plane as (height, width, bands), whatever the layout."""
    for later in range(count // page.imagedepth):
        if later:
            file.filehandle.seek(page.dataoffsets[0] + later * page.nbytes)
            stored = file.filehandle.read_array(file.byteorder + page.dtype.char, page.size)
        elif page.photometric == _YCBCR and page.compression not in _JPEG:
            # tifffile leaves subsampled colour to others.
            (colour,) = cv2.imreadmulti(file.filehandle.path, page.index, 1, flags=cv2.IMREAD_UNCHANGED)[1]
            stored = colour[..., 2::-1]
        else:
            stored = page.asarray(maxworkers=1)
        for plane in stored.reshape(page.shaped).transpose(1, 2, 3, 4, 0):
            yield plane.reshape(page.imagelength, page.imagewidth, -1)


def _picture(page: Any, bands: Array) -> tuple[Array, Array | None]:
    """Grey or BGR, and where it is unknown, if the page has a way to say so."""
    unknown = None
    if alphas := _alphas(page, bands):
        transparent, bands = bands[..., alphas[0]] == 0, np.delete(bands, alphas, 2)
        # Some programs leave a band of zeros that means nothing.
        unknown = transparent & ~transparent.all()
    if (value := _no_data(page, bands.dtype)) is not None:
        unknown = (bands == value).all(2) | (False if unknown is None else unknown)
    return _colours(page, bands), unknown


def _alphas(page: Any, bands: Array) -> list[int]:
    first = bands.shape[2] - len(page.extrasamples)
    if declared := [band for band, kind in enumerate(page.extrasamples, first) if kind in _ALPHAS]:
        return declared
    # Mapping programs often leave it undeclared, as a last band that is either empty or full.
    last, full = bands[..., -1], (1, 255, 65535)
    plain = bands.shape[2] > 1 and page.extrasamples and last.max() in full and np.isin(last, (0, last.max())).all()
    return [bands.shape[2] - 1] if plain else []


def _no_data(page: Any, dtype: np.dtype[Any]) -> Any:
    """GDAL's tag is text, which may be rounded to just beyond what the pixels' type holds."""
    with suppress(ValueError):
        value = float(str(page.tags.valueof(_NO_DATA, "")).replace(",", "."))
        if dtype.kind != "f":
            return value
        limit = float(np.finfo(dtype).max)
        return dtype.type(math.copysign(limit, value) if math.isclose(abs(value), limit, rel_tol=1e-4) else value)
    return None


def _colours(page: Any, bands: Array) -> Array:
    kind, count = page.tags.valueof(_PHOTOMETRIC, _GREY), bands.shape[2]
    if kind == _PALETTE and page.colormap is not None and page.bitspersample <= 8:
        table = (page.colormap.T >> 8 * (page.colormap.max() > 255)).astype(np.uint8)
        bands = (table[:, :1] if (table == table[:, :1]).all() else table)[bands[..., 0].astype(np.uint8)]
        kind, count = _RGB, bands.shape[2]
    if bands.dtype.kind in "bc":
        bands = np.abs(bands) if bands.dtype.kind == "c" else bands * np.uint8(255)
    top = 255 if page.bitspersample == 1 else 2**page.bitspersample - 1 if kind in (_WHITE_IS_ZERO, _CMYK) else 0
    if kind == _WHITE_IS_ZERO and bands.dtype.kind == "u":
        bands = (top - bands).astype(bands.dtype)
    if kind == _CMYK and count == 4:
        bands = ((top - bands[..., :3]) * (1 - bands[..., 3:] / top)).round().astype(bands.dtype)
        kind, count = _RGB, 3
    if kind in (_RGB, _YCBCR) and count == 3:
        return bands[..., ::-1]
    if count == 1 or kind == _LAB:
        return bands[..., 0]
    with np.errstate(over="ignore", invalid="ignore"):
        mean: Array = bands.mean(2, dtype=np.promote_types(bands.dtype, np.float32))
    return mean
