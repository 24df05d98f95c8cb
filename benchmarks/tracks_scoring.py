"""Scores the ids that a tracker gave to detections. The peer's environment runs it too."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

FALSE, UNCLEAR = -1, -2


class Case(NamedTuple):
    """One sequence. Each list has an entry for each frame."""

    fps: float
    shape: tuple
    rows: list
    """(n, 5): x, y, w, h and score."""
    motions: list
    """From the picture before to this one."""
    owners: list
    """For each detection, its object's number, FALSE or UNCLEAR."""


def owners_of(points, truth, radius):
    """An object owns its nearest detection within `radius`. A false one is twice as far from all objects."""
    distance = np.nan_to_num(np.linalg.norm(points[:, None] - truth, axis=2), nan=np.inf)
    owners = np.where(distance.min(1, initial=np.inf) < 2 * radius, UNCLEAR, FALSE)
    apart = np.nan_to_num(np.linalg.norm(truth[:, None] - truth, axis=2), nan=np.inf)
    # Objects that touch cannot be told apart by any means. What counts is who is who afterwards.
    for number in np.flatnonzero((distance.min(0, initial=np.inf) < radius) & ((apart < 1.5 * radius).sum(1) == 1)):
        owners[distance[:, number].argmin()] = number
    return owners


def tally(case, ids):
    """`ids` has an array for each frame, with 0 for a detection of no confirmed track."""
    owners, ids = np.concatenate(case.owners), np.concatenate(ids).astype(int)
    true, false = owners >= 0, owners == FALSE
    switches = sum(np.count_nonzero(np.diff(ids[(owners == n) & (ids > 0)])) for n in set(owners[true]))
    shared = np.zeros((owners.max(initial=0) + 1, ids.max(initial=0) + 1))
    np.add.at(shared, (owners[true], ids[true]), 1)
    shared[:, 0] = 0
    strays = np.bincount(ids[false], minlength=shared.shape[1])
    return Counter(
        frames=len(case.rows),
        objects=len(set(owners[true])),
        switches=int(switches),
        true=int(true.sum()),
        covered=int(shared.sum()),
        identified=int(shared[linear_sum_assignment(-shared)].sum()),
        false=int(false.sum()),
        false_passed=int(strays[1:].sum()),
        false_tracks=int(np.count_nonzero(strays[1:] > shared.sum(0)[1:])),
    )


def idf1(total):
    """The F1 score of the detections that have their object's one best id (Ristani et al., 2016)."""
    return 2 * total["identified"] / max(total["true"] + total["covered"] + total["false_passed"], 1)
