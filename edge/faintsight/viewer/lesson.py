"""What a folder of marks can teach, and the commands that train from it."""

from __future__ import annotations

import itertools
import os
import shlex
import statistics
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any

from faintsight.viewer.label_file import Box
from faintsight.viewer.marks import Marks

_POINT, _REGION, _ALONG_TIME = "point", "aerial-thermal", ("transient", "sky-watch")
_TINY = 6.0
"""Objects with a shorter side than this have no shape to learn."""
_ENOUGH = 20


class Lesson:
    """`bundle` is the one that searched the footage, if any."""

    def __init__(self, marks: Marks, bundle: str) -> None:
        self._marks, self._bundle = marks, bundle
        endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
        # Chosen once, so that the commands stay the same while they are being run.
        self._ending = next(end for end in endings if not any(map(os.path.lexists, (f"model{end}", f"bundle{end}"))))
        self._known: tuple[int, dict[str, Any]] = -1, {}

    def state(self) -> dict[str, Any]:
        if self._known[0] != (changes := self._marks.changes):
            self._known = changes, self._count()
        return self._known[1]

    def _count(self) -> dict[str, Any]:
        objects: list[Box] = []
        negatives: list[Box] = []
        with self._marks.images() as images:
            verdicts = self._marks.verdicts
            for labels in images.values():
                objects += labels.drawn
                for name, box in labels.marked.items():
                    (negatives if verdicts.get(name) == "wrong" else objects).append(box)
            complete = sum(labels.complete for labels in images.values())
        teachable = complete or self._bundle not in _ALONG_TIME
        kind = self._kind(objects, negatives) if (objects or negatives) and teachable else None
        return {
            "folder": _shown(self._marks.folder),
            "unlabelled": len(self._marks.unlabelled),
            "classes": sorted(Counter(box.label for box in objects).items()),
            "negatives": len(negatives),
            "complete": complete,
            "advice": self._advice(kind, len(objects), complete),
            "commands": self._commands(kind) if kind else [],
        }

    def _kind(self, objects: list[Box], negatives: list[Box]) -> str:
        if all(box.label == _POINT for box in objects or negatives):
            return "point"
        tiny = objects and statistics.median(box.w * box.h for box in objects) < _TINY**2
        return "point" if tiny and self._bundle in ("", _POINT, *_ALONG_TIME) else "region"

    def _advice(self, kind: str | None, objects: int, complete: int) -> str:
        if kind is None and self._bundle in _ALONG_TIME:
            return f"{self._bundle} cannot learn from verdicts. Complete frames can train a detector for single frames."
        if kind is None:
            return "Draw a box around each object in a frame, name its class, and say that the frame is complete."
        if kind == "region" and not complete:
            return "Without a complete frame, training only corrects what the bundle proposes, and learns no new class."
        return f"A new class needs about {_ENOUGH} boxes." if kind == "region" and objects < _ENOUGH else "To train:"

    def _commands(self, kind: str) -> list[str]:
        own = self._bundle not in ("", _POINT, _REGION, *_ALONG_TIME)
        start = ["--from", _argument(self._bundle) if own else _POINT] if own or kind == "point" else []
        model, bundle = f"model{self._ending}", f"bundle{self._ending}"
        commands = [
            ["train", kind, _argument(_shown(self._marks.folder)), *start, "--minutes", "5", "-o", model],
            ["export", model, "-o", bundle],
        ]
        join = subprocess.list2cmdline if os.name == "nt" else shlex.join
        return [join(["faintsight", *words]) for words in commands]


def _shown(path: Path) -> str:
    return os.fsencode(path).decode(errors="replace")


def _argument(path: str) -> str:
    return f"./{path}" if path.startswith("-") else path
