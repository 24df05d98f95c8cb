"""Works out what a DATA folder holds: which footage, in which splits, with labels in which format."""

from __future__ import annotations

from pathlib import Path

from faintsight.core.errors import InputError, blame, log
from faintsight.files import pictures
from faintsight.sources import photron, ser, video
from faintsight.sources.stills import stack_in
from faintsight_train.data import named_splits
from faintsight_train.data.catalogue import Catalogue
from faintsight_train.data.declarations import Declaration, Declarations, read_yaml
from faintsight_train.data.folder_names import Role, role_of, split_in, split_of
from faintsight_train.data.formats import Formats
from faintsight_train.data.labels import Faults
from faintsight_train.data.options import LabelOptions
from faintsight_train.data.points import table_labels
from faintsight_train.data.tree import TABLES, YAML, Tree, absolute, has_usual_name

LABEL_SUFFIXES = {".json", ".xml", *YAML}
"""Files that may stand for their data set as DATA."""
_CLIP_SUFFIXES = video.SUFFIXES | video.BARE_SUFFIXES | {".npy", photron.RAW, ser.SUFFIX}
_FOOTAGE_SUFFIXES = pictures.SUFFIXES | _CLIP_SUFFIXES


class Layout:
    """`stills` and `clips` are those of the chosen `splits`. `labels` is None if the stills have none."""

    def __init__(self, data: Path, options: LabelOptions, faults: Faults) -> None:
        self._data, self._options, self._faults = data, options, faults
        given = data if not data.is_dir() and data.suffix.lower() not in YAML else None
        self.tree, declared = _open(data)
        self._declarations = Declarations(self.tree, declared)
        self.stills, self.clips = self._footage()
        self._catalogue = Catalogue(self.tree, self.stills)
        formats = Formats(self.tree, self._catalogue, self._declarations, given, faults)
        stated = formats.dataset_files.members if formats.dataset_files_lead else {}
        if given:
            named = set().union(*stated.values())
            self.stills, self.clips = [still for still in self.stills if still in named], []
        stills, tables = self.stills, self._tables()
        self.splits = self._choose(stated, listed=not given)
        wanted = set(self.stills)
        self.labels = formats.read(wanted, self.splits)
        if self.labels:
            self.labels.passed_over += [table.name for table in tables if has_usual_name(table)]
        elif tables:
            self.labels = table_labels(tables, self.tree, self._catalogue, stills, wanted, options.xy, faults)
        elif self.stills and options.unlabelled != "empty":
            formats.refuse_unknown(self.stills)
        self._leave_out_strays()

    def _footage(self) -> tuple[list[Path], list[Path]]:
        files = [file for file in self.tree.footage if file.suffix.lower() in _FOOTAGE_SUFFIXES]
        # Beside a folder of images lie plots, previews and a paper's figures.
        files = [file for file in files if self._in_images(file.parent)] or files
        clips = dict.fromkeys(filter(is_clip, files))
        return [file for file in files if file not in clips], list(clips)

    def _in_images(self, folder: Path) -> bool:
        return Role.PICTURES in map(role_of, self.tree.inner(folder))

    def _tables(self) -> list[Path]:
        """Those that may label stills: at or above their folders, and not named after a clip."""
        clips = {clip.with_suffix("") for clip in self.clips}
        keys = {self.tree.key(folder) for folder in {still.parent for still in self.stills}}
        above = {key[:n] for key in keys for n in range(len(key) + 1)}
        tables = self.tree.files(*TABLES)
        return [file for file in tables if file.with_suffix("") not in clips and self.tree.key(file.parent) in above]

    def _choose(self, stated: named_splits.Members, listed: bool) -> list[str]:
        footage, members = self.stills + self.clips, {}
        if listed:
            members = named_splits.listed_members(self.tree, self._catalogue, footage, self._declarations, self._faults)
        # One file of labels is the user's whole data set, whatever its name.
        only = next(iter(stated)) if len(stated) == 1 else None
        named = {split: files for split, files in stated.items() if split and split != only}
        splits = named_splits.assign(self.tree, footage, members, named)
        if not splits and not self._options.split:
            named_splits.warn_of_only(self._data, only or split_in(self.tree.parts(self.tree.base)), self._options)
        chosen = named_splits.choose(self._data, splits, self._options)
        if chosen:
            self.stills, self.clips = ([f for f in files if splits[f] in chosen] for files in (self.stills, self.clips))
        return chosen if len(set(splits.values())) > 1 else []

    def _leave_out_strays(self) -> None:
        """A subfolder without any labels may hold anything, such as copies with the boxes drawn in."""
        labelled = {picture.parent for picture in self.labels.annotations} if self.labels else set()
        tables = {table.with_suffix("") for table in self.tree.files(*TABLES)}
        bare = [clip for clip in self.clips if clip.with_suffix("") not in tables]
        if bare and labelled and self._options.unlabelled != "empty":
            # It is likely the video that the labelled frames were taken from, objects and all.
            log.warning("left out %s, without labels; --unlabelled empty takes such clips to hold no objects", bare[0])
            self.clips = [clip for clip in self.clips if clip.with_suffix("") in tables]
        labelled |= {clip.parent for clip in self.clips if clip.with_suffix("") in tables}

        def belongs(folder: Path) -> bool:
            return folder in labelled or self._in_images(folder) or all(map(split_of, self.tree.inner(folder)))

        strays = {folder for folder in {file.parent for file in self.stills + self.clips} if not belongs(folder)}
        self.stills, self.clips = ([f for f in files if f.parent not in strays] for files in (self.stills, self.clips))
        if strays and (self.stills or self.clips):
            more = f" and {len(strays) - 1} more folders" if len(strays) > 1 else ""
            log.warning("left out %s%s, without labels; give such a folder as DATA to use it", min(strays), more)


def _open(data: Path) -> tuple[Tree, Declaration | None]:
    """The files that DATA stands for, and what it declares if it is a YAML."""
    if data.is_dir():
        return Tree([data]), None
    with blame(data, "check the path"):
        data.stat()
    if data.suffix.lower() not in YAML:
        return Tree(
            [data.absolute().parents[1] if role_of(data.absolute().parent.name) is Role.LABELS else data.parent]
        ), None
    if not (declared := read_yaml(data)):
        raise InputError(data, "has no `names`", "give the YAML that lists the classes, or the folder")
    named = [path if path.is_dir() else path.parent for paths in declared.splits.values() for path in paths]
    within = all(absolute(folder).is_relative_to(absolute(data.parent)) for folder in named)
    return Tree([data.parent] if within else list(dict.fromkeys(named))), declared


def is_clip(file: Path) -> bool:
    """Whether it is a video or a stack."""
    try:
        return file.suffix.lower() in _CLIP_SUFFIXES or stack_in(file) is not None
    except InputError:
        # As a clip, it is named when it is opened, and the other files can still be used.
        return True
