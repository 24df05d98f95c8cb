"""Sorts a data set's label files by format, and reads them. A second format fills the gaps of the first."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from faintsight.core.errors import COPY_AGAIN, InputError
from faintsight.files.limits import LARGE_FILE, TABLE_FILE
from faintsight.files.text import read_text
from faintsight_train.data.catalogue import Catalogue
from faintsight_train.data.dataset_files import DatasetFiles
from faintsight_train.data.declarations import Declarations, is_class_list
from faintsight_train.data.folder_names import Role, mask_owner
from faintsight_train.data.labelme import labelme_annotation, labelme_picture
from faintsight_train.data.labels import Annotation, Faults, Labels
from faintsight_train.data.markup import first_tag
from faintsight_train.data.masks import mask_annotation
from faintsight_train.data.tree import Tree, has_usual_name
from faintsight_train.data.voc import voc_annotation, voc_picture
from faintsight_train.data.yolo import YoloFiles, looks_like_yolo

_OTHER_SUFFIXES = (".json", ".xml", ".txt", ".mat", ".pkl", ".ndjson", ".jsonl", ".odgt", ".xlsx", ".zip")


class _Sidecars(NamedTuple):
    """A format with one file for each picture."""

    name: str
    files: Sequence[Path]
    annotation: Callable[[Path], Annotation]
    other_name: Callable[[Path], str]
    """The picture that a file means, where none has the file's own name."""


class Formats:
    """`given` is the one file to read, if the user named it."""

    def __init__(
        self, tree: Tree, catalogue: Catalogue, declarations: Declarations, given: Path | None, faults: Faults
    ) -> None:
        self._tree, self._catalogue, self._declarations, self._faults = tree, catalogue, declarations, faults
        self._named = cache(lambda file: catalogue.find(file.name, file))
        kinds = {file: _kind_of(file) for file in ([given] if given else tree.files(".json", ".xml"))}

        def files(*wanted: str) -> list[Path]:
            return [file for file, kind in kinds.items() if kind in wanted]

        self.dataset_files = DatasetFiles(tree, catalogue, files("images", "annotations"))
        if given and not self.dataset_files:
            raise InputError(given, "is neither COCO's JSON nor CVAT's XML", "give one of those, or the folder")
        texts = [file for file in tree.files(".txt") if self._named(file) or looks_like_yolo(file)]
        yolo = YoloFiles(texts, declarations, faults)
        # VOC keeps masks of objects beside masks of classes.
        masks = [file for file in tree.masks if file.parent.name == "SegmentationObject"] or tree.masks
        self._sidecars = [
            _Sidecars("VOC", files("annotation"), lambda p: voc_annotation(p, declarations.of(p), faults), voc_picture),
            _Sidecars("LabelMe", files("shapes"), lambda path: labelme_annotation(path, faults), labelme_picture),
            _Sidecars("YOLO", texts, yolo.annotation, lambda path: path.stem),
            _Sidecars("masks", masks, mask_annotation, lambda path: mask_owner(path.stem) or path.stem),
        ]
        self._order = [self.dataset_files] if given else self._ranked()

    @property
    def dataset_files_lead(self) -> bool:
        return self._order[:1] == [self.dataset_files]

    def _ranked(self) -> list[_Sidecars | DatasetFiles]:
        """A folder of masks, then the formats by how many pictures they name. Other pictures may be mere previews."""
        *boxes, masks = self._sidecars
        covered: list[tuple[int, _Sidecars | DatasetFiles]] = [
            (sum(bool(self._named(file)) for file in form.files), form)
            for form in boxes
            if any(self._named(file) or not self._tree.shared(file) for file in form.files)
        ]
        if self.dataset_files:
            covered.append((len(set().union(*self.dataset_files.members.values())), self.dataset_files))
        order = [form for _, form in sorted(covered, key=lambda entry: -entry[0])]
        if any(Role.MASKS in self._tree.roles(file.parent) for file in masks.files):
            return [masks, *order]
        return order or [masks] * bool(masks.files)

    def read(self, wanted: set[Path], splits: Sequence[str]) -> Labels | None:
        labels = Labels()
        for form in self._order:
            left, first = wanted - labels.annotations.keys(), form is self._order[0]
            if isinstance(form, DatasetFiles):
                found = form.read(left, splits, self._faults) if first or left else Labels()
            else:
                found = self._read_sidecars(form, left, first)
            if first or found.annotations:
                labels.annotations |= found.annotations
                labels.classes += found.classes
                labels.formats.append(form.name)
            else:
                labels.passed_over.append(f"{form.name} labels")
        labels.passed_over += self.dataset_files.passed_over
        return labels if self._order else None

    def _read_sidecars(self, form: _Sidecars, wanted: set[Path], first: bool) -> Labels:
        """Only the leading format's files must each have a picture."""
        labels = Labels(classes=self._declarations.classes if form.name != "masks" else [])
        for path in form.files:
            with self._faults:
                written = path.name
                if not self._named(path):
                    if not first:
                        continue
                    # A name inside a file goes stale when files are renamed, so it is the second choice.
                    found = self._catalogue.find(written := form.other_name(path), path)
                    taken = found and form.name != "masks" and found[0].with_suffix(path.suffix).exists()
                    written = written if found and not taken else path.stem
                place = f"{path}, line 1" if form.name == "YOLO" else str(path)
                picture = self._catalogue.require(written, path, place)
                if picture is None or picture not in wanted:
                    continue
                if earlier := labels.annotations.get(picture):
                    raise InputError(path, f"{earlier.place} also labels {picture.name}", "remove one of them")
                labels.annotations[picture] = form.annotation(path)
        return labels

    def refuse_unknown(self, stills: Sequence[Path]) -> None:
        """Unlabelled frames are taken to hold no objects, which must not befall labels in some other format."""
        tree, names = self._tree, [still.name for still in stills[:: len(stills) // 20 + 1]]
        for file in tree.files(*_OTHER_SUFFIXES):
            own = not (tree.shared(file) or is_class_list(file))
            by_name = own and (Role.LABELS in tree.roles(file.parent) or has_usual_name(file))
            lists_them = own and file.suffix.lower() in (".json", ".xml", ".jsonl", ".ndjson")
            if by_name or (lists_them and (self._named(file) or _mentions(file, names))):
                raise InputError(
                    file,
                    "may hold labels, but not in a format that can be read",
                    "export them as COCO, YOLO or VOC, or add --unlabelled empty if the pictures hold no objects",
                )


def _kind_of(file: Path) -> str:
    """The tag or the key that marks a format: `annotation` for VOC, `annotations` for CVAT, `images`, `shapes`."""
    text = read_text(file, TABLE_FILE if file.suffix.lower() == ".xml" else LARGE_FILE).strip("\0 \t\n")
    if not text:
        raise InputError(file, "the file is empty, so any labels that it held are lost", f"remove it, or {COPY_AGAIN}")
    if file.suffix.lower() == ".xml":
        return first_tag(text)
    if re.search(r'"images"\s*:\s*\[', text):
        return "images"
    if '"shapes"' in text and ('"imagePath"' in text or '"points"' in text):
        return "shapes"
    if text[0] in "{[" and text[-1] not in "}]":
        raise InputError(file, "the file is cut off", f"remove it, or {COPY_AGAIN}")
    return ""


def _mentions(file: Path, names: Sequence[str]) -> bool:
    text = read_text(file, LARGE_FILE)
    return any(name in text for name in names)
