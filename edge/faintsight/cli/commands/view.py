"""Work through the finds of a live link, a recording or photos in a browser, and teach from them."""

from __future__ import annotations

import argparse
import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from faintsight.cli import options
from faintsight.cli.commands.listen import add_receiving
from faintsight.core.address import DEFAULT_PORT
from faintsight.core.errors import InputError, log
from faintsight.core.signals import Stop, stop_on_signals
from faintsight.files.output import check_outputs
from faintsight.link.inlets import is_address
from faintsight.link.receiver import Listener
from faintsight.sinks.tracks import take_up, tracks_output
from faintsight.sources.recording import is_recording
from faintsight.viewer.marks import Marks, marks_output

if TYPE_CHECKING:
    from faintsight.viewer.display import Display
    from faintsight.viewer.footage import Footage
    from faintsight.viewer.labeller import Labeller

_DEFAULT_PAGE = f"127.0.0.1:{DEFAULT_PORT + 1}"
_PATIENCE_SECONDS = 3.0
"""Footage that takes longer to open is shown while the rest is read."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        nargs="?",
        default=f":{DEFAULT_PORT}",
        metavar="RECORDING|PHOTOS|HOST:PORT",
        help=f"a recording, photos, or where to listen (default: port {DEFAULT_PORT} on every interface); for a "
        "telemetry radio, udpin:HOST:PORT or a serial port",
    )
    parser.add_argument(
        "--http", default=_DEFAULT_PAGE, metavar="HOST:PORT", help=f"where to serve the page (default: {_DEFAULT_PAGE})"
    )
    parser.add_argument(
        "--marks", type=Path, default=Path("marks"), metavar="DIR", help="where marks are kept (default: marks)"
    )
    parser.add_argument("--map", type=Path, metavar="FILE", help="an offline map for the plot, as MBTiles")
    parser.add_argument("--bundle", metavar="BUNDLE", help="search the photos with this bundle")
    options.add_threshold(parser)
    options.add_layers(parser)
    add_receiving(parser)
    parser.set_defaults(handler=view)


def view(arguments: argparse.Namespace) -> None:
    live = is_address(arguments.source)
    _refuse_what_does_not_apply(arguments, live)
    outputs = marks_output(arguments.marks), tracks_output(arguments.tracks, taken_up=True)
    check_outputs(outputs, [arguments.key_file, arguments.map], arguments.overwrite)
    with stop_on_signals() as stop, ExitStack() as stack:
        (_view_link if live else _view_footage)(arguments, stack, stop)


def _refuse_what_does_not_apply(arguments: argparse.Namespace, live: bool) -> None:
    if not live and (arguments.tracks or arguments.key_file):
        remedy = "leave them out; the page and `faintsight tracks` give the files of a recording"
        raise InputError(arguments.source, "--tracks and --key-file are for a live link", remedy)
    if arguments.bundle and (live or is_recording(Path(arguments.source))):
        remedy = "leave it out, or search a recording again with `faintsight run BUNDLE RECORDING --record DIR`"
        raise InputError(arguments.source, "--bundle is for photos", remedy)
    given = (value for _, values in options.layers_from(arguments) for value in values.values())
    if not arguments.bundle and any(value is not None for value in given):
        raise InputError(arguments.source, "settings are for searching photos", "add --bundle, or leave them out")


def _view_link(arguments: argparse.Namespace, stack: ExitStack, stop: Stop) -> None:
    from faintsight.viewer.display import Display
    from faintsight.viewer.live import Live

    file = arguments.tracks and stack.enter_context(take_up(arguments.tracks))
    listener = stack.enter_context(Listener(arguments.source, key_file=arguments.key_file))
    log.info("listening on %s", listener.address)
    marks = Marks(arguments.marks)
    live = stack.enter_context(closing(Live(listener, marks.folder, file.earlier.values() if file else ())))
    print(_serve(arguments, stack, Display(live, marks)), flush=True)
    while not stop.requested:
        changed = live.poll()
        if file:
            file.add(changed)
    log.info("%s", listener.summary())


def _view_footage(arguments: argparse.Namespace, stack: ExitStack, stop: Stop) -> None:
    from faintsight.viewer.display import Display
    from faintsight.viewer.labeller import Labeller

    marks = Marks(arguments.marks)
    footage, filling = _open(arguments)
    display = Display(footage, marks)
    url = _serve(arguments, stack, display, Labeller(footage, marks))
    patience = time.monotonic() + _PATIENCE_SECONDS
    _fill(filling, stop, until=patience)
    display.refresh()
    print(url, flush=True)
    _fill(filling, stop, until=math.inf)
    stop.sleep_until(math.inf)


def _open(arguments: argparse.Namespace) -> tuple[Footage, Iterator[None]]:
    from faintsight.app.viewing import Searcher, open_photos, open_recordings
    from faintsight.models.bundle import open_bundle

    path = Path(arguments.source)
    if is_recording(path):
        return open_recordings(path)
    if not arguments.bundle:
        return open_photos(path, arguments.marks)
    bundle = open_bundle(arguments.bundle)
    return open_photos(
        path, arguments.marks, Searcher(arguments.bundle, bundle, options.settings_from(arguments, bundle))
    )


def _fill(filling: Iterator[None], stop: Stop, until: float) -> None:
    for _ in filling:
        if stop.requested or time.monotonic() > until:
            return


def _serve(arguments: argparse.Namespace, stack: ExitStack, display: Display, labeller: Labeller | None = None) -> str:
    """Returns the page's address."""
    from faintsight.viewer.basemap import Basemap
    from faintsight.viewer.server import Server
    from faintsight.viewer.workers import workers

    basemap = arguments.map and stack.enter_context(closing(Basemap(arguments.map)))
    # The server stops first, so that the last labels are of the last verdicts.
    stack.enter_context(workers(display, labeller))
    return stack.enter_context(Server(arguments.http, display, labeller, basemap)).url
