"""Sets a bundle's threshold from footage of an empty site. It needs nothing of a detector but its scores."""

from __future__ import annotations

import dataclasses
import math
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.errors import InputError, log
from faintsight.core.progress import tracked
from faintsight.core.report import SEEING, Report
from faintsight.core.sampling import EvenSample
from faintsight.models.bundle import Bundle, settings_for
from faintsight.models.curve import FEWEST_FALSE_ALARMS, Curve
from faintsight.pipeline import Pipeline
from faintsight.preprocess.blindness import ONLY_NOISE, BlindnessWatch
from faintsight.preprocess.mask import masked, read_mask
from faintsight.preprocess.pattern import FixedPattern
from faintsight.preprocess.pattern_learning import learn_pattern, recurring
from faintsight.settings import Settings, lasting
from faintsight.sources import Source

_PATTERN_FRAMES = 64
_PATTERN_PIXELS = 100_000_000


class Calibration(NamedTuple):
    bundle: Bundle
    curve: Curve
    threshold: float
    previous_threshold: float
    pattern: FixedPattern | None
    """None if the frames differ in size or type."""
    picture: Array
    """A frame of the footage."""
    fps: float | None


def calibrate(bundle: Bundle, footage: Callable[[], Source], settings: Settings, rate: float) -> Calibration:
    """`footage` opens the source, which is read twice: for the fixed pattern, then for the scores."""
    previous = settings_for(bundle).min_score or 0.0
    bundle = Bundle(
        bundle.name,
        msgspec.structs.replace(bundle.manifest, site=None),
        {name: content for name, content in bundle.files.items() if not name.startswith("site-")},
    )
    with footage() as source:
        source.raise_if_live()
        watch = BlindnessWatch.of(bundle, settings, warn=False)
        frames, statuses, uniform = _survey(source, watch)
    total = statuses.total()
    _check_length(source, statuses, rate)
    pattern = learn_pattern(frames) if uniform else None
    everything = msgspec.structs.replace(settings, min_score=0.0, false_alarms=None, fps=source.fps)
    pipeline = Pipeline(pattern.stored_in(bundle) if pattern else bundle, everything)
    with footage() as source:
        alarms, statuses = _alarms(pipeline, source)
    seen = _check_length(source, statuses, rate)
    if seen < total:
        log.warning("%d of %d frames do not count: %s", total - seen, total, _could_not_see(statuses))
    if pattern:
        pattern.ignore |= recurring(pattern.ignore.shape, alarms[alarms[:, 5] >= previous, :5], total)
        if settings.ignore:
            pattern.ignore |= read_mask(Path(settings.ignore))
        alarms = alarms[~masked(pattern.ignore, alarms[:, 1], alarms[:, 2])]
        bundle = pattern.stored_in(bundle)
    objects = np.array(bundle.manifest.curve.object_scores if bundle.manifest.curve else [])
    curve = Curve.measured("the calibration footage", seen, alarms[:, 5], objects)
    threshold = curve.threshold(rate) if len(alarms) else previous
    if watch.only_noise and threshold < previous:
        log.warning(
            "%s shows %s; the threshold falls from %.4g to %.4g, which is too low for any scenery, "
            "so use this bundle only if the camera could see, and only on an empty sky",
            *(source.name, ONLY_NOISE, previous, threshold),
        )
    calibrated = bundle.changed(curve=curve, settings={**lasting(settings), "min_score": threshold})
    return Calibration(calibrated, curve, threshold, previous, pattern, frames[0], source.fps)


def _survey(source: Source, watch: BlindnessWatch) -> tuple[list[Array], Counter[str], bool]:
    """Frames that are not blind from all along the footage, its statuses, and whether all share one size and type."""
    kept: EvenSample[Array] = EvenSample(_PATTERN_PIXELS)
    forms, statuses = set(), Counter[str]()
    for frame in tracked(source, "learning the fixed pattern", source.length):
        forms.add((frame.pixels.shape[:2], frame.pixels.dtype.name))
        watch.apply(dataclasses.replace(frame), report := Report(frame.index))
        statuses[report.status] += 1
        if report.status in SEEING:
            kept.add(frame.pixels, max(frame.pixels.size, _PATTERN_PIXELS // _PATTERN_FRAMES))
    source.raise_if_skipped()
    return kept.items, statuses, len(forms) == 1


def _alarms(pipeline: Pipeline, source: Source) -> tuple[Array, Counter[str]]:
    """Frame, x, y, w, h and score of every candidate, and the number of frames with each status."""
    rows, statuses = [np.empty((0, 6))], Counter[str]()
    for frame, report in tracked(pipeline.reports(source), "counting false alarms", source.length):
        found = report.detections
        statuses[report.status] += 1
        if report.status in SEEING:
            rows.append(np.c_[np.full(len(found), frame.index), found.x, found.y, found.w, found.h, found.score])
    return np.concatenate(rows), statuses


def _check_length(source: Source, statuses: Counter[str], rate: float) -> int:
    """Returns the number of frames in which the detector saw."""
    frames = sum(statuses[status] for status in SEEING)
    if not Curve(source.name, frames, [], []).supports(rate):
        cause = f"{frames} usable frames are too short to support {rate:g} false alarms a frame"
        remedy = f"give at least {math.ceil(FEWEST_FALSE_ALARMS / rate)} frames, and ten times that for a firm rate"
        if frames < statuses.total():
            cause += f", since {_could_not_see(statuses)}"
        raise InputError(source.name, cause, remedy)
    return frames


def _could_not_see(statuses: Counter[str]) -> str:
    blind = ", ".join(f"{count} {status}" for status, count in statuses.most_common() if status not in SEEING)
    return f"the detector could not see in some ({blind})"
