"""The datagram format: a report's JSON, split so that every datagram is complete in itself."""

from __future__ import annotations

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from faintsight.report import REPORT_VERSION

MAX_DATAGRAM = 1200
ENVELOPE_KEYS = ("run", "seq", "part", "parts")
HEARTBEAT = "heartbeat"

_LARGEST_COUNT = 2**53
_MOST_PARTS = 100_000
_LONGEST_NAME = 600
"""Bytes of JSON. No real file name is longer, unless it is made of control characters."""
_Count = Annotated[int, Meta(ge=0, le=_LARGEST_COUNT)]


class _Detection(msgspec.Struct):
    x: float
    y: float
    w: float
    h: float
    score: float
    label: str


class Envelope(msgspec.Struct):
    """The keys that a receiver relies on. A datagram may have more."""

    v: Annotated[int, Meta(ge=1, le=REPORT_VERSION)]
    run: Annotated[str, Meta(max_length=64)]
    seq: _Count
    type: str = "report"
    status: str = "ok"
    frame: _Count | None = None
    t: float | None = None
    name: str | None = None
    part: _Count = 0
    parts: Annotated[int, Meta(ge=1, le=_MOST_PARTS)] = 1
    detections: list[_Detection] | None = None

    def __post_init__(self) -> None:
        if self.type == "report" and (None in (self.frame, self.t, self.detections) or self.part >= self.parts):
            raise ValueError("not a whole report")


def split(line: dict[str, Any], run: str, seq: int) -> list[bytes]:
    """The datagrams for a report's line, numbered from `seq`. Detections keep their order: best first."""
    whole = msgspec.json.encode({**line, "run": run, "seq": seq, "part": 0, "parts": 1})
    if len(whole) <= MAX_DATAGRAM:
        return [whole]
    head = {**line, "run": run, "detections": []}
    while len(msgspec.json.encode(head.get("name"))) > _LONGEST_NAME:
        head["name"] = head["name"][:-1]
    rows = [msgspec.Raw(msgspec.json.encode(row)) for row in line["detections"]]
    room = MAX_DATAGRAM - len(
        msgspec.json.encode({**head, "seq": seq + len(rows), "part": len(rows), "parts": len(rows)})
    )
    groups: list[list[msgspec.Raw]] = [[]]
    used = 0
    for row in rows:
        if groups[-1] and used + len(row) > room:
            groups.append([])
            used = 0
        groups[-1].append(row)
        used += len(row) + 1
    return [
        msgspec.json.encode({**head, "detections": group, "seq": seq + part, "part": part, "parts": len(groups)})
        for part, group in enumerate(groups)
    ]


def heartbeat(figures: dict[str, Any], run: str, seq: int) -> bytes:
    return msgspec.json.encode({"v": REPORT_VERSION, "type": HEARTBEAT, "run": run, "seq": seq, **figures})


def parse(datagram: bytes) -> tuple[Envelope, dict[str, Any]] | None:
    """The checked envelope and the whole content, or None for anything that is not ours."""
    if len(datagram) > MAX_DATAGRAM:
        return None
    try:
        content = msgspec.json.decode(datagram)
        return msgspec.convert(content, Envelope), content
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
