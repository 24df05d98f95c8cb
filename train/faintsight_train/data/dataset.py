"""The frames and the labels that a DATA argument stands for."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.collector import collector_paused
from faintsight.core.errors import InputError, log
from faintsight.core.frame import Frame
from faintsight.files import pictures
from faintsight.files.folders import files_in, name_of, natural_order
from faintsight.settings import Settings
from faintsight.sources import Source, open_with
from faintsight.sources.recording import is_recording
from faintsight.sources.stills import open_pictures, stack_in
from faintsight_train.data.catalogue import Catalogue
from faintsight_train.data.examples import Example
from faintsight_train.data.labels import Annotation, Box, Faults, class_name, is_ignored
from faintsight_train.data.layout import LABEL_SUFFIXES, Layout
from faintsight_train.data.naming import plain, short_name
from faintsight_train.data.options import LabelOptions as LabelOptions
from faintsight_train.data.placing import check_inside, place_all
from faintsight_train.data.points import BEYOND_THE_END, frame_labels, picture_labels
from faintsight_train.data.summary import summary
from faintsight_train.data.tree import TABLES, Tree


@dataclass(frozen=True)
class Part:
    """A clip, or pictures of one folder, with their labels."""

    source: str
    pictures: Sequence[Path] = ()
    """Empty for a clip."""
    annotations: dict[int, Annotation] = field(default_factory=dict)
    """By the frame's index."""
    labelled: bool = False
    prefix: str = ""
    """Tells the pictures from their namesakes in other folders."""

    def open(self, settings: Settings | None = None) -> Source:
        settings = settings or Settings()
        if not self.pictures:
            return open_with(self.source, settings)
        source = open_pictures(self.source, self.pictures)
        source.fps = settings.fps
        return source

    def check_length(self, read: int) -> None:
        """Refuses labels for frames beyond those read. Label tools often write one row more than a video has."""
        if (last := max(self.annotations, default=0)) > read:
            cause = f"has {read} frames, but its labels name frame {last}"
            raise InputError(self.source, cause, "give the labels that belong to it")

    def example(self, frame: Frame) -> Example:
        name = self.prefix + (frame.name or f"{name_of(Path(self.source))}#{frame.index}")
        annotation = self.annotations.get(frame.index) or Annotation("")
        height, width = frame.pixels.shape[:2]
        if annotation.size and annotation.size != (width, height):
            cause = "its header gives {:g}x{:g}, but it decodes to {}x{}".format(*annotation.size, width, height)
            raise InputError(name, cause, "save it again without an EXIF rotation")
        boxes = annotation.boxes
        for box in boxes:
            check_inside(box, width, height, name)
        objects = [box for box in boxes if box.is_object]
        return Example(
            name,
            frame.pixels if frame.counts is None else frame.counts,
            _table(objects),
            _table(box for box in boxes if box.ignored),
            annotation.sequence if frame.name else self.source,
            [box.label for box in objects],
            annotation.partial,
            _table(box for box in boxes if box.negative),
        )


