"""Sequences of a DATA argument, with their labels joined into paths."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.errors import InputError
from faintsight.core.frame import Frame
from faintsight.detectors.transient.plan import plan_for
from faintsight.files.folders import name_of
from faintsight.settings import Settings
from faintsight_train.data.dataset import Dataset, LabelOptions, Part
from faintsight_train.transient.scoring import Course

_LINK_PIXELS = 40.0
"""A label this near to where a path last was, in the frame before or earlier, continues it."""
_LINK_FRAMES = 10


@dataclass
class Clip:
    name: str
    part: Part
    settings: Settings
    """With the clip's frame rate."""
    fps: float
    length: int | None
    _labels: list[Array] = field(default_factory=list)

    @property
    def step(self) -> int:
        """Frames in a step of the fastest tier."""
        plan = plan_for(*self.settings.transient.speeds(), self.fps)
        return plan.frames * plan.bands[0].views

    def frames(self) -> Iterator[Frame]:
        """Reads the clip from its start."""
        self._labels = []
        with self.part.open(msgspec.structs.replace(self.settings, fps=None)) as source:
            for frame in source:
                if source.fps != self.fps:
                    frame.t = frame.index / self.fps
                self._labels += [np.empty((0, 2))] * (frame.index - len(self._labels))
                self._labels.append(self.part.example(frame).objects[:, :2])
                yield frame
        source.raise_if_skipped()

    def paths(self) -> list[Course]:
        """One for each labelled object of the frames read so far."""
        paths: list[list[tuple[int, Array]]] = []
        live: list[list[tuple[int, Array]]] = []
        for index, places in enumerate(self._labels):
            live = [path for path in live if index - path[-1][0] <= _LINK_FRAMES]
            distance = np.linalg.norm(places[:, None] - np.reshape([path[-1][1] for path in live], (-1, 2)), axis=2)
            for which in np.argsort(distance.min(1, initial=np.inf)):
                if distance[which].min(initial=np.inf) < _LINK_PIXELS:
                    nearest = int(distance[which].argmin())
                    live[nearest].append((index, places[which]))
                    distance[:, nearest] = np.inf
                else:
                    paths.append([(index, places[which])])
                    live.append(paths[-1])
        return list(map(_course, paths))


def _course(labels: list[tuple[int, Array]]) -> Course:
    frames, places = map(np.array, zip(*labels, strict=True))
    course = Course(int(frames[0]), np.full((frames[-1] - frames[0] + 1, 2), np.nan))
    course.places[frames - frames[0]] = places
    return course


def clips_of(data: str | Path, settings: Settings, labels: LabelOptions) -> list[Clip]:
    return [clip_of(part, settings) for part in Dataset(data, labels).parts]


def clip_of(part: Part, settings: Settings) -> Clip:
    if any(each.partial for each in part.annotations.values()):
        raise InputError(
            part.source,
            "holds stills that are labelled in part, and `transient` needs whole sequences",
            "give the footage itself, with a CSV of its movers beside it",
        )
    with part.open(settings) as source:
        if not source.fps:
            raise InputError(source.name, "is a still, or its frame rate is unknown", "give the rate with --fps")
        timed = msgspec.structs.replace(settings, fps=source.fps)
        return Clip(name_of(Path(part.source)), part, timed, source.fps, source.length)
