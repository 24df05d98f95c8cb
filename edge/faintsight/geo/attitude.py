"""Rotations as unit quaternions (w, x, y, z), from a body's forward, right and down to north, east and down."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.pose import Attitude

Quaternion = tuple[float, float, float, float]
_HALF_DEGREE = math.radians(0.5)


def quaternion_of(attitude: Attitude) -> Quaternion:
    roll, pitch, yaw = attitude[0] * _HALF_DEGREE, attitude[1] * _HALF_DEGREE, attitude[2] * _HALF_DEGREE
    cr, cp, cy = math.cos(roll), math.cos(pitch), math.cos(yaw)
    sr, sp, sy = math.sin(roll), math.sin(pitch), math.sin(yaw)
    return (
        cr * cp * cy + sr * sp * sy,
        sr * cp * cy - cr * sp * sy,
        cr * sp * cy + sr * cp * sy,
        cr * cp * sy - sr * sp * cy,
    )


def attitude_of(quaternion: Sequence[float]) -> Attitude:
    """It needs no unit length, and stays exact looking straight down, where roll and yaw turn about one axis."""
    w, x, y, z = quaternion
    pitch = 2 * math.atan2(math.hypot(w + y, z - x), math.hypot(w - y, z + x)) - math.pi / 2
    apart, together = math.atan2(z - x, w + y), math.atan2(z + x, w - y)
    return (
        math.remainder(math.degrees(together - apart), 360),
        math.degrees(pitch),
        math.degrees(together + apart) % 360,
    )


def composed(carrier: Sequence[float], carried: Sequence[float]) -> Quaternion:
    """The attitude of a body whose own counts from its carrier's."""
    (a, b, c, d), (w, x, y, z) = carrier, carried
    return (
        a * w - b * x - c * y - d * z,
        a * x + b * w + c * z - d * y,
        a * y - b * z + c * w + d * x,
        a * z + b * y - c * x + d * w,
    )


def matrix_of(quaternion: Quaternion) -> Array:
    w, x, y, z = quaternion
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
            [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
            [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
        ]
    )


def angle(first: Sequence[float], second: Sequence[float]) -> float:
    """Degrees of the shortest turn from one to the other."""
    return math.degrees(2 * math.acos(min(abs(_cosine(first, second)), 1.0)))


def between(first: Sequence[float], second: Sequence[float], share: float) -> Attitude:
    """The attitude at `share` of the shortest turn from one to the other. The share may lie outside 0..1."""
    cosine = _cosine(first, second)
    half = math.acos(min(abs(cosine), 1.0))
    # Their usual divisor, the sine of `half`, would only make the length 1.
    near, far = (math.sin((1 - share) * half), math.sin(share * half)) if half > 1e-6 else (1 - share, share)
    far = far if cosine >= 0 else -far
    return attitude_of([near * a + far * b for a, b in zip(first, second, strict=True)])


def _cosine(first: Sequence[float], second: Sequence[float]) -> float:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2] + first[3] * second[3]
