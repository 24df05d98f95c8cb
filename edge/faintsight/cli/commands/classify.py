"""Name the chips in a file or a folder."""

from __future__ import annotations

import argparse
from contextlib import closing
from itertools import chain
from pathlib import Path

from faintsight.classifier import UNKNOWN, Classifier
from faintsight.cli import options
from faintsight.core.errors import InputError, log
from faintsight.core.progress import tracked
from faintsight.files.folders import files_below, name_of
from faintsight.files.output import Output, check_outputs
from faintsight.files.pictures import SUFFIXES
from faintsight.models.bundle import open_bundle
from faintsight.sinks.jsonl import JsonLines


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", metavar="BUNDLE", help="a chip classifier's folder")
    parser.add_argument("path", type=Path, metavar="PATH", help="a picture, or a folder, searched at any depth")
    parser.add_argument("--jsonl", default="-", metavar="FILE|-", help="write a line for every chip (default: -)")
    options.add_setting(
        parser, "--reject", "chips.reject", "SHARE", "the share of known chips that may be labelled unknown; 0 for none"
    )
    options.add_layers(parser)
    options.add_overwrite(parser)
    parser.set_defaults(handler=run)


def run(arguments: argparse.Namespace) -> None:
    bundle, path = open_bundle(arguments.bundle), arguments.path
    settings = options.settings_from(arguments, bundle)
    classifier = Classifier(bundle, settings)
    folder = path if path.is_dir() else None
    found = files_below(path) if folder else [path]
    files = [file for file in found if file.suffix.lower() in SUFFIXES or not folder]
    if not files:
        raise InputError(path, "the folder holds no images", "give a folder of PNG, JPEG, TIFF or raw MSTAR files")
    inputs = chain(files, options.inputs_of(arguments.config, settings, arguments.bundle))
    check_outputs([Output("--jsonl", arguments.jsonl, stream=True)], inputs, arguments.overwrite)
    skipped = unknown = 0
    with closing(JsonLines(arguments.jsonl)) as lines:
        for file in tracked(files, "classifying", len(files)):
            try:
                label, score, nearest = classifier.classify(file)
            except InputError as error:
                if not folder:
                    raise
                log.warning("skipped %s", error)
                skipped += 1
                continue
            unknown += label == UNKNOWN
            line = {"name": name_of(file, folder), "label": label, "score": score}
            lines.write_line(line if label == nearest else {**line, "nearest": nearest})
    if others := sorted(set(found) - set(files)):
        log.info("%d files are not pictures and were passed over, such as %s", len(others), others[0])
    log.info("%d chips, %d of them unknown", len(files) - skipped, unknown)
    if skipped:
        raise InputError(path, f"{skipped} of {len(files)} files were skipped", "mend or remove those named above")
