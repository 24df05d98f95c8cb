"""The second stage: a vector for each box."""

from __future__ import annotations

from collections.abc import Callable

from faintsight.arrays import Array
from faintsight_train.survey.picture import Picture

Describer = Callable[[Picture, Array], Array]
"""From a picture and one box or more to (n, length) in float32."""
