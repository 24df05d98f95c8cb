"""Tells whether a stream without an index ends in the middle of a packet. FFmpeg drops such a packet without a word."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

_SYNC, _TS_PACKET_SIZES = 0x47, (188, 192, 204)
_LONGEST_TAIL = 16_000_000
_PADDING = 4096
_FLV_TAGS = (8, 9, 18)
_PACK, _PROGRAM_END = 0xBA, 0xB9


def ends_mid_packet(path: Path, container: str, last: int) -> bool:
    """`last` is the byte at which the last packet that FFmpeg gave begins.

    Whatever a camera appends after the stream, such as its GPS log, is not taken for a packet.
    """
    if container not in ("mpegts", "flv", "mpeg", "mjpeg", "jpeg_pipe"):
        return False
    with path.open("rb") as file:
        file.seek(last)
        tail = file.read(_LONGEST_TAIL)
    if len(tail) == _LONGEST_TAIL:
        return False
    if container == "mpegts":
        return _transport_stream_is_cut(tail)
    if container in ("flv", "mpeg"):
        return _overruns(tail, _flv_tag_length if container == "flv" else _program_packet_length)
    return tail.rfind(b"\xff\xd9") < tail.rfind(b"\xff\xd8")


def hevc_picture_is_cut(keys: list[bytes], last: bytes) -> bool:
    """HEVC's decoder reads on past the end of a picture's data, so other bytes there change only one that was cut.

    `keys` are the two key frames before the `last` packet. With fewer, pictures that refer back past one are dropped.
    """
    import av

    def pictures(padding: bytes) -> list[bytes]:
        codec = av.CodecContext.create("hevc", "r")
        codec.thread_count, codec.options = 1, {"flags": "+output_corrupt"}
        packets = [av.Packet(content) for content in (*keys, last + padding)]
        try:
            return [frame.to_ndarray().tobytes() for packet in (*packets, None) for frame in codec.decode(packet)]
        except (av.FFmpegError, ValueError):
            return []

    return pictures(b"\x55" * _PADDING) != pictures(b"\xa7" * _PADDING)


def ts_layouts(content: bytes) -> list[tuple[int, int]]:
    """Each offset and packet size at which a transport stream's sync bytes recur throughout."""
    # M2TS has four bytes before each packet.
    return [(first, size) for first in (0, 4) for size in _TS_PACKET_SIZES if set(content[first::size]) == {_SYNC}]


def _transport_stream_is_cut(tail: bytes) -> bool:
    layouts = ts_layouts(tail)
    return bool(layouts) and all((len(tail) - first) % size not in (0, 188) for first, size in layouts)


def _overruns(tail: bytes, length_of: Callable[[bytes], int]) -> bool:
    """`length_of` gives a packet's length from its first bytes, or 0 if they begin none."""
    start = 0
    while start < len(tail) and (length := length_of(tail[start : start + 14].ljust(14, b"\0"))):
        start += length
    return start > len(tail)


def _flv_tag_length(head: bytes) -> int:
    return 15 + int.from_bytes(head[1:4], "big") if head[0] in _FLV_TAGS else 0


def _program_packet_length(head: bytes) -> int:
    if not head.startswith(b"\0\0\1") or head[3] <= _PROGRAM_END:
        return 0
    if head[3] == _PACK:
        return 14 + (head[13] & 7) if head[4] >> 6 == 1 else 12
    return 6 + int.from_bytes(head[4:6], "big")
