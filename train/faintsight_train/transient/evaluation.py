"""`evaluate` for sequences: coverage against strays, clip by clip."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import cv2
import msgspec
import numpy as np

from faintsight import drawing
from faintsight.arrays import Array
from faintsight.bundle import Bundle
from faintsight.detections import Detections
from faintsight.frame import Frame
from faintsight.pipeline import Pipeline
from faintsight.progress import tracked
from faintsight.settings import Settings
from faintsight_train.data.dataset import LabelOptions
from faintsight_train.point.scoring import HIT_RADIUS
from faintsight_train.reports.page import Page
from faintsight_train.transient.clips import Clip, clips_of
from faintsight_train.transient.scoring import LOOSE_RADIUS, STRETCH, Outcome, Run, run, score

_LOWEST_SCORE = 0.1
_THRESHOLDS = (_LOWEST_SCORE, 0.3, 0.5, 0.7, 0.9, 0.99, 0.999)
_RADII = (HIT_RADIUS, LOOSE_RADIUS)
_COLUMNS = [name for r in _RADII for name in (f"Coverage, {r:g} px", f"Strays a frame, {2 * r:g} px")]


def evaluate(bundle: Bundle, settings: Settings, data: Path, labels: LabelOptions) -> Page:
    threshold = Pipeline(bundle, settings).min_score
    rows, pictures, outcomes, frames, minutes = [], [], [], 0, 0.0
    for clip in clips_of(data, settings, labels):
        result, picture = _search(bundle, clip, min(threshold, _LOWEST_SCORE))
        paths, length = clip.paths(), len(result.statuses)
        outcomes.append([score(result.found, paths, radius) for radius in _RADII])
        kept = result.found[result.found.score >= threshold]
        delay = f"{np.median(kept.extra['delay']) / clip.fps:.2g} s" if len(kept) else "-"
        rows.append([clip.name, length, length - result.seeing, *_cells(outcomes[-1:], threshold, length), delay])
        pictures.append((_drawn(picture, kept, paths), clip.name))
        frames, minutes = frames + length, minutes + length / clip.fps / 60

    page = Page(f"{bundle.name} on {data.name}")
    page.text(
        f"Coverage is the share of a labelled mover's {STRETCH}-frame stretches that have a detection within the "
        "radius. A stray is twice as far or more from every label. The wider radius suits loose boxes."
    )
    page.heading(f"At the threshold in use, {threshold:.4g}")
    total = ["all", frames, sum(int(str(row[2])) for row in rows), *_cells(outcomes, threshold, frames), ""]
    page.table(["Clip", "Frames", "Blind", *_COLUMNS, "Median delay"], [*rows, total] if len(rows) > 1 else rows)
    strays = sum(np.count_nonzero(outcome[-1].strays.score >= threshold) for outcome in outcomes)
    page.text(f"{strays / minutes:.1f} strays a minute at {2 * LOOSE_RADIUS:g} px.")
    page.heading("At other thresholds")
    page.table(["Threshold", *_COLUMNS], [[f"{bar:g}", *_cells(outcomes, bar, frames)] for bar in _THRESHOLDS])
    page.gallery("Detections of the whole clip on its last frame, with the labels in blue", pictures)
    return page


def _search(bundle: Bundle, clip: Clip, min_score: float) -> tuple[Run, Array]:
    """The run, and the clip's last frame."""
    last: list[Array] = []

    def frames() -> Iterator[Frame]:
        for frame in tracked(clip.frames(), f"evaluating {clip.name}", clip.length):
            last[:] = [frame.pixels]
            yield frame

    settings = msgspec.structs.replace(clip.settings, min_score=min_score, false_alarms=None)
    return run(Pipeline(bundle, settings), frames()), last[0]


def _cells(outcomes: list[list[Outcome]], threshold: float, frames: int) -> list[str]:
    cells = []
    for some in zip(*outcomes, strict=True):
        stretches = np.concatenate([outcome.stretches for outcome in some])
        strays = sum(np.count_nonzero(outcome.strays.score >= threshold) for outcome in some)
        cells += [f"{np.mean(stretches >= threshold):.3f}" if len(stretches) else "-", f"{strays / frames:.3f}"]
    return cells


def _drawn(pixels: Array, found: Detections, paths: list[Array]) -> Array:
    picture = drawing.canvas(pixels)
    for places, colour in *((path, drawing.TRUTH) for path in paths), (np.c_[found.x, found.y], drawing.FOUND):
        for x, y in places[~np.isnan(places[:, 0])]:
            cv2.circle(picture, (round(x), round(y)), 1, colour, -1)
    return picture
