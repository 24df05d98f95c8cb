"""The search that recordings hold. Nothing is searched again, and only the frames of the pictures are decoded."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np

from faintsight.core.errors import COPY_AGAIN, InputError, blame
from faintsight.core.frame import Frame
from faintsight.core.report import Report
from faintsight.core.tracks import RunId, Track
from faintsight.files.folders import name_of
from faintsight.geo.footprint import Footprints
from faintsight.geo.locator import Locator
from faintsight.mapping.linking import Linker
from faintsight.mapping.pictures import picture_of
from faintsight.mapping.search import Search
from faintsight.recording import Recording
from faintsight.settings import Settings, resolve


def search_of(recordings: Sequence[Recording], pictures: bool = True) -> Search:
    search = empty_search(recordings)
    best: dict[Recording, dict[str, tuple[int, Track]]] = defaultdict(dict)
    for recording, position, _, _, better in note_recordings(search, recordings):
        best[recording].update((name, (position, track)) for name, track in better.items())
    for recording in recordings if pictures else ():
        _cut(recording, best[recording], search)
    return search


def empty_search(recordings: Sequence[Recording]) -> Search:
    for recording in recordings:
        with blame(recording.path, COPY_AGAIN, msgspec.ValidationError):
            msgspec.convert(recording.heading.run, RunId)
    heading = recordings[0].heading
    title = heading.source if len(recordings) == 1 else name_of(Path(recordings[0].path).resolve().parent)
    return Search(title, heading.bundle)


def note_recordings(
    search: Search, recordings: Sequence[Recording]
) -> Iterator[tuple[Recording, int, Frame, Report, dict[str, Track]]]:
    """Fills an `empty_search` a frame at a time. Yields each with its position, and with what `Search.note` returns."""
    for recording in recordings:
        search.begin(recording.heading.run)
        settings = _settings_of(recording)
        search.target_size = settings.geo.target_size
        for position, frame, report in _reports(recording, settings, search.notes):
            yield recording, position, frame, report, search.note(frame, report)
    search.end()


def _settings_of(recording: Recording) -> Settings:
    values = {key: value for key, value in recording.heading.settings.items() if key.startswith("geo.")}
    return resolve([(f"the settings in {recording.path}", values), ("its rate", {"fps": recording.fps})])


def _reports(recording: Recording, settings: Settings, notes: list[str]) -> Iterator[tuple[int, Frame, Report]]:
    """The frames have a shape but no pixels. Release 0.1.0 stored no footprints, and no tracks for photos."""
    linker = None if recording.fps or recording.tracks() else Linker()
    footprints = Footprints(Locator(settings.geo), settings, "region")
    stored, lost, unread = False, 0, 0
    for position in range(len(recording)):
        try:
            kept, report = recording.notes(position), recording.report(position)
        except InputError:
            continue
        frame = Frame(np.broadcast_to(np.uint8(0), kept.shape), kept.frame, kept.t, kept.name)
        frame.pose, frame.utc, frame.clip = kept.pose, kept.utc, kept.clip
        stored, lost = stored or bool(report.searched), max(lost, kept.seen - position)
        if not stored:
            footprints.apply(frame, report)
        if linker and not frame.clip:
            report.tracks = linker.link(frame, report)
        yield position, frame, report
        unread = kept.frame - kept.seen
    if not stored and "ignore" in recording.heading.files:
        notes.append("The run had a mask, which its recording does not hold, so masked ground is shown as searched")
    if unread > 0 and not recording.fps:
        notes.append(f"{unread} of the run's pictures could not be read, and were not searched")
    if lost:
        notes.append(f"{lost} frames were searched but not recorded, so their ground is not shown as searched")


def _cut(recording: Recording, best: dict[str, tuple[int, Track]], search: Search) -> None:
    wanted: dict[int, dict[str, Track]] = defaultdict(dict)
    for name, (position, track) in best.items():
        wanted[position][name] = track
    for position, tracks in sorted(wanted.items()):
        try:
            pixels = recording.frame(position).pixels
        except InputError as error:
            search.notes.append(str(error))
            continue
        search.pictures.update((name, picture_of(pixels, track)) for name, track in tracks.items())
