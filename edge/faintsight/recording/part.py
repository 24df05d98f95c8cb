"""Reads one file of a recording, also one that was cut off."""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.stream_reader import MAGIC_SIZE, breakup_chunk, read_magic
from zstandard import ZstdError

from faintsight.core.errors import COPY_AGAIN, InputError, blame
from faintsight.core.frame import Frame
from faintsight.core.report import Report
from faintsight.recording import layout
from faintsight.recording.layout import Contents, Heading, Notes

_T = TypeVar("_T")
_OPENING = struct.Struct("<BQ")
"""Each MCAP record starts with its kind and its length."""
_FOOTER_BYTES = _OPENING.size + 20 + MAGIC_SIZE
_DAMAGE = (
    *(McapError, msgspec.MsgspecError, struct.error, ZstdError),
    *(LookupError, MemoryError, OverflowError, RuntimeError, TypeError, ValueError),
)
"""What the libraries raise for bytes that make no sense."""


class _Versioned(msgspec.Struct):
    format: int


class Part:
    """Each read opens the file anew, so threads may share one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._newest: tuple[int, dict[int, bytes]] = -1, {}
        with self._open("is not a recording by faintsight, or its start is damaged") as file:
            read_magic(ReadDataStream(file))
            self._start = MAGIC_SIZE + _OPENING.size + _opening(file, MAGIC_SIZE)[1]
            if (version := _metadata(file, self._start, layout.HEADING, _Versioned).format) > layout.FORMAT:
                raise NewerFormat(
                    path, f"has format {version}, and this release reads up to {layout.FORMAT}", "upgrade faintsight"
                )
            self.heading = _metadata(file, self._start, layout.HEADING, Heading)

    @property
    def closed(self) -> bool:
        """False for a file that was cut off, or that is still being written."""
        return self._ending is not None

    @cached_property
    def contents(self) -> Contents:
        if self._ending:
            return self._ending[0]
        contents = Contents()
        for position in range(len(self._chunks) // 2):
            try:
                report = self.report(position)
            except InputError:
                report = Report(contents.last_frame)
            contents.add(report.frame, len(report.detections), list(map(layout.encode_track, report.tracks)))
        return contents

    def notes(self, position: int) -> Notes:
        with self._open_at(position) as file:
            return msgspec.json.decode(self._first_chunk(file, position)[layout.NOTES], type=Notes)

    def frame(self, position: int) -> tuple[Frame, Notes]:
        notes = self.notes(position)
        with self._open_at(position) as file:
            images = _messages(file, self._chunks[2 * position + 1])
            pixels = layout.decode_image(images[layout.IMAGE], notes.dtype, notes.shape)
            counts = (
                layout.decode_image(images[layout.COUNTS], "<u2", notes.shape[:2]) if layout.COUNTS in images else None
            )
        frame = Frame(pixels, notes.frame, notes.t, notes.name, pose=notes.pose, utc=notes.utc, clip=notes.clip)
        frame.counts, frame.interlaced, frame.damaged = counts, notes.interlaced, notes.damaged
        return frame, notes

    def report(self, position: int) -> Report:
        with self._open_at(position) as file:
            messages = self._first_chunk(file, position)
            report = Report.from_dict(msgspec.json.decode(messages[layout.REPORT], type=dict))
            if layout.TRACKS in messages:
                more = msgspec.json.decode(messages[layout.TRACKS], type=layout.Tracks)
                report.tracks, report.searched = list(map(layout.decode_track, more.tracks)), more.searched
        return report

    def _first_chunk(self, file: BinaryIO, position: int) -> dict[int, bytes]:
        """The newest is kept, since a frame's notes and its report are mostly read together."""
        if (newest := self._newest)[0] != position:
            newest = self._newest = position, _messages(file, self._chunks[2 * position])
        return newest[1]

    @cached_property
    def _ending(self) -> tuple[Contents, records.SummaryOffset] | None:
        """The contents, and where the index of chunks lies. This costs the same however long the file is."""
        with suppress(InputError), self._open("") as file:
            end = file.seek(0, os.SEEK_END) - _FOOTER_BYTES
            footer = records.Footer.read(_body(file, end, Opcode.FOOTER))
            offsets = _each(file, footer.summary_offset_start, end, Opcode.SUMMARY_OFFSET)
            groups = {group.group_opcode: group for group in map(records.SummaryOffset.read, offsets)}
            indexes = map(records.MetadataIndex.read, _group(file, groups[Opcode.METADATA_INDEX]))
            places = {index.name: index.offset for index in indexes}
            return _metadata(file, places[layout.CONTENTS], layout.CONTENTS, Contents), groups[Opcode.CHUNK_INDEX]
        return None

    @cached_property
    def _chunks(self) -> list[int]:
        """Where each chunk starts."""
        with self._open("its index is damaged") as file:
            if self._ending:
                return [records.ChunkIndex.read(body).chunk_start_offset for body in _group(file, self._ending[1])]
            chunks = [at for at, kind in _walk(file, self._start, file.seek(0, os.SEEK_END)) if kind == Opcode.CHUNK]
            # After a power cut, a file can have its length but not its last bytes.
            while chunks:
                with suppress(*_DAMAGE):
                    if layout.IMAGE in _messages(file, chunks[-1]):
                        break
                chunks.pop()
            return chunks

    def _open_at(self, position: int) -> AbstractContextManager[BinaryIO]:
        return self._open(f"picture {position + 1} of this file is damaged")

    @contextmanager
    def _open(self, cause: str) -> Iterator[BinaryIO]:
        with blame(self.path, "check the path"), self.path.open("rb") as file:
            try:
                yield file
            except InputError:
                raise
            except _DAMAGE as error:
                raise InputError(self.path, cause, COPY_AGAIN) from error


class NewerFormat(InputError):
    """A file that only a later release can read."""


def _opening(file: BinaryIO, at: int) -> tuple[int, int]:
    file.seek(at)
    kind, length = _OPENING.unpack(file.read(_OPENING.size))
    return kind, length


def _walk(file: BinaryIO, at: int, end: int) -> Iterator[tuple[int, int]]:
    """The place and the kind of each whole record."""
    while at + _OPENING.size <= end:
        kind, length = _opening(file, at)
        if not kind or at + _OPENING.size + length > end:
            return
        yield at, kind
        at += _OPENING.size + length


def _body(file: BinaryIO, at: int, expected: int) -> ReadDataStream:
    kind, length = _opening(file, at)
    if kind != expected or length > os.fstat(file.fileno()).st_size:
        raise ValueError(f"no record of kind {expected} at byte {at}")
    return ReadDataStream(BytesIO(file.read(length)))


def _each(file: BinaryIO, start: int, end: int, kind: int) -> list[ReadDataStream]:
    return [_body(file, at, kind) for at, _ in _walk(file, start, end)]


def _group(file: BinaryIO, group: records.SummaryOffset) -> list[ReadDataStream]:
    return _each(file, group.group_start, group.group_start + group.group_length, group.group_opcode)


def _metadata(file: BinaryIO, at: int, name: str, shape: type[_T]) -> _T:
    record = records.Metadata.read(_body(file, at, Opcode.METADATA))
    if record.name != name:
        raise ValueError(f"no {name} at byte {at}")
    return msgspec.json.decode(record.metadata["json"], type=shape)


def _messages(file: BinaryIO, at: int) -> dict[int, bytes]:
    """A chunk's messages by channel, once their checksum has been found right."""
    inside = breakup_chunk(records.Chunk.read(_body(file, at, Opcode.CHUNK)), validate_crc=True)
    return {record.channel_id: record.data for record in inside if isinstance(record, records.Message)}
