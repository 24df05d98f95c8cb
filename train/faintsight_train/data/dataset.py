"""Finds the frames and the labels that a DATA argument stands for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from faintsight import pictures
from faintsight.arrays import Array
from faintsight.errors import InputError, log
from faintsight.pictures import files_in, name_of
from faintsight.sources import open_source, video
from faintsight_train.data import boxes
from faintsight_train.data.examples import Example
from faintsight_train.data.labels import Box, Labels, Names
from faintsight_train.data.masks import mask_labels
from faintsight_train.data.naming import short_name
from faintsight_train.data.points import csv_labels

_PICTURE_FOLDERS = ("images", "jpegimages")
_CLIP_SUFFIXES = video.SUFFIXES | video.BARE_SUFFIXES | {".npy"}
_USUAL_TABLES = ("truth", "points", "labels", "annotations")
_EDGE_SLACK = 2.0


@dataclass(frozen=True)
class LabelOptions:
    xy: str | None = None
    """`centre` or `corner`: what x and y mean in a CSV that also has w and h."""
    unlabelled: str | None = None
    """`empty` or `skip`: what a picture without a label file is."""


@dataclass(frozen=True)
class Part:
    """One source with its labels, if it has any."""

    source: str
    labels: Labels | None = None
    last_labelled_frame: int = 0


class Dataset:
    """Label files are checked when it is made. Frames are read, at their own depth, each time it is iterated."""

    def __init__(self, spec: str | Path, options: LabelOptions | None = None) -> None:
        self.path, self._options = Path(spec), options or LabelOptions()
        self.name = short_name(self.path)
        """Without the rest of the path, since bundles carry it."""
        self.parts = _find_parts(self.path, self._options)
        self.labelled = any(part.labels for part in self.parts)
        lengths = []
        for part in self.parts:
            with open_source(part.source) as source:
                source.raise_if_live()
                lengths.append(source.length)
        self.length = None if None in lengths else sum(length or 0 for length in lengths)

    def __iter__(self) -> Iterator[Example]:
        for part in self.parts:
            yield from self.examples(part)

    def examples(self, part: Part) -> Iterator[Example]:
        read, unlabelled = 0, []
        with open_source(part.source) as source:
            for frame in source:
                read += 1
                name = frame.name or f"{name_of(Path(part.source))}#{frame.index}"
                found = part.labels(frame.index, frame.name, frame.pixels.shape) if part.labels else []
                if found is None:
                    unlabelled.append(name)
                    if self._options.unlabelled == "skip":
                        continue
                yield _example(name, frame.pixels, found or [], "" if frame.name else part.source)
        source.raise_if_skipped()
        # Label tools often write one row more than a video has frames.
        if part.last_labelled_frame > read:
            raise InputError(
                part.source,
                f"has {read} frames, but its labels name frame {part.last_labelled_frame}",
                "give the labels that belong to it",
            )
        if unlabelled and not self._options.unlabelled:
            count = f"{len(unlabelled)} of {read} pictures, such as {unlabelled[0]}, have no labels"
            if 2 * len(unlabelled) > read:
                raise InputError(
                    part.source, count, "add --unlabelled empty if they hold no objects, or --unlabelled skip"
                )
            log.warning("%s: %s, and count as empty; --unlabelled skip leaves them out", part.source, count)


def _example(name: str, pixels: Array, found: list[Box], group: str) -> Example:
    height, width = pixels.shape[:2]
    for box in found:
        if not (-_EDGE_SLACK <= box.x <= width + _EDGE_SLACK and -_EDGE_SLACK <= box.y <= height + _EDGE_SLACK):
            raise InputError(
                box.place,
                f"({box.x:g}, {box.y:g}) is outside {name}, which is {width}x{height}",
                "correct or remove it",
            )
    objects, ignored = ([box for box in found if box.ignored == wanted] for wanted in (False, True))
    tables = (np.array([box[:4] for box in some], float).reshape(-1, 4) for some in (objects, ignored))
    return Example(name, pixels, next(tables), next(tables), group, [box.label for box in objects])


def _find_parts(path: Path, options: LabelOptions) -> list[Part]:
    if not path.is_dir():
        return [_clip(path, options)]
    root = path.resolve().parent if path.resolve().name.casefold() in _PICTURE_FOLDERS else path
    inner = {folder.name.casefold(): folder for folder in root.iterdir() if folder.is_dir()}
    folder = next((inner[name] for name in _PICTURE_FOLDERS if name in inner), path)
    stills = files_in(folder)
    clips = [_clip(clip, options) for clip in files_in(folder, _CLIP_SUFFIXES)]
    if not stills:
        return clips or [Part(str(folder))]
    names = Names(stills)
    if mask_folder := inner.get("masks") or inner.get("mask"):
        return [Part(str(folder), mask_labels(files_in(mask_folder), names)), *clips]
    places = list(dict.fromkeys([folder, root, *(inner[name] for name in ("annotations", "labels") if name in inner)]))

    def files(*suffixes: str) -> list[Path]:
        return [file for place in places for file in files_in(place, set(suffixes))]

    labels: Labels | None = None
    if xml := [file for file in files(".xml") if names.find(name_of(file))]:
        labels = boxes.voc_labels(xml, names)
    elif text := [file for file in files(".txt") if names.find(name_of(file))]:
        labels = boxes.yolo_labels(text, names, root)
    elif coco := [file for file in files(".json") if boxes.is_coco(file)]:
        labels = boxes.coco_labels(_only(coco), names)
    elif tables := [
        file for file in files(".csv", ".tsv") if not any(Path(clip.source).stem == file.stem for clip in clips)
    ]:
        return [Part(str(folder), *csv_labels(_only(tables), names, options.xy)), *clips]
    elif "labels" in inner and (drawn := files_in(inner["labels"])):
        labels = mask_labels(drawn, names)
    return [Part(str(folder), labels), *clips]


def _clip(path: Path, options: LabelOptions) -> Part:
    """A file, with the CSV of the same name if there is one."""
    tables = (
        [table for table in files_in(path.parent, {".csv", ".tsv"}) if table.stem == path.stem]
        if path.is_file()
        else []
    )
    names = Names([path]) if path.suffix.lower() in pictures.SUFFIXES else None
    return Part(str(path), *csv_labels(tables[0], names, options.xy)) if tables else Part(str(path))


def _only(files: list[Path]) -> Path:
    usual = [file for file in files if file.stem.casefold() in _USUAL_TABLES]
    if len(files) > 1 and len(usual) != 1:
        raise InputError(
            files[0].parent,
            f"both {files[0].name} and {files[1].name} may hold the labels",
            f"name the right one labels{files[0].suffix}",
        )
    return (usual or files)[0]
