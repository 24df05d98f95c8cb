"""Finds the command, runs it, and turns errors into one line and an exit status."""

from __future__ import annotations

import argparse
import gc
import io
import logging
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn, cast

from faintsight.core.collector import collector_paused
from faintsight.core.discovery import parts_of
from faintsight.core.errors import InputError, log, memory_for, printable
from faintsight.core.redaction import redact

_COMMANDS = "faintsight.cli.commands"
_EXTRAS = {
    "formats": ("astropy",),
    "mavlink": ("pymavlink", "pyulog", "serial"),
    "terrain": ("rasterio",),
    "cluster": ("dask", "distributed"),
    "train": (
        "jinja2",
        "matplotlib",
        "onnx",
        "pycocotools",
        "pywt",
        "scipy",
        "skimage",
        "skl2onnx",
        "sklearn",
        "threadpoolctl",
        "torch",
        "yaml",
    ),
}
_KIT_READERS = ("av", "tifffile")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(self.prog.removeprefix("faintsight "), message, f"see `{self.prog} --help`")


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(redact(record.getMessage())), file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    fresh = words[0] in parts_of(_COMMANDS) and "numpy" not in sys.modules
    if fresh:
        # These commands have threads of their own. OpenBLAS's would spin on every core, from the moment it is loaded.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

    def command() -> int | None:
        with collector_paused():
            arguments = _parser(words[0]).parse_args(words)
            if fresh:
                # What was imported stays for good, so the garbage collector need not walk it, now or at the exit.
                gc.freeze()
        return cast(int | None, arguments.handler(arguments))

    return guarded(command)


def guarded(command: Callable[[], int | None]) -> int:
    """Runs a program's body, and returns its exit status."""
    _take_over_messages()
    # Unwinding removes half-written outputs. Loops replace this with a stop between frames.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with memory_for("this command"):
            return command() or 0
    except ModuleNotFoundError as error:
        extra = next((extra for extra, modules in _EXTRAS.items() if str(error.name).split(".")[0] in modules), None)
        if error.name in _KIT_READERS:
            remedy = "make a kit whose config names such a file, or run: pip install av 'tifffile[codecs]'"
            log.error("faintsight: reading this file needs %s, which this install lacks; %s", error.name, remedy)
        elif extra:
            message = "faintsight: this needs the `%s` extra (%s is missing); in the checkout, run: pip install '.[%s]'"
            log.error(message, extra, error.name, extra)
        else:
            raise
    except InputError as error:
        log.error("faintsight: %s", error)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has all that it wants. Python must not flush to it again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        log.error(
            "faintsight: %s: %s; check the path and the free space",
            error.filename or "output",
            error.strerror or error,
        )
    return 2


def _parser(first_word: str) -> argparse.ArgumentParser:
    """Loads only the command that is called, or all of them for the help."""
    from faintsight.cli.options import add_subcommands

    parser = _Parser(prog="faintsight", description="Finds objects too small or too faint for ordinary detectors.")
    modules = parts_of(_COMMANDS)
    if first_word not in modules:
        from importlib import metadata

        modules |= {entry.name: entry.value for entry in metadata.entry_points(group="faintsight.commands")}
        parser.add_argument("--version", action="version", version=metadata.version("faintsight"))
    add_subcommands(parser, "COMMAND", {first_word: modules[first_word]} if first_word in modules else modules)
    return parser


def _take_over_messages() -> None:
    """Our messages go to standard error. Those of OpenCV, FFmpeg and tifffile would only repeat them."""
    import cv2

    log.handlers, log.propagate = [_Messages()], False
    log.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the terminal's encoding lacks must not end a command that has done its work.
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.getLogger("tifffile").disabled = True
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    if "OPENCV_LOG_LEVEL" not in os.environ:
        # OpenCV 5 has the function under cv2.utils.logging.
        getattr(cv2.utils, "logging", cv2).setLogLevel(0)
