"""Show the releases and the service, here or on a board."""

from __future__ import annotations

import argparse

from faintsight_deploy.target import Target, add_target


def configure(parser: argparse.ArgumentParser) -> None:
    add_target(parser, "optional")
    parser.set_defaults(handler=lambda arguments: Target(arguments).manage("status", root=False))
