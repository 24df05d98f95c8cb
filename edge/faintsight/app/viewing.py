"""Opens footage for `view`. Each function also returns the steps that fill it with finds, a frame at a time."""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from faintsight.core.errors import InputError
from faintsight.core.report import Report
from faintsight.files.folders import name_of
from faintsight.mapping.linking import with_tracks
from faintsight.mapping.recorded import empty_search, note_recordings
from faintsight.mapping.search import Search
from faintsight.models.bundle import Bundle
from faintsight.pipeline import Pipeline
from faintsight.recording import damage_in, recordings_in
from faintsight.settings import Settings
from faintsight.sources.posing import with_poses
from faintsight.sources.stills import open_pictures
from faintsight.viewer.films import RECORD_IT, Photos, RecordedFilm
from faintsight.viewer.footage import Footage

_NUMBERS_A_PHOTO = 1_000_000


class Searcher(NamedTuple):
    name: str
    """As the user gave it."""
    bundle: Bundle
    settings: Settings


def open_recordings(path: Path) -> tuple[Footage, Iterator[None]]:
    recordings = recordings_in(path)
    search, films = empty_search(recordings), [RecordedFilm(recording) for recording in recordings]
    footage = Footage(name_of(path.resolve()), "recording", films, search, searched=True)
    search.notes += map(str, damage := damage_in(path))
    footage.trouble = f"Finds may be missing: {damage[0]}" if damage else ""

    def steps() -> Iterator[None]:
        for recording, position, frame, report, _ in note_recordings(search, recordings):
            footage.add(recording.heading.run, position, frame, report)
            yield
        footage.finish()

    return footage, steps()


def open_photos(path: Path, marks: Path, searcher: Searcher | None = None) -> tuple[Footage, Iterator[None]]:
    photos = Photos(path, marks, searcher.name if searcher else "")
    search = Search(photos.name, name_of(Path(photos.bundle)), photos.run)
    search.notes += [f"left out: {line}" for line in photos.left_out]
    footage = Footage(photos.name, "photos", [photos], search, searched=bool(searcher))
    if not searcher:
        return footage, iter(())
    settings = msgspec.structs.replace(searcher.settings, fps=None)
    pipeline = Pipeline(searcher.bundle, settings)
    if pipeline.needs_every_frame:
        raise InputError(path, f"{searcher.name} looks for movers, which photos do not show", RECORD_IT)
    search.target_size = settings.geo.target_size
    return footage, _search(footage, photos, pipeline, settings)


def _search(footage: Footage, photos: Photos, pipeline: Pipeline, settings: Settings) -> Iterator[None]:
    numbers: dict[int, int] = {}
    stills = open_pictures(str(photos.folder), photos.paths, photos.folder, settings.threads)
    with with_poses(stills, settings) as source:
        for frame, report in with_tracks(pipeline.reports(source), timed=False):
            _renumber(report, numbers)
            photos.reports[frame.index] = report
            footage.search.note(frame, report)
            footage.add(photos.run, frame.index, frame, report)
            yield
    if source.skipped:
        footage.search.notes += map(str, source.skipped)
        footage.trouble = f"{len(source.skipped)} of the photos could not be read: {source.skipped[0]}"
    footage.finish()


def _renumber(report: Report, numbers: dict[int, int]) -> None:
    """Photos are searched anew at each start, and verdicts are kept by track number.

    So a number is made from what was first seen, and where. With another bundle, a verdict may lose its find, but it
    cannot pass to another one. `numbers` holds those given so far.
    """
    taken: set[int] = set()
    for track in (track for track in report.tracks if track.track not in numbers):
        mark = zlib.crc32(msgspec.json.encode([track.name, round(track.x), round(track.y), track.label]))
        free = next(number for number in itertools.count(mark % (_NUMBERS_A_PHOTO // 2)) if number not in taken)
        taken.add(free)
        numbers[track.track] = report.frame * _NUMBERS_A_PHOTO + free
    report.tracks = [replace(track, track=numbers[track.track]) for track in report.tracks]
