"""Finds recordings, and reads their frames and reports in any order."""

from __future__ import annotations

import itertools
import os
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from pathlib import Path

import msgspec

from faintsight.core.errors import COPY_AGAIN, InputError, blame, log
from faintsight.core.frame import Frame
from faintsight.core.report import Report
from faintsight.core.tracks import Track
from faintsight.files.folders import files_in, is_hidden, natural_order
from faintsight.recording.layout import SUFFIX, Notes, decode_track
from faintsight.recording.part import NewerFormat, Part

_TORN_BYTES = 4096
"""A file that was cut off this early never held a frame."""


class Recording:
    """The frames of one run, by position from 0 to `len() - 1`. Threads may share one.

    A position is not a frame's `index`: frames that were dropped or not recorded have no position.
    """

    def __init__(self, path: Path, parts: Iterable[Part], unreadable: Iterable[InputError] = ()) -> None:
        self.path = path
        by_number = {part.heading.part: part for part in sorted(parts, key=lambda part: part.contents.frames)}
        self.parts = [by_number[number] for number in sorted(by_number) if by_number[number].contents.frames]
        self.unreadable = list(unreadable)
        """Files that are named as its own are, but could not be opened."""
        self.heading = self.parts[0].heading
        self.fps = self.heading.fps
        self._starts = [0, *itertools.accumulate(part.contents.frames for part in self.parts)]

    def __len__(self) -> int:
        return self._starts[-1]

    def frame(self, position: int) -> Frame:
        part, within = self._locate(position)
        return part.frame(within)[0]

    def notes(self, position: int) -> Notes:
        """A frame's index, times, name, shape and pose, without reading its pixels."""
        part, within = self._locate(position)
        return part.notes(within)

    def report(self, position: int) -> Report:
        """What the recorded run reported, with its `tracks`. No pixels are read."""
        part, within = self._locate(position)
        return part.report(within)

    def tracks(self) -> list[Track]:
        """Every confirmed track, as it was last seen."""
        rows = {number: row for part in self.parts for number, row in part.contents.tracks.items()}
        with blame(self.path, COPY_AGAIN, msgspec.ValidationError):
            return list(map(decode_track, rows.values()))

    def position_of(self, index: int) -> int:
        """The position of the frame with this index, or else of the next one, or else of the last."""
        number = bisect_left(self.parts, index, hi=len(self.parts) - 1, key=lambda part: part.contents.last_frame)
        start, end = self._starts[number : number + 2]
        return bisect_left(range(end), index, start, end - 1, key=lambda position: self.notes(position).frame)

    def _locate(self, position: int) -> tuple[Part, int]:
        if not 0 <= position < len(self):
            raise IndexError(f"position {position} is outside a recording of {len(self)} frames")
        number = bisect_right(self._starts, position) - 1
        return self.parts[number], position - self._starts[number]


def recordings_in(path: str | Path, ruined: list[InputError] | None = None) -> list[Recording]:
    """The recordings of a file, of a folder, or of the folders in it, oldest first. Never none.

    `ruined` is given the errors of any run of which nothing opens.
    """
    path, ruined = Path(path), [] if ruined is None else ruined
    with blame(path, "check the path"):
        path.stat()
        inner = [sub for sub in path.iterdir() if sub.is_dir() and not is_hidden(sub)] if path.is_dir() else []
    found: list[Recording] = []
    for place in path, *sorted((sub for sub in inner if any(sub.glob(f"*{SUFFIX}"))), key=natural_order):
        runs, unreadable = _runs_at(place)
        found += [Recording(place, parts, unreadable) for parts in runs]
        ruined += [] if runs else unreadable
    if not found:
        raise ruined[0] if ruined else InputError(path, "holds no recorded frame", COPY_AGAIN)
    return found


def damage_in(path: str | Path) -> list[InputError]:
    """Names each file at `path` whose tracks are missing from `recordings_in`, wholly or in part, and returns why."""
    damage: list[InputError] = []
    for recording in recordings_in(path, damage):
        damage += [error for error in recording.unreadable if error not in damage]
        for part in recording.parts[:-1]:
            if not part.closed:
                damage.append(InputError(part.path, f"is cut off after frame {part.contents.last_frame}", COPY_AGAIN))
    for error in damage:
        log.warning("tracks may be missing: %s", error)
    return damage


def read_recording(path: str | Path) -> Recording:
    """The one recording at `path`, or else the only one in the folders there."""
    found = recordings_in(path)
    *earlier, last = [recording for recording in found if recording.path == Path(path)] or found
    if earlier:
        several = last.path == earlier[-1].path
        remedy = "move each run's files to a folder of its own" if several else f"name one, such as {last.path}"
        raise InputError(path, f"holds the recordings of {len(earlier) + 1} runs", remedy)
    return last


def _runs_at(path: Path) -> tuple[list[list[Part]], list[InputError]]:
    """The files of each run, and what is wrong with those that ought to open."""
    runs: dict[str, list[Part]] = {}
    unreadable = []
    files = files_in(path, {SUFFIX}) if path.is_dir() else [path]
    newest = next((file for file in reversed(files) if file.stem.isdecimal()), None)
    for file in files:
        try:
            part = Part(file)
            if part.contents.frames:
                runs.setdefault(part.heading.run, []).append(part)
        except NewerFormat:
            raise
        except InputError as error:
            # A power cut leaves only the newest file torn. Retention may have removed one since it was listed.
            torn = not os.path.lexists(file) or (file == newest and file.lstat().st_size <= _TORN_BYTES)
            if file == path or (file.stem.isdecimal() and not torn):
                unreadable.append(error)
    return list(runs.values()), unreadable
