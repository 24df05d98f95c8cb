"""Heartbeats, tracks and thumbnails in the 128 bytes of MAVLink's TUNNEL. Each is complete in itself."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec import inspect

from faintsight.core.report import REPORT_VERSION
from faintsight.core.tracks import DECIMALS, FIELDS, Track
from faintsight.link import bare_jpeg, patches, wire
from faintsight.link.keys import Key
from faintsight.link.varints import Reader, Value, pack

PAYLOAD_TYPE = 0xFA15
"""Tells our TUNNEL messages from others'. MAVLink leaves the numbers above 32767 to anyone."""
MAX_PAYLOAD = 128
TAG_BYTES = 8
ENVELOPE = struct.Struct(">B6sI")
"""The version, the signed bit and the kind; the run id; the sequence number."""
ROOM = MAX_PAYLOAD - ENVELOPE.size

_VERSION, _SIGNED, _KIND_BITS = 0x10, 0x08, 0x07
_KINDS = (wire.HEARTBEAT, wire.TRACKS, wire.THUMBNAIL)
_TEXT_BYTES = (96, 64, 48, 32, 24, 16, 8, 0)
"""Texts are cut to the first of these lengths with which the body fits."""
_USUAL_DECIMALS = 3
_FLAGS = ("replayed",)
"""The metrics that are true or false."""


def _plain_type(kind: inspect.Type) -> type | None:
    kinds = kind.types if isinstance(kind, inspect.UnionType) else (kind,)
    plain = {inspect.BoolType: bool, inspect.IntType: int, inspect.FloatType: float, inspect.StrType: str}
    return next((plain[type(each)] for each in kinds if type(each) in plain), None)


_FIELDS = msgspec.structs.fields(Track)
_TYPES = {field.name: _plain_type(inspect.type_info(field.type)) for field in _FIELDS}
_DEFAULTS = {field.name: field.default for field in _FIELDS}
_SCALES = {
    name: 10 ** (DECIMALS | {"radius": 1}).get(name, _USUAL_DECIMALS) for name in FIELDS if _TYPES[name] is float
}


def seal(body: bytes, run: str, seq: int, key: Key | None = None) -> bytes:
    """The payload for a body, whose first byte is its kind."""
    payload = ENVELOPE.pack(_VERSION | _SIGNED * bool(key) | body[0], bytes.fromhex(run), seq) + body[1:]
    return payload + key.tag(payload)[:TAG_BYTES] if key else payload


def signed(payload: bytes, key: Key) -> bool:
    return len(payload) > TAG_BYTES and key.made(payload[-TAG_BYTES:], payload[:-TAG_BYTES])


def heartbeat(metrics: dict[str, Any], room: int) -> bytes:
    """Names and values in turn. A list repeats its name, and fractions are rounded away."""
    pairs = [(name, value) for name, given in metrics.items() for value in _metric_values(given)]
    while True:
        for most in _TEXT_BYTES:
            # The status is never cut.
            cut = [(name, value if name == "status" else _cut(value, most)) for name, value in pairs]
            if len(packed := pack(each for pair in cut for each in pair)) <= room:
                return _body(wire.HEARTBEAT, packed)
        pairs.pop()


def tracks(entries: Sequence[Track], run: str, room: int) -> tuple[bytes, int]:
    """A body with as many of the entries as fit, from the first on, and their number."""
    packed, count = b"", 0
    before: dict[str, Value] = {}
    for entry in entries:
        for most in _TEXT_BYTES[: 1 if count else None]:
            row = _row(entry, run, most)
            if len(packed) + len(more := pack(_changes(row, before))) <= room:
                break
        else:
            break
        packed, before, count = packed + more, row, count + 1
    return _body(wire.TRACKS, packed), max(count, 1)


def thumbnail(cut: patches.Cut, track: int, room: int) -> bytes:
    head = pack([track, cut.frame, *cut.size, *cut.box])
    return _body(wire.THUMBNAIL, head + bare_jpeg.encode(patches.close_up(cut), room - len(head)))


