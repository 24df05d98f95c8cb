"""The chip classifiers on MSTAR: accuracy, swapped clutter, unknown vehicles, speed, and export agreement."""

from harness import cpu_ms, data, faintsight, publish, table, yardstick_ms  # isort: skip

import math
import os
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
from skl2onnx import to_onnx
from sklearn.neighbors import KNeighborsClassifier

from faintsight import classifier
from faintsight.classifier.chips import CLASSIFIER, winners
from faintsight.classifier.cutting import cut, middle
from faintsight.classifier.filters import gaussian
from faintsight.settings import Settings
from faintsight_export.converters import classifier_graph
from faintsight_export.graphs import portable
from faintsight_train.chips import methods
from faintsight_train.chips.clutter import clutter_of, object_mask
from faintsight_train.chips.folders import read_chips
from faintsight_train.chips.layout import study
from faintsight_train.chips.names import CLASSICAL, DISTANCES, PREPARATIONS
from faintsight_train.chips.stored import ESTIMATOR_FILE, fitted_networks, load_estimator
from faintsight_train.chips.survey import choose_preparation
from faintsight_train.model import open_model

THREE, TEN = data("mstar3"), data("mstar10")
CNN_MINUTES, THREE_CLASS_STEPS = 10, 1200


def train(work, name, folder, *options):
    """The bundle, and the CPU seconds that its training got."""
    before = sum(os.times()[2:4])
    faintsight("train", "chips", folder / "train", "-o", work / f"{name}.model", *options)
    spent = sum(os.times()[2:4]) - before
    faintsight("export", work / f"{name}.model", "-o", work / name)
    return work / name, spent


def percent(flags):
    return f"{np.mean(flags):.2%} ({np.sum(flags)} of {len(flags)})"


def named(bundle, pixels):
    return winners(classifier.load(bundle).measure(pixels)[0])


def agrees(bundle, pixels):
    """Whether the bundle and the fitted model give each chip the same label."""
    model = open_model(bundle.with_suffix(".model"))
    fitted = classifier.Classifier(model.as_bundle(), Settings(), fitted_networks(model))
    return winners(fitted.measure(pixels)[0]) == named(bundle, pixels)


def swapped(chips, tight, matched):
    """Each chip's middle 96 x 96, in the clutter of a chip of another class."""
    rng = np.random.default_rng(0)
    windows = [cut(pixels, *middle(pixels), 96, 96, False) for pixels in chips.pixels]
    disc = cv2.circle(np.zeros((96, 96), np.uint8), (48, 48), 24, 1, -1) > 0
    masks = [object_mask(window) if tight else disc for window in windows]
    clutter = [clutter_of(window, mask) for window, mask in zip(windows, masks, strict=True)]
    for own, label in enumerate(chips.labels):
        other = clutter[rng.choice(np.flatnonzero(chips.labels != label))]
        yield np.where(masks[own], windows[own], other * (clutter[own].mean() / other.mean() if matched else 1))


def session_of(graph):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(graph, options)
    name = session.get_inputs()[0].name
    return lambda vector: session.run(None, {name: vector[None]})[0][0]


def default_knn(vectors, labels, asked, k):
    """skl2onnx's own graph for scikit-learn's KNN: its labels, and its time for a chip."""
    knn = KNeighborsClassifier(k).fit(vectors, labels)
    run = session_of(to_onnx(knn, vectors[:1], options={"zipmap": False}, target_opset=17).SerializeToString())
    return knn.predict(asked), cpu_ms(run, asked[:30])


def knn_speed(bundle, training, test):
    loaded, pipeline = classifier.load(bundle), load_estimator(open_model(bundle.with_suffix(".model")), ESTIMATOR_FILE)
    right = named(bundle, test.pixels) == test.labels
    prepared = [np.stack([loaded.prepare(pixels) for pixels in chips.pixels]) for chips in (training, test)]
    vectors = [each.reshape(len(each), -1) for each in prepared]
    graph_ms = cpu_ms(session_of(loaded.bundle.file(CLASSIFIER)), prepared[1])
    whole_ms = cpu_ms(loaded.classify, test.pixels)
    plain = [
        np.stack([gaussian(cut(pixels, *middle(pixels), 64, 64, False)).ravel() for pixels in chips.pixels])
        for chips in (training, test)
    ]
    rows = [
        ["Our graph", percent(right), f"{graph_ms:.3f}", "1", ""],
        ["Ours from pixels, with preparation and rejection", percent(right), f"{whole_ms:.3f}", "", "1"],
    ]
    for title, (known, asked) in {
        "skl2onnx's default graph, on the paper's crop + Gaussian": plain,
        "skl2onnx's default graph, on our prepared pixels": vectors,
    }.items():
        labels, ms = default_knn(known, training.labels, asked, pipeline[-1].k)
        rows.append(
            [title, percent(labels == test.labels), f"{ms:.2f}", f"{ms / graph_ms:.0f}", f"{ms / whole_ms:.1f}"]
        )
    return table(["One chip through KNN", "Accuracy", "ms", "Times our graph", "Times ours from pixels"], rows)


