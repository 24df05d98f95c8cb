"""Receive reports over UDP and print them."""

from __future__ import annotations

import argparse
from contextlib import closing

from faintsight.cli import options
from faintsight.errors import log
from faintsight.link.address import DEFAULT_PORT
from faintsight.link.receiver import Listener
from faintsight.sinks.jsonl import JsonLines
from faintsight.stopping import stop_on_signals


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "address",
        nargs="?",
        default=f":{DEFAULT_PORT}",
        metavar="HOST:PORT",
        help=f"default: port {DEFAULT_PORT} on every interface",
    )
    parser.add_argument(
        "--jsonl", default="-", metavar="FILE|-", help="a line for each frame with detections (default: -)"
    )
    options.add_overwrite(parser)
    parser.set_defaults(handler=listen)


def listen(arguments: argparse.Namespace) -> None:
    with (
        stop_on_signals() as stop,
        closing(JsonLines(arguments.jsonl, arguments.overwrite)) as output,
        Listener(arguments.address) as listener,
    ):
        output.begin()
        log.info("listening on %s", listener.address)
        while not stop.requested:
            for line in listener.poll():
                output.write_line(line)
        for line in listener.drain():
            output.write_line(line)
    log.info("%s", listener.summary())
