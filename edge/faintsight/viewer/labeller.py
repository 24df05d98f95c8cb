"""Turns verdicts into labels, with frames from the footage. That is slow, so nobody waits for it."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

from faintsight.core.errors import InputError, log
from faintsight.viewer.footage import Footage
from faintsight.viewer.label_file import Box, Replayed
from faintsight.viewer.marks import Marks, Picture
from faintsight.viewer.sightings import box_of

_TURN_SECONDS = 0.5
"""The file is written once for as many tracks as take about this long."""


class Labeller:
    def __init__(self, footage: Footage, marks: Marks) -> None:
        self._footage, self._marks = footage, marks
        self._given_up: set[str] = set()
        self._batch = 1

    def labels(self, run: str, position: int) -> dict[str, Any]:
        """What has been drawn on a frame."""
        key = self._footage.films[run].picture(position).key
        with self._marks.images() as images:
            labels = images.get(key)
            return {"boxes": labels.drawn if labels else [], "complete": bool(labels and labels.complete)}

    def draw(self, run: str, position: int, boxes: Sequence[Box], complete: bool) -> None:
        picture, (width, height) = self._footage.films[run].picture(position), self._footage.size(run, position)
        if not all(-0.5 <= box.x <= width - 0.5 and -0.5 <= box.y <= height - 0.5 for box in boxes):
            raise ValueError("a box lies outside its frame")
        self._marks.draw(picture, boxes, complete, dict(self._footage.tracked(run, position)))

    def waiting(self) -> list[str]:
        """The marked tracks that this footage can label."""
        if not self._footage.filled:
            return []
        own = [name for name in self._marks.unlabelled if self._span(name)]
        replayed = [name for name, each in self._marks.replayed.items() if each.run in self._footage.films]
        return sorted({*own, *replayed} - self._given_up)

    def work(self) -> bool:
        """Labels a few of them. Returns whether there were any."""
        if not (names := self.waiting()[: self._batch]):
            return False
        begun, replayed = time.monotonic(), self._marks.replayed
        try:
            self._marks.label({name: self._examples(name, replayed.get(name)) for name in names})
        except InputError as error:
            if len(names) == 1:
                # It is tried again when the footage is next viewed.
                self._given_up.update(names)
                self._footage.trouble = f"A mark has no labels: {error}"
                log.warning("the mark on %s has no labels: %s", names[0], error)
            self._batch = 1
        else:
            self._batch = 2 * len(names) if time.monotonic() < begun + _TURN_SECONDS else max(len(names) // 2, 1)
        return True

    def _span(self, name: str) -> range:
        run, _, number = name.rpartition("-")
        known = run in self._footage.films and number.isdecimal()
        return self._footage.sightings[run].span(int(number)) if known else range(0)

    def _examples(self, name: str, replayed: Replayed | None) -> list[tuple[Picture, Box]]:
        if replayed:
            return self._handed_on(name, replayed)
        run, _, number = name.rpartition("-")
        film = self._footage.films[run]
        boxes = {each.position: each.box for each in self._footage.sightings[run].examples(int(number))}
        with self._marks.images() as images:
            complete = {key for key, labels in images.items() if labels.complete}
        # A complete frame says that all else in it is background, so it must hear of the verdict too.
        for position in self._span(name) if complete else ():
            if film.picture(position).key in complete:
                boxes.update((position, box) for track, box in self._footage.tracked(run, position) if track == name)
        return [(film.picture(position), box) for position, box in boxes.items()]

    def _handed_on(self, name: str, replayed: Replayed) -> list[tuple[Picture, Box]]:
        """A replay's verdict goes to the recorded track that lies there. If there is none, it labels one frame."""
        run, box = replayed.run, box_of(replayed.track.to_dict())
        if (position := self._footage.sightings[run].position_of(replayed.track.frame)) is None:
            raise InputError(run, f"frame {replayed.track.frame} is not here", "view the whole recording")
        if twins := [track for track, there in self._footage.tracked(run, position) if there.is_on(box)]:
            self._marks.set_verdict(twins[:1], self._marks.verdicts.get(name))
            return []
        return [(self._footage.films[run].picture(position), box)]
