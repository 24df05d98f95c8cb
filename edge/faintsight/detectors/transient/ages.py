"""How many steps the scenery of each row and column rests on. A moving camera keeps those at the edges young."""

from __future__ import annotations

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.geometry import Box, centre_shift, interior, whole

NOWHERE = Box(0, 0, 0, 0)

Strips = list[tuple[Array, Array]]
"""Parts of a picture, each with a factor for each pixel."""


class Ages:
    """`steps` is the age of all at first."""

    def __init__(self, shape: tuple[int, ...], steps: float) -> None:
        self._shape = shape
        self._lines = np.full(sum(shape), steps, np.float32)
        self._rows, self._columns = self._lines[: shape[0]], self._lines[shape[0] :]
        self.known = whole(shape)
        """The part that has any scenery."""
        self.oldest = steps

    def forget_outside(self, box: Box) -> None:
        if (known := self.known.overlap(box)) != self.known:
            self.known, rows, columns = known, self._rows, self._columns
            rows[: known.top] = rows[known.bottom :] = columns[: known.left] = columns[known.right :] = 0
            self.oldest = min(float(rows[rows.argmax()]), float(columns[columns.argmax()]))

    def grow(self, box: Box) -> None:
        """For a step that saw `box`, which holds all that is known."""
        self._rows[box.top : box.bottom] += 1
        self._columns[box.left : box.right] += 1
        self.known, self.oldest = box, self.oldest + (box.top < box.bottom and box.left < box.right)

    def limit(self, steps: float) -> None:
        if steps < self.oldest:
            np.minimum(self._lines, steps, out=self._lines)
            self.oldest = steps

    def move(self, matrix: Array) -> None:
        """`matrix` maps the new reference to the old."""
        kept = self.known.overlap(interior(self._shape)).seen_through(matrix, self._shape)
        for lines, shift in zip((self._columns, self._rows), centre_shift(matrix, self._shape), strict=True):
            lines[:] = lines.take(np.arange(len(lines)) + round(shift), mode="clip")
        self.known = whole(self._shape)
        self.forget_outside(kept)

    def young(self, change: Array) -> Strips:
        """The strips of `change` whose scenery is younger than the rest, with factors that give them the same noise.

        Scenery that rests on few steps adds its own noise to the change. The factor is 0 where nothing is known.
        """
        lines, height = self._lines, self._shape[0]
        if not self.oldest:
            return [(change, np.zeros_like(change))]
        # In single precision, the oldest lines may fall a little short of `oldest`.
        grown = (lines > self.oldest - 0.01).tobytes()
        if 0 not in grown:
            return []
        factors = np.sqrt(lines / (lines + 1) * (1 + 1 / self.oldest))
        rows, columns, width = factors[:height, None], factors[None, height:], self._shape[1]
        top, bottom = grown.find(1), grown.rfind(1, 0, height) + 1
        left, right = grown.find(1, height) - height, grown.rfind(1) + 1 - height
        strips = [(change[part], rows[part].repeat(width, 1)) for part in (slice(top), slice(bottom, None))]
        strips += [(change[:, part], columns[:, part].repeat(height, 0)) for part in (slice(left), slice(right, None))]
        return [strip for strip in strips if strip[0].size]


def weigh(strips: Strips) -> None:
    for part, factors in strips:
        cv2.multiply(part, factors, part)
