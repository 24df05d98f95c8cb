"""Holds some frames out of training, to set the threshold and measure the score on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from faintsight_train.data.examples import Example

_HELD_OUT = 1 / 8


def hold_out(examples: Sequence[Example], seed: int) -> tuple[list[Example], list[Example]]:
    """Stills are drawn at random. Of a sequence the end is held out, since neighbouring frames nearly repeat."""
    groups: dict[str, list[int]] = defaultdict(list)
    for index, example in enumerate(examples):
        groups[example.group].append(index)
    held: set[int] = set()
    for group, members in groups.items():
        order = members[::-1] if group else np.random.default_rng(seed).permutation(members).tolist()
        held.update(order[: round(_HELD_OUT * len(members))])
    return [e for index, e in enumerate(examples) if index not in held], [examples[index] for index in sorted(held)]
