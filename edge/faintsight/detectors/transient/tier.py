"""One band of speeds: sums steps, keeps their background and their maps, and has a method search them."""

from __future__ import annotations

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.detectors.transient.background import WARM_UP, Background
from faintsight.detectors.transient.history import History
from faintsight.detectors.transient.lattice import Lattice
from faintsight.detectors.transient.plan import Band
from faintsight.detectors.transient.scratch import Scratch
from faintsight.detectors.transient.sighting import Method, Sighting
from faintsight.detectors.transient.step import Step

_FEWEST_STEPS = 6
"""Footage that ends during the warm-up is still searched if it gave this many."""


class Tier:
    """`parts` steps of the next faster tier, or views for the fastest, make one step of this one."""

    def __init__(self, band: Band, parts: int, memory: int, method: Method, lattice: Lattice, scratch: Scratch) -> None:
        self.band, self.method = band, method
        self.history = History(lattice, band.seconds)
        self._parts, self._memory, self._lattice, self._scratch = parts, memory, lattice, scratch
        self._mean = np.empty(lattice.shape, np.float32)
        self._begun: Step | None = None
        """The mean of the parts so far."""
        self._count = 0
        self._first: list[Step] = []
        self._room: list[Array] = []
        """For the first steps. In large pieces that are set aside at once, it goes back to the system after them."""
        if lattice.pitch > 1:
            self._room = [one for _ in range(3) for one in np.empty((WARM_UP // 3, *lattice.shape), np.float32)]
        self._background: Background | None = None

    @property
    def ready(self) -> bool:
        return self._background is not None

    def add(self, part: Step) -> Step | None:
        """The step that this part completes, if it does."""
        if self._parts == 1:
            return part
        begun = self._begun
        if begun is None or part.t - begun.t > 2 * self.band.seconds:
            self._begun, self._count = _copied(part, self._mean), 1
            return None
        self._count += 1
        cv2.accumulateWeighted(part.picture, self._mean, 1 / self._count)
        t, box = begun.t + (part.t - begun.t) / self._count, begun.box.overlap(part.box)
        step = part._replace(picture=self._mean, box=box, t=t, frames=begun.frames + part.frames)
        self._begun = step if self._count < self._parts else None
        return None if self._begun else step

    def search(self, step: Step) -> list[Sighting]:
        if background := self._background:
            history, level, pitch = self.history, step.level, self._lattice.pitch
            background.whiten(step, history.next_map(step.t))
            history.echo, history.frozen = background.echo, step.frozen
            if len(history) > 1:  # A first frame has none to differ from, so it always looks frozen.
                history.most_frozen = max(history.most_frozen, step.frozen)
            history.levels = lambda points: background.deviation(points / pitch) / level
            return self.method.sightings(history, False)
        self._first.append(_copied(step, self._room.pop() if self._room else np.empty_like(step.picture)))
        return self._start() if len(self._first) == WARM_UP else []

    def finish(self) -> list[Sighting]:
        found = self._start() if len(self._first) >= _FEWEST_STEPS else []
        return found + self.method.sightings(self.history, True)

    def move(self, matrix: Array) -> None:
        """Follows the reference. `matrix` maps the new one to the old."""
        self.method.move(self.history, matrix)
        self.history.move(matrix)
        in_nodes = self._lattice.in_nodes(matrix)
        self._begun = self._begun and self._begun.moved(in_nodes)
        self._first = [step.moved(in_nodes) for step in self._first]
        if self._background:
            self._background.move(in_nodes)

    def forget(self) -> None:
        """For a picture that does not match the last: nothing of the scenery is carried over."""
        self._begun, self._first = None, []
        if self._background:
            self._background.forget()

    def _start(self) -> list[Sighting]:
        first, self._first, self._room, found = self._first, [], [], []
        self._background = Background(first, self._memory, self._scratch)
        while first:
            found += self.search(first.pop(0))
        return found


def _copied(step: Step, room: Array) -> Step:
    np.copyto(room, step.picture)
    return step._replace(picture=room)
