"""Proves that a frozen detector gives what the fitted one does, and stores that proof for the board."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from faintsight.app.check import CHECK_INPUT, comparisons, disagreement, run_frames, stored_output
from faintsight.core.arrays import Array
from faintsight.core.errors import InputError, log
from faintsight.models.bundle import Bundle, Check, array_bytes
from faintsight.models.runtime import NetworkLoader, int8_name
from faintsight.settings import resolve

_PIXELS, _SCORE = 0.02, 1e-3
_INT8_PIXELS, _INT8_SCORE, _INT8_CLEAR, _INT8_AGREEING = 2.0, 0.1, 0.25, 0.9
"""This share of the clear detections must be so near. In the rest, rounding picks the other of two boxes."""


def proven(
    frozen: Bundle,
    fitted: NetworkLoader,
    streams: Sequence[Sequence[Array]],
    stored_input: Array,
    stored_settings: Mapping[str, Any],
) -> Bundle:
    """`frozen` with its check. `streams` are sequences of frames that both must agree on.

    `stored_input` should be simulated, so that a bundle never carries the user's own pictures.
    """
    own = {**frozen.manifest.settings, "min_score": 0.0}
    stored = {**own, **stored_settings}
    for frames, values in [*((stream, own) for stream in streams), (stored_input, stored)]:
        settings = resolve([(frozen.name, values)])
        expected = run_frames(frozen, settings, frames, fitted)
        if problem := disagreement(expected, run_frames(frozen, settings, frames), _PIXELS, _SCORE):
            cause = f"the frozen bundle disagrees with the fitted model: {problem}"
            raise InputError(frozen.name, cause, "nothing was written, so check the versions of torch and onnxruntime")
    return frozen.changed(
        {CHECK_INPUT: array_bytes(stored_input)}, check=Check(stored, [found.rows() for found in expected])
    )


def with_int8(frozen: Bundle, graphs: Mapping[str, bytes], frames: Sequence[Array]) -> Bundle:
    """The proven bundle with int8 forms of some graphs, or as it is if they give other scores on `frames`."""
    assert frozen.manifest.check
    both = frozen.changed({int8_name(file): graph for file, graph in graphs.items()})
    on_cpu = ("export", {"runtime.provider": "cpu"})
    settings = resolve([(frozen.name, {**frozen.manifest.settings, "min_score": 0.0}), on_cpu])
    results = [run_frames(bundle, settings, frames) for bundle in (frozen, both)]
    differences = list(comparisons(results[0], results[1], _INT8_PIXELS, _INT8_SCORE, _INT8_CLEAR))
    agreeing = differences.count(None)
    if not differences or agreeing < _INT8_AGREEING * len(differences):
        log.info("int8 is left out: only %d of %d detections agree with the float graphs'", agreeing, len(differences))
        return frozen
    expected = stored_output(both, frozen.manifest.check.settings, int8=True)
    return both.changed(check=msgspec.structs.replace(frozen.manifest.check, expected_in_int8=expected))
