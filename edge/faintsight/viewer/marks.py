"""An operator's verdicts and boxes, kept as a folder of labels that training reads."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from faintsight.core.errors import blame
from faintsight.core.tracks import Verdict
from faintsight.files.lock import locked
from faintsight.files.output import CANNOT_WRITE, Output, write_file
from faintsight.viewer.label_file import Box, ImageLabels, Replayed, encode_labels, read_labels

_FILE, IMAGES = "annotations.json", "images"


class Encoded(NamedTuple):
    suffix: str
    content: bytes
    width: int
    height: int


class Picture(NamedTuple):
    """A whole frame, which is read only if the folder lacks it."""

    key: str
    """The same whenever the footage is opened, and safe as a file's name."""
    sequence: str
    encode: Callable[[], Encoded]


def marks_output(folder: Path) -> Output:
    return Output("--marks", folder / _FILE, in_the_way=lambda _: False)


class Marks:
    """One file holds verdicts and labels, and is replaced whole, so the two cannot disagree.

    Threads may share this, and viewers a folder.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.changes = 0
        """Rises whenever the content may have changed."""
        self._lock = threading.RLock()
        self._stamp: object = object()
        self.refresh()

    @property
    def verdicts(self) -> dict[str, Verdict]:
        """By track id."""
        with self._lock:
            return dict(self._own.marks)

    @property
    def unlabelled(self) -> set[str]:
        """The marked tracks that have no frames yet."""
        with self._lock:
            return self._own.marks.keys() - self._own.labelled

    @property
    def replayed(self) -> dict[str, Replayed]:
        with self._lock:
            return dict(self._own.replayed)

    @contextmanager
    def images(self) -> Iterator[Mapping[str, ImageLabels]]:
        """To read, by their picture's key."""
        with self._lock:
            yield self._images

    def refresh(self) -> None:
        """Takes in what another viewer has written."""
        with self._lock:
            if (stamp := self._stamp_now()) != self._stamp:
                self._own, self._images = read_labels(self.folder / _FILE)
                self._stamp = stamp
                self.changes += 1

    def set_verdict(self, tracks: Iterable[str], verdict: Verdict | None, replayed: Iterable[Replayed] = ()) -> None:
        """With no verdict, nothing of the tracks is left."""
        names = set(tracks)
        with self._changing():
            if verdict:
                self._own.marks.update(dict.fromkeys(sorted(names), verdict))
                self._own.replayed.update((each.track.id, each) for each in replayed)
                return
            self._own.labelled -= names
            for name in names:
                self._own.marks.pop(name, None)
                self._own.replayed.pop(name, None)
                for labels in self._images.values():
                    labels.marked.pop(name, None)

    def label(self, examples: Mapping[str, Sequence[tuple[Picture, Box]]]) -> None:
        """Adds frames in which marked tracks were seen, each with the track's box there."""
        ready = self._encoded(picture for seen in examples.values() for picture, _ in seen)
        with self._changing():
            # A verdict may have been taken back meanwhile.
            for name in examples.keys() & self._own.marks.keys():
                for picture, box in examples[name]:
                    self._labels_of(picture, ready).add_marked(name, box)
                self._own.labelled.add(name)
                self._own.replayed.pop(name, None)

    def draw(self, picture: Picture, boxes: Sequence[Box], complete: bool, tracks: Mapping[str, Box]) -> None:
        """Replaces a frame's drawn boxes. Of `tracks`, the detector's boxes there, the marked ones are labels too.

        So a complete frame cannot call a find background that was marked right.
        """
        ready = self._encoded([picture])
        with self._changing():
            labels = self._labels_of(picture, ready)
            labels.drawn, labels.image["partial"] = list(boxes), not complete
            before, labels.marked = labels.marked | {n: box for n, box in tracks.items() if n in self._own.marks}, {}
            for name, box in before.items():
                labels.add_marked(name, box)

    def _encoded(self, pictures: Iterable[Picture]) -> dict[str, Encoded]:
        """A large frame takes seconds, for which no verdict should wait. So this is done outside the lock."""
        lacking = {picture.key: picture for picture in pictures if picture.key not in self._images}
        return {key: picture.encode() for key, picture in lacking.items()}

    def _labels_of(self, picture: Picture, ready: Mapping[str, Encoded]) -> ImageLabels:
        if picture.key not in self._images:
            suffix, content, width, height = ready.get(picture.key) or picture.encode()
            write_file(self.folder / IMAGES / (name := picture.key + suffix), content)
            image = {"file_name": name, "width": width, "height": height, "partial": True, "sequence": picture.sequence}
            self._images[picture.key] = ImageLabels(image)
        return self._images[picture.key]

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._lock, locked(self.folder / _FILE):
            self.refresh()
            # Whatever fails, the next look is at the file, and not at a change that it lacks.
            self._stamp = object()
            try:
                yield
                idle = [key for key, each in self._images.items() if not (each.drawn or each.marked or each.complete)]
                unused = [Path(self._images.pop(key).image["file_name"]).name for key in idle]
                write_file(self.folder / _FILE, encode_labels(self._own, self._images.values()))
                self._stamp = self._stamp_now()
                self.changes += 1
            finally:
                self.refresh()
            for name in unused:
                with blame(name, CANNOT_WRITE):
                    (self.folder / IMAGES / name).unlink(missing_ok=True)

    def _stamp_now(self) -> object:
        try:
            found = (self.folder / _FILE).stat()
        except OSError:
            return None
        return found.st_ino, found.st_mtime_ns, found.st_size
