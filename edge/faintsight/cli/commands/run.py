"""Search a source and report what is found."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain, takewhile
from pathlib import Path

from faintsight.app import session
from faintsight.cli import options
from faintsight.core.errors import InputError, log, raise_if_unread
from faintsight.core.parallel import usable_threads
from faintsight.core.runs import Run
from faintsight.core.signals import Stop, stop_on_signals
from faintsight.files.folders import name_of
from faintsight.files.output import STANDARD_OUTPUT, Output, check_outputs
from faintsight.models.bundle import Bundle, open_bundle
from faintsight.settings import Settings
from faintsight.sinks import Sink
from faintsight.sinks.draw import drawing_output, open_drawing
from faintsight.sinks.jsonl import JsonLines
from faintsight.sources import Source, open_with
from faintsight.sources.recording import files_of_recordings, is_recording

_FOR_ONE_RUN = ("draw", "record", "tracks", "coverage", "report")
"""Outputs that could not tell several runs' frames apart."""


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_bundle(parser)
    parser.add_argument(
        "source",
        metavar="SOURCE",
        help="an image, a folder, a card, a video, a stack, a recording, sim:NAME, picamera2:0, /dev/video0, "
        "csi:0, an rtsp:// address, or `config` for the config's camera.source",
    )
    options.add_setting(parser, "--udp", "link.udp", "HOST:PORT", "send reports here; may be repeated", "append")
    options.add_setting(parser, "--kbits", "link.kbits", "RATE", "keep the link within this many kbit/s")
    options.add_setting(parser, "--key-file", "link.key_file", "FILE", "sign datagrams with the key in this file")
    parser.add_argument(
        "--jsonl",
        metavar="FILE|-",
        help="write a line for every frame (default: -, if there is no other output)",
    )
    parser.add_argument("--tracks", metavar="FILE", help="what was found: .kml, .gpx, .geojson, .csv or .jsonl")
    options.add_search_files(parser)
    parser.add_argument(
        "--draw", type=Path, metavar="PATH", help="annotated frames: a folder, an .mp4 or .avi, or one .png"
    )
    parser.add_argument(
        "--record", type=Path, metavar="DIR", help="keep lossless frames, poses and reports, for `run BUNDLE DIR`"
    )
    options.add_threshold(parser)
    options.add_setting(parser, "--classify", "classify", "BUNDLE", "label the detections with a chip classifier")
    options.add_setting(
        parser, "--reject", "chips.reject", "SHARE", "the share of known objects that may be labelled unknown"
    )
    options.add_setting(
        parser,
        "--realtime",
        "realtime",
        None,
        "play a file at its frame rate, dropping frames as a camera would",
    )
    options.add_settings(parser)
    options.add_overwrite(parser)
    parser.set_defaults(handler=run)


def run(arguments: argparse.Namespace) -> int:
    with stop_on_signals() as stop:
        return _run(arguments, stop)


def _run(arguments: argparse.Namespace, stop: Stop) -> int:
    bundle, spec = open_bundle(arguments.bundle), arguments.source
    if spec == "config" and not (spec := options.settings_from(arguments, bundle).camera.source):
        raise InputError("config", "camera.source is not set", "set it in the file given with --config")
    if is_recording(Path(spec)):
        return _replay(arguments, bundle, Path(spec), stop)
    # A folder is a job for a desktop. Beside a camera, other programs need the other cores.
    defaults = [("a folder", {"threads": usable_threads()})] if os.path.isdir(spec) else []  # noqa: PTH112 (any length)
    return _search(arguments, bundle, options.settings_from(arguments, bundle, defaults), spec, stop)


def _search(arguments: argparse.Namespace, bundle: Bundle, settings: Settings, spec: str | Path, stop: Stop) -> int:
    identity = Run()
    with open_with(spec, settings) as source:
        _check_outputs(arguments, settings, source.files, source.live)
        sinks = partial(_sinks, arguments, settings, source, identity, stop)
        return session.run(bundle, settings, source, sinks, stop, identity, arguments.record)