class Dataset:
    """Labels are read and checked when it is made. Frames are read, at their own depth, each time it is iterated."""

    @collector_paused()
    def __init__(self, spec: str | Path, options: LabelOptions | None = None, *, lenient: bool = False) -> None:
        """With `lenient`, a clip that cannot be opened is refused only when it is read."""
        self.path, self._options = Path(spec), options or LabelOptions()
        self.name = short_name(self.path)
        """With the splits that are read, and without the rest of the path, since bundles carry it."""
        faults, labels = Faults(), None
        if (self.path.is_dir() or self.path.suffix.lower() in LABEL_SUFFIXES) and not is_recording(self.path):
            layout = Layout(self.path, self._options, faults)
            self.name += f" ({', '.join(layout.splits)})" if layout.splits else ""
            labels = layout.labels
            self.parts = self._stills(layout, faults) + self._clips(layout.clips, faults)
            if not (layout.stills or layout.clips):
                if layout.labels:
                    raise InputError(self.path, "has labels, but no pictures for them", "add the pictures")
                # Opening it says what it holds instead.
                self.parts = [Part(str(layout.tree.base))]
        else:
            self.parts = self._clips([self.path], faults)
        faults.raise_any()
        annotations = [annotation for part in self.parts for annotation in part.annotations.values()]
        self.classes = _unify_classes(labels.classes if labels else [], annotations)
        """In the declared order, then any others by name. Classes that mark areas to ignore are left out."""
        self.labelled = any(part.labelled for part in self.parts)
        lengths = []
        for part in self.parts:
            try:
                source = part.open()
            except InputError:
                if not lenient:
                    raise
                continue
            with source:
                source.raise_if_live()
                lengths.append(source.length)
                if source.length is not None and (extra := part.annotations.get(source.length)):
                    extra.notes, extra.boxes = [BEYOND_THE_END] * len(extra.boxes), []
        self.length = None if None in lengths else sum(length or 0 for length in lengths)
        if self.labelled:
            log.info("%s: %s", self.path, summary(annotations, labels))

    def __iter__(self) -> Iterator[Example]:
        for part in self.parts:
            yield from self.examples(part)

    def examples(self, part: Part) -> Iterator[Example]:
        read = 0
        with part.open() as source:
            for frame in source:
                read += 1
                yield part.example(frame)
        source.raise_if_skipped()
        part.check_length(read)

    def _stills(self, layout: Layout, faults: Faults) -> list[Part]:
        annotations = layout.labels.annotations if layout.labels else {}
        place_all(annotations, self._options.exif, faults)
        faults.raise_any()
        folders = defaultdict(list)
        for still in self._settle_unlabelled(layout.stills, annotations) if layout.labels else layout.stills:
            folders[still.parent].append(still)
        return [
            Part(
                str(folder),
                stills,
                {index: annotations[still] for index, still in enumerate(stills) if still in annotations},
                layout.labels is not None,
                "".join(f"{name_of(Path(part))}/" for part in layout.tree.inner(folder)) if len(folders) > 1 else "",
            )
            for folder, stills in folders.items()
        ]

    def _settle_unlabelled(self, stills: list[Path], annotations: dict[Path, Annotation]) -> list[Path]:
        unlabelled = [still for still in stills if still not in annotations]
        # Among pictures that are labelled in part, one without labels is unknown all over.
        choice = self._options.unlabelled or ("skip" if any(each.partial for each in annotations.values()) else None)
        if unlabelled and not choice:
            count = f"{len(unlabelled)} of {len(stills)} pictures, such as {name_of(unlabelled[0])}, have no labels"
            if 2 * len(unlabelled) > len(stills):
                remedy = "add --unlabelled empty if they hold no objects, or --unlabelled skip"
                raise InputError(self.path, count, remedy)
            log.warning("%s: %s, and count as empty; --unlabelled skip leaves them out", self.path, count)
        elif unlabelled:
            fate = "are left out" if choice == "skip" else "count as empty"
            log.info("%s: %d of %d pictures have no labels, and %s", self.path, len(unlabelled), len(stills), fate)
        return [still for still in stills if still in annotations] if choice == "skip" else stills

    def _clips(self, paths: Sequence[Path], faults: Faults) -> list[Part]:
        """Each file, with the CSV of the same name if there is one."""
        folders = dict.fromkeys(path.parent for path in paths if path.is_file())
        tables = {table.with_suffix(""): table for folder in folders for table in files_in(folder, set(TABLES))}
        parts = []
        for path in paths:
            table = tables.get(path.with_suffix("")) if path.is_file() else None
            if table is None:
                annotations = {}
            elif path.suffix.lower() in pictures.SUFFIXES and not stack_in(path):
                catalogue = Catalogue(Tree([path.parent], listed=False), [path])
                annotations = {0: picture_labels(table, [path], catalogue, self._options.xy, faults)[path]}
            else:
                found = frame_labels(table, self._options.xy, faults)
                annotations = {index: Annotation(str(table), boxes, drawn=False) for index, boxes in found.items()}
            parts.append(Part(str(path), annotations=annotations, labelled=table is not None))
        return parts


def _table(boxes: Iterable[Box]) -> Array:
    return np.array([box[:4] for box in boxes], float).reshape(-1, 4)


def _unify_classes(declared: Sequence[str], annotations: Sequence[Annotation]) -> list[str]:
    """The classes. Where labels spell one in several ways, the annotations are changed to the declared or commonest."""
    used = Counter(box.label for annotation in annotations for box in annotation.boxes if box.is_object)
    classes = [name for name in dict.fromkeys(map(class_name, declared)) if name and not is_ignored(name)]
    # Between equals, lower case wins, so that the order of the rows does not matter.
    preferred = [*classes, *sorted(used, key=lambda name: (-used[name], name.swapcase()))]
    spelling = {plain(name): name for name in reversed(preferred)}
    known = set(classes)
    changed = {name: class_name(spelling[plain(name)]) for name in used if name not in known}
    if any(name != usual for name, usual in changed.items()):
        for annotation in annotations:
            respelt = sum(changed.get(box.label, box.label) != box.label for box in annotation.boxes)
            annotation.notes += ["class names were changed to their usual spelling"] * respelt
            annotation.boxes = [box._replace(label=changed.get(box.label, box.label)) for box in annotation.boxes]
    return classes + sorted(set(changed.values()) - known - {""}, key=lambda name: natural_order(Path(name)))
