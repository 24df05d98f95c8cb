"""Decodes all that a video still holds, and tells lost frames from frames that were never there.

A pause in the time stamps is no damage by itself: many cameras have a variable rate. It counts as a loss only where
the container or the decoder shows a fault at the same place.
"""

from __future__ import annotations

import itertools
import math
import statistics
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from faintsight.core.errors import COPY_AGAIN, InputError, first_few
from faintsight.sources.video_tail import ends_mid_packet, hevc_picture_is_cut, ts_layouts

_REORDERED = 16
"""How many frames a fault may lie from the pause that it causes, since frames are not stored in the order shown."""
_MOST_FAILED_READS = 1000
_BETWEEN_PACKETS = {"matroska": 128, "flv": 128, "asf": 2**16, "mpeg": 2**16}
"""The most bytes in a sound file. The readers of these formats pass over what makes no sense, without a word."""
_H26X = ("h264", "hevc")
_AVI_INDEX_BYTES = 24
_BLANK = bytes(64)
"""H.264 and HEVC never have such a run inside a packet, but a bad block of a card reads as one."""
_MOST_CHECKED_BYTES = 4_000_000
_NAMED_GAPS = 5


class Decoded(NamedTuple):
    frame: Any
    number: int
    """Lost frames are counted."""
    t: float
    damaged: bool


