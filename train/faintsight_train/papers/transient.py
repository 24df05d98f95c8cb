"""The experiments of Wu, Zheng, Niu and Yang (2019), doi:10.19665/j.issn1001-2400.2019.04.022."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from faintsight.arrays import Array
from faintsight.detectors.transient.weights import KernelWeights
from faintsight.errors import InputError
from faintsight.sim.movers import Mover
from faintsight_train.papers import transient_rivals as rivals
from faintsight_train.papers.transient_rivals import Statistic
from faintsight_train.reports.page import Page
from faintsight_train.transient.injection import Piece
from faintsight_train.transient.pulses import FALSE_ALARMS, detection_rate, fit_kernel, pulses
from faintsight_train.transient.scoring import LOOSE_RADIUS

SAMPLES, RISE = 400, 10.0
KERNEL, LITERAL, LIMIT = "kernel", "kernel on raw samples", "matched-filter limit"

_RATES = np.geomspace(5e-4, 1, 60)
_LITERAL_START = KernelWeights(length=20, delay=30, delays=1, smoothing=0.0, trend=0)
_LITERAL_CHOICES = {"length": (12, 30), "delay": (20, 40), "passes": (2, 3)}
_PUBLISHED = {
    KERNEL: 0.7982,
    "higher-order statistics": 0.6972,
    "wavelets": 0.4954,
    "background modelling": 0.4312,
    "top-hat": 0.1835,
}
_FOOTAGE_DECIBELS = (0.0, 10.0, 20.0)
_GRID, _FEWEST_FRAMES, _EMPTY_PIXELS = 12, 80, 6000


class Case(NamedTuple):
    decibels: float = 0.0
    """Mean power of the pulse, over its `width` samples, against that of the noise."""
    width: int = 40
    power: int = 0
    """The background rises by `RISE` deviations as t to this power; 0 is steady."""

    def background(self) -> Array:
        return np.float32(RISE * bool(self.power)) * np.linspace(0, 1, SAMPLES, dtype=np.float32)[:, None] ** self.power

    def peak(self) -> float:
        shape = pulses(self.width, np.array([(self.width - 1) / 2]), self.width)
        return float(10 ** (self.decibels / 20) / np.sqrt(np.square(shape).mean()))


class Series:
    """One draw of noise and of the pulses' times, which every case shares, so that cases differ by themselves."""

    def __init__(self, count: int, rng: np.random.Generator) -> None:
        self._empty, self._under = (rng.standard_normal((SAMPLES, n), np.float32) for n in (count, count // 4))
        self._centres = rng.uniform(0.15, 0.85, count // 4) * SAMPLES

    def of(self, case: Case) -> tuple[Array, Array]:
        """Series without a pulse and with one."""
        pulse = np.float32(case.peak()) * pulses(SAMPLES, self._centres, case.width)
        return self._empty + case.background(), self._under + pulse + case.background()

    def rate(self, statistic: Statistic, case: Case, false_alarms: Array | float = FALSE_ALARMS) -> Array:
        """Each series is divided by its own noise, as measured from its successive differences."""
        empty, pulsed = (statistic(series / _noise(series)) for series in self.of(case))
        return detection_rate(empty, pulsed, false_alarms)


def _noise(series: Array) -> Array:
    noise: Array = np.diff(series, axis=0).std(0) / np.float32(2**0.5)
    return noise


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
    _footage(page, methods, pieces, np.random.default_rng([seed, 2]))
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


def _footage(
    page: Page, methods: Mapping[str, Statistic], pieces: Mapping[str, Piece], rng: np.random.Generator
) -> None:
    """Spots cross a grid of pixels, slowly enough for a pulse of 40 samples."""
    chosen = {name: methods[name] for name in _PUBLISHED if name in methods}
    chosen["background modelling"] = rivals.background_model
    rates: dict[str, list[list[float]]] = {name: [] for name in _PUBLISHED}
    for name, piece in pieces.items():
        piece = piece._replace(frames=piece.frames[:SAMPLES])
        count, height, width = piece.frames.shape
        if count < _FEWEST_FRAMES or min(height, width) < 2 * _GRID:
            raise InputError(name, "is too short or too small", f"give {_FEWEST_FRAMES} frames or more")
        noise = _local_noise(piece.frames, piece.noise)
        busy = np.zeros((height, width), np.uint8)
        for across, down in (place for _, path in piece.labelled for place in path[~np.isnan(path[:, 0])]):
            cv2.circle(busy, (round(across), round(down)), round(2 * LOOSE_RADIUS), 1, -1)
        empty = _statistics(chosen, piece.frames, rng.choice(np.flatnonzero(busy == 0), _EMPTY_PIXELS), noise)
        y, x = (grid.ravel() for grid in np.mgrid[_GRID:height:_GRID, _GRID:width:_GRID])
        times, headings = rng.uniform(0.25, 0.75, len(x)) * count, rng.uniform(0, 2 * np.pi, len(x))
        found = []
        for decibels in _FOOTAGE_DECIBELS:
            peak = Case(decibels).peak() * piece.noise
            movers = [
                Mover(across, down, at, 0.12, heading, peak, first=int(at) - 25, last=at + 25)
                for across, down, at, heading in np.c_[x, y, times, headings].tolist()
            ]
            found.append(_statistics(chosen, np.stack(list(piece.showing(movers, rng))), y * width + x, noise))
        for method, table in rates.items():
            table.append([float(detection_rate(empty[method], some[method])) for some in found])
    page.heading("Objects injected into footage")
    page.text(f"Mean Pd over {', '.join(pieces)}, at {FALSE_ALARMS:.1%} false alarms a pixel and clip.")
    page.text("The paper's footage is not public, and it gives its rivals higher or unstated false-alarm rates.")
    rows = [
        [name, *(f"{pd:.3f}" for pd in np.mean(rates[name], 0)), f"{told:.3f}"] for name, told in _PUBLISHED.items()
    ]
    page.table(["Pd", *(f"{decibels:g} dB" for decibels in _FOOTAGE_DECIBELS), "Paper, its own footage"], rows)


def _levelled(frames: Array) -> Array:
    """Each frame less the first, and less the change of level that the whole picture shares."""
    change = frames.astype(np.float32) - frames[0]
    levelled: Array = change - np.median(change[:, ::4, ::4], axis=(1, 2), keepdims=True)
    return levelled


def _local_noise(frames: Array, least: float) -> Array:
    """Real noise lingers and differs from place to place, so it is measured on the sums around each pixel."""
    rest = rivals.without_trend(rivals.summed(_levelled(frames).reshape(len(frames), -1)))
    noise: Array = np.sqrt(np.maximum(cv2.blur(rest.var(0).reshape(frames.shape[1:]), (7, 7)), np.float32(least**2)))
    return noise


def _statistics(methods: Mapping[str, Statistic], frames: Array, pixels: Array, noise: Array) -> dict[str, Array]:
    series = _levelled(frames).reshape(len(frames), -1)[:, pixels] / noise.take(pixels)
    square = np.ones((5, 5), np.uint8)
    hats = [cv2.morphologyEx(frame.astype(np.float32), cv2.MORPH_TOPHAT, square).take(pixels) for frame in frames]
    return {**{name: method(series) for name, method in methods.items()}, "top-hat": np.max(hats, axis=0)}
