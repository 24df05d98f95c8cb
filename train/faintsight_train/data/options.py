"""What the user can say about DATA where its files leave a doubt."""

from __future__ import annotations

import argparse
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class LabelOptions:
    xy: str | None = None
    """`centre` or `corner`: what x and y mean in a CSV that also has w and h."""
    unlabelled: str | None = None
    """`empty` or `skip`: what a picture without a label file is."""
    exif: str | None = None
    """`upright` or `stored`: how pictures with an EXIF rotation were shown when their boxes were drawn."""
    split: str | None = None
    """The named splits to read, with commas between them, or `all`."""
    use: Literal["training", "scoring"] | None = None
    """Chooses among named splits when `split` does not. Without either, DATA that holds several is refused."""


def add_label_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--xy", choices=["centre", "corner"], help="what x, y mean in a CSV that also has w, h")
    parser.add_argument("--unlabelled", choices=["empty", "skip"], help="what a picture without a label file is")
    parser.add_argument(
        "--exif", choices=["upright", "stored"], help="how pictures with an EXIF rotation were shown for labelling"
    )
    parser.add_argument(
        "--split",
        metavar="NAME[,NAME]",
        help="train, val, test or all; by default `train` reads train, and the others test, or else val",
    )


def label_options(arguments: argparse.Namespace, *, training: bool = False) -> LabelOptions:
    xy, unlabelled, exif, split = (getattr(arguments, name, None) for name in ("xy", "unlabelled", "exif", "split"))
    return LabelOptions(xy, unlabelled, exif, split, "training" if training else "scoring")
