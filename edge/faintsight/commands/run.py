"""Search a source and report what is found."""

from __future__ import annotations

import argparse
from contextlib import ExitStack, closing
from pathlib import Path

import msgspec

from faintsight import loop
from faintsight.bundle import open_bundle
from faintsight.cli import options
from faintsight.errors import log
from faintsight.health import Health
from faintsight.pipeline import Pipeline
from faintsight.progress import tracked
from faintsight.sinks import Sink
from faintsight.sinks.draw import open_drawing
from faintsight.sinks.jsonl import JsonLines
from faintsight.sinks.udp import UdpSink
from faintsight.sources import open_with
from faintsight.sources.pacing import paced
from faintsight.stopping import stop_on_signals


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_bundle(parser)
    parser.add_argument(
        "source", metavar="SOURCE", help="an image, a folder, a video, a TIFF or .npy stack, or sim:NAME"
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
    with stop_on_signals() as stop, ExitStack() as stack:
        bundle = open_bundle(arguments.bundle)
        settings = options.settings_from(arguments, bundle)
        source = stack.enter_context(open_with(arguments.source, settings))
        pipeline = Pipeline(bundle, msgspec.structs.replace(settings, fps=source.fps))
        if source.fps:
            log.info("%g frames a second, from %s", source.fps, source.fps_origin)
        for note in pipeline.notes:
            log.info("%s", note)
        frames = paced(source, stop) if settings.realtime else source
        health = Health()
        sinks: list[Sink] = []
        if arguments.jsonl or not (settings.link.udp or arguments.draw):
            inputs = [arguments.source, arguments.config, settings.ignore]
            sinks.append(stack.enter_context(closing(JsonLines(arguments.jsonl or "-", arguments.overwrite, inputs))))
        if arguments.draw:
            sinks.append(stack.enter_context(closing(open_drawing(arguments.draw, source, arguments.overwrite))))
        if settings.link.udp:
            # First in line, so that no disk delays it.
            sinks.insert(0, stack.enter_context(closing(UdpSink(settings.link.udp, health))))
        loop.run(tracked(frames, source.name, source.length), pipeline, sinks, health, stop)
    if bundle.manifest.curve:
        log.info("%s", bundle.manifest.curve.describe(pipeline.min_score))
    log.info("%s", health.summary())
    source.raise_if_skipped()
    return stop.exit_status
