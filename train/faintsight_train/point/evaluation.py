"""`evaluate` for point detectors: Pd against false detections, with pictures of the mistakes."""

from __future__ import annotations

import heapq
import itertools
from pathlib import Path

import msgspec
import numpy as np

from faintsight.arrays import Array
from faintsight.bundle import Bundle
from faintsight.frame import Frame
from faintsight.pipeline import Pipeline
from faintsight.progress import tracked
from faintsight.report import Status
from faintsight.settings import Settings
from faintsight_train.data.dataset import Dataset, LabelOptions
from faintsight_train.data.examples import Example
from faintsight_train.point.scoring import HEADLINE_RATE, HIT_RADIUS, MISSED, Tally
from faintsight_train.reports.page import Page, close_up

_RATES = (0.01, 0.03, HEADLINE_RATE, 0.3, 1.0, 3.0)
_PICTURES = 48


class _Worst:
    """Close-ups of the worst few of a stream of mistakes."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Array, str]] = []
        self._order = itertools.count(0, -1)

    def offer(self, badness: float, example: Example, x: float, y: float, note: str) -> None:
        if len(self._heap) < _PICTURES or badness > self._heap[0][0]:
            caption = f"{example.name} ({x:.0f}, {y:.0f}), {note}"
            heapq.heappush(self._heap, (badness, next(self._order), close_up(example.pixels, x, y), caption))
            if len(self._heap) > _PICTURES:
                heapq.heappop(self._heap)

    def pictures(self) -> list[tuple[Array, str]]:
        return [(picture, caption) for _, _, picture, caption in sorted(self._heap, reverse=True)]


def evaluate(bundle: Bundle, settings: Settings, data: Path, labels: LabelOptions) -> Page:
    dataset = Dataset(data, labels)
    threshold = Pipeline(bundle, settings).min_score
    pipeline = Pipeline(bundle, msgspec.structs.replace(settings, min_score=0.0, false_alarms=None))
    counted, misses, alarms, troubled = Tally(), _Worst(), _Worst(), 0
    for index, example in enumerate(tracked(dataset, f"evaluating {dataset.name}", dataset.length)):
        report = pipeline.report(Frame(example.pixels, index, name=example.name))
        troubled += report.status != Status.OK
        scores, false = counted.add(example, report.detections)
        for score, (x, y, _, _) in zip(scores[scores < threshold], example.objects[scores < threshold], strict=True):
            misses.offer(-score, example, x, y, "no candidate" if score == MISSED else f"score {score:.2f}")
        for row in false[false.score >= threshold].rows():
            alarms.offer(row["score"], example, row["x"], row["y"], f"score {row['score']:.2f}")

    objects = counted.object_scores
    rate = np.count_nonzero(counted.false_scores >= threshold) / max(counted.frames, 1)
    page = Page(f"{bundle.name} on {dataset.name}")
    page.text(
        f"{counted.frames} frames, {len(objects)} objects. A hit is under {HIT_RADIUS:g} px from an object's centre."
    )
    if troubled:
        page.text(f"In {troubled} frames the status was not ok: flat, saturated or crowded.")
    if len(objects):
        page.text(f"Pd@{HEADLINE_RATE:g}: {counted.pd():.3f}")
        page.text(
            f"At the threshold in use, {threshold:.4g}: Pd {np.mean(objects >= threshold):.3f}, "
            f"with {rate:.3f} false detections a frame."
        )
        curve = counted.curve(dataset.name)
        page.table(
            ["False detections a frame", "Pd", "Threshold"],
            [[f"{r:g}", f"{counted.pd(r):.3f}", f"{curve.threshold(r):.4g}"] for r in _RATES],
        )
        rates = np.geomspace(min(1 / counted.frames, _RATES[0]), 10, 200)
        page.plot(
            {bundle.name: (rates, [counted.pd(r) for r in rates])},
            "False detections a frame",
            "Pd",
            log_x=True,
        )
        page.gallery("Misses at that threshold, worst first", misses.pictures())
    else:
        page.text(
            f"No objects are labelled. At the threshold in use, {threshold:.4g}: {rate:.3f} false detections a frame."
        )
    page.gallery("False alarms at that threshold, worst first", alarms.pictures())
    return page
