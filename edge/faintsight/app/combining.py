"""Makes a `sky-watch` bundle from a `point` bundle and a `transient` bundle. Nothing is trained for it."""

from __future__ import annotations

from faintsight.app.check import CHECK_INPUT, stored_output, verify
from faintsight.core.errors import InputError
from faintsight.detectors.point.detector import VERIFIER
from faintsight.detectors.sky_watch.detector import KIND, METHOD
from faintsight.models.bundle import Bundle, Check, Manifest
from faintsight.models.runtime import int8_name

_MIN_SCORE = 0.5


def combine(point: Bundle, transient: Bundle) -> Bundle:
    for bundle, kind in (point, "point"), (transient, "transient"):
        if bundle.manifest.kind != kind:
            raise InputError(bundle.name, f"is a {bundle.manifest.kind} bundle", f"give a {kind} bundle in its place")
        if bundle.manifest.site:
            raise InputError(bundle.name, "is calibrated", "give the bundle from before that, and calibrate the result")
        verify(bundle)
    if point.manifest.method != "cascade":
        raise InputError(point.name, "has no verifier network", "give a point bundle of the method cascade")
    own = {
        key: value
        for key, value in {**transient.manifest.settings, **point.manifest.settings}.items()
        if key != "polarity"
    }
    manifest = Manifest(
        kind=KIND,
        method=METHOD,
        labels=["object"],
        settings={**own, "min_score": _MIN_SCORE},
        trained_on=list(dict.fromkeys([*point.manifest.trained_on, *transient.manifest.trained_on])),
        weights={"point": point.manifest.weights, "transient": transient.manifest.weights},
    )
    graphs = {file: point.file(file) for file in (VERIFIER, int8_name(VERIFIER)) if file in point.files}
    # The stored input of `transient` is a simulated sequence, and serves both.
    combined = Bundle(KIND, manifest, {**graphs, CHECK_INPUT: transient.file(CHECK_INPUT)})
    assert transient.manifest.check is not None
    settings = transient.manifest.check.settings
    in_int8 = stored_output(combined, settings, int8=True) if int8_name(VERIFIER) in graphs else None
    return combined.changed(check=Check(settings, stored_output(combined, settings, int8=False), in_int8))
