"""Tracks as GeoJSON, CSV and JSON lines."""

from __future__ import annotations

import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from faintsight.core.errors import InputError, blame, log
from faintsight.core.tracks import FIELDS, OF_FINDS, Track, newest
from faintsight.files.limits import LARGE_FILE
from faintsight.files.output import STANDARD_OUTPUT
from faintsight.files.text import read_text

_COLUMNS = ("id", *FIELDS, *OF_FINDS)
_FIRST_COLUMNS = _COLUMNS.index("placed") + 1
"""Every release writes these first."""
_FORMULA = re.compile(r"\s*[-+=@]|[\t\r]")


class Format(NamedTuple):
    """A file is `head`, then the rows with `between` between them, then `tail`."""

    row: Callable[[Track], bytes]
    head: bytes = b""
    between: bytes = b""
    tail: bytes = b""

    def join(self, rows: Iterable[bytes]) -> bytes:
        return self.head + self.between.join(rows) + self.tail

    def encode(self, entries: Iterable[Track]) -> bytes:
        return self.join(map(self.row, entries))


def properties(entry: Track) -> dict[str, Any]:
    """Every column, so that all rows have the same. Maps and spreadsheets read times as text."""
    utc = entry.utc and datetime.fromtimestamp(entry.utc, timezone.utc).isoformat(timespec="milliseconds")
    return {name: getattr(entry, name) for name in _COLUMNS} | {"utc": utc.replace("+00:00", "Z") if utc else None}


def _feature(entry: Track) -> bytes:
    point = None if None in (entry.lat, entry.lon) else {"type": "Point", "coordinates": [entry.lon, entry.lat]}
    return msgspec.json.encode({"type": "Feature", "id": entry.id, "geometry": point, "properties": properties(entry)})


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        # The apostrophe stops a spreadsheet from running the text as a formula.
        return "'" * bool(_FORMULA.match(value)) + value.replace("\0", "")
    return value


def _csv_line(cells: Iterable[Any]) -> bytes:
    line = io.StringIO()
    csv.writer(line).writerow(map(_cell, cells))
    return line.getvalue().encode()


GEOJSON = Format(_feature, b'{"type":"FeatureCollection","features":[\n', b",\n", b"\n]}\n")
CSV = Format(lambda entry: _csv_line(properties(entry).values()), _csv_line(_COLUMNS))
JSONL = Format(lambda entry: msgspec.json.encode(entry) + b"\n")
FORMATS = {".geojson": GEOJSON, ".json": GEOJSON, ".csv": CSV, ".jsonl": JSONL}


def is_tracks_csv(head: bytes) -> bool:
    return head.startswith(",".join(_COLUMNS[:_FIRST_COLUMNS]).encode())


def is_json_lines(target: str) -> bool:
    return target == STANDARD_OUTPUT or Path(target).suffix.lower() == ".jsonl"


def format_of(target: str) -> Format:
    """By the name's ending. `-`, for standard output, is JSON lines."""
    if found := JSONL if target == STANDARD_OUTPUT else FORMATS.get(Path(target).suffix.lower()):
        return found
    raise InputError(target, "does not say in which format to write tracks", "end it in .geojson, .csv or .jsonl")


def logs_in(folder: Path) -> list[Path]:
    """The numbered logs that the service writes, oldest first."""
    return sorted(folder.glob("tracks*.jsonl"), key=lambda path: (len(path.name), path.name))


def read_tracks(path: Path) -> list[Track]:
    """The last state of each track in a file of any of the formats."""
    form = format_of(str(path))
    if form is JSONL:
        return list(newest(read_log(path)).values())
    faults = msgspec.MsgspecError, csv.Error, ValueError, LookupError, TypeError, RecursionError
    with blame(path, "give a file that --tracks wrote", *faults):
        if not (content := read_text(path, LARGE_FILE)):
            return []
        if form is GEOJSON:
            rows = [feature["properties"] for feature in msgspec.json.decode(content)["features"]]
        else:
            header, *lines = csv.reader(io.StringIO(content))
            if tuple(header[:_FIRST_COLUMNS]) != _COLUMNS[:_FIRST_COLUMNS]:
                raise ValueError("its columns are not those of tracks")
            rows = [dict(zip(header, map(_value, cells), strict=True)) for cells in lines if cells]
        return [_track_of(row) for row in rows]


def _value(cell: str) -> str | None:
    return (cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell) or None


def _track_of(row: dict[str, Any]) -> Track:
    """The reverse of `properties`."""
    if unknown := set(row) - set(_COLUMNS):
        raise ValueError(f"{min(unknown)} is no field of a track")
    utc = row["utc"] and datetime.fromisoformat(str(row["utc"]).replace("Z", "+00:00")).timestamp()
    track = msgspec.convert({**row, "label": row["label"] or "", "utc": utc}, Track, strict=False)
    if not all(math.isfinite(value) for value in msgspec.structs.astuple(track) if isinstance(value, float)):
        raise ValueError(f"a number of the track {track.id} is not finite")
    return _alone(track)


def _alone(entry: Track) -> Track:
    """Its find is worked out afresh among the tracks that it joins."""
    return msgspec.structs.replace(entry, find=None, number=None) if entry.find else entry


def read_log(path: Path, last_bytes: int | None = None) -> Iterator[Track]:
    """The entries in a file of JSON lines. A power cut may have damaged some lines, which are passed over."""
    decoder, good, damaged = msgspec.json.Decoder(Track), 0, 0
    with blame(path, "check the path"), path.open(encoding="utf-8-sig", errors="replace") as lines:
        if last_bytes and (start := path.stat().st_size - last_bytes) > 0:
            lines.seek(start)
            lines.readline()
        for line in filter(str.strip, lines):
            try:
                entry = decoder.decode(line)
            except (msgspec.DecodeError, RecursionError):
                damaged += 1
                continue
            good += 1
            yield _alone(entry)
    if damaged and not good:
        raise InputError(path, "no line of it is a track", "give a tracks.jsonl of the service or of --tracks")
    if damaged:
        log.warning("%s: %d damaged lines were passed over", path, damaged)
