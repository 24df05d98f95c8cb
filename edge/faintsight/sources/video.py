"""Video files, through PyAV. Each frame keeps its own size, depth and time."""

from __future__ import annotations

from collections.abc import Generator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.errors import COPY_AGAIN, InputError
from faintsight.core.frame import Frame
from faintsight.files.limits import check_size
from faintsight.sources.base import Source
from faintsight.sources.video_damage import Decoding

SUFFIXES = {
    *(".3gp", ".asf", ".avi", ".dav", ".dv", ".flv", ".m2t", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg"),
    *(".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv", ".y4m"),
}
BARE_SUFFIXES = {".264", ".265", ".h264", ".h265", ".hevc", ".mjpeg", ".mjpg"}
"""Streams without a container. FFmpeg reports a frame rate for them that it has made up."""

_BARE_FORMATS = ("h264", "hevc", "mjpeg", "image2", "_pipe")
_TEXT_AS_VIDEO = ("tty", "bin", "xbin", "adf", "idf")
_COVER_PICTURE = 0x400
_PLANAR = {"gray", *(f"yuv{full}{sampling}p" for full in ("", "j") for sampling in (420, 422, 444))}
_FULL_RANGE = 2
_CONVERT = "convert it to MP4, TIFF or .npy with the program that made it"


def open_video(path: Path) -> Source:
    file = _open(path)
    stream = file.streams.best("video")
    if stream is None or file.format.name in _TEXT_AS_VIDEO:
        raise InputError(path, "holds no picture or video", "give a picture, a video or a folder of them")
    if stream.codec_context is None:
        raise InputError(path, "is a video whose codec is not read", _CONVERT)
    check_size(stream.codec_context.width, stream.codec_context.height, path)
    bare = path.suffix.lower() in BARE_SUFFIXES or file.format.name.endswith(_BARE_FORMATS)
    fps = None if bare else float(stream.average_rate or stream.guessed_rate or 0) or None
    length = (stream.frames or round((file.duration or 0) / 1e6 * fps) or None) if fps else None
    source = Source(str(path), _frames(path, file, Decoding(path, file, stream, fps)), length, fps)
    for other in file.streams.video:
        if other.index != stream.index and other.frames != 1 and not other.disposition & _COVER_PICTURE:
            remedy = f"take it out: ffmpeg -i FILE -map 0:{other.index} -c copy OUT.mkv"
            source.left_out.append(f"a further video stream in {path.name}; {remedy}")
    return source


def _open(path: Path) -> Any:
    import av

    try:
        # An absolute path, or FFmpeg would read a name with a colon as a protocol. With `sortdts` it reads an AVI
        # by its index, and so keeps the frames' times across damage.
        options = {"fflags": "+sortdts"} if path.suffix.lower() == ".avi" else {}
        return av.open(str(path.absolute()), container_options=options, metadata_errors="replace")
    except OSError as error:
        if isinstance(error, PermissionError):
            raise InputError(path, "permission denied", "check the path") from error
    except av.FFmpegError:
        pass
    if path.suffix.lower() in (".mp4", ".mov", ".m4v"):
        remedy = f"{COPY_AGAIN}; if the camera lost power, untrunc can rebuild the index"
        raise InputError(path, "is cut off or damaged, and has no index of its frames", remedy)
    if path.suffix.lower() in SUFFIXES | BARE_SUFFIXES:
        raise InputError(path, "is cut off or damaged at its start", COPY_AGAIN)
    raise InputError(path, f"a {path.suffix or 'nameless'} file of this kind is not a format that is read", _CONVERT)


def _frames(path: Path, file: Any, decoding: Decoding) -> Generator[Frame, None, None]:
    from av.video.reformatter import VideoReformatter

    converter, grey = VideoReformatter(), True
    with file:
        for frame, index, t, damaged in decoding.frames():
            check_size(frame.width, frame.height, path)
            # Once there was colour, a black frame does not change the number of channels back.
            grey = grey and _is_grey(frame)
            turns = round(frame.rotation / 90) % 4
            pixels = _luma(frame) if grey else _pixels(frame, converter)
            pixels = np.ascontiguousarray(np.rot90(pixels, turns) if turns else pixels)
            interlaced = bool(frame.interlaced_frame) and turns % 2 == 0
            yield Frame(pixels, index, t, path=path, interlaced=interlaced, damaged=damaged)


def _is_grey(frame: Any) -> bool:
    """Whether it has 8 bits and no colour at all, as thermal video mostly does."""
    return frame.format.name in _PLANAR and all(
        cv2.minMaxLoc(_plane(chroma))[:2] == (128, 128) for chroma in frame.planes[1:]
    )


def _luma(frame: Any) -> Array:
    luma, name = _plane(frame.planes[0]), frame.format.name
    if frame.color_range == _FULL_RANGE or name.startswith(("gray", "yuvj")):
        return luma.copy()
    return cv2.addWeighted(luma, 255 / 219, luma, 0, -16 * 255 / 219)


def _plane(plane: Any) -> Array:
    return np.ndarray((plane.height, plane.width), np.uint8, plane, strides=(plane.line_size, 1))


def _pixels(frame: Any, converter: Any) -> Array:
    """8-bit video as BGR. Deeper video gets 16 bits a channel, whatever the depth of the file."""
    components = frame.format.components
    deep = max(component.bits for component in components) > 8 or "16" in frame.format.name
    form = "bgr24" if not deep else "gray16le" if len(components) < 3 else "rgb48le"
    pixels: Array = converter.reformat(frame, format=form, threads=1).to_ndarray()
    return pixels[..., ::-1] if form == "rgb48le" else pixels
