"""The experiments of Hao, Bai and Zhang: KNN against an SVM on radar chips, after each of eight preparations.

Our copy of the paper lacks its tables and settings. So the tables' layout, k, the linear SVM with a cost of 1 on
standardised pixels, the crop to the middle half, the filters' sizes, the wavelet and the added noise are our
reconstruction. So is the Mahalanobis distance, which uses the covariance of all training chips. With more pixels than
chips that is mostly noise, and its column is near chance; `train` puts PCA before it.
"""

from __future__ import annotations

from pathlib import Path

import numpy as np
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from faintsight.classifier.cutting import cut, middle
from faintsight.classifier.filters import FILTERS
from faintsight.core.arrays import Array
from faintsight.core.errors import InputError
from faintsight.core.progress import tracked
from faintsight_train.chips.estimators import Projection
from faintsight_train.chips.folders import ChipSet, read_chips
from faintsight_train.chips.layout import Layout, scaled, study
from faintsight_train.chips.names import DISTANCES, PREPARATIONS, steps_of
from faintsight_train.data.naming import short_name
from faintsight_train.reports.page import Page

_PUBLISHED = {
    "raw": "KNN 94.31, SVM 86.73",
    "crop": "KNN at least 94; SVM ahead by 0.78",
    "crop+gaussian": "KNN at least 94; SVM ahead by 0.75",
}
_PUBLISHED_ELSEWHERE = "KNN at least 94, and ahead"
_NOISE = 0.5
"""Added before the wavelet step, in standard deviations of the training pixels. The paper's amount is lost."""


def reproduce(data: Path, neighbours: int, seed: int) -> Page:
    """`data` holds `train` and `test`, each with a folder a class."""
    train, test = (read_chips([data / part]) for part in ("train", "test"))
    if train.classes != test.classes:
        raise InputError(data, "train and test hold different classes", "give both the same class folders")
    if not 1 <= neighbours <= len(train):
        raise InputError("--neighbours", f"{neighbours} is out of range", f"give 1 to {len(train)}")
    layout, rng = study(train), np.random.default_rng(seed)
    results = {}
    for name in tracked(PREPARATIONS, "preparations", len(PREPARATIONS)):
        known, asked = (_vectors(chips, name, layout, rng) for chips in (train, test))
        results[name] = _predictions(known, train.labels, asked, neighbours)

    def accuracy(name: str, method: str) -> float:
        return 100 * float(np.mean(results[name][method] == test.labels))

    page = Page(f"KNN against SVM on {short_name(data)}")
    page.text(
        f"{len(train)} chips to train and {len(test)} to test. KNN: a plain vote of {neighbours}. SVM: linear. "
        "The paper's k, its SVM's settings, its filters' sizes and the noise that it adds before the wavelet step "
        "are not known, so these are our reconstruction. Its figures are for MSTAR's BMP2, BTR70 and T72."
    )
    page.heading("KNN by distance, accuracy in %")
    page.table(
        ["Preparation", *map(str.capitalize, DISTANCES)],
        [[name, *(f"{accuracy(name, distance):.2f}" for distance in DISTANCES)] for name in PREPARATIONS],
    )
    page.heading("KNN (Euclidean) against SVM, accuracy in %")
    pairs = {name: (accuracy(name, "euclidean"), accuracy(name, "svm")) for name in PREPARATIONS}
    page.table(
        ["Preparation", "KNN", "SVM", "KNN - SVM", "The paper"],
        [
            [name, f"{knn:.2f}", f"{svm:.2f}", f"{knn - svm:+.2f}", _PUBLISHED.get(name, _PUBLISHED_ELSEWHERE)]
            for name, (knn, svm) in pairs.items()
        ],
    )
    page.text(f"KNN is ahead in {sum(knn > svm for knn, svm in pairs.values())} of 8. In the paper: 6 of 8.")
    page.heading("Errors by class, KNN / SVM")
    errors = {
        method: np.array(
            [
                np.bincount(test.labels[each[method] != test.labels], minlength=len(test.classes))
                for each in results.values()
            ]
        )
        for method in ("euclidean", "svm")
    }
    rows = zip(PREPARATIONS, errors["euclidean"], errors["svm"], strict=True)
    page.table(["Preparation", *test.classes], [[name, *map("{} / {}".format, knn, svm)] for name, knn, svm in rows])
    worst = test.classes[errors["euclidean"].sum(0).argmax()]
    page.text(f"Most of KNN's errors fall in {worst}. In the paper: in the first class.")
    return page


def _vectors(chips: ChipSet, preparation: str, layout: Layout, rng: np.random.Generator) -> Array:
    """Pixels at their own levels and their full size, as in the paper."""
    crops, filter_name = steps_of(preparation)
    window = scaled(layout.whole, 0.5) if crops else layout.whole
    vectors = []
    for pixels in chips.pixels:
        chip = cut(pixels, *middle(pixels), *window, layout.colour)
        if filter_name == "wavelet":
            chip += _NOISE * layout.levels.deviation * rng.standard_normal(chip.shape, np.float32)
        vectors.append((chip if filter_name == "none" else FILTERS[filter_name](chip)).ravel())
    stacked: Array = (np.stack(vectors) - layout.levels.mean) / layout.levels.deviation
    return stacked


def _predictions(known: Array, labels: Array, asked: Array, neighbours: int) -> dict[str, Array]:
    predicted = {"svm": SVC(kernel="precomputed").fit(known @ known.T, labels).predict(asked @ known.T)}
    for distance in DISTANCES:
        references, queries, metric = known, asked, distance
        if distance == "mahalanobis":
            whiten = Projection(known.shape[1], whiten=True).fit(known)
            references, queries, metric = whiten.transform(known), whiten.transform(asked), "euclidean"
        knn = KNeighborsClassifier(neighbours, metric=metric, algorithm="brute")
        predicted[distance] = knn.fit(references, labels).predict(queries)
    return predicted
