"""The experiments of Wu, Zheng, Niu and Yang (2019), doi:10.19665/j.issn1001-2400.2019.04.022.

Their method looks for a pulse in each pixel's series: the distance, in a kernel's feature space, between a segment and
delayed ones, taken again on its own output for further passes. Our copy lacks most formulas, so the rivals and these
parts are our reconstruction:

- The kernel is a weighted sum of a triangular and a Laplacian kernel on single samples, averaged over the segment.
  It meets the paper's three conditions and Mercer's, as a Gaussian does too.
- The detector's noise model brings each series to unit noise, and a fitted number of passes is the stop rule.
- SNR is mean pulse power over noise power, for a Gaussian pulse whose Ns samples span six deviations.

We add summing, smoothing, taking a polynomial off each block, and comparing with several delays on both sides.

The kernel is no stage of the default method. As a proposer it passes fewer of a fast mover's steps than the step's own
value does, and more of a slow one's. But the search needs only one peak on a path, so even proposing every peak helps
only movers at the very limit, while the kernel takes longer than the whole default and needs later steps.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

import numpy as np

from faintsight.core.arrays import Array
from faintsight.detectors.transient.weights import KernelWeights
from faintsight_train.reports.page import Page
from faintsight_train.studies.papers import transient_rivals as rivals
from faintsight_train.studies.papers.transient_footage import on_footage
from faintsight_train.studies.papers.transient_rivals import KERNEL, Statistic
from faintsight_train.studies.papers.transient_series import RISE, SAMPLES, Case, Series
from faintsight_train.transient.injection import Piece
from faintsight_train.transient.pulses import FALSE_ALARMS, detection_rate, fit_kernel

LITERAL, LIMIT = "kernel on raw samples", "matched-filter limit"

_RATES = np.geomspace(5e-4, 1, 60)
_LITERAL_START = KernelWeights(length=20, delay=30, delays=1, smoothing=0.0, trend=0)
_LITERAL_CHOICES = {"length": (12, 30), "delay": (20, 40), "passes": (2, 3)}


def fitted_kernel(fitting: Series) -> KernelWeights:
    """One set of parameters for all cases, fitted on the steepest background."""
    empty, pulsed = map(rivals.summed, fitting.of(Case(power=4)))
    return fit_kernel(empty, pulsed, KernelWeights(trend=4))[0]


def reproduce(pieces: Mapping[str, Piece], trials: int, seed: int) -> Page:
    fitting, testing = (Series(n, np.random.default_rng([seed, part])) for part, n in enumerate((trials // 2, trials)))
    weights = fitted_kernel(fitting)
    literal = fit_kernel(
        *Series(trials // 4, np.random.default_rng(seed)).of(Case(power=1)), _LITERAL_START, _LITERAL_CHOICES
    )[0]
    methods: dict[str, Statistic] = {
        KERNEL: partial(rivals.kernel, weights=weights),
        LITERAL: partial(rivals.literal_kernel, weights=literal),
    }
    for name, choices in rivals.variants(weights).items():
        methods[name] = max(choices, key=lambda statistic: float(fitting.rate(statistic, Case())))

    page = Page("Kernel detection of a transient: Wu, Zheng, Niu and Yang (2019)")
    page.text(
        f"One pixel, {SAMPLES} samples, {trials} series without a pulse and {trials // 4} with one. Pd is at "
        f"{FALSE_ALARMS:.1%} false alarms a series. Every method is our reconstruction, fitted on other series."
    )
    page.text(f"The kernel method sums {rivals.SUMMED} samples a step: {_described(weights)}.")
    page.text(f"On raw samples it has no sum, smoothing or trend: {_described(literal)}.")
    for title, cases in (
        ("Signal to noise, Ns 40", {f"{db} dB": Case(decibels=db) for db in (-5, -3, -1, 0)}),
        ("Pulse length, 0 dB", {f"Ns {width}": Case(width=width) for width in (20, 30, 40, 50)}),
        (f"Background rising by {RISE:g} deviations as t^n", {f"n = {n}": Case(power=n) for n in (1, 2, 3, 4)}),
    ):
        _sweep(page, title, cases, methods, testing)
    _contest(page, methods, testing)
    on_footage(page, methods, pieces, np.random.default_rng([seed, 2]))
    return page


def _described(weights: KernelWeights) -> str:
    return (
        f"l {weights.length}, tau {weights.delay}, delays {weights.delays}, passes {weights.passes}, "
        f"smoothing {weights.smoothing:g}, trend of degree {weights.trend}"
    )


def _limit(testing: Series, case: Case, rates: Array | float) -> Array:
    """The pulse's shape, the background and the noise are known; only the time is not."""
    empty, pulsed = (rivals.matched_filter(series, case.width) for series in testing.of(case._replace(power=0)))
    return detection_rate(empty, pulsed, rates)


def _sweep(
    page: Page, title: str, cases: Mapping[str, Case], methods: Mapping[str, Statistic], testing: Series
) -> None:
    rates = np.r_[FALSE_ALARMS, _RATES]
    found = {name: [testing.rate(methods[name], case, rates) for case in cases.values()] for name in (KERNEL, LITERAL)}
    found[LIMIT] = [_limit(testing, case, rates) for case in cases.values()]
    page.heading(title)
    page.table(["Pd", *cases], [[name, *(f"{curve[0]:.3f}" for curve in curves)] for name, curves in found.items()])
    if any(case.power for case in cases.values()):
        spreads = (np.ptp([curve[0] for curve in found[name]]) for name in (KERNEL, LITERAL))
        page.text(
            "The paper's four curves coincide. Here Pd spreads by {:.3f}, and on raw samples by {:.3f}.".format(
                *spreads
            )
        )
    curves = {name: (_RATES, curve[1:]) for name, curve in zip(cases, found[KERNEL], strict=True)}
    for name, curve in list(zip(cases, found[LIMIT], strict=True))[::3]:
        curves[f"{LIMIT}, {name}"] = _RATES, curve[1:]
    page.plot(curves, "False alarms a series", "Pd", log_x=True)


def _contest(page: Page, methods: Mapping[str, Statistic], testing: Series) -> None:
    rates = np.r_[FALSE_ALARMS, _RATES]
    columns = {
        "steady": {name: testing.rate(method, Case(), rates) for name, method in methods.items()},
        "n = 2": {name: testing.rate(method, Case(power=2), rates) for name, method in methods.items()},
        "n = 2, a cubic taken off first": {
            name: testing.rate(partial(_after_trend, method), Case(power=2), rates) for name, method in methods.items()
        },
    }
    limit = _limit(testing, Case(), rates)
    page.heading("Against other methods, 0 dB and Ns 40")
    rows = [[name, *(f"{column[name][0]:.3f}" for column in columns.values())] for name in methods]
    page.table(["Pd", *columns], [*rows, [LIMIT, *[f"{limit[0]:.3f}"] * len(columns)]])
    for title, column in list(columns.items())[:2]:
        ahead = [name for name, curve in column.items() if curve[0] > column[KERNEL][0]]
        page.text(
            f"Background {title}: the paper puts its kernel first. Ahead of it here: {', '.join(ahead) or 'none'}."
        )
        curves = {name: (_RATES, curve[1:]) for name, curve in {**column, LIMIT: limit}.items()}
        page.plot(curves, f"False alarms a series, background {title}", "Pd", log_x=True)


def _after_trend(method: Statistic, series: Array) -> Array:
    return method(rivals.without_trend(series))
