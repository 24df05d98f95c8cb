"""Labels as masks: each 8-connected white blob is an object."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from faintsight.errors import InputError
from faintsight.pictures import name_of
from faintsight.site.mask import read_mask
from faintsight_train.data.labels import Box, Labels, Names


def mask_labels(files: Sequence[Path], names: Names) -> Labels:
    paths = {
        names.find(name_of(path))
        or names.require(re.sub(r"(?i)[_-](masks?|pixels0|gt)$", "", path.stem), str(path)): path
        for path in files
    }

    def boxes(index: int, name: str | None, shape: tuple[int, ...]) -> list[Box] | None:
        if name not in paths:
            return None
        mask = read_mask(paths[name])
        if mask.shape != shape[:2]:
            cause = f"is {mask.shape[1]}x{mask.shape[0]}, but {name} is {shape[1]}x{shape[0]}"
            raise InputError(paths[name], cause, "save the mask at the picture's size")
        _, _, stats, centres = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
        return [
            Box(x, y, w, h) for (x, y), (_, _, w, h, _) in zip(centres[1:].tolist(), stats[1:].tolist(), strict=True)
        ]

    return boxes
