"""Search a source and report what is found."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path

from faintsight import session
from faintsight.bundle import open_bundle
from faintsight.cli import options
from faintsight.errors import InputError
from faintsight.sinks import Sink
from faintsight.sinks.draw import open_drawing
from faintsight.sinks.jsonl import JsonLines
from faintsight.sources import open_with
from faintsight.stopping import Stop, stop_on_signals


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_bundle(parser)
    parser.add_argument(
        "source",
        metavar="SOURCE",
        help="an image, a folder, a video, a TIFF or .npy stack, sim:NAME, picamera2:0, /dev/video0, csi:0, "
        "an rtsp:// address, or `config` for the config's camera.source",
    )
    options.add_setting(parser, "--udp", "link.udp", "HOST:PORT", "send reports here; may be repeated", "append")
    parser.add_argument(
        "--jsonl",
        metavar="FILE|-",
        help="write a line for every frame (default: -, if there is no other output)",
    )
    parser.add_argument(
        "--draw", type=Path, metavar="PATH", help="annotated frames: a folder, an .mp4 or .avi, or one .png"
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
    bundle = open_bundle(arguments.bundle)
    settings = options.settings_from(arguments, bundle)
    if not (spec := settings.camera.source if arguments.source == "config" else arguments.source):
        raise InputError("config", "camera.source is not set", "set it in the file given with --config")
    source = open_with(spec, settings)

    def outputs() -> Iterator[Sink]:
        if arguments.jsonl or not (settings.link.udp or arguments.draw):
            yield JsonLines(arguments.jsonl or "-", arguments.overwrite, [spec, arguments.config, settings.ignore])
        if arguments.draw:
            yield open_drawing(arguments.draw, source, arguments.overwrite)

    return session.run(bundle, settings, source, outputs, stop)
