"""norfair on the same detections. It needs an older numpy, so it has an environment of its own."""

import hashlib
import itertools
import json
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
from norfair import Detection, OptimizedKalmanFilterFactory, Tracker
from norfair.camera_motion import HomographyTransformation
from tracks_scoring import Case, idf1, tally

DEFAULTS = {"distance": 20, "patience": 15, "delay": 7, "q": 0.1}
"""norfair's own, except the distance, for which it has none."""
CHOICES = {
    "distance": (10, 15, 20, 30, 45),
    "patience": (15, 30, 50, 90),
    "delay": (1, 2, 4, 7, 12),
    "q": (0.0005, 0.003, 0.02, 0.1, 0.5),
}


def track(case, distance, patience, delay, q):
    """The ids of each frame's detections, and the CPU seconds in `update`. It is given the camera's motion too."""
    tracker = Tracker("euclidean", distance, patience, delay, filter_factory=OptimizedKalmanFilterFactory(Q=q))
    ids, seconds = [], 0.0
    for rows, pose in zip(case.rows, itertools.accumulate(case.motions, lambda pose, step: step @ pose), strict=True):
        camera = HomographyTransformation(pose) if (pose != np.eye(3)).any() else None
        detections = [Detection(row[None, :2].copy()) for row in rows]
        start = time.process_time()
        objects = tracker.update(detections, coord_transformations=camera)
        seconds += time.process_time() - start
        owner = {id(each.last_detection): each.id for each in objects}
        ids.append(np.array([owner.get(id(detection), 0) for detection in detections], int))
    return ids, seconds


def total(cases, settings):
    counts = Counter()
    for case in cases:
        ids, seconds = track(case, **settings)
        counts.update(tally(case, ids), seconds=seconds)
    return counts


def tuned(cases):
    """The settings with the best IDF1, found one setting at a time until none improves."""
    scores, best = {}, DEFAULTS

    def score(settings):
        key = tuple(settings.values())
        if key not in scores:
            scores[key] = idf1(total(cases, settings))
        return scores[key]

    while True:
        before = best
        for name, values in CHOICES.items():
            best = max([best, *({**best, name: value} for value in values)], key=score)
        if best == before:
            return best


def case_of(fields):
    fps, shape, rows, motions, owners = fields
    rows, owners = [np.reshape(some, (-1, 5)) for some in rows], [np.array(some, int) for some in owners]
    return Case(fps, shape, rows, list(np.array(motions)), owners)


if __name__ == "__main__":
    # A search takes minutes, so its result is kept for as long as its cases and this file stay the same.
    job = json.load(sys.stdin)
    digest = hashlib.sha256(json.dumps(job["tune"]).encode() + Path(__file__).read_bytes()).hexdigest()
    kept = Path(sys.prefix) / f"{digest}.json"
    if not kept.exists():
        kept.write_text(json.dumps(tuned([case_of(case) for case in job["tune"]])))
    best = json.loads(kept.read_text())
    totals = [[total([case_of(case)], settings) for case in job["test"]] for settings in (DEFAULTS, best)]
    json.dump({"settings": best, "default": totals[0], "tuned": totals[1]}, sys.stdout)
