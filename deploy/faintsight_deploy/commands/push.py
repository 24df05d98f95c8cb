"""Install a kit on a board, through ssh."""

from __future__ import annotations

import argparse
from pathlib import Path

from faintsight_deploy.target import Target, add_target


def configure(parser: argparse.ArgumentParser) -> None:
    add_target(parser, "required")
    parser.add_argument(
        "kit", type=Path, metavar="KIT.tar", nargs="?", default=Path("kit.tar"), help="default: kit.tar"
    )
    parser.set_defaults(handler=lambda arguments: Target(arguments).install(arguments.kit))
