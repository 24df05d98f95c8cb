"""Export the finds, the coverage and the report of recordings or of a board's logs."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from faintsight.cli import options
from faintsight.core.errors import InputError, log, raise_if_unread
from faintsight.files.folders import name_of
from faintsight.files.output import STANDARD_OUTPUT, Output, check_outputs, write_file
from faintsight.files.track_files import logs_in, read_log
from faintsight.mapping.exports import check_names, finds_file, say_what_is_missing
from faintsight.mapping.finds import Verdicts
from faintsight.mapping.search import Search
from faintsight.sinks.search import log_totals, search_outputs, write_search
from faintsight.sources.recording import files_of_recordings, is_recording

_USUAL_MARKS = Path("marks")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources", nargs="+", type=Path, metavar="SOURCE", help="a recording, a tracks.jsonl, or a folder of those logs"
    )
    parser.add_argument(
        "-o",
        "--output",
        "--tracks",
        metavar="FILE|-",
        help=".kml, .gpx, .geojson, .csv or .jsonl (default: -, if there is no other output)",
    )
    options.add_search_files(parser)
    parser.add_argument(
        "--marks",
        type=Path,
        metavar="DIR",
        help="the verdicts that were given in `view` (default: marks, if it exists)",
    )
    options.add_overwrite(parser)
    parser.set_defaults(handler=export)


def export(arguments: argparse.Namespace) -> None:
    coverage, report, sources = arguments.coverage, arguments.report, arguments.sources
    target = arguments.output or (None if coverage or report else STANDARD_OUTPUT)
    check_names(finds=target)
    outputs = [Output("-o", target, stream=target == STANDARD_OUTPUT), *search_outputs(coverage, report)]
    inputs = [path for source in sources for path in (*files_of_recordings(source), *logs_in(source))]
    check_outputs(outputs, [*inputs, *(arguments.marks or _USUAL_MARKS).glob("*.json")], arguments.overwrite)
    if coverage and not any(map(is_recording, sources)):
        raise InputError(sources[0], "holds tracks, but not the frames' poses", "give a recording for --coverage")
    verdicts, (search, damage) = _verdicts(arguments.marks), _search(sources, pictures=bool(report))
    finds = search.finds(verdicts)
    write_search(search, finds, coverage, report)
    if target == STANDARD_OUTPUT:
        sys.stdout.buffer.write(finds_file(target, finds))
        sys.stdout.buffer.flush()
    elif target:
        write_file(Path(target), finds_file(target, finds))
        say_what_is_missing(target, finds)
    tracks = search.tracks()
    log.info("%d tracks, %d with a position", len(tracks), sum(track.lat is not None for track in tracks))
    if coverage or report:
        log_totals(search, finds)
    for source, errors in damage.items():
        raise_if_unread(source, errors)


def _verdicts(folder: Path | None) -> Verdicts:
    from faintsight.viewer.marks import Marks

    if folder and not folder.is_dir():
        raise InputError(folder, "is not a folder of marks", "give the folder that `view` kept them in")
    return Marks(folder or _USUAL_MARKS).verdicts


def _search(sources: list[Path], pictures: bool) -> tuple[Search, dict[Path, list[InputError]]]:
    """Also what could not be read of each recording."""
    search, damage = Search(name_of(sources[0].resolve())), {}
    if recorded := list(filter(is_recording, sources)):
        from faintsight.mapping.recorded import search_of
        from faintsight.recording import damage_in, recordings_in

        damage = {source: damage_in(source) for source in recorded}
        search = search_of([recording for source in recorded for recording in recordings_in(source)], pictures)
        search.notes += [str(error) for errors in damage.values() for error in errors]
    for source in sources:
        if source not in recorded and source.is_dir() and not logs_in(source):
            raise InputError(source, "holds neither a recording nor a tracks.jsonl", "check the path")
        for path in logs_in(source) if source in recorded or source.is_dir() else [source]:
            search.add_tracks(read_log(path))
    return search, damage
