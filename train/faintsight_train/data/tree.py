"""The files that belong to a DATA folder."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from faintsight.files import pictures
from faintsight.files.folders import files_below, is_hidden
from faintsight_train.data.folder_names import Key, Role, key_of, mask_owner, role_of, split_in, split_of

TABLES = (".csv", ".tsv")
_USUAL_NAMES = {"truth", "points", "labels", "annotations", "gt", "groundtruth"}
CLASS_LISTS = {"classes", "obj", "labels", "_classes", "_darknet", "labelmap", "predefined_classes", "class_names"}
YAML = {".yaml", ".yml"}


class Tree:
    """All below the folders `tops`, and the label files beside them when they are part of a data set.

    `images/val` has its labels in `labels/val` and its classes in `data.yaml`, two folders up. Without `listed`, no
    folder is read, and the tree only gives keys.
    """

    def __init__(self, tops: Sequence[Path], *, listed: bool = True) -> None:
        self.tops = tops
        self.root = _common([_root_of(top) for top in tops])
        self.base = _common(tops)
        self.parts, self.key = cache(self._parts), cache(self._key)
        self._top_keys = {self.key(top) for top in tops}
        below = dict.fromkeys(file for top in tops if listed for file in files_below(top))
        beside = dict.fromkeys(file for top in tops if listed for file in self._beside(top) if file not in below)
        self._by_suffix: dict[str, list[Path]] = defaultdict(list)
        for file in [*below, *beside]:
            self._by_suffix[file.suffix.lower()].append(file)
        shown = [file for file in [*below, *beside] if file.suffix.lower() in pictures.SUFFIXES]
        stems = {(file.parent, file.stem) for file in shown}
        twins = {file for file in shown if (file.parent, mask_owner(file.stem)) in stems}
        self.masks = [file for file in shown if file in twins or self._among_labels(file)]
        self.footage = [file for file in below if not (file in twins or self._among_labels(file))]
        """Pictures and all else below `tops` that lies in no folder of labels."""

    def files(self, *suffixes: str) -> list[Path]:
        return [file for suffix in suffixes for file in self._by_suffix.get(suffix, [])]

    def roles(self, folder: Path) -> set[Role | None]:
        return set(map(role_of, self.parts(folder)))

    def inner(self, folder: Path) -> tuple[str, ...]:
        """The parts of a path below the folder that the user named."""
        return self.parts(folder)[len(self.parts(self.base)) :]

    def shared(self, file: Path) -> bool:
        """Whether a label file may also speak of pictures outside DATA."""
        key = self.key(file.parent)
        return not any(key[: len(top)] == top for top in self._top_keys)

    def split(self, file: Path) -> str | None:
        """The split that the name or the folder of a file with many pictures' labels gives."""
        return split_of(file.stem) or split_in(self.parts(file.parent))

    def _among_labels(self, file: Path) -> bool:
        return bool(self.roles(file.parent) - {None, Role.PICTURES})

    def _parts(self, folder: Path) -> tuple[str, ...]:
        return Path(os.path.relpath(folder, self.root)).parts

    def _key(self, folder: Path) -> Key:
        return key_of(self.parts(folder))

    def _beside(self, top: Path) -> Iterator[Path]:
        folder, root = top, absolute(_root_of(top))
        while absolute(folder) != root:
            folder = _parent(folder)
            listed = folder.iterdir() if os.access(folder, os.R_OK) else ()
            for entry in sorted(path for path in listed if not is_hidden(path)):
                if not entry.is_dir():
                    if self._concerns(entry, top, among_labels=False):
                        yield entry
                elif role_of(entry.name) is Role.LISTS:
                    yield from files_below(entry)
                elif role_of(entry.name) in (Role.LABELS, Role.MASKS):
                    yield from (file for file in files_below(entry) if self._concerns(file, top, among_labels=True))

    def _concerns(self, file: Path, top: Path, among_labels: bool) -> bool:
        own, key = self.key(top), self.key(file.parent)
        if key[: len(own)] == own:
            return True
        if own[: len(key)] != key:
            return False
        # Files above DATA may have nothing to do with it, so they need a reason to count.
        stem, suffix = file.stem.casefold(), file.suffix.lower()
        if suffix in (".json", ".xml", ".csv") and split_of(stem):
            return split_of(stem) == split_in(self.parts(top))
        return among_labels or has_usual_name(file) or stem in CLASS_LISTS or suffix in YAML


def has_usual_name(file: Path) -> bool:
    """Such as annotations.json, labels.csv or Roboflow's _annotations.coco.json."""
    return file.stem.casefold().strip("_").partition(".")[0] in _USUAL_NAMES


def _root_of(top: Path) -> Path:
    """The data set's own folder, where `top` is its images/, images/val, val/images or val."""
    root = top
    for folder in top, _parent(top):
        if role_of(_name(folder)) is Role.PICTURES:
            root = _parent(folder)
    return _parent(root) if split_of(_name(root)) else root


def absolute(path: Path) -> Path:
    """Without following links, since a data set's images/ is often one."""
    return Path(os.path.normpath(path.absolute()))


def _name(folder: Path) -> str:
    return absolute(folder).name


def _parent(folder: Path) -> Path:
    """As the user wrote it: relative paths stay short, and links are not followed."""
    return Path(os.path.normpath(folder / ".."))


def _common(folders: Sequence[Path]) -> Path:
    return folders[0] if len(set(folders)) == 1 else Path(os.path.commonpath(list(map(absolute, folders))))
