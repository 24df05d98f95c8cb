"""Chooses a picture's most detailed patches, and cuts them out of any picture."""

from __future__ import annotations

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.geometry import IDENTITY, translation

INNER = 12
"""The side of a patch. The blur needs a rim around it."""

_RIM = 2
_SIDE = INNER + 2 * _RIM
_CELLS = (6, 8)
_TAPS = cv2.getGaussianKernel(2 * _RIM + 1, 1.05).ravel()
_BLUR = np.array([np.convolve(row, _TAPS) for row in np.eye(INNER)], np.float32)
"""(INNER, _SIDE): blurs, and drops the rim."""
_DERIVATIVE = {-2: 1 / 12, -1: -8 / 12, 1: 8 / 12, 2: -1 / 12}
"""A plain difference would fall short on sharp edges, and the fit would overshoot by as much."""
_PLANE = np.linalg.qr(np.c_[np.ones(INNER**2), np.indices((INNER, INNER)).reshape(2, -1).T])[0].astype(np.float32)


class Patches:
    """Squares of `side` pixels around `centres` (n, 2)."""

    def __init__(self, centres: Array, side: int = _SIDE) -> None:
        self._shape = len(centres), side, side
        self._points = np.ones((3, *self._shape), np.float32)
        self._points[:2] = centres.T[..., None, None] + (np.indices((side, side))[::-1, None] - side // 2)

    def cut(self, picture: Array, pose: Array) -> Array:
        """(n, side, side), from where `pose` puts them."""
        x, y = (pose[:2].astype(np.float32) @ self._points.reshape(3, -1)).reshape(2, self._shape[0], -1)
        # Unlike OpenCV's cubic interpolation, the linear one puts an edge exactly in its place.
        return cv2.remap(picture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).reshape(self._shape)

    def soft(self, picture: Array, pose: Array) -> Array:
        """(n, INNER * INNER): blurred, and less their level and slope."""
        across = self.cut(picture, pose).reshape(-1, _SIDE) @ _BLUR.T
        return _flattened(_BLUR @ across.reshape(-1, _SIDE, INNER))

    def slopes(self, picture: Array) -> Array:
        """(n, 2, INNER * INNER): the derivatives of `soft` along x and y."""
        slopes = np.zeros((self._shape[0], 2, INNER**2), np.float32)
        for pixels, weight in _DERIVATIVE.items():
            slopes[:, 0] += weight * self.soft(picture, translation(pixels, 0))
            slopes[:, 1] += weight * self.soft(picture, translation(0, pixels))
        return slopes

    def detail_and_grain(self, picture: Array) -> Array:
        """(2, n): the variance that the blur leaves, and that which it takes away."""
        soft = self.soft(picture, IDENTITY)
        sharp = _flattened(self.cut(picture, IDENTITY)[:, _RIM:-_RIM, _RIM:-_RIM])
        variances: Array = np.square([soft, sharp - soft]).mean(2)
        return variances


def _flattened(patches: Array) -> Array:
    rows = patches.reshape(len(patches), -1)
    flat: Array = rows - (rows @ _PLANE) @ _PLANE.T
    return flat


def detailed_places(picture: Array) -> Array:
    """(n, 2): in each cell of a grid, the centre of the patch with the strongest edges."""
    if min(picture.shape) < 2 * _SIDE:
        return np.empty((0, 2))
    half = cv2.pyrDown(picture)
    edges = cv2.blur(np.abs(cv2.Laplacian(cv2.GaussianBlur(half, (3, 3), 0), -1)), (INNER // 3,) * 2)
    margin = _SIDE // 4 + 2
    edges = edges[margin:-margin, margin:-margin]
    rows, columns = (min(cells, max(side // 7, 1)) for cells, side in zip(_CELLS, edges.shape, strict=True))
    height, width = edges.shape[0] // rows, edges.shape[1] // columns
    cells = edges[: rows * height, : columns * width].reshape(rows, height, columns, width).transpose(0, 2, 1, 3)
    y, x = np.divmod(cells.reshape(rows, columns, -1).argmax(2), width)
    y, x = y + height * np.arange(rows)[:, None], x + width * np.arange(columns)
    places = 2.0 * (np.c_[x.ravel(), y.ravel()] + margin)
    # One bright object on the border between cells must not get several votes.
    near = np.abs(places[:, None] - places).max(2) < INNER
    distinct: Array = places[~np.tril(near, -1).any(1)]
    return distinct
