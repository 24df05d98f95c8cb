"""Receive reports and tracks over UDP or MAVLink, and print them."""

from __future__ import annotations

import argparse
from contextlib import ExitStack, closing
from pathlib import Path

from faintsight.cli import options
from faintsight.core.address import DEFAULT_PORT
from faintsight.core.errors import InputError, log
from faintsight.core.signals import stop_on_signals
from faintsight.files.output import Output, check_outputs
from faintsight.geo.wire import is_connection
from faintsight.link.receiver import Listener
from faintsight.sinks.jsonl import JsonLines
from faintsight.sinks.tracks import take_up, tracks_output


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "address",
        nargs="?",
        default=f":{DEFAULT_PORT}",
        metavar="ADDRESS",
        help=f"HOST:PORT (default: port {DEFAULT_PORT} on every interface), or for a telemetry radio a station's "
        "forwarding, such as udpin:127.0.0.1:14445, or a serial port, such as /dev/ttyUSB0,57600",
    )
    parser.add_argument(
        "--jsonl", metavar="FILE|-", help="a line for each frame with detections (default: -, without --tracks)"
    )
    add_receiving(parser)
    parser.set_defaults(handler=listen)


def add_receiving(parser: argparse.ArgumentParser) -> None:
    """The options of every command that listens."""
    parser.add_argument(
        "--tracks", metavar="FILE|-", help="add the confirmed tracks to a .kml, .gpx, .geojson, .csv or .jsonl file"
    )
    parser.add_argument(
        "--key-file", type=Path, metavar="FILE", help="take only datagrams that are signed with the key in this file"
    )
    options.add_overwrite(parser)


def listen(arguments: argparse.Namespace) -> None:
    if is_connection(arguments.address):
        if arguments.jsonl and not arguments.tracks:
            raise InputError("--jsonl", "a telemetry radio carries tracks, and no frames' reports", "use --tracks")
        arguments.tracks = arguments.tracks or "-"
    jsonl = arguments.jsonl or (None if arguments.tracks else "-")
    outputs = Output("--jsonl", jsonl, stream=True), tracks_output(arguments.tracks, taken_up=True)
    check_outputs(outputs, [arguments.key_file], arguments.overwrite)
    with stop_on_signals() as stop, ExitStack() as stack:
        frames = jsonl and stack.enter_context(closing(JsonLines(jsonl)))
        tracks = arguments.tracks and stack.enter_context(take_up(arguments.tracks))
        listener = stack.enter_context(Listener(arguments.address, key_file=arguments.key_file))
        if frames:
            frames.begin()
        log.info("listening on %s", listener.address)
        last = False
        while not last:
            last = stop.requested
            for line in listener.drain() if last else listener.poll():
                if frames:
                    frames.write_line(line)
            if tracks:
                tracks.add(listener.changed_tracks())
    log.info("%s", listener.summary())
