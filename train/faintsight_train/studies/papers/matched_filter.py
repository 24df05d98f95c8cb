"""The experiment of Chi, Xu and Li (2016), doi:10.16526/j.cnki.11-4762/tp.2016.03.043.

The paper's frame is not public and its formulas were not available. These parts are our reconstruction: that its 15
taps run along rows, that the local mean is subtracted, that an object's own pixels are left out of SCNR, the two rounds
of fitting, and the 16-bit scale. The 2-D templates, and all that `point` does after CFAR, are our own.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.scaling import measure_scale, to_grey
from faintsight.sim.spots import add_spot
from faintsight_train.data.examples import Example
from faintsight_train.point.scenes import PHASES, Mix, Scenes
from faintsight_train.point.templates import fit_templates
from faintsight_train.reports.page import Page

PUBLISHED_TAPS = {
    # From the centre outwards. The six older ones are by Cota, Kalman and Keller (1990).
    "Paper": (1, 0.16788, -0.15403, -0.09859, 0.09076, -0.039289, 0.008914, 0.007738),
    "Cota 1": (1, 0.282, -0.368, -0.236, -0.112, -0.0429, -0.0144, -0.00429),
    "Cota 2": (1, 0.223, -0.432, -0.219, -0.0672, -0.00417, 0.00583, -0.00637),
    "Cota 3": (1, 0.149, -0.483, -0.155, 0, 0.0226, 0, -0.0335),
    "Cota 4": (1, 0.129, -0.468, -0.0978, 0.0185, 0.0046, -0.0245, -0.0618),
    "Cota 5": (1, 0.0339, -0.238, -0.135, -0.104, -0.107, -0.114, -0.140),
    "Cota 6": (1, 0.183, -0.337, -0.0408, -0.05, -0.073, -0.0673, -0.1157),
}
_PUBLISHED_RATIOS = ("0.8433", "0.8044", "1.5666")
_POINTS, _ENERGY, _SIGMA = 15, 50_000, 0.3
_FULL_SCALE = 65_535
_BLOCK = 16
_MARGIN = 12
_TRAINING_SCENES = 400
_ONLY_SPOTS = Mix(
    simulated=0, crowded=0, spots=3, shapes=0, pasted=0, pairs=0, other_camera=0, structures=0, defective=0
)


def row_template(half: Sequence[float]) -> Array:
    return np.array([[*half[:0:-1], *half]], np.float64)


def reproduce(examples: Sequence[Example], source: str, seed: int) -> Page:
    """Our templates are fitted on every other frame and all are measured on the rest."""
    rng = np.random.default_rng(seed)
    frames = [replace(example, pixels=_stretched(example.pixels, 255)) for example in examples]
    scenes = Scenes(frames[::2], rng, _ONLY_SPOTS)
    drawn = [scenes.draw() for _ in range(_TRAINING_SCENES)]
    templates = {
        "Ours, row": fit_templates(drawn, row=True)[0],
        "Ours, 2-D": fit_templates(drawn, row=False)[0],
    }
    templates |= {name: row_template(half) for name, half in PUBLISHED_TAPS.items()}
    trials = [_with_points(_stretched(example.pixels, _FULL_SCALE), rng) for example in examples[1::2] or examples]
    before = np.array([_metrics(*trial) for trial in trials])

    def ratios(template: Array) -> list[str]:
        after = [
            _metrics(cv2.filter2D(frame, -1, template), cv2.filter2D(points, -1, template), places)
            for frame, points, places in trials
        ]
        return [f"{ratio:.4f}" for ratio in np.median(after / np.maximum(before, 1e-9), axis=0)]

    page = Page("A matched filter learned by logistic regression (Chi, Xu and Li, 2016)")
    page.text(
        f"{_POINTS} points of energy {_ENERGY:,} and sigma {_SIGMA} px were added to each of {len(trials)} frames of "
        f"{source}, stretched to 16 bits. Each figure is the median ratio of after filtering to before. "
        "The paper's frame is not public, and these details are our reconstruction."
    )
    header = ["Template", "Object energy", "Image deviation", "SCNR", "Largest 16x16 deviation"]
    page.heading("With the taps as they are")
    page.table(
        header,
        [
            ["Published", *_PUBLISHED_RATIOS, "not known"],
            *([name, *ratios(taps)] for name, taps in templates.items()),
        ],
    )
    page.heading("With the local mean taken off, as the detector does")
    page.table(header, [[name, *ratios(taps - taps.mean())] for name, taps in templates.items()])
    page.heading("Taps from the centre outwards")
    halves = {name: taps[len(taps) // 2, taps.shape[1] // 2 :] for name, taps in templates.items() if len(taps) == 1}
    page.table(
        ["Template", *map(str, range(8))],
        [[name, *(f"{tap:.4f}" for tap in half)] for name, half in halves.items()],
    )
    page.plot({name: (np.arange(len(half)), half) for name, half in halves.items()}, "Pixels from the centre", "Tap")
    return page


def _stretched(pixels: Array, full_scale: float) -> Array:
    grey = to_grey(pixels)
    unit = 255.0 if grey.dtype == np.uint8 else measure_scale(grey).spread
    return (grey * (full_scale / unit)).astype(np.float32)


def _with_points(frame: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """The frame, the points on their own, and their places."""
    points = np.zeros_like(frame)
    places = rng.integers(_MARGIN, np.array(frame.shape[::-1]) - _MARGIN, (_POINTS, 2))
    for number, (x, y) in enumerate(places):
        phase = PHASES[number % len(PHASES)]
        add_spot(points, x + phase, y + phase, _SIGMA, _ENERGY)
    return frame, points, places


def _metrics(frame: Array, points: Array, places: Array) -> list[float]:
    """Object energy, the image's deviation, SCNR, and the largest deviation of a block.

    Clutter is measured without the points, or a filter's own side lobes around them would count as clutter.
    """
    windows = np.array([frame[y - 3 : y + 4, x - 3 : x + 4] for x, y in places], np.float64)
    signal = points[places[:, 1], places[:, 0]] + windows[:, 3, 3] - windows.mean((1, 2))
    scnr = signal / np.maximum(windows.std((1, 2)), 1.0)
    rows, columns = np.array(frame.shape) // _BLOCK
    blocks = frame[: rows * _BLOCK, : columns * _BLOCK].reshape(rows, _BLOCK, columns, _BLOCK).std((1, 3))
    return [float(signal.mean()), float((frame + points).std()), float(np.median(scnr)), float(blocks.max())]
