"""Files that hold uncompressed frames end to end."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.errors import COPY_AGAIN, InputError, blame


def raw_frames(path: Path, start: int, size: int, count: int) -> Iterator[Array]:
    """The bytes of each of `count` frames, the first of which begins at the byte `start`."""
    with blame(path, COPY_AGAIN), path.open("rb") as file:
        file.seek(start)
        for index in range(count):
            if file.readinto((content := np.empty(size, np.uint8)).data) < size:
                raise InputError(path, f"the file is cut off after {index} of {count} frames", COPY_AGAIN)
            yield content
