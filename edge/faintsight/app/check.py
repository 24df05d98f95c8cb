"""A bundle's stored input and expected output, with which a machine proves its own runtime."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from faintsight.classifier import chips
from faintsight.core.arrays import Array
from faintsight.core.detections import Detections
from faintsight.core.errors import InputError
from faintsight.core.frame import Frame
from faintsight.models.bundle import DAMAGED, Bundle
from faintsight.models.runtime import NetworkLoader, wants_int8
from faintsight.pipeline import Pipeline
from faintsight.settings import Layer, Settings, resolve
from faintsight.settings.track import TrackSettings

CHECK_INPUT = "check.npy"
_CLEAR_SCORE = 0.1
"""Weaker candidates sit at the edge of being proposed, where a last bit decides. They are not compared."""
_BOARD_PIXELS, _BOARD_SCORE = 1.5, 0.03
"""Another processor, or a GPU at half precision, may differ by this much."""
_MARGINAL_SHARE = 0.15
"""Of the places along a path. Where a mover fades or turns, a last bit decides whether a step is reported."""
_NOVELTY_SLACK = 5.0
"""Novelty is a sum of logarithms of distances, so it moves more than a score does."""


def run_frames(
    bundle: Bundle, settings: Settings, frames: Iterable[Array], networks: NetworkLoader | None = None
) -> list[Detections]:
    """The detections of each frame, without the calibration for a site, and without tracks."""
    settings = msgspec.structs.replace(settings, track=TrackSettings(enabled=False))
    pipeline = Pipeline(bundle.changed(site=None), settings, networks)
    stream = (Frame(pixels, n, n / settings.fps if settings.fps else 0.0) for n, pixels in enumerate(frames))
    return [report.detections for _, report in pipeline.reports(stream)]


def stored_output(bundle: Bundle, settings: Mapping[str, Any], *, int8: bool) -> list[list[dict[str, Any]]]:
    """What this machine's processor makes of the stored input, as a `Check` holds it."""
    layers = [(bundle.name, settings), ("the check", {"runtime.provider": "cpu", "runtime.int8": int8})]
    return [found.rows() for found in run_frames(bundle, resolve(layers), bundle.array(CHECK_INPUT))]


def disagreement(
    expected: Sequence[Detections], actual: Sequence[Detections], pixels: float, score: float
) -> str | None:
    """Describes the first clear detection on either side that the other side lacks."""
    return next(filter(None, comparisons(expected, actual, pixels, score, _CLEAR_SCORE)), None)


def comparisons(
    expected: Sequence[Detections], actual: Sequence[Detections], pixels: float, score: float, clear: float
) -> Iterator[str | None]:
    """For each detection on either side that scores `clear`: None if the other has it too, or else a description."""
    for number, pair in enumerate(zip(expected, actual, strict=True)):
        for one, other, verdict in (*pair, "is missing"), (*pair[::-1], "is new"):
            for index in np.flatnonzero(one.score >= clear):
                same = np.hypot(other.x - one.x[index], other.y - one.y[index]) <= pixels
                same &= other.label == one.label[index]
                same &= np.maximum(np.abs(other.w - one.w[index]), np.abs(other.h - one.h[index])) <= 2 * pixels
                same &= np.abs(other.score - one.score[index]) <= score
                yield None if same.any() else f"in frame {number}, {one.rows()[index]} {verdict}"


def _board_disagreement(expected: Sequence[Detections], actual: Sequence[Detections]) -> str | None:
    """A detector that decides late is compared by the frames that it names, whenever it reported them."""
    if not any("frame" in found.extra for found in expected):
        return disagreement(expected, actual, _BOARD_PIXELS, _BOARD_SCORE)
    results = list(comparisons(_by_frame(expected), _by_frame(actual), _BOARD_PIXELS, _BOARD_SCORE, _CLEAR_SCORE))
    problems = [result for result in results if result]
    return problems[0] if len(problems) > _MARGINAL_SHARE * len(results) else None


def _by_frame(reported: Sequence[Detections]) -> list[Detections]:
    found = Detections.concatenate(reported)
    return [found[found.extra.get("frame", np.empty(0)) == frame] for frame in range(len(reported))]


def chip_rows(classifier: chips.Classifier, samples: Iterable[Array]) -> list[list[dict[str, Any]]]:
    """For each chip, a row with every class's score and the novelty."""
    scores, novelty = classifier.measure(samples)
    return [[{"scores": row, "novelty": value}] for row, value in zip(scores.tolist(), novelty.tolist(), strict=True)]


def chip_disagreement(
    expected: Sequence[Sequence[dict[str, Any]]], actual: Sequence[Sequence[dict[str, Any]]], score: float
) -> str | None:
    """Describes the first chip whose scores, or whose novelty, are further apart than `score` allows."""
    for number, ((one,), (other,)) in enumerate(zip(expected, actual, strict=True)):
        for key, tolerance in ("scores", score), ("novelty", _NOVELTY_SLACK * score):
            if not np.allclose(one[key], other[key], rtol=0, atol=tolerance):
                return f"chip {number} has {key} {np.round(other[key], 3)}, not {np.round(one[key], 3)}"
    return None


def verify(bundle: Bundle, layers: Iterable[Layer] = ()) -> None:
    """Runs the stored input, and raises unless it gives the stored output. `layers` may choose the runtime."""
    check = bundle.manifest.check
    if check is None:
        raise InputError(bundle.name, "has no stored check", DAMAGED)
    settings, stored = resolve([(bundle.name, check.settings), *layers]), bundle.array(CHECK_INPUT)
    if bundle.manifest.kind == chips.KIND:
        problem = chip_disagreement(check.expected, chip_rows(chips.Classifier(bundle, settings), stored), _BOARD_SCORE)
    else:
        stored_rows = (check.expected_in_int8 if wants_int8(settings) else None) or check.expected
        expected = [Detections.from_rows(rows) for rows in stored_rows]
        problem = _board_disagreement(expected, run_frames(bundle, settings, stored))
    if problem:
        raise InputError(
            bundle.name,
            f"this machine gives another result for the stored input: {problem}",
            "check the installed onnxruntime and OpenCV",
        )
