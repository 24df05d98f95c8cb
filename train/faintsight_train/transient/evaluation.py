"""`evaluate` for sequences: coverage against strays, clip by clip."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import msgspec
import numpy as np

from faintsight.core import drawing
from faintsight.core.arrays import Array
from faintsight.core.detections import Detections
from faintsight.core.errors import InputError
from faintsight.core.frame import Frame
from faintsight.files.folders import name_of
from faintsight.models.bundle import Bundle
from faintsight.pipeline import Pipeline
from faintsight.settings import Settings
from faintsight.settings.track import TrackSettings
from faintsight_train.data.dataset import Dataset, LabelOptions, Part
from faintsight_train.lineage import warn_if_trained_on
from faintsight_train.point.scoring import HEADLINE_RATE, HIT_RADIUS, Tally
from faintsight_train.reports.page import Page
from faintsight_train.tasks import Runner, Task
from faintsight_train.tasks.task import about, located
from faintsight_train.transient.clips import clip_of
from faintsight_train.transient.scoring import LOOSE_RADIUS, STRETCH, Course, Outcome, Run, count_frames, run, score

_LOWEST_SCORE = 0.1
_THRESHOLDS = (_LOWEST_SCORE, 0.3, 0.5, 0.7, 0.9, 0.99, 0.999)
_RADII = (HIT_RADIUS, LOOSE_RADIUS)
_COLUMNS = [name for r in _RADII for name in (f"Coverage, {r:g} px", f"Strays a frame, {2 * r:g} px")]


def evaluate(bundle: Bundle, settings: Settings, data: Path, labels: LabelOptions, runner: Runner) -> Page:
    threshold = Pipeline(bundle, settings).min_score
    rows, pictures, outcomes, frames, minutes = [], [], [], 0, 0.0
    lowered = msgspec.structs.replace(
        settings, min_score=min(threshold, _LOWEST_SCORE), false_alarms=None, track=TrackSettings(enabled=False)
    )
    tallies = [Tally(radius) for radius in _RADII]
    parts = Dataset(data, labels, lenient=True).parts
    tasks = [_task(bundle, lowered, part) for part in parts]
    for part, searched in zip(parts, runner.map(tasks, f"evaluating {data.name}"), strict=True):
        if isinstance(searched, InputError):
            runner.leave_out(about(part.source, searched))
            continue
        result, paths, fps, picture = searched
        name, length = name_of(Path(part.source)), len(result.statuses)
        outcomes.append([score(result.found, paths, radius) for radius in _RADII])
        for counted in tallies:
            count_frames(counted, result.found, paths, length)
        kept = result.found[result.found.score >= threshold]
        delay = f"{np.median(kept.extra['delay']) / fps:.2g} s" if len(kept) else "-"
        rows.append([name, length, length - result.seeing, *_cells(outcomes[-1:], threshold, length), delay])
        pictures.append((_drawn(picture, kept, paths), name))
        frames, minutes = frames + length, minutes + length / fps / 60
    if not rows:
        runner.raise_failures()

    page = Page(f"{bundle.name} on {data.name}")
    warn_if_trained_on(page, bundle, [str(row[0]) for row in rows])
    page.text(
        f"Coverage is the share of a labelled mover's {STRETCH}-frame stretches that have a detection within the "
        "radius. A stray is twice as far or more from every label. The wider radius suits loose boxes."
    )
    if len(tallies[0].object_scores):
        shares = " and ".join(f"{counted.pd():.3f} within {counted.radius:g} px" for counted in tallies)
        page.text(f"Pd@{HEADLINE_RATE:g} over all frames: {shares}.")
    page.heading(f"At the threshold in use, {threshold:.4g}")
    total = ["all", frames, sum(int(str(row[2])) for row in rows), *_cells(outcomes, threshold, frames), ""]
    page.table(["Clip", "Frames", "Blind", *_COLUMNS, "Median delay"], [*rows, total] if len(rows) > 1 else rows)
    strays = sum(np.count_nonzero(outcome[-1].strays.score >= threshold) for outcome in outcomes)
    page.text(f"{strays / minutes:.1f} strays a minute at {2 * LOOSE_RADIUS:g} px.")
    page.heading("At other thresholds")
    page.table(["Threshold", *_COLUMNS], [[f"{bar:g}", *_cells(outcomes, bar, frames)] for bar in _THRESHOLDS])
    page.gallery("Detections of the whole clip on its last frame, with the labels in blue", pictures)
    return page


class _Searched(NamedTuple):
    run: Run
    paths: list[Course]
    fps: float
    last_frame: Array


def _task(bundle: Bundle, settings: Settings, part: Part) -> Task[_Searched]:
    source, files = located(part.source)
    whole = replace(part, source=source, pictures=[path.absolute() for path in part.pictures])
    masks = [each.mask for each in part.annotations.values() if each.mask]
    inputs = [*(part.pictures or files), *masks]
    return Task(part.source, _search, bundle, settings, (whole,), inputs, repr(whole).encode(errors="replace"))


def _search(bundle: Bundle, settings: Settings, part: Part) -> _Searched:
    clip, last = clip_of(part, settings), list[Array]()

    def frames() -> Iterator[Frame]:
        for frame in clip.frames():
            last[:] = [frame.pixels]
            yield frame

    return _Searched(run(Pipeline(bundle, clip.settings), frames()), clip.paths(), clip.fps, drawing.canvas(last[0]))


def _cells(outcomes: list[list[Outcome]], threshold: float, frames: int) -> list[str]:
    cells = []
    for some in zip(*outcomes, strict=True):
        stretches = np.concatenate([outcome.stretches for outcome in some])
        strays = sum(np.count_nonzero(outcome.strays.score >= threshold) for outcome in some)
        cells += [f"{np.mean(stretches >= threshold):.3f}" if len(stretches) else "-", f"{strays / frames:.3f}"]
    return cells


def _drawn(pixels: Array, found: Detections, paths: list[Course]) -> Array:
    picture = drawing.canvas(pixels)
    for places, colour in *((path, drawing.TRUTH) for _, path in paths), (np.c_[found.x, found.y], drawing.FOUND):
        for x, y in places[~np.isnan(places[:, 0])]:
            cv2.circle(picture, (round(x), round(y)), 1, colour, -1)
    return picture