def _check_outputs(arguments: argparse.Namespace, settings: Settings, footage: list[Path], live: bool = False) -> None:
    """A new output has a line here, and one in `_sinks`. Maps are imported only if one is wanted."""
    outputs = [
        Output("--jsonl", arguments.jsonl, stream=True),
        drawing_output(arguments.draw),
        session.recording_output(settings, arguments.record, live),
    ]
    if arguments.tracks or arguments.coverage or arguments.report:
        from faintsight.sinks.search import search_outputs
        from faintsight.sinks.tracks import tracks_output

        outputs[1:1] = [tracks_output(arguments.tracks), *search_outputs(arguments.coverage, arguments.report)]
    inputs = chain(footage, options.inputs_of(arguments.config, settings, arguments.bundle))
    check_outputs(outputs, inputs, arguments.overwrite)


def _sinks(
    arguments: argparse.Namespace, settings: Settings, source: Source, identity: Run, stop: Stop
) -> Iterator[Sink]:
    """None of them touches the disk before its first frame."""
    yield from _lines(arguments, settings, identity.id if settings.link.udp else None)
    if arguments.tracks:
        from faintsight.sinks.tracks import TrackFile

        yield TrackFile(arguments.tracks, identity.id)
    if arguments.coverage or arguments.report:
        from faintsight.mapping.search import Search
        from faintsight.sinks.search import SearchFiles

        search = Search(
            source.name if source.live else name_of(Path(source.name).resolve()),
            Path(arguments.bundle).name,
            identity.id,
        )
        search.target_size = settings.geo.target_size
        yield SearchFiles(search, arguments.coverage, arguments.report, partial(_left_out, source, stop), source.live)
    if arguments.draw:
        yield open_drawing(arguments.draw, source)


def _left_out(source: Source, stop: Stop) -> Iterator[str]:
    if stop.requested and not source.live:
        yield "The run was stopped before the end of the footage"
    yield from (f"{Path(error.subject).name}: {error.cause}" for error in list(source.skipped))
    yield from (f"Left out: {line}" for line in list(source.left_out))


def _lines(arguments: argparse.Namespace, settings: Settings, run: str | None = None) -> Iterator[Sink]:
    others = arguments.draw, arguments.tracks, arguments.coverage, arguments.report
    if arguments.jsonl or not (settings.link.udp or settings.link.mavlink or any(others)):
        yield JsonLines(arguments.jsonl or STANDARD_OUTPUT, run=run)


def _replay(arguments: argparse.Namespace, bundle: Bundle, path: Path, stop: Stop) -> int:
    """Several runs are replayed in turn, each afresh and with its own settings."""
    from faintsight.recording import recordings_in
    from faintsight.recording.provenance import replay_settings

    damage: list[InputError] = []
    recordings, layers = recordings_in(path, damage), options.layers_from(arguments)
    if recordings[1:] and (single := next((name for name in _FOR_ONE_RUN if getattr(arguments, name)), None)):
        cause = f"holds the recordings of {len(recordings)} runs, and --{single} takes one"
        raise InputError(path, cause, f"name one, such as {recordings[-1].path}")
    runs = [(recording.path, replay_settings(recording, bundle, layers)) for recording in recordings]
    for error in damage:
        log.warning("skipped %s", error)
    if len(runs) == 1:
        _search(arguments, bundle, runs[0][1], runs[0][0], stop)
    else:
        _check_outputs(arguments, runs[0][1], files_of_recordings(path))
        damage += _replay_in_turn(bundle, runs, _lines(arguments, runs[0][1]), stop)
    raise_if_unread(path, damage)
    return stop.exit_status


def _replay_in_turn(
    bundle: Bundle, runs: list[tuple[Path, Settings]], sinks: Iterator[Sink], stop: Stop
) -> list[InputError]:
    """Returns what was skipped: damage to one run is no reason to leave the others out."""
    damage = []
    with ExitStack() as stack:
        kept = [_KeptOpen(stack.enter_context(closing(sink))) for sink in sinks]
        for place, settings in takewhile(lambda _: not stop.requested, runs):
            source = open_with(place, settings)
            source.marks["recording"] = name_of(place)
            try:
                session.run(bundle, settings, source, lambda: kept, stop)
            except InputError as error:
                if not source.skipped or error.subject != source.name:
                    raise
                damage += source.skipped
    return damage


class _KeptOpen:
    """Lets a sink outlive one run."""

    def __init__(self, sink: Sink) -> None:
        self.write = sink.write

    def close(self) -> None:
        pass
