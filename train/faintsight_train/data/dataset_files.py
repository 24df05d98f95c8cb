"""Files that each hold the labels of many pictures: COCO's JSON and CVAT's XML."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from faintsight.core.errors import InputError
from faintsight_train.data.catalogue import Catalogue
from faintsight_train.data.coco import CocoFile
from faintsight_train.data.cvat import CvatFile
from faintsight_train.data.labels import Annotation, Faults, Labels
from faintsight_train.data.named_splits import Members
from faintsight_train.data.tree import TABLES, Tree

_OTHER_TASKS = ("captions", "person_keypoints", "stuff", "panoptic", "image_info")


class DatasetFiles:
    def __init__(self, tree: Tree, catalogue: Catalogue, paths: Sequence[Path]) -> None:
        self._tree, self._catalogue = tree, catalogue
        # Labels inside DATA put those above it aside.
        if not all(map(tree.shared, [*paths, *tree.files(*TABLES)])):
            paths = [path for path in paths if not tree.shared(path)]
        about_boxes = [path for path in paths if not path.name.casefold().startswith(_OTHER_TASKS)] or paths
        self.passed_over = [path.name for path in paths if path not in about_boxes]
        self._files = [CocoFile(path) if path.suffix.lower() == ".json" else CvatFile(path) for path in about_boxes]
        self.name = " and ".join(dict.fromkeys(file.FORMAT for file in self._files))

    def __bool__(self) -> bool:
        return bool(self._files)

    @cached_property
    def members(self) -> Members:
        """The pictures that they name, under "" where they give them no split."""
        members: Members = defaultdict(set)
        for file in self._files:
            own = self._tree.split(file.path)
            for name, split in file.names():
                members[split or own or ""].update(self._catalogue.find(name, file.path, split or own))
        return members

    def read(self, wanted: set[Path], splits: Sequence[str], faults: Faults) -> Labels:
        """Where two label one picture, they must agree."""
        labels, origins = Labels(), dict[Path, Path]()
        for file in self._files:
            path, own = file.path, self._tree.split(file.path)
            if splits and own and own not in splits and wanted.isdisjoint(self.members.get(own, ())):
                continue
            for name, split, annotation in file.annotations(faults):
                with faults:
                    picture = self._catalogue.require(name, path, annotation.place, split or own)
                    if picture is None or picture not in wanted:
                        continue
                    first, origin = (
                        labels.annotations.setdefault(picture, annotation),
                        origins.setdefault(picture, path),
                    )
                    if origin == path and first is not annotation:
                        first.boxes += annotation.boxes
                    elif origin != path and _content(first) != _content(annotation):
                        cause = f"both it and {origin.name} label {picture.name}, and they differ"
                        raise InputError(path, cause, "give the right one as DATA")
            labels.classes += file.classes
            if isinstance(file, CvatFile):
                file.fill(labels.annotations, wanted)
        return labels


def _content(annotation: Annotation) -> set[tuple[object, ...]]:
    return {box[:5] for box in annotation.boxes}
