"""Tells the user what was read from a data set's labels, and all that was changed or left out on the way."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from faintsight.core.errors import first_few
from faintsight_train.data.labels import Annotation, Labels

_CLASSES_SHOWN = 8


def summary(annotations: Sequence[Annotation], labels: Labels | None) -> str:
    return "; ".join(_clauses(annotations, labels or Labels(formats=["CSV"])))


def _clauses(annotations: Sequence[Annotation], labels: Labels) -> Iterator[str]:
    boxes = [box for annotation in annotations for box in annotation.boxes]
    classes = Counter(box.label for box in boxes if box.is_object)
    shown = first_few((f"{count} {name}" for name, count in classes.most_common() if name), _CLASSES_SHOWN)
    by_class = f" ({shown})" if shown else ""
    yield f"read {classes.total()} objects{by_class} in {len(annotations)} frames, from {' and '.join(labels.formats)}"
    if negatives := sum(box.negative for box in boxes):
        yield f"{negatives} boxes are marked as no object"
    for why, count in Counter(box.note or f"the class {box.label}" for box in boxes if box.ignored).items():
        yield f"{count} boxes count neither way, because of {why}"
    changes = Counter(box.note for box in boxes if box.note and not box.ignored)
    for note, count in (changes + Counter(note for annotation in annotations for note in annotation.notes)).items():
        yield f"{count} {note}"
    if labels.passed_over:
        yield f"not read: {', '.join(labels.passed_over)}"
