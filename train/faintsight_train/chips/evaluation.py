"""`evaluate` for chip classifiers: accuracy, what rejection costs and buys, a confusion matrix, the worst mistakes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from faintsight.classifier import UNKNOWN, Classifier
from faintsight.classifier.chips import ChipWeights, winners
from faintsight.core.arrays import Array
from faintsight.core.errors import InputError
from faintsight.files.folders import name_of
from faintsight.files.pictures import read_picture
from faintsight.models.bundle import Bundle
from faintsight.settings import Settings
from faintsight_train.chips.folders import list_classes
from faintsight_train.data.dataset import LabelOptions
from faintsight_train.data.naming import short_name
from faintsight_train.lineage import warn_if_trained_on
from faintsight_train.reports.page import Page
from faintsight_train.tasks import Runner, Task

_SHARES = (0.005, 0.02, 0.05, 0.1, 0.2)
_PICTURES = 48
_CHIPS_A_TASK = 500
_MOST_COUNTS_DRAWN = 20


def evaluate(bundle: Bundle, settings: Settings, data: Path, labels: LabelOptions, runner: Runner) -> Page:
    """For a class that the bundle was not trained on, the right answer is `unknown`."""
    classifier, classes = Classifier(bundle, settings), list_classes([data])
    files = [file for members in classes.values() for file in members]
    rows = np.repeat(np.arange(len(classes)), [len(members) for members in classes.values()])
    measured = _measured(bundle, settings, files, runner)
    files, rows = [files[number] for number in measured], rows[list(measured)]
    scores, novelty = (np.concatenate(parts) for parts in zip(*measured.values(), strict=True))
    answers = [*classifier.labels, UNKNOWN]
    unknown = len(classifier.labels)
    truth = np.array([answers.index(name) if name in answers else unknown for name in classes])[rows]
    known, best, rejected = truth != unknown, winners(scores), novelty > classifier.limit
    given = np.where(rejected, unknown, best)

    page = Page(f"{bundle.name} on {short_name(data)}")
    warn_if_trained_on(page, bundle, [short_name(data)])
    page.text(f"{len(files)} chips in {len(classes)} classes. Method: {bundle.manifest.method}.")
    if known.any():
        page.text(f"Accuracy: {_share((given == truth)[known])}, with --reject {classifier.reject:g}.")
        if classifier.reject:
            page.text(f"Known chips labelled {UNKNOWN}: {_share(rejected[known])}.")
            page.text(f"Accuracy with --reject 0: {_share((best == truth)[known])}.")
    if not known.all():
        strangers = ", ".join(name for name in classes if name not in classifier.labels)
        page.text(f"Chips of classes that it was not trained on ({strangers}) admitted: {_share(~rejected[~known])}.")

    counts = np.zeros((len(classes), len(answers)), int)
    np.add.at(counts, (rows, given), 1)
    right = [f"{np.mean((given == truth)[rows == row]):.2%}" if row in rows else "-" for row in range(len(classes))]
    page.heading("Confusion matrix: a row for each true class")
    page.table(["Class", *answers, "Right"], [[name, *counts[row], right[row]] for row, name in enumerate(classes)])
    page.figure(partial(_draw_confusion, counts, list(classes), answers), "The confusion matrix")

    page.heading("Rejection")
    rejection = bundle.weights(ChipWeights).rejection
    over = [novelty > rejection.limit(share) for share in _SHARES]
    page.table(
        ["--reject", "Known chips lost", "Other classes admitted"],
        [[f"{share:g}", _share(out[known]), _share(~out[~known])] for share, out in zip(_SHARES, over, strict=True)],
    )

    # A wrong name is worse than none, and the surer, the worse.
    badness = np.where(rejected, novelty - novelty.max(), scores.max(1))
    wrong = np.flatnonzero(given != truth)
    pictures = (
        (
            _shown(read_picture(files[i], holes=False)),
            f"{name_of(files[i], data)}: {answers[given[i]]}, {scores[i].max():.2f}",
        )
        for i in wrong[np.argsort(-badness[wrong], kind="stable")[:_PICTURES]]
    )
    page.gallery("Mistakes, worst first", pictures)
    return page


def _measured(bundle: Bundle, settings: Settings, files: list[Path], runner: Runner) -> dict[int, tuple[Array, Array]]:
    """The scores and the novelty of each chip that can be read, by its place in `files`."""
    starts = range(0, len(files), _CHIPS_A_TASK)
    batches = [[file.absolute() for file in files[start : start + _CHIPS_A_TASK]] for start in starts]
    tasks = [Task(f"the chips from {batch[0]} on", _measure, bundle, settings, (batch,), batch) for batch in batches]
    measured = {}
    for start, results in zip(starts, runner.map(tasks, "evaluating"), strict=True):
        for number, result in enumerate([results] if isinstance(results, InputError) else results, start):
            if isinstance(result, InputError):
                runner.leave_out(result)
            else:
                measured[number] = result
    if not measured:
        runner.raise_failures()
    return measured


def _measure(bundle: Bundle, settings: Settings, files: list[Path]) -> list[tuple[Array, Array] | InputError]:
    classifier = Classifier(bundle, settings)

    def measure(file: Path) -> tuple[Array, Array] | InputError:
        try:
            return classifier.measure([file])
        except InputError as error:
            return error

    return list(map(measure, files))


def _share(flags: Array) -> str:
    return f"{flags.mean():.2%} ({flags.sum()} of {len(flags)})" if len(flags) else "-"


def _shown(pixels: Array) -> Array:
    """Stretched to 8 bits, with the brightest few pixels left to burn out, and no larger than the page shows it."""
    values = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)
    low, high = np.percentile(values, [0, 99.5])
    shown: Array = np.clip((values - low) * (255 / (high - low or 1)), 0, 255).astype(np.uint8)
    factor = 256 / max(shown.shape)
    size = max(round(shown.shape[1] * factor), 1), max(round(shown.shape[0] * factor), 1)
    return cv2.resize(shown, size, interpolation=cv2.INTER_AREA) if factor < 1 else shown


def _draw_confusion(counts: Array, classes: Sequence[str], answers: Sequence[str], axes: Any) -> None:
    shares = counts / counts.sum(1, keepdims=True).clip(1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    axes.set_xticks(range(len(answers)), answers, rotation=45, ha="right")
    axes.set_yticks(range(len(classes)), classes)
    axes.set(xlabel="Label given", ylabel="True class")
    if max(counts.shape) <= _MOST_COUNTS_DRAWN:
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, counts[row, column], ha="center", va="center", color=colour, size=8)
