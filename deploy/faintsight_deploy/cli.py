"""Put faintsight on a board."""

from __future__ import annotations

import argparse

from faintsight.cli.options import add_subcommands


def configure(parser: argparse.ArgumentParser) -> None:
    add_subcommands(parser, "ACTION", {})