def grid_agreement(training, test):
    """Every classical method and distance after every preparation: the models, and the labels that differ."""
    layout, same = study(training), []
    cases = [*(("knn", {"distance": distance}) for distance in DISTANCES), *((method, {}) for method in CLASSICAL[1:])]
    for name in PREPARATIONS:
        preparation = choose_preparation(training, layout, {"prepare": name}, -math.inf)
        known, asked = (np.stack([preparation(each).ravel() for each in chips.pixels]) for chips in (training, test))
        for method, fixed in cases:
            settings = {key: values[0] for key, values in methods.OPTIONS[method].items()} | fixed
            pipeline = methods.fit(method, settings, known, training.labels)
            run = session_of(portable(classifier_graph(pipeline, known.shape[1])))
            same.append(winners(np.stack([run(vector) for vector in asked])) == pipeline.predict(asked))
    return len(same), np.concatenate(same)


def rejection_row(name, bundle, known, strangers):
    novelty = [classifier.load(bundle).measure(pixels)[1] for pixels in (known, strangers)]
    usual, tenth = (classifier.load(bundle, reject=share).limit for share in (None, 0.1))
    exact = np.quantile(novelty[0], 0.9)
    return [
        name,
        percent(novelty[0] > usual),
        *(f"{np.mean(each <= limit):.1%}" for limit, each in [(tenth, novelty[0]), (tenth, novelty[1])]),
        f"{np.mean(novelty[1] <= exact):.1%}",
    ]


def main(work):
    training, test, ten = (read_chips([folder]) for folder in (THREE / "train", THREE / "test", TEN / "test"))
    strangers = [
        each for each, label in zip(ten.pixels, ten.labels, strict=True) if ten.classes[label] not in test.classes
    ]
    small = {method: train(work, method, THREE, "--method", method)[0] for method in CLASSICAL}
    small["cnn"] = train(work, "cnn", THREE, "--method", "cnn", "--steps", THREE_CLASS_STEPS)[0]
    cnn, spent = train(work, "ten", TEN, "--method", "cnn", "--minutes", CNN_MINUTES)

    loaded, yardstick = classifier.load(cnn), yardstick_ms()
    weights = sum(math.prod(each.dims) for each in onnx.load(cnn / CLASSIFIER).graph.initializer)
    cnn_ms = cpu_ms(loaded.classify, ten.pixels[::10])
    start = time.perf_counter()
    faintsight("classify", cnn, TEN / "test")
    folder_seconds = time.perf_counter() - start
    swaps = {
        "As recorded": ten.pixels,
        "Another class's clutter outside a disc 48 pixels wide": swapped(ten, False, False),
        "Another class's clutter up to the object and its shadow, scaled to the level of its own": swapped(
            ten, True, True
        ),
        "The same, at the other chip's own level": swapped(ten, True, False),
    }
    models, same = grid_agreement(training, test)
    trained = np.concatenate([*(agrees(each, test.pixels) for each in small.values()), agrees(cnn, ten.pixels)])
    publish(
        "chips",
        [
            "MSTAR (DARPA, AFRL, Sandia; prepared by Li et al. 2023): trained at 17 degrees and tested at 15. "
            "Accuracy is with `--reject 0`. Times are CPU time on one thread.",
            "## Three classes",
            f"`train chips mstar3/train --method METHOD`; the CNN with `--steps {THREE_CLASS_STEPS}`. "
            "The paper's KNN: 94.31%.",
            table(
                ["Method", "Accuracy", "ms a chip, from pixels"],
                [
                    [
                        name,
                        percent(named(bundle, test.pixels) == test.labels),
                        f"{cpu_ms(classifier.load(bundle).classify, test.pixels[::4]):.2f}",
                    ]
                    for name, bundle in small.items()
                ],
            ),
            knn_speed(small["knn"], training, test),
            "## Ten classes",
            f"`train chips mstar10/train --method cnn --minutes {CNN_MINUTES}`, "
            f"which got {spent / 60:.1f} CPU minutes. The network has {weights:,} weights. "
            "Published: A-ConvNet 99.13% with 0.3 M weights, SSF-Net 99.55%.",
            table(
                ["Test chips", "Accuracy"],
                [[name, percent(named(cnn, each) == ten.labels)] for name, each in swaps.items()],
            ),
            f"Known chips lost to `unknown` by default: {percent(loaded.measure(ten.pixels)[1] > loaded.limit)}.",
            f"A chip takes {cnn_ms:.2f} ms from pixels to label, 1/{yardstick / cnn_ms:.0f} of the YOLO26n yardstick's "
            f"{yardstick:.0f} ms. `classify` takes {folder_seconds:.1f} s on the clock for the {len(ten)} files.",
            "## Unknown vehicles",
            f"The three-class bundles, on their own {len(test)} test chips and the {len(strangers)} of the other seven "
            "classes. The last column sets the limit on the test chips themselves, to compare with the 60% or so that "
            "a softmax threshold admits.",
            table(
                [
                    "Method",
                    "Known lost by default",
                    "Known kept, `--reject 0.1`",
                    "Others admitted, `--reject 0.1`",
                    "Others admitted with exactly 90% kept",
                ],
                [rejection_row(name, bundle, test.pixels, strangers) for name, bundle in small.items()],
            ),
            "## Export",
            f"Exported labels that equal the fitted model's, on every test chip: {percent(trained)} for the six "
            f"bundles above, and {percent(same)} for {models} more models: KNN with each distance, SVM, forest "
            "and AdaBoost, after each of the eight preparations.",
        ],
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
