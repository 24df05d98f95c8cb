"""Lays the MCAP library's records out as an indexed file.

The library's own writer would do, but it has zstd fixed at level 3, which takes several times as long as level 1 for
files that are a tenth smaller. On a board, that is most of a core.
"""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, BinaryIO

from mcap import records
from mcap.data_stream import RecordBuilder
from mcap.opcode import Opcode
from zstandard import ZstdCompressor

_MAGIC = b"\x89MCAP0\r\n"


class Container:
    def __init__(
        self,
        file: BinaryIO,
        library: str,
        schemas: Sequence[records.Schema],
        channels: Sequence[records.Channel],
        compress: bool,
    ) -> None:
        self._file, self._schemas, self._channels = file, schemas, channels
        self._compressor = ZstdCompressor(level=1) if compress else None
        self._chunks: list[records.ChunkIndex] = []
        self._metadata: list[records.MetadataIndex] = []
        self._counts: Counter[int] = Counter()
        file.write(_MAGIC + _encoded([records.Header("", library)]))

    def add_metadata(self, name: str, values: dict[str, str]) -> None:
        start = self._file.tell()
        length = self._file.write(_encoded([records.Metadata(name, values)]))
        self._metadata.append(records.MetadataIndex(start, length, name))

    def add_chunk(self, messages: Mapping[int, bytes], nanoseconds: int, sequence: int) -> None:
        """One message for each of some channels. The first chunk also declares all channels."""
        pieces, indexes = [] if self._chunks else [_encoded([*self._schemas, *self._channels])], []
        for channel, data in messages.items():
            indexes.append(records.MessageIndex(channel, [(nanoseconds, sum(map(len, pieces)))]))
            pieces.append(_encoded([records.Message(channel, nanoseconds, data, nanoseconds, sequence)]))
        plain = b"".join(pieces)
        compression, data = ("zstd", self._compressor.compress(plain)) if self._compressor else ("", plain)
        chunk = records.Chunk(compression, data, nanoseconds, nanoseconds, zlib.crc32(plain), len(plain))
        start, places = self._file.tell(), {}
        length = self._file.write(_encoded([chunk]))
        for index in indexes:
            places[index.channel_id] = self._file.tell()
            self._file.write(_encoded([index]))
        self._counts.update(places.keys())
        self._chunks.append(
            records.ChunkIndex(
                chunk_length=length,
                chunk_start_offset=start,
                compression=compression,
                compressed_size=len(data),
                message_end_time=nanoseconds,
                message_index_length=self._file.tell() - start - length,
                message_index_offsets=places,
                message_start_time=nanoseconds,
                uncompressed_size=len(plain),
            )
        )

    def finish(self) -> None:
        """A checksum of 0 means that there is none."""
        times = [chunk.message_start_time for chunk in self._chunks]
        statistics = records.Statistics(
            attachment_count=0,
            channel_count=len(self._channels),
            channel_message_counts=self._counts,
            chunk_count=len(self._chunks),
            message_count=self._counts.total(),
            message_end_time=max(times, default=0),
            message_start_time=min(times, default=0),
            metadata_count=len(self._metadata),
            schema_count=len(self._schemas),
        )
        groups: dict[Opcode, Sequence[records.McapRecord]] = {
            Opcode.SCHEMA: self._schemas,
            Opcode.CHANNEL: self._channels,
            Opcode.STATISTICS: [statistics],
            Opcode.CHUNK_INDEX: self._chunks,
            Opcode.METADATA_INDEX: self._metadata,
        }
        self._file.write(_encoded([records.DataEnd(0)]))
        offsets = [
            records.SummaryOffset(kind, self._file.tell(), self._file.write(_encoded(group)))
            for kind, group in groups.items()
        ]
        footer = records.Footer(offsets[0].group_start, self._file.tell(), 0)
        self._file.write(_encoded([*offsets, footer]) + _MAGIC)


def _encoded(some: Iterable[records.McapRecord]) -> bytes:
    builder: Any = RecordBuilder()
    for record in some:
        record.write(builder)
    encoded: bytes = builder.end()
    return encoded
