"""Faint movers. DATA is footage of the background; real movers in it need labels, in a CSV beside the clip."""

from __future__ import annotations

import argparse

from faintsight.cli.options import add_threshold
from faintsight.detectors.transient.detector import METHODS
from faintsight_train.cli import options

_MINUTES = 3.0


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_job_options(parser, METHODS, "bank")
    add_threshold(parser)
    options.add_label_options(parser)
    parser.set_defaults(handler=run)


def run(arguments: argparse.Namespace) -> None:
    from faintsight_train.transient.training import train_transient

    options.run_job(arguments, "transient", train_transient, _MINUTES)
