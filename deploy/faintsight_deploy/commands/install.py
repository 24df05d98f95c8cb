"""Install a kit on this machine."""

from __future__ import annotations

import argparse
from pathlib import Path

from faintsight_deploy.target import Target, add_target


def configure(parser: argparse.ArgumentParser) -> None:
    add_target(parser, None)
    parser.add_argument("kit", type=Path, metavar="KIT.tar")
    parser.set_defaults(handler=lambda arguments: Target(arguments).install(arguments.kit))
