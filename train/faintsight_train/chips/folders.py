"""Reads chips from a folder a class, and refuses what could not be trained on."""

from __future__ import annotations

import hashlib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from faintsight.classifier import UNKNOWN
from faintsight.core.arrays import Array
from faintsight.core.errors import InputError, blame, log
from faintsight.core.progress import tracked
from faintsight.core.sampling import EvenSample
from faintsight.files.folders import files_below, is_hidden, name_of, natural_order
from faintsight.files.pictures import SUFFIXES, read_picture

FEWEST_CHIPS = 5
_MOST_BYTES = 2_000_000_000
"""Shared equally by the classes. A larger class is sampled evenly, so that memory stays bounded."""
_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}
_LAYOUT = "give a folder that holds a folder of chips for each class"


@dataclass(frozen=True)
class ChipSet:
    classes: list[str]
    pixels: list[Array]
    labels: Array
    """Indices into `classes`."""

    def __len__(self) -> int:
        return len(self.pixels)

    def take(self, indices: Array) -> ChipSet:
        return ChipSet(self.classes, [self.pixels[index] for index in indices], self.labels[indices])


def list_classes(folders: Sequence[Path]) -> dict[str, list[Path]]:
    """The files of each class. Classes of the same name in several folders are one."""
    classes: dict[str, list[Path]] = {}
    for folder in folders:
        with blame(folder, _LAYOUT):
            entries = sorted((path for path in folder.iterdir() if not is_hidden(path)), key=natural_order)
        inner = [path for path in entries if path.is_dir()]
        if not inner:
            raise InputError(folder, "holds no class folders", _LAYOUT)
        if all(path.name.lower() in _SPLITS for path in inner):
            raise InputError(folder, "holds splits, not classes", f"give one of them, such as {inner[-1]}")
        for path in entries:
            if path in inner:
                classes.setdefault(unicodedata.normalize("NFC", name_of(path)), []).extend(_chips_of(path))
            elif path.suffix.lower() in SUFFIXES:
                raise InputError(path, "is in no class folder", "move it into one, or out of the data")
            else:
                log.warning("%s is not a class folder, and is left out", path)
    return classes


def _chips_of(folder: Path) -> list[Path]:
    files = files_below(folder)
    if strays := [file for file in files if file.suffix.lower() not in SUFFIXES]:
        others = f" (nor are {len(strays) - 1} more files of this class)" if len(strays) > 1 else ""
        raise InputError(strays[0], f"is not a picture{others}", "move it out of the class's folder")
    if not files:
        raise InputError(folder, "the class is empty", "add chips or remove the folder")
    return files


def read_chips(folders: Sequence[Path]) -> ChipSet:
    """For training. Exact copies count once, since a copy would pass for a chip that the model has not seen."""
    classes = list_classes(folders)
    if len(classes) < 2:
        raise InputError(folders[0], f"has only one class, {next(iter(classes))}", "add a folder for another class")
    if UNKNOWN in classes:
        raise InputError(f"class {UNKNOWN}", "that is the label of rejected chips", "rename its folder")
    kept: dict[str, EvenSample[Array]] = {name: EvenSample(_MOST_BYTES // len(classes)) for name in classes}
    files = [(name, file) for name in classes for file in classes[name]]
    seen = set()
    for name, file in tracked(files, "reading chips", len(files)):
        pixels = read_picture(file, holes=False)
        if (identity := (name, hashlib.sha256(pixels.tobytes()).digest())) not in seen:
            seen.add(identity)
            kept[name].add(pixels, pixels.nbytes)
    for name, sample in kept.items():
        if sample.offered < FEWEST_CHIPS:
            cause = f"{sample.offered} different chips are too few to validate on"
            raise InputError(f"class {name}", cause, f"give at least {FEWEST_CHIPS}")
        if len(sample.items) < len(classes[name]):
            reason = "memory is limited" if len(sample.items) < sample.offered else "the rest are copies"
            log.info("class %s: using %d of %d chips, as %s", name, len(sample.items), len(classes[name]), reason)
    labels = np.repeat(np.arange(len(kept)), [len(sample.items) for sample in kept.values()])
    return ChipSet(list(kept), [pixels for sample in kept.values() for pixels in sample.items], labels)