def parse(payload: bytes) -> wire.Datagram | None:
    """The datagram that a payload stands for, or None for anything that is not ours."""
    try:
        first, run, seq = ENVELOPE.unpack_from(payload)
        if first & ~(_SIGNED | _KIND_BITS) != _VERSION or len(payload) > MAX_PAYLOAD:
            return None
        kind, end = _KINDS[first & _KIND_BITS], -TAG_BYTES if first & _SIGNED else None
        reader = Reader(payload[ENVELOPE.size : end])
        content = {wire.HEARTBEAT: _read_metrics, wire.TRACKS: _read_tracks, wire.THUMBNAIL: _read_patch}[kind](reader)
    except (ValueError, IndexError, struct.error):
        return None
    return wire.checked({**content, "v": REPORT_VERSION, "type": kind, "run": run.hex(), "seq": seq})


def _body(kind: str, packed: bytes) -> bytes:
    return bytes([_KINDS.index(kind)]) + packed


def _cut(value: Value, most: int) -> Value:
    return value.encode(errors="replace")[:most].decode(errors="ignore") if isinstance(value, str) else value


def _metric_values(given: object) -> Iterator[Value]:
    for value in given if isinstance(given, list | tuple) else [given]:
        if isinstance(value, str):
            yield value
        elif isinstance(value, int | float) and math.isfinite(value):
            yield round(value)


def _read_metrics(reader: Reader) -> dict[str, Any]:
    values: dict[str, list[Value]] = {}
    while reader.more:
        values.setdefault(str(reader.value()), []).append(reader.value())
    metrics = {name: given if given[1:] else given[0] for name, given in values.items()}
    return {name: bool(value) if name in _FLAGS else value for name, value in metrics.items()}


def _row(entry: Track, run: str, most: int) -> dict[str, Value]:
    """The fields that are set, as whole numbers and texts."""
    row: dict[str, Value] = {}
    for name in FIELDS:
        if (value := getattr(entry, name)) is _DEFAULTS[name] or not _TYPES[name]:
            continue
        if name == "run":
            row |= {} if value == run else {name: value}
        elif isinstance(value, str):
            row[name] = _cut(value, most)
        elif math.isfinite(value):
            row[name] = round(value * _SCALES.get(name, 1))
    return row


def _changes(row: dict[str, Value], before: dict[str, Value]) -> Iterator[Value]:
    """A bit for each field that has come or gone since the track before. Then each value, as a step from that one's."""
    yield sum(1 << place for place, name in enumerate(FIELDS) if (name in row) != (name in before))
    for name, value in row.items():
        old = before.get(name, 0)
        yield 0 if value == old else value if isinstance(value, str) or isinstance(old, str) else value - old


def _read_tracks(reader: Reader) -> dict[str, Any]:
    rows, present = [], 0
    before: dict[int, Value] = {}
    while reader.more:
        if (present := present ^ reader.integer()) < 0:
            raise ValueError("not a set of fields")
        row: dict[int, Value] = {}
        for place in (place for place in range(present.bit_length()) if present >> place & 1):
            value, old = reader.value(), before.get(place, 0)
            row[place] = value if isinstance(value, str) else old if isinstance(old, str) else old + value
        # A later release may have more fields.
        rows.append({name: _restored(name, row[place]) for place, name in enumerate(FIELDS) if place in row})
        before = row
    return {"tracks": rows}


def _restored(name: str, value: Value) -> Value | float:
    if isinstance(value, str):
        return value
    return value / _SCALES[name] if name in _SCALES else bool(value) if _TYPES[name] is bool else value


def _read_patch(reader: Reader) -> dict[str, Any]:
    track, frame, width, height, *box = (reader.integer() for _ in range(8))
    return {"track": track, "frame": frame, "size": [width, height], "box": box, "jpeg": bare_jpeg.whole(reader.rest())}