class Decoding:
    """`fps` is None for a stream without times."""

    def __init__(self, path: Path, file: Any, stream: Any, fps: float | None) -> None:
        self._path, self._file, self._stream, self._fps = path, file, stream, fps
        self._format = file.format.name.split(",")[0]
        # With more threads, FFmpeg reports faults late or not at all.
        stream.codec_context.thread_count = 1
        self._settled = bool(fps) and self._format not in ("mpegts", "mpeg")
        """A captured stream may begin in the middle of a picture, so its faults count from the first key frame."""
        self._suspects: deque[float] = deque(maxlen=4096)
        """The times of packets near which frames may have been lost."""
        self._given: deque[float] = deque(maxlen=1024)
        """The times of the newest packets that should each give a frame. The decoder drops some without a word."""
        self._failed = self._spoiled = 0
        self._gaps: list[range] = []
        self._end = 0.0
        """How far the packets of any stream reach, in seconds."""
        self._reached = 0
        """The byte at which the last packet ended."""
        self._begun = 0
        """The byte at which the furthest packet began."""
        self._breaks: deque[tuple[bool, bool]] = deque(maxlen=3)
        """Whether each of the newest packets follows a broken count, and whether it is a key frame."""
        self._unreadable = self._ends_mid_packet = False

    def frames(self) -> Iterator[Decoded]:
        """Raises at the end if anything was lost."""
        number, t, damaged, size = -1, 0.0, False, None
        steps = deque([1 / (self._fps or 1)], maxlen=15)
        start = self._stream.start_time
        last = float(start * self._stream.time_base) - steps[0] if self._settled and start is not None else None
        failed = 0
        for frame in self._decoded():
            stamp, usual = self._stamp(frame), statistics.median_low(steps)
            step = usual if stamp is None or last is None else stamp - last
            lost, failed = 0 if self._fps else self._failed - failed, self._failed
            if stamp is None or last is None or 0 < step < 1.5 * usual or not self._fault_between(last, stamp, usual):
                steps.extend([step] * (step > 0 and number >= 0))
            elif step > 0 and size in (None, (frame.width, frame.height)):
                lost = round(step / usual) - 1
            elif step <= 0 and not frame.key_frame:
                # After a fault the decoder may let an old picture out late. Its place was counted as lost.
                continue
            if lost:
                self._gaps.append(range(number + 1, number + 1 + lost))
            if self._fps:
                t = lost * usual if number < 0 else t + (step if step > 0 else usual)
            # Where two recordings were joined, the time stamps start afresh with a key frame.
            stray = stamp is None or (-1 < step <= 0 and not frame.key_frame)
            last = last + usual if stray and last is not None else stamp
            self._settled |= frame.key_frame
            # Until the next key frame, pictures are predicted from what was lost.
            damaged = frame.is_corrupt or frame.opaque is not None or ((damaged or lost > 0) and not frame.key_frame)
            self._spoiled += damaged and self._settled
            number, size = number + 1 + lost, (frame.width, frame.height)
            yield Decoded(frame, number, round(t, 9), damaged)
        self._raise_if_damaged(number)

    def _fault_between(self, one: float, other: float, interval: float) -> bool:
        if any(one + 0.75 * interval < given < other - 0.75 * interval for given in self._given):
            return True
        margin = _REORDERED * interval
        return any(min(one, other) - margin <= suspect <= max(one, other) + margin for suspect in self._suspects)

    def _stamp(self, frame: Any) -> float | None:
        # An AVI stores only the order of decoding.
        ticks = frame.dts if self._format == "avi" and self._stream.codec_context.has_b_frames else frame.pts
        return float(ticks * self._stream.time_base) if self._fps and ticks is not None else None

    def _decoded(self) -> Iterator[Any]:
        import av

        codec = self._stream.codec_context
        # A packet's mark goes with its frame.
        codec.copy_opaque = True
        keys: deque[Any] = deque(maxlen=2)
        packets: Iterator[Any] = itertools.chain(self._packets(), [None])
        for packet, following in itertools.pairwise(packets):
            if following is None and self._is_unfinished(packet, keys):
                packet.opaque = self._ends_mid_packet = True
            if packet.is_keyframe:
                keys.append(packet)
            if codec.name in _H26X and packet.pts is not None and self._format != "avi" and not packet.is_discard:
                self._given.append(float(packet.pts * packet.time_base))
            if codec.name in _H26X and self._has_hole(packet):
                packet.opaque = True
                self._suspect(packet)
            try:
                frames = codec.decode(packet)
            except av.FFmpegError:
                self._failed += self._settled
                self._suspect(packet)
                continue
            if any(frame.is_corrupt for frame in frames):
                self._suspect(packet)
            yield from frames
        try:
            yield from codec.decode(None)
        except av.FFmpegError:
            self._failed += 1

    def _is_unfinished(self, last: Any, keys: Iterable[Any]) -> bool:
        if ends_mid_packet(self._path, self._format, self._begun):
            return True
        hevc = self._stream.codec_context.name == "hevc" and self._format in ("hevc", "mpegts")
        return hevc and hevc_picture_is_cut(list(map(bytes, keys)), bytes(last))

    def _has_hole(self, packet: Any) -> bool:
        """Of a kind that the decoder may not notice."""
        if self._format == "mpegts":
            # HEVC's decoder seldom does. Where two streams were joined, a key frame follows the broken count.
            self._breaks.append((packet.is_corrupt, packet.is_keyframe))
            broken = self._breaks[0][0] and len(self._breaks) == 3 and not any(key for _, key in self._breaks)
            return bool(broken and self._stream.codec_context.name == "hevc")
        return self._format != "avi" and _BLANK in bytes(packet).rstrip(b"\0" if self._fps else b"")

    def _packets(self) -> Iterator[Any]:
        """The video's. Those of the other streams show how much of the file is there."""
        previous = None
        for packet in self._every_packet():
            ticks = packet.dts if packet.pts is None else packet.pts
            if ticks is not None and packet.time_base:
                self._end = max(self._end, float((ticks + (packet.duration or 0)) * packet.time_base))
            passed = 0 < self._reached < (packet.pos or 0) - _BETWEEN_PACKETS.get(self._format, math.inf)
            if passed or packet.is_corrupt:
                self._suspect(previous or packet)
                self._suspect(packet)
            if passed and previous and self._far_apart(previous, packet):
                # The hole may have begun inside it, which HEVC's decoder does not notice.
                previous.opaque = True
            self._reached = packet.pos + packet.size if packet.pos else 0
            self._begun = max(self._begun, packet.pos or 0)
            if packet.stream_index == self._stream.index:
                if self._format == "mpegts" and previous and self._lost_sync(previous, packet):
                    self._suspect(previous)
                    self._suspect(packet)
                # Joining two transport streams marks a sound packet as corrupt.
                self._unreadable |= packet.is_corrupt and self._format != "mpegts"
                previous = packet
                yield packet

    def _far_apart(self, one: Any, other: Any) -> bool:
        times = [each.pts * each.time_base for each in (one, other) if each.pts is not None and each.time_base]
        return len(times) == 2 and bool((times[1] - times[0]) * (self._fps or 0) > _REORDERED)

    def _every_packet(self) -> Iterator[Any]:
        import av

        for _ in range(_MOST_FAILED_READS):
            try:
                yield from (packet for packet in self._file.demux() if packet.size)
                return
            except av.FFmpegError:
                self._unreadable = True
            except IndexError:
                # PyAV's answer to a stream that appeared in mid-file, once the file has ended.
                return

    def _lost_sync(self, previous: Any, packet: Any) -> bool:
        """A transport stream's own counter has four bits, and so misses one hole in sixteen."""
        if None in (previous.pos, packet.pos, previous.dts, packet.dts) or packet.pos <= previous.pos:
            return False
        if (packet.dts - previous.dts) * packet.time_base * (self._fps or 0) < 1.5:
            return False
        with self._path.open("rb") as file:
            file.seek(previous.pos)
            between = file.read(min(packet.pos - previous.pos, _MOST_CHECKED_BYTES))
        return not ts_layouts(between)

    def _suspect(self, packet: Any) -> None:
        if (ticks := packet.dts if packet.pts is None else packet.pts) is not None and packet.time_base:
            self._suspects.append(float(ticks * packet.time_base))

    def _is_cut_off(self) -> bool:
        """FFmpeg ends such a file without a word, so its end is compared with what its header promised."""
        stream, interval = self._stream, 1 / (self._fps or 1)
        if self._format == "mov":
            return any(entry.pos + entry.size > self._file.size for entry in stream.index_entries[-1:])
        if self._format == "avi":
            # A sound one may end in a few empty frames, but then its index follows them.
            duration = float(stream.frames * stream.time_base)
            indexed = self._reached + _AVI_INDEX_BYTES <= self._file.size
            return self._end < (_nearly(duration) if indexed else duration - interval / 2)
        duration = (self._file.duration or 0) / 1e6
        if self._format == "matroska":
            # A stream has a duration of its own only if FFmpeg has guessed it from the bit rate.
            return stream.duration is None and self._end < duration - 2.5 * interval
        return self._format in ("asf", "flv", "mxf") and self._end < _nearly(duration)

    def _raise_if_damaged(self, last: int) -> None:
        causes = []
        if self._gaps:
            named = (f"{gap[0]}-{gap[-1]}" if gap[1:] else gap[0] for gap in self._gaps)
            causes.append(f"{_frames(sum(map(len, self._gaps)))} lost ({first_few(named, _NAMED_GAPS)})")
        elif self._failed:
            causes.append(f"{_frames(self._failed)} lost")
        if self._spoiled:
            causes.append(f"{_frames(self._spoiled)} spoiled")
        if last < 0 or self._ends_mid_packet or self._is_cut_off():
            causes.append(f"it ends after {last + 1} frames")
        elif self._unreadable and not causes:
            causes.append("a part of it cannot be read")
        if causes:
            raise InputError(self._path, f"the video is damaged or cut off: {', '.join(causes)}", COPY_AGAIN)


def _frames(count: int) -> str:
    return "1 frame is" if count == 1 else f"{count} frames are"


def _nearly(duration: float) -> float:
    """A stated length may count trimmed frames, so only a large shortfall means damage."""
    return min(duration - 2, 0.9 * duration)
