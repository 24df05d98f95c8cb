"""Files that describe a data set: Ultralytics' YAML, and lists of class names."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from faintsight.core.errors import COPY_AGAIN, InputError, blame
from faintsight.files.limits import SMALL_FILE
from faintsight.files.text import read_text
from faintsight_train.data.folder_names import Key, split_of
from faintsight_train.data.labels import is_background
from faintsight_train.data.tree import CLASS_LISTS, YAML, Tree


@dataclass
class Declaration:
    path: Path
    classes: dict[int, str]
    numbered: bool = False
    """The file gives the ids. Otherwise they are places in a list, counted from 0."""
    keypoints: bool = False
    splits: dict[str, list[Path]] = field(default_factory=dict)
    """Folders of pictures, and files that list them."""


class Declarations:
    """The one nearest above each label file. `given` is a YAML that the user named, and stands for all."""

    def __init__(self, tree: Tree, given: Declaration | None) -> None:
        self._tree = tree
        self._by_folder: dict[Key, Declaration] = {(): given} if given else {}
        if given:
            return
        for file in tree.files(*sorted(YAML)):
            if declared := read_yaml(file):
                earlier = self._by_folder.setdefault(tree.key(file.parent), declared)
                if (earlier.classes, earlier.splits) != (declared.classes, declared.splits):
                    cause = f"both {earlier.path.name} and {file.name} describe the data"
                    raise InputError(file.parent, cause, "give the right one as DATA")
        for file in tree.files(".names", ".labels", ".txt"):
            if is_class_list(file) and tree.key(file.parent) not in self._by_folder and (names := _listed(file)):
                self._by_folder[tree.key(file.parent)] = Declaration(file, dict(enumerate(names)))

    def __iter__(self) -> Iterator[Declaration]:
        return iter(self._by_folder.values())

    @property
    def classes(self) -> list[str]:
        return [name for one in self for name in one.classes.values() if not is_background(name)]

    def of(self, file: Path) -> Declaration | None:
        key = self._tree.key(file.parent)
        return next(filter(None, (self._by_folder.get(key[:n]) for n in range(len(key), -1, -1))), None)


def is_class_list(file: Path) -> bool:
    return file.stem.casefold() in CLASS_LISTS or file.suffix.lower() == ".names"


def read_yaml(path: Path) -> Declaration | None:
    """None for YAML about something else."""
    import yaml

    text = read_text(path, SMALL_FILE)
    if not text.strip("\0 \t\n") and path.stem.casefold() in ("data", "dataset"):
        raise InputError(path, "the file is empty, so its classes and splits are lost", f"remove it, or {COPY_AGAIN}")
    if not re.search(r"(?im)^[{ \"']*names\W", text):
        return None
    with blame(path, "correct the YAML", yaml.YAMLError, RecursionError, ValueError):
        # The plainest loader, since a class may be named `no` or `007`.
        content = yaml.load(text, yaml.BaseLoader)
        fields = {str(key).casefold(): value for key, value in content.items()} if isinstance(content, dict) else {}
        if not isinstance(names := fields.get("names"), (dict, list)):
            return None
        classes = {int(key): name for key, name in (names.items() if isinstance(names, dict) else enumerate(names))}
        if not all(isinstance(name, str) and name.strip() for name in classes.values()):
            raise ValueError("each of `names` must be a word")
    splits = {}
    for key, entries in fields.items():
        if (split := split_of(key)) and (found := list(_existing(path, fields.get("path"), entries))):
            splits[split] = found
    return Declaration(path, dict(sorted(classes.items())), isinstance(names, dict), "kpt_shape" in fields, splits)


def _existing(file: Path, stated_root: Any, entries: Any) -> Iterator[Path]:
    """Paths in such files are often another computer's, so the longest end that exists beside the file comes first."""
    root = Path(stated_root.replace("\\", "/")) if isinstance(stated_root, str) else Path()
    for entry in entries if isinstance(entries, list) else [entries]:
        if isinstance(entry, str) and entry.strip():
            whole = root / entry.strip().replace("\\", "/")
            parts = [part for part in whole.parts if part not in (whole.anchor, "..")]
            ends = [file.parent.joinpath(*parts[n:]) for n in range(len(parts))]
            # Ultralytics counts `path` from a folder named `datasets`.
            written = [file.parent / start / whole for start in (".", "datasets", "../datasets")]
            tries = [*ends[:-1], *written, *ends[-1:]]
            if found := next(filter(os.path.exists, tries), None):
                yield Path(os.path.normpath(found))


def _listed(file: Path) -> list[str]:
    lines = [line.strip() for line in read_text(file, SMALL_FILE).splitlines()]
    names = [line for line in lines if line and not line.startswith("#")]
    # CVAT's labelmap.txt has a colour after each name.
    return [name.partition(":")[0] for name in names] if file.stem.casefold() == "labelmap" else names
